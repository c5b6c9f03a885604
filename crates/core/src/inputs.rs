//! What reaches a running execution from outside: signals, workers' reports and its children's endings.

use crate::{BranchId, ExecutionId, Failure, State, packed};
use serde::{Deserialize, Serialize};
use stepmill_rule::{Name, StepIndex, Value};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Signal {
    pub name: Name,
    #[serde(with = "packed")]
    pub data: Value,
    /// An execution takes one signal with this key.
    pub key: Option<String>,
}

/// Names a step that waits for a callback. It is the same in every attempt, like the idempotency key.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ticket {
    pub branch: BranchId,
    pub step: StepIndex,
    pub generation: u32,
}

/// What a worker posts to its callback URL.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Report {
    Output {
        #[serde(with = "packed")]
        output: Value,
    },
    Error {
        message: String,
        retry: bool,
    },
    Alive,
}

/// The execution whose `call` started this one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Parent {
    pub execution: ExecutionId,
    /// The branch that waits for the ending, if one does.
    pub branch: Option<BranchId>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ChildEnding {
    pub branch: BranchId,
    pub child: ExecutionId,
    /// `Skipped` if the child was refused, and then `failure` says why.
    pub state: State,
    #[serde(with = "packed")]
    pub output: Value,
    pub failure: Option<Failure>,
}

/// What a URL lets its holder do, with no key.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum SignedLink {
    /// `secrets` names those that the worker was sent, and may echo.
    Callback {
        tenant: Name,
        execution: ExecutionId,
        ticket: Ticket,
        secrets: Vec<Name>,
    },
    Signal {
        tenant: Name,
        execution: ExecutionId,
        name: Name,
        data: Value,
        key: String,
    },
}

pub trait Signer: Send + Sync {
    /// The same link must give the same URL, so that a repeated call is the same request.
    fn url(&self, link: &SignedLink) -> String;
}
