//! Reads request bodies, within limits on their size, their time, and the memory that they take together.

use crate::refusal::Refusal;
use bytes::Bytes;
use flate2::read::MultiGzDecoder;
use http::header::CONTENT_ENCODING;
use http::{HeaderMap, StatusCode};
use http_body_util::BodyExt;
use hyper::body::Body as _;
use parking_lot::Mutex;
use std::collections::HashMap;
use std::io::Read;
use std::time::Duration;
use tokio::sync::{Semaphore, SemaphorePermit};

/// Of all the large bodies of one budget together.
const HELD_BYTES: usize = 128 << 20;

/// Of those sent to one address. Anybody who knows the address can hold this much.
const ADDRESS_BYTES: usize = 32 << 20;

/// A connection's own buffers take as much. Such bodies are not counted, so large ones cannot crowd them out.
const SMALL_BYTES: usize = 64 << 10;

const READ_TIMEOUT: Duration = Duration::from_secs(30);

pub struct Budget {
    bytes: Semaphore,
    by_address: Mutex<HashMap<String, usize>>,
    /// Decompressed and parsed, a body takes many times its size, so only a few large ones are at a time.
    turns: Semaphore,
}

/// Counts against the budget until it is dropped.
pub struct Body<'a> {
    pub bytes: Bytes,
    share: Share<'a>,
    what: &'static str,
    limit_bytes: usize,
}

struct Share<'a> {
    budget: &'a Budget,
    address: Option<&'a str>,
    permit: Option<SemaphorePermit<'a>>,
    turn: Option<SemaphorePermit<'a>>,
}

impl Share<'_> {
    /// Never waits: bodies that each waited with a part of the budget could block one another.
    fn grow_to(&mut self, bytes: usize) -> Result<(), Refusal> {
        let missing = bytes.saturating_sub(self.permit.as_ref().map_or(0, SemaphorePermit::num_permits));
        if bytes <= SMALL_BYTES || missing == 0 {
            return Ok(());
        }
        let busy =
            |_| Refusal::unavailable(format_args!("{} MiB of other bodies are being received", HELD_BYTES >> 20));
        let more = self.budget.bytes.try_acquire_many(missing as u32).map_err(busy)?;
        if let Some(address) = self.address {
            let mut by_address = self.budget.by_address.lock();
            let held = by_address.get(address).unwrap_or(&0) + missing;
            if held > ADDRESS_BYTES {
                let detail = format_args!("{} MiB of bodies are being received at this address", ADDRESS_BYTES >> 20);
                return Err(Refusal::unavailable(detail));
            }
            by_address.insert(address.to_owned(), held);
        }
        match &mut self.permit {
            Some(permit) => permit.merge(more),
            None => self.permit = Some(more),
        }
        Ok(())
    }

    async fn take_turn(&mut self) {
        if self.turn.is_none() {
            self.turn = self.budget.turns.acquire().await.ok();
        }
    }
}

impl Drop for Share<'_> {
    fn drop(&mut self) {
        let (Some(address), Some(permit)) = (self.address, &self.permit) else { return };
        let mut by_address = self.budget.by_address.lock();
        if let Some((address, held)) = by_address.remove_entry(address)
            && held > permit.num_permits()
        {
            by_address.insert(address, held - permit.num_permits());
        }
    }
}

impl Budget {
    pub fn new() -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Self { bytes: Semaphore::new(HELD_BYTES), by_address: Mutex::default(), turns: Semaphore::new(2 * cores) }
    }

    /// Gives the bytes as they were sent. `what` names the body in a refusal.
    pub async fn read(
        &self,
        incoming: axum::body::Body,
        what: &'static str,
        limit_bytes: usize,
    ) -> Result<Body<'_>, Refusal> {
        self.read_at(None, incoming, what, limit_bytes).await
    }

    /// Like [`Budget::read`]. The bodies of one `address` get only a part of the budget.
    pub async fn read_at<'a>(
        &'a self,
        address: Option<&'a str>,
        mut incoming: axum::body::Body,
        what: &'static str,
        limit_bytes: usize,
    ) -> Result<Body<'a>, Refusal> {
        if incoming.size_hint().lower() > limit_bytes as u64 {
            return Err(Refusal::too_large(what, limit_bytes));
        }
        // Bytes count as they arrive, so that announcing a body and never sending it holds nothing.
        let mut share = Share { budget: self, address, permit: None, turn: None };
        let collect = async {
            let mut collected = Vec::new();
            while let Some(frame) = incoming.frame().await {
                let frame = frame.map_err(|error| Refusal::bad_request(format_args!("cannot read {what}: {error}")))?;
                let Ok(data) = frame.into_data() else { continue };
                if collected.len() + data.len() > limit_bytes {
                    return Err(Refusal::too_large(what, limit_bytes));
                }
                share.grow_to(collected.len() + data.len())?;
                if collected.is_empty() && incoming.is_end_stream() {
                    return Ok(data);
                }
                collected.extend_from_slice(&data);
            }
            Ok(collected.into())
        };
        let late =
            |_| Refusal::new(StatusCode::REQUEST_TIMEOUT, format_args!("{what} took over {READ_TIMEOUT:?} to arrive"));
        let bytes = tokio::time::timeout(READ_TIMEOUT, collect).await.map_err(late)??;
        Ok(Body { bytes, share, what, limit_bytes })
    }
}

impl Body<'_> {
    /// Runs `work` on the bytes. If there are many, the worker's other tasks move to another thread meanwhile.
    pub fn examine<T>(&self, work: impl FnOnce(&[u8]) -> T) -> T {
        if self.bytes.len() <= SMALL_BYTES {
            work(&self.bytes)
        } else {
            tokio::task::block_in_place(|| work(&self.bytes))
        }
    }

    /// Readies the body for parsing: waits for its turn if it is large, and undoes the `Content-Encoding`.
    pub async fn unpack(&mut self, headers: &HeaderMap) -> Result<(), Refusal> {
        if self.bytes.len() > SMALL_BYTES {
            self.share.take_turn().await;
        }
        let Some(encoding) = headers.get(CONTENT_ENCODING).filter(|_| !self.bytes.is_empty()) else { return Ok(()) };
        match String::from_utf8_lossy(encoding.as_bytes()).to_lowercase().as_str() {
            "" | "identity" => Ok(()),
            "gzip" | "x-gzip" => Box::pin(self.gunzip()).await,
            other => Err(Refusal::new(
                StatusCode::UNSUPPORTED_MEDIA_TYPE,
                format_args!("the Content-Encoding `{other}` is not supported: send gzip or none"),
            )),
        }
    }

    /// Lets the next large body be parsed. Call it before waiting for the log or the store.
    pub fn end_turn(&mut self) {
        self.share.turn = None;
    }

    async fn gunzip(&mut self) -> Result<(), Refusal> {
        let mut decoder = MultiGzDecoder::new(&self.bytes[..]);
        let mut expanded = Vec::new();
        let mut expand = |most: usize| {
            let read = decoder.by_ref().take(most as u64).read_to_end(&mut expanded);
            read.map_err(|error| Refusal::bad_request(format_args!("{} is not valid gzip: {error}", self.what)))
        };
        if expand(SMALL_BYTES)? == SMALL_BYTES {
            self.share.take_turn().await;
            tokio::task::block_in_place(|| expand(self.limit_bytes.saturating_sub(SMALL_BYTES) + 1))?;
        }
        if expanded.len() > self.limit_bytes {
            return Err(Refusal::too_large(&format!("{}, once decompressed,", self.what), self.limit_bytes));
        }
        self.share.grow_to(expanded.len())?;
        self.bytes = expanded.into();
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::io::Write;

    const LIMIT: usize = 8 << 20;

    async fn read(budget: &Budget, bytes: Vec<u8>) -> Result<Body<'_>, Refusal> {
        budget.read(bytes.into(), "the event", LIMIT).await
    }

    async fn decompressed(encoding: &str, bytes: Vec<u8>) -> Result<Bytes, Refusal> {
        let budget = Budget::new();
        let mut body = read(&budget, bytes).await?;
        body.unpack(&HeaderMap::from_iter([(CONTENT_ENCODING, encoding.parse().unwrap())])).await?;
        Ok(body.bytes)
    }

    fn gzip(bytes: &[u8]) -> Vec<u8> {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder.write_all(bytes).unwrap();
        encoder.finish().unwrap()
    }

    #[tokio::test(flavor = "multi_thread")]
    async fn gzip_is_decoded_up_to_the_limit() {
        assert_eq!(decompressed("GZIP", [gzip(b"two "), gzip(b"members")].concat()).await.unwrap(), "two members");
        assert_eq!(decompressed("gzip", gzip(&vec![b' '; LIMIT])).await.unwrap().len(), LIMIT);
        let refusal = decompressed("gzip", gzip(&vec![b' '; LIMIT + 1])).await.unwrap_err();
        assert_eq!(refusal.detail, "the event, once decompressed, is larger than the limit of 8 MiB");
        assert_eq!(decompressed("gzip", gzip(b"cut short")[..15].to_vec()).await.unwrap_err().status, 400);
        assert_eq!(decompressed("br", b"x".to_vec()).await.unwrap_err().status, 415);
    }

    #[tokio::test]
    async fn one_address_gets_only_its_share() {
        let budget = Budget::new();
        let read_at = |address| budget.read_at(Some(address), vec![0; LIMIT].into(), "the event", LIMIT);
        let mut held = Vec::new();
        for _ in 0..ADDRESS_BYTES / LIMIT {
            held.push(read_at("busy").await.unwrap());
        }
        assert_eq!(read_at("busy").await.err().unwrap().status, 503);
        assert!(read_at("other").await.is_ok());
        held.pop();
        assert!(read_at("busy").await.is_ok());
        held.clear();
        assert!(budget.by_address.lock().is_empty());
    }

    #[tokio::test]
    async fn a_body_whose_turn_has_ended_keeps_only_its_bytes() {
        let budget = Budget::new();
        let turns = budget.turns.available_permits();
        let mut body = read(&budget, vec![0; LIMIT]).await.unwrap();
        body.unpack(&HeaderMap::new()).await.unwrap();
        assert_eq!(budget.turns.available_permits(), turns - 1);
        body.end_turn();
        assert_eq!((budget.turns.available_permits(), budget.bytes.available_permits()), (turns, HELD_BYTES - LIMIT));
    }

    #[tokio::test]
    async fn large_bodies_share_a_budget_that_small_ones_do_not_need() {
        let budget = Budget::new();
        assert_eq!(read(&budget, vec![0; LIMIT + 1]).await.err().unwrap().status, 413);
        let mut held = Vec::new();
        for _ in 0..HELD_BYTES / LIMIT {
            held.push(read(&budget, vec![0; LIMIT]).await.unwrap());
        }
        assert_eq!(read(&budget, vec![0; SMALL_BYTES + 1]).await.err().unwrap().status, 503);
        assert!(read(&budget, vec![0; SMALL_BYTES]).await.is_ok());
        held.pop();
        assert!(read(&budget, vec![0; LIMIT]).await.is_ok());
    }
}
