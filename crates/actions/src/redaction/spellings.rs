//! The texts that give a secret away.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use percent_encoding::percent_decode_str;
use url::Url;

/// A shorter piece of base64 turns up by chance, and tells next to nothing.
const SHORTEST_BASE64: usize = 4;

/// A shorter path or query, such as `/v1`, is an everyday word.
const SHORTEST_URL_PART: usize = 8;

/// In lower case, and none empty.
pub fn of(confidential: &[String]) -> Vec<String> {
    let mut spellings = Vec::new();
    // Servers trim header values, and a secret read from a file often ends in a line break.
    for secret in confidential.iter().map(|secret| secret.trim()) {
        add_encodings(secret, &mut spellings);
        for part in url_parts(secret) {
            add_encodings(&part, &mut spellings);
        }
    }
    spellings.retain(|spelling| !spelling.is_empty());
    spellings.iter_mut().for_each(|spelling| spelling.make_ascii_lowercase());
    spellings.sort_unstable();
    spellings.dedup();
    spellings
}

fn add_encodings(secret: &str, spellings: &mut Vec<String>) {
    spellings.extend([secret.to_owned(), secret.replace(' ', "+"), data_encoding::HEXLOWER.encode(secret.as_bytes())]);
    let whole = STANDARD.encode(secret);
    let unpadded = whole.trim_end_matches('=').to_owned();
    let pieces = (0..3).map(|offset| base64_within_text(secret, offset)).chain([whole, unpadded]);
    for standard in pieces.filter(|piece| piece.len() >= SHORTEST_BASE64) {
        let url_safe = standard.replace('+', "-").replace('/', "_");
        spellings.extend([standard, url_safe]);
    }
}

/// The characters that depend on the secret alone, when it starts `offset` bytes into a group of three.
fn base64_within_text(secret: &str, offset: usize) -> String {
    let shifted = [&[0; 2][..offset], secret.as_bytes()].concat();
    let own = (offset * 8).div_ceil(6)..shifted.len() * 8 / 6;
    STANDARD.encode(&shifted).get(own).unwrap_or_default().to_owned()
}

/// A server never sees its URL whole, but it does echo these.
fn url_parts(secret: &str) -> Vec<String> {
    let Some(url) = Url::parse(secret).ok().filter(Url::has_host) else { return Vec::new() };
    let located = [url.path(), url.query().unwrap_or_default()];
    let credential = url.password().unwrap_or(url.username());
    let parts = located.into_iter().filter(|part| part.len() >= SHORTEST_URL_PART).chain([credential]);
    parts.map(|part| percent_decode_str(part).decode_utf8_lossy().into_owned()).collect()
}
