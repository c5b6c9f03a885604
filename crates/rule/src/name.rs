//! Names of tenants, rules, secrets, steps, variables and types of events.

use crate::limits::{EVENT_TYPE_BYTES, NAME_BYTES};

/// Short text. Up to 24 bytes need no allocation.
pub type Name = compact_str::CompactString;

/// Whether a tenant, rule or secret may bear this name, which is then safe in a URL and in a storage key.
pub fn is_valid_name(name: &str) -> bool {
    (1..=NAME_BYTES).contains(&name.len())
        && !name.starts_with(['.', '-'])
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'-'))
}

pub fn is_valid_event_type(text: &str) -> bool {
    (1..=EVENT_TYPE_BYTES).contains(&text.len()) && !text.contains(char::is_control)
}
