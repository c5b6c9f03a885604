//! A [`Value`] as MessagePack inside a `bytes` field. Avro unions would limit its depth, and JSON would lose its times.

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use stepmill_rule::Value;

pub fn serialize<S: Serializer>(value: &Value, serializer: S) -> Result<S::Ok, S::Error> {
    if serializer.is_human_readable() {
        return value.serialize(serializer);
    }
    if value.is_null() {
        return serializer.serialize_bytes(&[]);
    }
    serializer.serialize_bytes(&rmp_serde::to_vec(value).map_err(serde::ser::Error::custom)?)
}

pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Value, D::Error> {
    if deserializer.is_human_readable() {
        return Value::deserialize(deserializer);
    }
    let bytes = serde_bytes::ByteBuf::deserialize(deserializer)?;
    if bytes.is_empty() { Ok(Value::Null) } else { rmp_serde::from_slice(&bytes).map_err(serde::de::Error::custom) }
}
