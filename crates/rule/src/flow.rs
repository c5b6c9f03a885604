//! Flow control: what holds a rule's executions back before their first step.
//!
//! Read a `key` with [`Template::render_label`]. It sees `event`, `trigger`, `execution` and `now`. Without one, the key
//! is the execution's object, or else the whole rule.

use crate::Template;
use std::time::Duration;

/// An execution passes them in this order.
#[derive(Debug, Default)]
pub struct Flow {
    pub debounce: Option<Debounce>,
    pub throttle: Option<Throttle>,
    pub concurrency: Option<Concurrency>,
}

#[derive(Debug)]
pub struct Debounce {
    pub key: Option<Template>,
    pub period: Duration,
    /// Not shorter than `period`.
    pub max_wait: Option<Duration>,
}

#[derive(Debug)]
pub struct Throttle {
    pub key: Option<Template>,
    pub limit: u32,
    pub per: Duration,
}

#[derive(Debug)]
pub struct Concurrency {
    pub key: Option<Template>,
    pub limit: u32,
    pub on_limit: OnLimit,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OnLimit {
    Queue,
    Skip,
    Replace,
}
