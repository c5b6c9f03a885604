//! Keeps secrets out of what a call hands back.
//!
//! Base64 and hex spell a secret in a few ways, so each is searched for. Percent-encoding and JSON leave every encoder
//! to choose what it escapes, so the text is unescaped and searched again.

mod escapes;
mod spellings;

use escapes::Escaping;
use memchr::memmem::Finder;
use regex::{Captures, Regex};
use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;

pub const MASK: &str = "***";

/// Enough for JSON, in a URL, in a JSON reply.
const ESCAPE_LAYERS: usize = 3;

pub struct Redactor<'a> {
    confidential: &'a [String],
    /// In lower case: hex digits, header names and host names change case on the way.
    spellings: Vec<Finder<'static>>,
    shortest: usize,
}

impl<'a> Redactor<'a> {
    pub fn new(confidential: &'a [String]) -> Self {
        let spellings = spellings::of(confidential);
        Self {
            confidential,
            shortest: spellings.iter().map(String::len).min().unwrap_or(usize::MAX),
            spellings: spellings.iter().map(|spelling| Finder::new(spelling).into_owned()).collect(),
        }
    }

    /// Borrows `text` if it holds no secret.
    pub fn redact<'t>(&self, text: &'t str) -> Cow<'t, str> {
        let mut spans = self.find(text.as_bytes(), ESCAPE_LAYERS);
        if spans.is_empty() {
            return Cow::Borrowed(text);
        }
        spans.sort_unstable_by_key(|span| span.start);
        let mut redacted = String::with_capacity(text.len());
        let mut copied = 0;
        for span in spans {
            if span.start >= copied {
                redacted.push_str(&text[copied..span.start]);
                redacted.push_str(MASK);
            }
            copied = copied.max(span.end);
        }
        redacted.push_str(&text[copied..]);
        Cow::Owned(redacted)
    }

    /// Redacts JSON before it is parsed, since parsing rounds a long number and takes a secret that is JSON apart.
    /// A value that was not a string becomes the string `***`.
    pub fn redact_json<'t>(&self, json: &'t str) -> Cow<'t, str> {
        static STRING_OR_MASKED_WORD: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"("(?:[^"\\]|\\.)*")|[-+.0-9A-Za-z]*\*[-+.0-9A-Za-z*]*"#).expect("the pattern is valid")
        });
        let Cow::Owned(redacted) = self.redact(json) else { return Cow::Borrowed(json) };
        let quote = |found: &Captures| found.get(1).map_or_else(|| format!("\"{MASK}\""), |text| text.as_str().into());
        Cow::Owned(STRING_OR_MASKED_WORD.replace_all(&redacted, quote).into_owned())
    }

    /// Whether `text` holds a secret, or is a piece of one.
    pub fn touches(&self, text: &str) -> bool {
        !self.find(text.as_bytes(), ESCAPE_LAYERS).is_empty()
            || self.confidential.iter().any(|secret| secret.contains(text))
    }

    fn find(&self, text: &[u8], layers: usize) -> Vec<Range<usize>> {
        if text.len() < self.shortest {
            return Vec::new();
        }
        let lowered = text.to_ascii_lowercase();
        let mut spans = Vec::new();
        for spelling in &self.spellings {
            spans.extend(spelling.find_iter(&lowered).map(|start| start..start + spelling.needle().len()));
        }
        if layers > 0 {
            for unescaped in [Escaping::Percent, Escaping::Json].iter().filter_map(|escaping| escaping.undo(text)) {
                spans.extend(self.find(&unescaped.text, layers - 1).into_iter().map(|span| unescaped.source_of(span)));
            }
        }
        spans
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use base64::Engine;
    use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
    use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
    use stepmill_rule::Value;

    const SECRET: &str = "k3y/é \"<+>?~~~😀\\%41";

    fn redact(secrets: &[&str], text: &str) -> String {
        let secrets: Vec<String> = secrets.iter().map(ToString::to_string).collect();
        Redactor::new(&secrets).redact(text).into_owned()
    }

    fn percent(text: &str) -> String {
        utf8_percent_encode(text, NON_ALPHANUMERIC).to_string()
    }

    fn json_escaped(text: &str) -> String {
        let quoted = Value::from(text).to_json();
        quoted[1..quoted.len() - 1].to_owned()
    }

    #[test]
    fn every_common_encoding_is_masked_whole() {
        let encodings = [
            SECRET.to_owned(),
            percent(SECRET),
            percent(SECRET).to_lowercase(),
            percent(SECRET).replace("%2F", "/"),
            percent(&percent(SECRET)),
            form_urlencoded::byte_serialize(SECRET.as_bytes()).collect(),
            json_escaped(SECRET),
            r#"k3y\/\u00e9 \"\u003C+\u003e?~~~\ud83d\ude00\\%41"#.to_owned(),
            json_escaped(&percent(&json_escaped(SECRET))),
            data_encoding::HEXLOWER.encode(SECRET.as_bytes()),
            data_encoding::HEXUPPER.encode(SECRET.as_bytes()),
            STANDARD.encode(SECRET),
            percent(&STANDARD.encode(SECRET)),
            URL_SAFE_NO_PAD.encode(SECRET),
        ];
        for encoded in encodings {
            assert_eq!(redact(&[SECRET], &format!("à%20\\n({encoded})%ü\\")), "à%20\\n(***)%ü\\", "{encoded}");
        }
    }

    #[test]
    fn base64_is_masked_at_every_alignment() {
        for engine in [STANDARD, URL_SAFE_NO_PAD] {
            for before in ["", "a", "ab", "abc:"] {
                for after in ["", "y", "yz"] {
                    let redacted = redact(&[SECRET], &engine.encode(format!("{before}{SECRET}{after}")));
                    let left = redacted.replace(MASK, "").trim_end_matches('=').len();
                    assert!(left <= (before.len() + after.len()) * 4 / 3 + 2, "{before} {after}: {redacted}");
                }
            }
        }
    }

    #[test]
    fn overlapping_secrets_leave_no_piece_of_either() {
        assert_eq!(redact(&["abcdef", "defghi", "cd"], "1 abcdefghi 2 cd"), "1 *** 2 ***");
    }

    #[test]
    fn other_text_is_left_alone() {
        let text = r"100% of C:\users, %zz \u12 \ud83d é";
        assert_eq!(redact(&["hunter2", "", " \n", "q"], text), text);
        assert!(matches!(Redactor::new(&[]).redact(text), Cow::Borrowed(_)));
    }

    #[test]
    fn a_secret_saved_with_a_line_break_is_found_without_it() {
        assert_eq!(redact(&["hunter2\r\n"], "is hunter2."), "is ***.");
    }

    #[test]
    fn the_parts_of_a_secret_url_are_secret() {
        let url = "https://me:p%40ssw0rd@chat.example/hooks/T0/B1?key=abcd1234";
        assert_eq!(redact(&[url], "no /hooks/T0/B1, key=abcd1234, p@ssw0rd"), "no ***, ***, ***");
    }

    #[test]
    fn json_stays_json() {
        let secrets = ["4711".to_owned(), "123456789012345678901234567890".to_owned(), r#"{"a":"b"}"#.to_owned()];
        let json = r#"{"k4711":[-947110.5,123456789012345678901234567890,{"a":"b"},"\"* 4711",7]}"#;
        assert_eq!(Redactor::new(&secrets).redact_json(json), r#"{"k***":["***","***","***","\"* ***",7]}"#);
    }
}
