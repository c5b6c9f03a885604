//! The trigger `kafka: {topic, format}`: turns the records of users' topics into triggers.
//!
//! Each topic has a consumer group of its own, which every gateway joins while any rule listens to the topic.
//!
//! | Module | Job |
//! |---|---|
//! | `access` | Says which topics a rule may read, and where a new rule starts |
//! | `supervisor` | Keeps one reader for each topic that rules listen to |
//! | `reader` | Takes batches from the group, and stores their offsets once they are delivered |
//! | `standing` | Tells whether a reader is in its group |
//! | `delivery` | Makes a batch durable, as each rule's triggers and dead letters |
//! | `record`, `cloud_event` | Turn a record into an event |

mod access;
mod cloud_event;
mod delivery;
mod reader;
mod record;
mod standing;
mod supervisor;

use std::sync::Arc;

use stepmill_definitions::Definitions;
use stepmill_ports::Clock;
use stepmill_triggers::Router;

pub use access::Access;
pub use supervisor::{KafkaTriggers, Readiness};

pub struct Parts {
    pub access: Arc<Access>,
    pub definitions: Arc<Definitions>,
    pub router: Arc<Router>,
    pub clock: Arc<dyn Clock>,
}
