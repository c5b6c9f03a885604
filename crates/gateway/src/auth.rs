//! The API key, and the tenant that a request acts on.

use crate::Gateway;
use crate::extract::check_name;
use crate::refusal::Refusal;
use axum::extract::FromRequestParts;
use http::HeaderMap;
use http::header::AUTHORIZATION;
use http::request::Parts;
use sha2::{Digest, Sha256};
use std::sync::Arc;
use stepmill_core::RuleKey;
use stepmill_rule::Name;
use stepmill_triggers::DEFAULT_TENANT;
use subtle::ConstantTimeEq;

/// Held as a digest, so that the time of a comparison gives away neither its bytes nor its length.
pub struct Credential([u8; 32]);

impl Credential {
    pub fn new(secret: &[u8]) -> Self {
        Self(Sha256::digest(secret).into())
    }

    pub fn matches(&self, presented: &[u8]) -> bool {
        self.0.ct_eq(&Self::new(presented).0).into()
    }
}

pub fn bearer_token(headers: &HeaderMap) -> Option<&[u8]> {
    let (scheme, token) = headers.get(AUTHORIZATION)?.as_bytes().split_at_checked("Bearer ".len())?;
    scheme.eq_ignore_ascii_case(b"Bearer ").then(|| token.trim_ascii())
}

/// A handler can learn its tenant only by extracting this, which checks the key.
pub struct Tenant(Name);

impl Tenant {
    pub fn name(&self) -> &str {
        &self.0
    }

    pub fn rule(&self, rule: &str) -> Result<RuleKey, Refusal> {
        Ok(RuleKey::new(self.name(), check_name("rule", rule)?))
    }
}

impl FromRequestParts<Arc<Gateway>> for Tenant {
    type Rejection = Refusal;

    async fn from_request_parts(request: &mut Parts, gateway: &Arc<Gateway>) -> Result<Self, Refusal> {
        let missing = || Refusal::unauthorized("the API needs the header `Authorization: Bearer KEY`");
        if !gateway.admin_key.matches(bearer_token(&request.headers).ok_or_else(missing)?) {
            return Err(Refusal::unauthorized("the API key is wrong"));
        }
        let named = request.headers.get("stepmill-tenant").map(|name| String::from_utf8_lossy(name.as_bytes()));
        Ok(Self(check_name("tenant", named.as_deref().unwrap_or(DEFAULT_TENANT))?.into()))
    }
}
