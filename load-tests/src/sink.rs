//! The HTTP server that the rules under test call.

use anyhow::{Context, Result};
use bytes::Bytes;
use http_body_util::{BodyExt, Empty, Limited};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{HeaderMap, Request, Response};
use hyper_util::rt::TokioIo;
use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;
use tokio::net::{TcpListener, TcpSocket};

const MOST_BODY_BYTES: usize = 1024;

/// An engine that catches up opens a connection for each call at once.
const BACKLOG: u32 = 4096;

pub trait Receiver: Send + Sync {
    fn receive(&self, headers: &HeaderMap, body: &[u8]) -> Result<()>;
}

pub struct Sink {
    pub url: String,
    listener: TcpListener,
}

impl Sink {
    pub fn listen(address: SocketAddr) -> Result<Self> {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        socket.bind(address).with_context(|| format!("the sink cannot listen on {address}"))?;
        Ok(Self { url: format!("http://{}/", socket.local_addr()?), listener: socket.listen(BACKLOG)? })
    }

    /// Serves until `work` is done.
    pub async fn serve_during<T>(
        &self,
        receiver: Arc<dyn Receiver>,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        tokio::select! {
            result = work => result,
            Err(error) = self.serve(receiver) => Err(error),
        }
    }

    async fn serve(&self, receiver: Arc<dyn Receiver>) -> Result<Infallible> {
        loop {
            let (stream, _) = self.listener.accept().await.context("the sink cannot accept a connection")?;
            let receiver = receiver.clone();
            let service = service_fn(move |request| respond(receiver.clone(), request));
            tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
        }
    }
}

async fn respond(receiver: Arc<dyn Receiver>, request: Request<Incoming>) -> Result<Response<Empty<Bytes>>> {
    let (head, body) = request.into_parts();
    let body = Limited::new(body, MOST_BODY_BYTES).collect().await.map_err(anyhow::Error::from_boxed)?;
    receiver.receive(&head.headers, &body.to_bytes())?;
    Ok(Response::new(Empty::new()))
}
