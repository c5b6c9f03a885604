//! HMAC-SHA256, which all the schemes that sign use.

use super::Fault;
use data_encoding::{BASE64, HEXLOWER_PERMISSIVE};
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;
use subtle::ConstantTimeEq;

pub struct Signature(pub [u8; 32]);

impl Signature {
    /// Of the parts, one after another.
    pub fn of(key: &[u8], parts: &[&[u8]]) -> Self {
        let mac = Hmac::<Sha256>::new_from_slice(key).expect("HMAC takes a key of any length");
        Self(parts.iter().fold(mac, Mac::chain_update).finalize().into_bytes().into())
    }

    pub fn from_hex(text: &str) -> Option<Self> {
        HEXLOWER_PERMISSIVE.decode(text.as_bytes()).ok()?.try_into().ok().map(Self)
    }

    pub fn from_base64(text: &str) -> Option<Self> {
        BASE64.decode(text.as_bytes()).ok()?.try_into().ok().map(Self)
    }

    pub fn check_among(&self, presented: impl IntoIterator<Item = Self>) -> Result<(), Fault> {
        let matches = presented.into_iter().map(|other| bool::from(self.0.ct_eq(&other.0))).reduce(|a, b| a | b);
        matches.ok_or(Fault::Missing)?.then_some(()).ok_or(Fault::Wrong)
    }
}
