//! A secret reaches the service that it is meant for, and is found nowhere else.

use crate::harness::outsider::{Reader, select_blobs};
use crate::harness::{Answer, Backend, Deployment, Exchange, Service, on_both_backends};
use aho_corasick::AhoCorasick;
use data_encoding::BASE64;
use serde_json::json;
use stepmill_ports::{Table, Topic};
use walkdir::WalkDir;

on_both_backends!(a_secret_is_sent_but_never_shown_logged_or_stored);

/// Neither repeats any part of itself or of the rule, so compression would leave them readable.
const SECRET: &str = "Zq7Xw2Kp9Vb4Jh6Ym1Tc8Rd3";
const NO_SECRET: &str = "Lf5Ng0Bs7Hu2Wa9Ex4Oi6Cj1";

const RULE: &str = "
triggers:
  - webhook: { verify: token, secret: TOKEN }
steps:
  - id: call
    action: http.request
    with:
      method: POST
      url: ${{ event.url }}?key=${{ secrets.TOKEN }}
      headers:
        authorization: Basic ${{ base64.encode(bytes(secrets.TOKEN)) }}
      json:
        note: ${{ event.note }}
        token: ${{ secrets.TOKEN }}
    timeout: 1s
    retry: { attempts: 1 }
output: ${{ steps.call }}
";

fn a_secret_is_sent_but_never_shown_logged_or_stored(backend: Backend) {
    let (deployment, service) = (Deployment::new(backend), Service::start());
    let mut server = deployment.serve(&[]);
    let mut topics = match backend {
        Backend::Embedded => Vec::new(),
        Backend::Cluster => Topic::ALL.iter().map(|topic| Reader::new(&deployment, topic.name())).collect(),
    };
    let tenant = server.new_tenant();
    tenant.put_secret("TOKEN", SECRET);
    tenant.put_rule("notify", RULE);
    // The service repeats what it was sent, secret included.
    service.script("/notify", [Answer::Status(200), Answer::Status(400), Answer::Never]);
    let event = json!({ "url": format!("{}/notify", service.url), "note": NO_SECRET });
    let no_url = json!({ "url": "http://[", "note": NO_SECRET });

    let mut shown = Vec::new();
    for (event, state) in [(&event, "COMPLETED"), (&event, "FAILED"), (&event, "FAILED"), (&no_url, "FAILED")] {
        let id = tenant.hook("notify").query(&[("token", SECRET)]).json(event).reply().started();
        shown.push(tenant.ends(&id, state).to_string());
        shown.push(json!(tenant.history(&id)).to_string());
    }
    shown.extend(["/v1/secrets/TOKEN", "/v1/secrets", "/v1/executions", "/metrics"].map(|path| tenant.get(path).text));
    assert!(server.terminate().success());
    shown.push(server.log());

    let encoded = BASE64.encode(SECRET.as_bytes());
    let call = service.first_call("/notify");
    assert_eq!(call.uri.query().unwrap(), format!("key={SECRET}"));
    assert_eq!(call.headers["authorization"], format!("Basic {encoded}"));

    assert!(shown[1].contains("***") && shown[1].contains(NO_SECRET), "{}", shown[1]);
    let (secret, no_secret) = (AhoCorasick::new([SECRET, &encoded]).unwrap(), AhoCorasick::new([NO_SECRET]).unwrap());
    for text in &shown {
        assert!(!secret.is_match(text), "{text}");
    }

    let stored: Vec<Vec<u8>> = match backend {
        Backend::Embedded => {
            let files = WalkDir::new(deployment.data_folder()).into_iter().map(Result::unwrap);
            files.filter(|file| file.file_type().is_file()).map(|file| std::fs::read(file.path()).unwrap()).collect()
        }
        Backend::Cluster => {
            let cells = |table: Table| select_blobs(&deployment, &format!("SELECT * FROM {}", table.name()));
            topics.iter_mut().flat_map(Reader::new_values).chain(Table::ALL.into_iter().flat_map(cells)).collect()
        }
    };
    assert!(stored.iter().any(|bytes| no_secret.is_match(bytes)), "the search finds nothing, so it proves nothing");
    assert!(!stored.iter().any(|bytes| secret.is_match(bytes)), "the secret is stored in the clear");
}
