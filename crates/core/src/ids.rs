//! Names that reach storage. Every hash here is pinned by a test.

use data_encoding::BASE32_DNSSEC;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use sha2::{Digest, Sha256};
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

/// `tenant/rule`: the key of every message about a rule.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct RuleKey(Arc<str>);

impl RuleKey {
    /// Both must be valid names, which hold no slash.
    pub fn new(tenant: &str, rule: &str) -> Self {
        Self([tenant, rule].join("/").into())
    }

    pub fn tenant(&self) -> &str {
        self.0.split_once('/').map_or("", |(tenant, _)| tenant)
    }

    pub fn rule(&self) -> &str {
        self.0.split_once('/').map_or("", |(_, rule)| rule)
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The partition that Kafka's Java client picks for this key.
    pub fn shard(&self, shards: u32) -> u32 {
        self.route() % shards
    }

    fn route(&self) -> u32 {
        murmur2::murmur2(self.0.as_bytes(), murmur2::KAFKA_SEED) & 0x7fff_ffff
    }
}

impl fmt::Display for RuleKey {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

const FROM_EVENT: u8 = 1;
const MINTED: u8 = 2;

/// A format byte, the rule key's hash (so that any process can route the id), and 128 bits: a hash of the rule key and
/// the event id, or 56 bits of time and 72 random ones.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ExecutionId([u8; Self::BYTES]);

#[derive(Debug, thiserror::Error)]
#[error("not an execution id")]
pub struct MalformedId;

impl ExecutionId {
    pub const BYTES: usize = 21;

    /// The one execution that this event can start.
    pub fn for_event(key: &RuleKey, event_id: &str) -> Self {
        let hash = Sha256::new().chain_update(key.as_str()).chain_update([0]).chain_update(event_id).finalize();
        Self::assemble(FROM_EVENT, key, &hash[..16])
    }

    /// For an event that came with no id.
    pub fn mint(key: &RuleKey, now_us: i64, random: u128) -> Self {
        let bits = (now_us as u128) << 72 | random & ((1 << 72) - 1);
        Self::assemble(MINTED, key, &bits.to_be_bytes())
    }

    fn assemble(format: u8, key: &RuleKey, bits: &[u8]) -> Self {
        let mut bytes = [format; Self::BYTES];
        bytes[1..5].copy_from_slice(&key.route().to_be_bytes());
        bytes[5..].copy_from_slice(bits);
        Self(bytes)
    }

    pub fn minted_at_us(&self) -> Option<i64> {
        (self.0[0] == MINTED).then(|| self.number(5..12) as i64)
    }

    pub fn shard(&self, shards: u32) -> u32 {
        self.number(1..5) as u32 % shards
    }

    /// Whether this id is routed as the rule's executions are.
    pub fn is_routed_like(&self, key: &RuleKey) -> bool {
        self.number(1..5) as u32 == key.route()
    }

    /// Evenly spread bits, for jitter.
    pub(crate) fn entropy(&self) -> u64 {
        self.number(13..21)
    }

    fn number(&self, bytes: std::ops::Range<usize>) -> u64 {
        self.0[bytes].iter().fold(0, |number, byte| number << 8 | u64::from(*byte))
    }

    pub fn as_bytes(&self) -> &[u8; Self::BYTES] {
        &self.0
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self, MalformedId> {
        let id = Self(bytes.try_into().map_err(|_| MalformedId)?);
        matches!(id.0[0], FROM_EVENT | MINTED).then_some(id).ok_or(MalformedId)
    }
}

/// Stands for a text in a set, or in a link.
pub(crate) fn digest(text: &str) -> u64 {
    Sha256::digest(text)[..8].iter().fold(0, |number, byte| number << 8 | u64::from(*byte))
}

impl fmt::Display for ExecutionId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        BASE32_DNSSEC.encode_write(&self.0, formatter)
    }
}

impl fmt::Debug for ExecutionId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

impl FromStr for ExecutionId {
    type Err = MalformedId;

    fn from_str(text: &str) -> Result<Self, MalformedId> {
        Self::from_bytes(&BASE32_DNSSEC.decode(text.as_bytes()).map_err(|_| MalformedId)?)
    }
}

impl Serialize for ExecutionId {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() { serializer.collect_str(self) } else { serializer.serialize_bytes(&self.0) }
    }
}

impl<'de> Deserialize<'de> for ExecutionId {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let id = if deserializer.is_human_readable() {
            String::deserialize(deserializer)?.parse()
        } else {
            Self::from_bytes(&serde_bytes::ByteBuf::deserialize(deserializer)?)
        };
        id.map_err(serde::de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_event_always_names_the_same_execution() {
        let id = ExecutionId::for_event(&RuleKey::new("default", "triage"), "delivery-1");
        assert_eq!(id.to_string(), "04pj3hv6ne5h8hvkd8o3lr6je07drjl3k8");
        assert_eq!(id.to_string().parse::<ExecutionId>().unwrap(), id);
        assert_eq!(id.minted_at_us(), None);
    }

    #[test]
    fn an_id_routes_like_its_rule() {
        let key = RuleKey::new("acme", "orders");
        let minted = ExecutionId::mint(&key, 1_800_000_000_000_000, u128::MAX);
        assert_eq!(minted.minted_at_us(), Some(1_800_000_000_000_000));
        for shards in [1, 3, 16, 256] {
            assert_eq!(minted.shard(shards), key.shard(shards));
            assert_eq!(ExecutionId::for_event(&key, "x").shard(shards), key.shard(shards));
        }
    }

    #[test]
    fn malformed_ids_are_refused() {
        for text in ["", "nope", &"0".repeat(34), &"v".repeat(400)] {
            assert!(text.parse::<ExecutionId>().is_err(), "{text}");
        }
    }
}
