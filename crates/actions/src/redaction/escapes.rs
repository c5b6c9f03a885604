//! Undoes escapes wherever they stand in a text. Unlike a library's decoder, it remembers where each came from, so that
//! a secret found in the result can be masked in the source.

use std::ops::Range;

#[derive(Clone, Copy)]
pub enum Escaping {
    Percent,
    Json,
}

pub struct Unescaped {
    pub text: Vec<u8>,
    /// Where each escape ends: in `text`, and in the source.
    ends: Vec<(usize, usize)>,
}

impl Escaping {
    /// `None` if `source` has no such escape.
    pub fn undo(self, source: &[u8]) -> Option<Unescaped> {
        let marker = match self {
            Self::Percent => b'%',
            Self::Json => b'\\',
        };
        let (mut text, mut ends, mut copied) = (Vec::new(), Vec::new(), 0);
        let mut buffer = [0; 4];
        for start in memchr::memchr_iter(marker, source) {
            if start < copied {
                continue;
            }
            let Some((bytes, length)) = self.read(&source[start..], &mut buffer) else { continue };
            text.extend_from_slice(&source[copied..start]);
            text.extend_from_slice(bytes);
            copied = start + length;
            ends.push((text.len(), copied));
        }
        if ends.is_empty() {
            return None;
        }
        text.extend_from_slice(&source[copied..]);
        Some(Unescaped { text, ends })
    }

    /// What the escape at the start of `source` stands for, and its length.
    fn read<'b>(self, source: &[u8], buffer: &'b mut [u8; 4]) -> Option<(&'b [u8], usize)> {
        match self {
            Self::Percent => {
                buffer[0] = hex_number(source.get(1..3)?)? as u8;
                Some((&buffer[..1], 3))
            }
            Self::Json => {
                let (character, length) = json_escape(source)?;
                Some((character.encode_utf8(buffer).as_bytes(), length))
            }
        }
    }
}

impl Unescaped {
    pub fn source_of(&self, span: Range<usize>) -> Range<usize> {
        let in_source = |position: usize| match self.ends.partition_point(|&(end, _)| end <= position) {
            0 => position,
            passed => {
                let (end, source_end) = self.ends[passed - 1];
                source_end + (position - end)
            }
        };
        in_source(span.start)..in_source(span.end)
    }
}

fn json_escape(source: &[u8]) -> Option<(char, usize)> {
    let character = match *source.get(1)? {
        itself @ (b'"' | b'\\' | b'/') => char::from(itself),
        b'b' => '\u{8}',
        b'f' => '\u{c}',
        b'n' => '\n',
        b'r' => '\r',
        b't' => '\t',
        _ => {
            let units = source.chunks_exact(6).map_while(|escape| hex_number(escape.strip_prefix(b"\\u")?));
            let character = char::decode_utf16(units).next()?.ok()?;
            return Some((character, 6 * character.len_utf16()));
        }
    };
    Some((character, 2))
}

fn hex_number(digits: &[u8]) -> Option<u16> {
    digits.iter().try_fold(0, |number, &digit| Some(number << 4 | char::from(digit).to_digit(16)? as u16))
}
