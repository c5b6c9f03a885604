use apache_avro::Schema;
use apache_avro::headers::{HeaderBuilder, RabinFingerprintHeader};
use apache_avro::reader::datum::GenericDatumReader;
use apache_avro::writer::datum::GenericDatumWriter;
use bytes::Bytes;
use serde::Serialize;
use serde::de::DeserializeOwned;

const HEADER_BYTES: usize = 10;

#[derive(Debug, thiserror::Error)]
pub enum DecodeError {
    #[error("not in Avro's single-object encoding, which starts with C3 01 and the schema's fingerprint")]
    NotAvro,
    #[error("in Confluent's framing, which a server reads only if it was started with --schema-registry")]
    NeedsRegistry,
    #[error("written with another schema than schemas/{file}: the fingerprint is {found:016x}, not {expected:016x}")]
    UnknownSchema { file: &'static str, found: u64, expected: u64 },
    #[error("does not fit schemas/{file}: {message}")]
    Malformed { file: &'static str, message: String },
}

/// Keeps a length prefix from asking for 512 MiB. The library fixes the limit at its first use, so call this first.
pub fn limit_allocations() {
    apache_avro::util::max_allocation_bytes(32 << 20);
}

pub struct Codec {
    pub file: &'static str,
    /// The file's content.
    pub text: &'static str,
    /// What every message starts with: the marker and the schema's fingerprint.
    pub header: Vec<u8>,
    schema: &'static Schema,
    writer: GenericDatumWriter<'static>,
    reader: GenericDatumReader<'static>,
}

impl Codec {
    pub(crate) fn new(file: &'static str, text: &'static str) -> Self {
        let schema: &Schema = Box::leak(Box::new(Schema::parse_str(text).expect("the schemas are valid")));
        Self {
            file,
            text,
            schema,
            header: RabinFingerprintHeader::from_schema(schema).build_header(),
            writer: GenericDatumWriter::builder(schema).human_readable(false).build().expect("the schemas resolve"),
            reader: GenericDatumReader::builder(schema).human_readable(false).build().expect("the schemas resolve"),
        }
    }

    /// Encodes a value that was read with another schema, by Avro's rules of resolution.
    pub fn encode_value(&self, value: apache_avro::types::Value) -> apache_avro::AvroResult<Bytes> {
        let mut bytes = self.header.clone();
        self.writer.write_value(&mut bytes, value.resolve(self.schema)?)?;
        Ok(bytes.into())
    }
}

pub trait Avro: Serialize + DeserializeOwned {
    fn codec() -> &'static Codec;

    fn encode(&self) -> Bytes {
        let mut bytes = Vec::with_capacity(128);
        self.encode_into(&mut bytes);
        bytes.into()
    }

    fn encode_into(&self, bytes: &mut Vec<u8>) {
        let codec = Self::codec();
        bytes.extend_from_slice(&codec.header);
        codec.writer.write_ser(bytes, self).expect("the type fits its schema");
    }

    fn decode(bytes: &[u8]) -> Result<Self, DecodeError> {
        let Codec { file, header, reader, .. } = Self::codec();
        let fingerprint =
            |header: &[u8]| header[2..].iter().rev().fold(0, |number, byte| number << 8 | u64::from(*byte));
        if let [0 | 1, _, _, _, _, ..] = bytes {
            return Err(DecodeError::NeedsRegistry);
        }
        let (found, mut datum) = bytes.split_at_checked(HEADER_BYTES).ok_or(DecodeError::NotAvro)?;
        if found[..2] != header[..2] {
            return Err(DecodeError::NotAvro);
        }
        if found != header {
            return Err(DecodeError::UnknownSchema { file, found: fingerprint(found), expected: fingerprint(header) });
        }
        let malformed = |message: String| DecodeError::Malformed { file, message };
        let value = reader.read_deser(&mut datum).map_err(|error| malformed(error.to_string()))?;
        if datum.is_empty() { Ok(value) } else { Err(malformed(format!("{} bytes are left over", datum.len()))) }
    }
}

/// Ties a type to its file in `schemas/`.
macro_rules! schema {
    ($type:ty, $file:literal) => {
        impl $crate::Avro for $type {
            fn codec() -> &'static $crate::avro::Codec {
                static CODEC: std::sync::LazyLock<$crate::avro::Codec> = std::sync::LazyLock::new(|| {
                    $crate::avro::Codec::new($file, include_str!(concat!("../../../schemas/", $file)))
                });
                &CODEC
            }
        }
    };
}
pub(crate) use schema;
