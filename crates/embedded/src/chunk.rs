//! A run of one stream's entries, stored as one value: its time, its count, and each entry's length and bytes.

use std::ops::Range;

use bytes::{Buf, BufMut, Bytes};
use stepmill_ports::{Entry, Offset};

use crate::Fault;

const HEADER_BYTES: usize = 8 + 4;
const LENGTH_BYTES: usize = 4;
/// A chunk ends with the entry that passes this size.
const TARGET_BYTES: usize = 256 << 10;
const DAMAGED: Fault = Fault::Damaged("a chunk of the log");

pub(crate) struct Chunk {
    pub offsets: Range<Offset>,
    pub time_us: i64,
    pub bytes: Bytes,
}

impl Chunk {
    pub fn pack(mut first: Offset, time_us: i64, mut values: &[&[u8]]) -> Vec<Chunk> {
        let mut chunks = Vec::new();
        while !values.is_empty() {
            let (mut count, mut size) = (0, HEADER_BYTES);
            while count < values.len() && size < TARGET_BYTES {
                size += LENGTH_BYTES + values[count].len();
                count += 1;
            }
            let mut bytes = Vec::with_capacity(size);
            bytes.put_i64(time_us);
            bytes.put_u32(count as u32);
            for value in &values[..count] {
                bytes.put_u32(value.len() as u32);
                bytes.put_slice(value);
            }
            let end = first + count as i64;
            chunks.push(Chunk { offsets: first..end, time_us, bytes: bytes.into() });
            (first, values) = (end, &values[count..]);
        }
        chunks
    }

    /// `key` ends with the offset after the chunk's last entry.
    pub fn decode(key: &[u8], bytes: Bytes) -> Result<Chunk, Fault> {
        let end = Offset::from_be_bytes(*key.last_chunk().ok_or(DAMAGED)?);
        let mut header = bytes.get(..HEADER_BYTES).ok_or(DAMAGED)?;
        let (time_us, count) = (header.get_i64(), header.get_u32());
        Ok(Chunk { offsets: end - i64::from(count)..end, time_us, bytes })
    }

    /// Adds the entries from `from` on. They share the chunk's memory.
    pub fn unpack(self, from: Offset, entries: &mut impl Extend<Entry>) -> Result<(), Fault> {
        let mut rest = self.bytes;
        rest.advance(HEADER_BYTES);
        for offset in self.offsets {
            let length = rest.try_get_u32().ok().filter(|&length| length as usize <= rest.len()).ok_or(DAMAGED)?;
            let value = rest.split_to(length as usize);
            entries.extend((offset >= from).then_some(Entry { offset, value, unreadable: None }));
        }
        Ok(())
    }
}
