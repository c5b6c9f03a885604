//! Confluent's framing: a marker byte, the schema's id, and the bare Avro value.

use std::fmt;

use apache_avro::Uuid;

const NUMBER: u8 = 0;
const GUID: u8 = 1;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum SchemaId {
    Number(i32),
    Guid(Uuid),
}

impl fmt::Display for SchemaId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(formatter),
            Self::Guid(guid) => guid.fmt(formatter),
        }
    }
}

pub(crate) fn split(record: &[u8]) -> Option<(SchemaId, &[u8])> {
    match record {
        [NUMBER, rest @ ..] => {
            rest.split_first_chunk().map(|(id, datum)| (SchemaId::Number(i32::from_be_bytes(*id)), datum))
        }
        [GUID, rest @ ..] => rest.split_first_chunk().map(|(id, datum)| (SchemaId::Guid(Uuid::from_bytes(*id)), datum)),
        _ => None,
    }
}

pub(crate) fn frame(id: i32, datum: &[u8]) -> Vec<u8> {
    [&[NUMBER], &id.to_be_bytes()[..], datum].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_kinds_of_id_are_found() {
        assert_eq!(frame(258, b"x"), b"\0\0\0\x01\x02x");
        assert_eq!(split(b"\0\0\0\x01\x02x"), Some((SchemaId::Number(258), &b"x"[..])));
        let (id, datum) = split(b"\x010123456789abcdef").unwrap();
        assert_eq!((id.to_string().as_str(), datum), ("30313233-3435-3637-3839-616263646566", &b""[..]));
        for other in [&b""[..], b"\0\0\0\0", b"\x01short", b"{\"json\": 1}", b"\xc3\x01fingerpr"] {
            assert_eq!(split(other), None);
        }
    }
}
