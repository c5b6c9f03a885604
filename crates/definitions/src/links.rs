//! Links that work without an API key, because they bear a signature.
//!
//! A token is base64url of: a format byte, the master key's id, the link in MessagePack, and an HMAC of all that.

use crate::MasterKey;
use data_encoding::BASE64URL_NOPAD;
use hmac::Mac;
use stepmill_core::{SignedLink, Signer};

const FORMAT: u8 = 1;
const HEADER_BYTES: usize = 9;

/// Half of an HMAC-SHA256, which keeps links short.
const TAG_BYTES: usize = 16;

pub struct LinkSigner {
    master_key: MasterKey,
    public_url: String,
}

impl LinkSigner {
    pub fn new(master_key: MasterKey, public_url: &str) -> Self {
        Self { master_key, public_url: public_url.trim_end_matches('/').to_owned() }
    }

    /// `token` is a link's last segment. `None` unless it was made with this master key, exactly so.
    pub fn open(&self, token: &str) -> Option<SignedLink> {
        let bytes = BASE64URL_NOPAD.decode(token.as_bytes()).ok()?;
        let (signed, tag) = bytes.split_last_chunk::<TAG_BYTES>()?;
        let content = signed.strip_prefix(&self.header())?;
        // This takes the same time wherever the tags differ.
        self.master_key.link_mac(signed).verify_truncated_left(tag).ok()?;
        rmp_serde::from_slice(content).ok()
    }

    fn header(&self) -> [u8; HEADER_BYTES] {
        let mut header = [FORMAT; HEADER_BYTES];
        header[1..].copy_from_slice(&self.master_key.id().0.to_be_bytes());
        header
    }
}

impl Signer for LinkSigner {
    fn url(&self, link: &SignedLink) -> String {
        let mut bytes = self.header().to_vec();
        rmp_serde::encode::write(&mut bytes, link).expect("a vector takes any link");
        let tag = self.master_key.link_mac(&bytes).finalize().into_bytes();
        bytes.extend(&tag[..TAG_BYTES]);
        let route = match link {
            SignedLink::Callback { .. } => "callbacks",
            SignedLink::Signal { .. } => "signals",
        };
        format!("{}/{route}/{}", self.public_url, BASE64URL_NOPAD.encode_display(&bytes))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use stepmill_core::{ExecutionId, RuleKey};
    use stepmill_rule::Value;

    fn signer(digits: &str) -> LinkSigner {
        LinkSigner::new(digits.repeat(32).parse().unwrap(), "https://mill.example/flows/")
    }

    fn link() -> SignedLink {
        SignedLink::Signal {
            tenant: "acme".into(),
            execution: ExecutionId::for_event(&RuleKey::new("acme", "approve"), "7"),
            name: "answer".into(),
            data: Value::map([("by", "Zoë ?&/".into())]),
            key: "once".into(),
        }
    }

    fn token() -> String {
        signer("ab").url(&link()).strip_prefix("https://mill.example/flows/signals/").unwrap().to_owned()
    }

    /// Links lie in mailboxes for weeks, so this must not change without a new format.
    #[test]
    fn a_link_always_has_the_same_token() {
        let pinned = "AdraacY1GurggaZTaWduYWyVpGFjbWXEFQFiSjglaBGtbS07S27N48WeDBGu\
                      sKZhbnN3ZXKBomJ5qFpvw6sgPyYvpG9uY2X-AjizHfX2KswmL_mgskih";
        assert_eq!(token(), pinned);
        assert_eq!(signer("ab").open(&token()), Some(link()));
    }

    #[test]
    fn a_token_that_is_altered_cut_or_from_another_key_does_not_open() {
        let (signer, other, token) = (signer("ab"), signer("cd"), token());
        assert_eq!(other.open(&token), None);
        for (place, character) in token.char_indices() {
            let (before, after) = (&token[..place], &token[place + 1..]);
            assert_eq!(signer.open(&format!("{before}{}{after}", if character == 'A' { 'B' } else { 'A' })), None);
            assert_eq!(signer.open(before), None);
        }
    }
}
