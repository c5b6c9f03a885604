//! The master key, which encrypts secrets and signs links.

use chacha20poly1305::aead::{Aead, KeyInit, Payload};
use chacha20poly1305::{XChaCha20Poly1305, XNonce};
use hmac::{Hmac, Mac};
use serde::{Deserialize, Serialize};
use sha2::Sha256;
use std::str::FromStr;

/// Has no `Debug`, so that it cannot be logged.
#[derive(Clone)]
pub struct MasterKey {
    id: KeyId,
    cipher: XChaCha20Poly1305,
    link_mac: Hmac<Sha256>,
}

/// Tells master keys apart, and gives nothing of them away.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct KeyId(pub u64);

#[derive(Debug, thiserror::Error)]
#[error("a master key is 64 hex digits, such as `openssl rand -hex 32` prints")]
pub struct BadMasterKey;

#[derive(Serialize, Deserialize)]
pub(crate) struct Sealed {
    key_id: KeyId,
    #[serde(with = "serde_bytes")]
    nonce: [u8; 24],
    #[serde(with = "serde_bytes")]
    ciphertext: Vec<u8>,
}

impl FromStr for MasterKey {
    type Err = BadMasterKey;

    fn from_str(text: &str) -> Result<Self, BadMasterKey> {
        let bytes = data_encoding::HEXLOWER_PERMISSIVE.decode(text.trim().as_bytes());
        let key = bytes.ok().filter(|key| key.len() == 32).ok_or(BadMasterKey)?;
        let id = derive(&key, "stepmill key id");
        Ok(Self {
            id: KeyId(u64::from_be_bytes(std::array::from_fn(|index| id[index]))),
            cipher: XChaCha20Poly1305::new(&derive(&key, "stepmill secrets").into()),
            link_mac: mac(&derive(&key, "stepmill links")),
        })
    }
}

/// Each use of the master key gets a key of its own.
fn derive(master_key: &[u8], purpose: &str) -> [u8; 32] {
    mac(master_key).chain_update(purpose).finalize().into_bytes().into()
}

fn mac(key: &[u8]) -> Hmac<Sha256> {
    Hmac::new_from_slice(key).expect("HMAC takes a key of any length")
}

impl MasterKey {
    pub(crate) fn id(&self) -> KeyId {
        self.id
    }

    pub(crate) fn link_mac(&self, signed: &[u8]) -> Hmac<Sha256> {
        self.link_mac.clone().chain_update(signed)
    }

    /// The result opens only for the same `place`, so a row that is copied to another tenant or name is useless.
    pub(crate) fn seal(&self, place: &str, value: &str) -> Sealed {
        let nonce: [u8; 24] = rand::random();
        let payload = Payload { msg: value.as_bytes(), aad: place.as_bytes() };
        let ciphertext = self.cipher.encrypt(&XNonce::from(nonce), payload).expect("the cipher takes 256 GiB");
        Sealed { key_id: self.id, nonce, ciphertext }
    }

    pub(crate) fn open(&self, place: &str, sealed: &Sealed) -> Result<String, &'static str> {
        if sealed.key_id != self.id {
            return Err("it was encrypted with another master key");
        }
        let payload = Payload { msg: &sealed.ciphertext, aad: place.as_bytes() };
        let plaintext = self.cipher.decrypt(&XNonce::from(sealed.nonce), payload);
        plaintext.ok().and_then(|bytes| String::from_utf8(bytes).ok()).ok_or("its row has been altered")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_opens_only_with_its_key_and_in_its_place() {
        let [key, other] = ["ab", "cd"].map(|digits| digits.repeat(32).parse::<MasterKey>().unwrap());
        let sealed = key.seal("acme/TOKEN", "pässword");
        assert_eq!(key.open("acme/TOKEN", &sealed).unwrap(), "pässword");
        assert_eq!(key.open("other/TOKEN", &sealed), Err("its row has been altered"));
        assert_eq!(other.open("acme/TOKEN", &sealed), Err("it was encrypted with another master key"));
        assert_ne!(key.seal("acme/TOKEN", "pässword").ciphertext, sealed.ciphertext);
    }

    #[test]
    fn a_master_key_is_64_hex_digits() {
        assert!(format!("{}\n", "aB".repeat(32)).parse::<MasterKey>().is_ok());
        for text in [String::new(), "ab".repeat(31), "ab".repeat(33), "xy".repeat(32)] {
            assert!(text.parse::<MasterKey>().is_err(), "{text}");
        }
    }
}
