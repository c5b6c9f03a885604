//! Opens TCP and TLS connections, to permitted addresses only.

use super::Guard;
use http::Uri;
use http::uri::Scheme;
use hyper_rustls::{ConfigBuilderExt, HttpsConnector, MaybeHttpsStream};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioIo;
use rustls::{ClientConfig, ConfigBuilder, WantsVerifier};
use std::convert::Infallible;
use std::error::Error;
use std::future::{Ready, ready};
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;
use tokio::net::TcpStream;
use tokio::sync::OnceCell;
use tower_service::Service;

/// For the look-up, TCP and TLS together. The pool finishes connections that no call waits for any more, so the
/// call's own time-out is not enough.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

type Stream = MaybeHttpsStream<TokioIo<TcpStream>>;
type BoxError = Box<dyn Error + Send + Sync>;

/// `Display` names no host or address, since the URL may be a secret. [`ConnectError::detail`] may.
#[derive(Debug, thiserror::Error)]
pub enum ConnectError {
    #[error("the address is not public, and no --allow-egress range holds it")]
    Forbidden(IpAddr),
    #[error("the host name does not resolve")]
    Lookup(io::Error),
    #[error("no connection could be made")]
    Tcp(BoxError),
    #[error("the TLS handshake failed")]
    Tls(BoxError),
    #[error("the system's root certificates cannot be loaded; install ca-certificates or set SSL_CERT_FILE")]
    Roots(io::Error),
    #[error("no connection could be made within {CONNECT_TIMEOUT:?}")]
    TimedOut,
}

impl ConnectError {
    pub fn detail(&self) -> Option<String> {
        match self {
            Self::Forbidden(address) => Some(address.to_string()),
            Self::Lookup(error) | Self::Roots(error) => Some(error.to_string()),
            Self::Tcp(error) => error.source().map(ToString::to_string),
            Self::Tls(error) => Some(error.to_string()),
            Self::TimedOut => None,
        }
    }
}

#[derive(Clone)]
pub struct Connector(Arc<Settings>);

struct Settings {
    guard: Guard,
    tls_without_roots: ConfigBuilder<ClientConfig, WantsVerifier>,
    /// Made by the first HTTPS call, so that reading the roots neither slows the start nor stops it.
    tls: OnceCell<Arc<ClientConfig>>,
}

impl Connector {
    pub fn new(guard: Guard) -> Result<Self, rustls::Error> {
        #[expect(deprecated, reason = "ring is the provider that the workspace builds")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let tls_without_roots = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
        Ok(Self(Arc::new(Settings { guard, tls_without_roots, tls: OnceCell::new() })))
    }

    #[cfg(test)]
    pub fn trusting(self, roots: rustls::RootCertStore) -> Self {
        let tls = self.0.tls_without_roots.clone().with_root_certificates(roots).with_no_client_auth();
        self.0.tls.set(Arc::new(tls)).unwrap();
        self
    }

    async fn connect(self, uri: Uri) -> Result<Stream, ConnectError> {
        let is_https = uri.scheme() == Some(&Scheme::HTTPS);
        let host = uri.host().unwrap_or_default().trim_matches(['[', ']']);
        let port = uri.port_u16().unwrap_or(if is_https { 443 } else { 80 });
        let tcp = open_tcp(self.permitted_addresses(host, port).await?).await?;
        if !is_https {
            return Ok(MaybeHttpsStream::Http(tcp));
        }
        let tls = self.tls().await.map_err(ConnectError::Roots)?;
        HttpsConnector::from((Given(Some(tcp)), tls)).call(uri).await.map_err(ConnectError::Tls)
    }

    /// Literals and names take the same path, and nothing is looked up again after the check.
    async fn permitted_addresses(&self, host: &str, port: u16) -> Result<Vec<SocketAddr>, ConnectError> {
        let found = tokio::net::lookup_host((host, port)).await.map_err(ConnectError::Lookup)?;
        let (permitted, forbidden): (Vec<_>, Vec<_>) = found.partition(|address| self.0.guard.permits(address.ip()));
        match forbidden.first() {
            Some(address) if permitted.is_empty() => Err(ConnectError::Forbidden(address.ip())),
            _ => Ok(permitted),
        }
    }

    async fn tls(&self) -> io::Result<Arc<ClientConfig>> {
        let load = || async {
            let builder = self.0.tls_without_roots.clone();
            let builder = tokio::task::spawn_blocking(|| builder.with_native_roots()).await??;
            Ok(Arc::new(builder.with_no_client_auth()))
        };
        self.0.tls.get_or_try_init(load).await.cloned()
    }
}

impl Service<Uri> for Connector {
    type Response = Stream;
    type Error = ConnectError;
    type Future = Pin<Box<dyn Future<Output = Result<Stream, ConnectError>> + Send>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), ConnectError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, uri: Uri) -> Self::Future {
        let connecting = tokio::time::timeout(CONNECT_TIMEOUT, self.clone().connect(uri));
        Box::pin(async { connecting.await.unwrap_or(Err(ConnectError::TimedOut)) })
    }
}

/// Goes through hyper's connector for the way it races IPv6 against IPv4 and shares the time among addresses.
async fn open_tcp(addresses: Vec<SocketAddr>) -> Result<TokioIo<TcpStream>, ConnectError> {
    let mut connector = HttpConnector::new_with_resolver(Given(Some(addresses.into_iter())));
    connector.set_nodelay(true);
    connector.set_connect_timeout(Some(CONNECT_TIMEOUT));
    // With a name and no port, hyper takes both address and port from the resolver.
    connector.call(Uri::from_static("http://resolved")).await.map_err(|error| ConnectError::Tcp(error.into()))
}

/// Hands a finished stage's result to a library that expects to run that stage itself.
#[derive(Clone)]
struct Given<T>(Option<T>);

impl<T, Request> Service<Request> for Given<T> {
    type Response = T;
    type Error = Infallible;
    type Future = Ready<Result<T, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, _: Request) -> Self::Future {
        ready(Ok(self.0.take().expect("each stage runs once for a connection")))
    }
}
