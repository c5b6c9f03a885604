//! Values through serde: plain JSON for people, and MessagePack that loses nothing for storage.
//!
//! The MessagePack form is a stored format. Times and durations are extension types of 12 bytes: seconds (`i64`),
//! then nanoseconds to add to them (`u32`), both big-endian. Everything else is MessagePack's own type.

use super::Value;
use crate::Name;
use chrono::{DateTime, TimeDelta};
use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_bytes::{ByteArray, Bytes};
use std::cell::Cell;
use std::fmt;

const TIME_EXTENSION: i8 = 1;
const DURATION_EXTENSION: i8 = 2;

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self {
            Value::Null => out.serialize_unit(),
            Value::Bool(truth) => out.serialize_bool(*truth),
            Value::Int(number) => out.serialize_i64(*number),
            Value::UInt(number) => out.serialize_u64(*number),
            Value::Float(number) => out.serialize_f64(*number),
            Value::Text(text) => out.serialize_str(text),
            Value::List(list) => out.collect_seq(list.iter()),
            Value::Map(map) => out.collect_map(map.iter()),
            _ if out.is_human_readable() => out.serialize_str(&self.to_text()),
            Value::Bytes(bytes) => out.serialize_bytes(bytes),
            Value::Time(time) => write_extension(out, TIME_EXTENSION, time.timestamp(), time.timestamp_subsec_nanos()),
            Value::Duration(length) => {
                let seconds = length.num_seconds() - i64::from(length.subsec_nanos() < 0);
                let nanos = length.subsec_nanos().rem_euclid(1_000_000_000).unsigned_abs();
                write_extension(out, DURATION_EXTENSION, seconds, nanos)
            }
        }
    }
}

fn write_extension<S: Serializer>(out: S, kind: i8, seconds: i64, nanos: u32) -> Result<S::Ok, S::Error> {
    let packed = (i128::from(seconds) << 32 | i128::from(nanos)).to_be_bytes();
    out.serialize_newtype_struct(rmp_serde::MSGPACK_EXT_STRUCT_NAME, &(kind, Bytes::new(&packed[4..])))
}

/// Read JSON from outside with [`Value::from_json`]: serde has already rounded an integer beyond 64 bits.
impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Value, D::Error> {
        Reader { saw_huge_float: &Cell::new(false) }.deserialize(input)
    }
}

#[derive(Clone, Copy)]
pub(super) struct Reader<'a> {
    /// Set on meeting a float that may be a rounded integer.
    pub saw_huge_float: &'a Cell<bool>,
}

impl<'de> DeserializeSeed<'de> for Reader<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<Value, D::Error> {
        input.deserialize_any(self)
    }
}

/// A stated length is believed only so far, since the bytes may be damaged.
fn capacity(stated: Option<usize>) -> usize {
    stated.unwrap_or(0).min(1024)
}

impl<'de> Visitor<'de> for Reader<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, truth: bool) -> Result<Value, E> {
        Ok(truth.into())
    }

    fn visit_i64<E>(self, number: i64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_u64<E>(self, number: u64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<Value, E> {
        if !number.is_finite() {
            return Err(E::custom("a number is not finite"));
        }
        if number.abs() >= i64::MAX as f64 {
            self.saw_huge_float.set(true);
        }
        Ok(Value::Float(number))
    }

    fn visit_str<E>(self, text: &str) -> Result<Value, E> {
        Ok(text.into())
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Value, E> {
        Ok(Value::Bytes(bytes.into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut input: A) -> Result<Value, A::Error> {
        let mut items = Vec::with_capacity(capacity(input.size_hint()));
        while let Some(item) = input.next_element_seed(self)? {
            items.push(item);
        }
        Ok(items.into())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut input: A) -> Result<Value, A::Error> {
        let mut entries = Vec::with_capacity(capacity(input.size_hint()));
        while let Some(key) = input.next_key::<Name>()? {
            entries.push((key, input.next_value_seed(self)?));
        }
        Ok(Value::Map(entries.into()))
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, extension: D) -> Result<Value, D::Error> {
        let (kind, bytes) = <(i8, ByteArray<12>)>::deserialize(extension)?;
        let [seconds @ .., a, b, c, d] = bytes.into_array();
        let (seconds, nanos) = (i64::from_be_bytes(seconds), u32::from_be_bytes([a, b, c, d]));
        match kind {
            TIME_EXTENSION => DateTime::from_timestamp(seconds, nanos).map(Value::Time),
            DURATION_EXTENSION => TimeDelta::new(seconds, nanos).map(Value::Duration),
            _ => None,
        }
        .ok_or_else(|| de::Error::custom(format!("extension type {kind} holds no time or duration")))
    }
}
