//! The server that each rule's last step calls. That call marks the execution's end.

use crate::ledger::{Arrival, SharedLedger};
use crate::workload::Workload;
use anyhow::{Context, Result};
use bytes::Bytes;
use http_body_util::{BodyExt, Empty, Limited};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use std::convert::Infallible;
use std::hash::BuildHasher;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Instant;
use tokio::net::{TcpListener, TcpSocket};

const MOST_REPORT_BYTES: usize = 1024;

/// An engine that catches up opens a connection for each call at once.
const BACKLOG: u32 = 4096;

pub struct Sink {
    pub run: String,
    pub workload: Workload,
    pub ledger: SharedLedger,
}

#[derive(serde::Deserialize)]
struct Report<'a> {
    run: &'a str,
    number: usize,
    total: serde_json::Value,
}

pub fn listen(address: SocketAddr) -> Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address).with_context(|| format!("cannot listen on --sink {address}"))?;
    Ok(socket.listen(BACKLOG)?)
}

impl Sink {
    pub async fn serve(self, listener: TcpListener) -> Result<Infallible> {
        let sink = Arc::new(self);
        loop {
            let (stream, _) = listener.accept().await.context("the sink cannot accept a connection")?;
            let sink = sink.clone();
            let service = service_fn(move |request| sink.clone().receive(request));
            tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
        }
    }

    async fn receive(self: Arc<Self>, request: Request<Incoming>) -> Result<Response<Empty<Bytes>>> {
        let key_hash = foldhash::quality::FixedState::default().hash_one(request.headers().get("idempotency-key"));
        let body = Limited::new(request.into_body(), MOST_REPORT_BYTES).collect().await;
        let body = body.map_err(anyhow::Error::from_boxed)?.to_bytes();
        let report: Report = serde_json::from_slice(&body)?;
        // The rules outlive a run, so an earlier run's backlog may arrive too.
        if report.run == self.run {
            let is_right = report.total == self.workload.expected_total(report.number);
            self.ledger.lock().arrive(&Arrival { number: report.number, at: Instant::now(), key_hash, is_right });
        }
        Ok(Response::new(Empty::new()))
    }
}
