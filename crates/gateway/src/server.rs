//! Accepts connections and speaks HTTP/1.1 on them.

use axum::Router;
use axum::response::Response;
use futures_util::TryFutureExt;
use http::header::CONNECTION;
use http::{HeaderValue, Request, StatusCode};
use hyper::body::{Body, Incoming};
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use std::io;
use std::pin::pin;
use std::time::Duration;
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

/// The kernel lowers it to `net.core.somaxconn`.
const BACKLOG: u32 = 65_535;

/// Also ends an idle connection, so it is above the 60 s for which load balancers commonly reuse one.
const HEAD_TIMEOUT: Duration = Duration::from_secs(65);

const HEAD_BYTES: usize = 64 << 10;
const LINGER: Duration = Duration::from_secs(5);
const DRAIN_TIMEOUT: Duration = Duration::from_secs(5);

pub async fn listen(address: &str) -> io::Result<TcpListener> {
    let address = tokio::net::lookup_host(address).await?.min().ok_or(io::ErrorKind::AddrNotAvailable)?;
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

/// Serves until `stopping` is cancelled, and then lets the requests under way finish.
pub async fn serve(listener: TcpListener, router: Router, stopping: CancellationToken) {
    let connections = TaskTracker::new();
    while let Some(accepted) = stopping.run_until_cancelled(listener.accept()).await {
        match accepted {
            // A token of its own, because each poll of a token takes its lock.
            Ok((stream, _)) => drop(connections.spawn(converse(stream, router.clone(), stopping.child_token()))),
            Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
            Err(error) => {
                tracing::warn!(%error, "cannot accept a connection");
                sleep(Duration::from_millis(200)).await;
            }
        }
    }
    drop(listener);
    connections.close();
    if timeout(DRAIN_TIMEOUT, connections.wait()).await.is_err() {
        tracing::warn!(connections = connections.len(), "stopping with requests unanswered");
    }
}

/// Errors are the peer's, and end only its own connection.
async fn converse(mut stream: TcpStream, router: Router, stopping: CancellationToken) {
    stream.set_nodelay(true).ok();
    let ended = {
        let mut http = http1::Builder::new();
        http.timer(TokioTimer::new()).header_read_timeout(HEAD_TIMEOUT).max_header_size(HEAD_BYTES);
        let router = TowerToHyperService::new(router);
        let service = service_fn(|request: Request<Incoming>| {
            let has_body = !request.body().is_end_stream();
            router.call(request).map_ok(move |response| if has_body { close_if_refused(response) } else { response })
        });
        let mut connection = pin!(http.serve_connection(TokioIo::new(&mut stream), service));
        let Some(ended) = stopping.run_until_cancelled(connection.as_mut()).await else {
            connection.as_mut().graceful_shutdown();
            connection.await.ok();
            return;
        };
        ended
    };
    if !ended.is_err_and(|error| error.is_timeout()) {
        stopping.run_until_cancelled(timeout(LINGER, discard_rest(&mut stream))).await;
    }
}

/// A refused body may be unread, which ends the connection. Unless it is told, a client sends its next request there.
fn close_if_refused(mut response: Response) -> Response {
    if response.status() >= StatusCode::BAD_REQUEST {
        response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
    }
    response
}

/// Closing a socket with unread data resets it, and a client that is still sending a refused body would see that
/// reset and not the refusal.
async fn discard_rest(stream: &mut TcpStream) -> io::Result<u64> {
    stream.shutdown().await?;
    tokio::io::copy(stream, &mut tokio::io::sink()).await
}
