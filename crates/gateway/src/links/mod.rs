//! Serves signed links. The signature stands in for the API key.

pub mod callback;
mod page;
pub mod signal;

use crate::refusal::Refusal;

/// The same for every cause, since the sender has proved nothing.
fn bad_link() -> Refusal {
    Refusal::not_found("this link is not valid: check that it is whole")
}
