//! The limits that users can meet. Each refusal names the one that was passed.

const MIB: usize = 1024 * 1024;

pub const EVENT_BYTES: usize = 8 * MIB;
/// One computed value, and an execution's state as a whole.
pub const STATE_BYTES: usize = 8 * MIB;
pub const RULE_BYTES: usize = MIB;
/// Lists of steps inside one another.
pub const STEP_NESTING: usize = 32;
pub const LOOP_ITEMS: usize = 100_000;
pub const GRAPH_NODES: usize = 1000;
pub const SIGNAL_BYTES: usize = MIB;
/// One value that a `state` step keeps.
pub const STATE_VALUE_BYTES: usize = MIB;
/// Rules that call one another.
pub const CALL_DEPTH: usize = 16;
pub const EXECUTION_STEPS: usize = 1_000_000;
/// As [`crate::Value::depth`] counts it.
pub const VALUE_DEPTH: usize = 128;
pub const NAME_BYTES: usize = 128;
pub const OBJECT_BYTES: usize = 1024;
pub const EVENT_ID_BYTES: usize = 1024;
pub const EVENT_TYPE_BYTES: usize = 256;
/// The missed ticks of one schedule that `catch_up: all` runs.
pub const CAUGHT_UP_TICKS: usize = 1000;
/// The `limit` of a `concurrency` with `on_limit: replace`.
pub const REPLACEABLE_SLOTS: usize = 1000;
/// The source of one expression, and a pattern.
pub const EXPRESSION_BYTES: usize = 8192;
pub const EXPRESSION_NESTING: usize = 64;
/// The work of evaluating one condition or template.
pub const EXPRESSION_OPERATIONS: usize = 10_000_000;
/// One compiled regular expression.
pub const REGEX_BYTES: usize = 2 * MIB;
