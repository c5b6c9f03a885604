//! The keys of a rule and of its steps.

use super::Shape::*;
use super::{CONCURRENCY, DEBOUNCE, Key, Keys, THROTTLE, TRIGGER, TRIGGER_KINDS, beside, keys, optional, required};

pub const RULE: Keys = Keys {
    owner: "a rule",
    groups: &[
        &[
            optional("id", Name, "the rule's name"),
            optional("description", Text, "text for people"),
            optional("enabled", Boolean, "false keeps the rule from starting"),
            optional("object", Scalar, "what an execution is about, such as an order's number"),
            optional("input", Either(&[Map, Boolean]), "a JSON Schema that the event of an API run or a call must fit"),
            optional("vars", Map, "starting values for `vars`"),
            optional("triggers", ListOf(&OneOf(&TRIGGER, TRIGGER_KINDS)), "what starts the rule; the first match wins"),
            optional("debounce", Keyed(&DEBOUNCE), "runs only the last event of a burst"),
            optional("throttle", Keyed(&THROTTLE), "delays executions, to keep to a rate"),
            optional("concurrency", Keyed(&CONCURRENCY), "limits how many executions run at a time"),
            required("steps", Steps, "the list of steps to take"),
            optional("output", Any, "the execution's output, evaluated after the last step"),
        ],
        SUPERVISION,
    ],
    unsupported: &["connector", "connection", "source"],
};

/// A step has exactly one of these.
pub const KINDS: &[Key] = &[
    optional("set", Map, "evaluates every value, then writes each to `vars`"),
    optional("action", ActionName, "calls an action"),
    optional("condition", Test, "if false, ends the list of steps that it stands in"),
    optional("switch", ListOf(&Keyed(&CASE)), "runs the first case that matches"),
    optional("parallel", Branches, "runs all branches at once, and waits for them all"),
    optional("race", Branches, "runs all branches at once; the first to finish wins"),
    optional("graph", Nodes, "runs each step once those that it needs have settled"),
    optional("for_each", Keyed(&FOR_EACH), "runs a pass for each item of a list"),
    optional("while", Keyed(&WHILE), "repeats its steps while a test holds"),
    optional("break", Test, "if true, leaves the innermost sequential loop"),
    optional("steps", Steps, "a group of steps"),
    optional("try", Steps, "steps that `catch` or `finally` looks after"),
    optional("sleep", Either(&[Text, Keyed(&SLEEP)]), "waits for a duration, such as 10m, or `until` a time"),
    optional("wait", Keyed(&WAIT), "waits for a signal"),
    optional("call", Keyed(&CALL), "runs another rule"),
    optional("state", Keyed(&STATE), "reads or writes a value that outlives the execution"),
    optional("stop", Scalar, "ends the execution as COMPLETED, with this reason"),
    optional("fail", Scalar, "fails with this message"),
];

const STEP_OPTIONS: &[Key] = &[
    optional("id", Text, "makes the result readable as `steps.ID`"),
    optional("if", Test, "skips the step if false"),
    optional("output", Any, "replaces the result, which it sees as `result`"),
    optional("undo", Steps, "steps that take this one back if the execution fails or is killed"),
    beside("action", "with", Map, "the action's input"),
    beside("try", "catch", Steps, "runs if `try` fails, and sees `error`"),
    beside("try", "finally", Steps, "runs on every way out of `try` and `catch`"),
];

/// For actions that call something outside.
pub const CALL_OPTIONS: &[Key] = &[
    beside("action", "once", Boolean, "never repeats a call that may have taken effect"),
    beside("action", "idempotent", Boolean, "allows repeating a call that may have taken effect"),
    beside("action", "callback", Either(&[Boolean, Keyed(&CALLBACK)]), "lets a worker answer later, at `callback.url`"),
];

const SUPERVISION: &[Key] = &[
    optional("timeout", Text, "how long one attempt may take, such as 30s"),
    optional("retry", Keyed(&RETRY), "tries again after a failure"),
];

pub const NEEDS: &[Key] = &[
    optional("needs", Either(&[ListOf(&Text), Text]), "ids of steps in this graph; skipped if any of them was"),
    optional("needs_any", Either(&[ListOf(&Text), Text]), "ids of steps in this graph; skipped if all of them were"),
];

pub const STEP: Keys = Keys { groups: &[KINDS, STEP_OPTIONS, CALL_OPTIONS, SUPERVISION], ..NODE };

pub const NODE: Keys = Keys {
    owner: "a step",
    groups: &[KINDS, STEP_OPTIONS, CALL_OPTIONS, SUPERVISION, NEEDS],
    unsupported: &["connection", "fail_if"],
};

pub const RETRY: Keys = keys(
    "`retry`",
    &[&[
        optional("attempts", Count, "how many in all; default 5"),
        optional("backoff", Text, "the wait before the second attempt; default 1s"),
        optional("max_backoff", Text, "the longest wait; default 1m"),
    ]],
);

pub const CALLBACK: Keys = keys(
    "`callback`",
    &[&[
        optional("timeout", Text, "how long the worker may take in all"),
        optional("heartbeat", Text, "how long the worker may stay silent"),
    ]],
);

pub const CASE: Keys = keys(
    "a case",
    &[&[
        optional("if", Test, "when the case matches; without it, the case is the default"),
        required("steps", Steps, "what the case does"),
    ]],
);

pub const FOR_EACH: Keys = keys(
    "`for_each`",
    &[&[
        required("in", Either(&[List, Text]), "a list, or an expression that gives one"),
        optional("as", Text, "the name of a pass's item; default `item`"),
        optional("concurrency", Count, "how many passes run at a time; default 1"),
        optional("steps", Steps, "what each pass does"),
        optional("output", Any, "evaluated at the end of each pass, for the step's result"),
    ]],
);

pub const WHILE: Keys = keys(
    "`while`",
    &[&[
        optional("if", Test, "the test before each pass: the loop goes on while it holds"),
        optional("until", Test, "the test after each pass: the loop ends once it holds"),
        required("steps", Steps, "what each pass does"),
    ]],
);

pub const SLEEP: Keys = keys("`sleep`", &[&[required("until", Text, "the time at which to go on")]]);

pub const WAIT: Keys = keys(
    "`wait`",
    &[&[
        required("signal", Text, "the signal's name"),
        optional("if", Test, "takes only a signal whose `data` passes this test"),
        optional("timeout", Text, "goes on without a signal after this long"),
        optional("until", Text, "goes on without a signal at this time"),
    ]],
);

pub const CALL: Keys = keys(
    "`call`",
    &[&[
        required("rule", Text, "the id of the rule to run"),
        optional("input", Any, "the child's event; default null"),
        optional("wait", Boolean, "false goes on without the child's result; default true"),
    ]],
);

pub const STATE: Keys = keys(
    "`state`",
    &[&[
        required("key", Scalar, "the value's name among this rule's values"),
        optional("default", Any, "stands in for a value that is not there"),
        optional("set", Any, "the new value, which sees the old as `current`"),
        beside("set", "ttl", Text, "how long the new value is kept"),
    ]],
);
