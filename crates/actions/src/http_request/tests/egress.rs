use super::*;
use crate::egress::{Connector, Guard};
use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::{RootCertStore, ServerConfig, ServerConnection, StreamOwned};
use std::io::{BufReader, Write};
use std::net::TcpListener;
use std::sync::Arc;

#[tokio::test]
async fn loopback_is_refused_in_every_spelling_until_it_is_allowed() {
    let server = Server::always(reply(200, &[], ""));
    let hosts = ["127.0.0.1", "127.1", "2130706433", "0x7f.0.0.1", "0177.0.0.1", "[::ffff:127.0.0.1]", "LocalHost"];
    let guarded = Actions::new(Vec::new()).unwrap();
    for host in hosts {
        for scheme in ["http", "https"] {
            let result = guarded.call(call_to(&format!("{scheme}://{host}:{}", server.port), "")).await;
            expect_failure(result, ErrorKind::Egress, Verdict::Final, "--allow-egress");
        }
    }
    assert_eq!(server.connections(), 0);

    for host in ["127.1", "localhost"] {
        request(&format!("http://{host}:{}", server.port), "").await.unwrap();
    }
    assert_eq!(server.requests().len(), 2);
}

#[tokio::test]
async fn every_hop_is_guarded() {
    let inner = Server::on("127.0.0.2", |_, _| {});
    let outer = Server::always(reply(302, &[&format!("location: {}", inner.url)], ""));
    expect_failure(request(&outer.url, "").await, ErrorKind::Egress, Verdict::Final, "(127.0.0.2)");
    assert_eq!(inner.connections(), 0);
}

/// A server for the name `localhost`, and actions that trust it.
fn tls_server() -> (u16, Actions) {
    let identity = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
    let key = PrivatePkcs8KeyDer::from(identity.signing_key.serialize_der());
    #[expect(deprecated, reason = "ring is the provider that the workspace builds")]
    let config = ServerConfig::builder().with_no_client_auth();
    let config = Arc::new(config.with_single_cert(vec![identity.cert.der().clone()], key.into()).unwrap());
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for tcp in listener.incoming().map_while(Result::ok) {
            let mut stream = BufReader::new(StreamOwned::new(ServerConnection::new(config.clone()).unwrap(), tcp));
            if server::Request::read(&mut stream).is_some() {
                stream.get_mut().write_all(&reply(200, &["connection: close"], "over TLS")).unwrap();
            }
        }
    });
    let mut roots = RootCertStore::empty();
    roots.add(identity.cert.der().clone()).unwrap();
    let connector = Connector::new(Guard::new(vec!["127.0.0.1/32".parse().unwrap()])).unwrap();
    (port, Actions::through(connector.trusting(roots)))
}

#[tokio::test]
async fn https_needs_a_trusted_certificate_for_the_name() {
    let (port, trusting) = tls_server();
    let (by_name, by_address) = (format!("https://localhost:{port}"), format!("https://127.0.0.1:{port}"));
    assert_eq!(trusting.call(call_to(&by_name, "")).await.unwrap().get("body"), Some(&"over TLS".into()));

    let wrong_name = trusting.call(call_to(&by_address, r#""json": 1"#)).await;
    expect_failure(wrong_name, ErrorKind::Connect, Verdict::NothingHappened, "not valid for name");
    let unknown_to_the_system = request(&by_name, r#""json": 1"#).await;
    expect_failure(unknown_to_the_system, ErrorKind::Connect, Verdict::NothingHappened, "UnknownIssuer");

    let secret = trusting.call(Call { confidential: vec![by_address.clone()], ..call_to(&by_address, "") }).await;
    assert_eq!(secret.unwrap_err().message, "GET ***: the TLS handshake failed");
}
