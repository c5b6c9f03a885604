//! Every key of a test file.

use stepmill_rule::reading::Shape::{Any, Boolean, Count, Either, Keyed, List, ListOf, Map, Scalar, Text};
use stepmill_rule::reading::{Key, Keys, beside, keys, optional, required};

const SETTING: &[Key] = &[
    optional("now", Text, "the time at which a test starts"),
    optional("secrets", Map, "values by name"),
    optional("mocks", Map, "answers by step id or action name"),
];

pub const FILE: Keys = keys(
    "a test file",
    &[
        &[
            optional("rule", Text, "the id of the rule to test"),
            optional("enabled", Boolean, "replaces the rule's `enabled`"),
            required("tests", ListOf(&Keyed(&TEST)), "a list of tests, each with `name` and `script`"),
        ],
        SETTING,
    ],
);

pub const TEST: Keys = keys(
    "a test",
    &[
        &[
            required("name", Text, "what the test shows"),
            required("script", ListOf(&Keyed(&LINE)), "a list, such as a `send` and then an `expect`"),
        ],
        SETTING,
    ],
);

pub const LINE: Keys = keys(
    "a line of a script",
    &[&[
        optional("send", Keyed(&SEND), "delivers an event"),
        optional("advance", Text, "moves the clock on"),
        optional("signal", Keyed(&SIGNAL), "signals the execution"),
        optional("callback", Keyed(&CALLBACK), "reports as a worker"),
        optional("kill", Keyed(&KILL), "kills the execution"),
        optional("resume", Keyed(&RESUME), "resumes the execution"),
        optional("expect", Keyed(&EXPECT), "what must hold now"),
    ]],
);

pub const SEND: Keys = keys(
    "`send`",
    &[&[
        optional("webhook", Any, "the body of a delivery to the rule's webhook"),
        optional("run", Any, "the event of an API run"),
        optional("event", Text, "the type of an event"),
        optional("kafka", Any, "the event of a record on a topic that the rule reads"),
        beside("kafka", "topic", Text, "the record's topic; default the first that the rule reads"),
        beside("event", "data", Any, "the event's data"),
        beside("run", "object", Scalar, "replaces the rule's `object`"),
        optional("headers", Map, "the request's headers"),
        optional("query", Map, "the request's query parameters"),
    ]],
);

pub const SIGNAL: Keys =
    keys("`signal`", &[&[required("name", Text, "the signal's name"), optional("data", Any, "the signal's data")]]);

pub const CALLBACK: Keys = keys(
    "`callback`",
    &[&[
        required("step", Text, "the id of the step that waits"),
        optional("pass", List, "the index in each enclosing loop"),
        optional("output", Any, "the worker's result"),
        optional("error", Keyed(&WORKER_ERROR), "the worker's failure"),
        optional("heartbeat", Boolean, "a sign of life"),
    ]],
);

pub const WORKER_ERROR: Keys = keys(
    "a worker's error",
    &[&[required("message", Text, "what went wrong"), optional("retry", Boolean, "asks for another attempt")]],
);

pub const KILL: Keys = keys("`kill`", &[&[optional("force", Boolean, "skips `finally` and `undo`")]]);
pub const RESUME: Keys = keys("`resume`", &[]);

/// What `expect` can say of an execution.
pub const OF_EXECUTION: &[Key] = &[
    optional("state", Text, "the execution's state"),
    optional("output", Any, "its output"),
    optional("error", Keyed(&ERROR), "its failure"),
    optional("reason", Text, "what `stop` said, why it was skipped, or which `undo` failed"),
    optional("object", Scalar, "what it is about"),
    optional("event_id", Scalar, "the id of its event"),
    optional("resumes", Count, "how often it was resumed"),
    optional("waiting", ListOf(&Keyed(&WAITING)), "all that it waits for"),
];

pub const EXECUTION: Keys = keys("an entry of `executions`", &[OF_EXECUTION]);

pub const EXPECT: Keys = keys(
    "`expect`",
    &[
        OF_EXECUTION,
        &[
            optional("calls", ListOf(&Keyed(&CALL)), "every call so far"),
            optional("executions", Either(&[Count, ListOf(&Keyed(&EXECUTION))]), "all that have started, or how many"),
            optional("refused", Text, "a part of the reason for which the line before was refused"),
        ],
    ],
);

const FAILURE: &[Key] = &[
    optional("kind", Text, "the kind of failure"),
    optional("message", Text, "its message"),
    optional("response", Keyed(&RESPONSE), "the reply, if there was one"),
];

const PLACE: &[Key] = &[optional("step", Text, "the step's id"), optional("pass", List, "the index in each loop")];

pub const ERROR: Keys = keys("`error`", &[&[optional("step", Text, "the step that failed")], FAILURE]);

pub const WAITING: Keys = keys(
    "an entry of `waiting`",
    &[
        PLACE,
        &[
            optional("for", Text, "what kind of thing it waits for"),
            optional("signal", Text, "the signal's name"),
            optional("since", Text, "when the wait began"),
            optional("until", Text, "its deadline"),
        ],
    ],
);

pub const CALL: Keys = keys(
    "an entry of `calls`",
    &[
        PLACE,
        &[
            optional("action", Text, "the action's name"),
            optional("with", Map, "the call's input"),
            optional("attempt", Count, "from 1"),
            optional("at", Text, "when it was made"),
            optional("rule", Text, "the rule that made it"),
        ],
    ],
);

pub const MOCK: Keys =
    keys("a mock", &[&[optional("output", Any, "the result"), optional("error", Keyed(&MOCK_ERROR), "the failure")]]);

pub const MOCK_ERROR: Keys = keys("a mock's error", &[FAILURE]);

pub const RESPONSE: Keys = keys(
    "the result of http.request",
    &[&[
        optional("status", Count, "the HTTP status"),
        optional("headers", Map, "the reply's headers"),
        optional("body", Any, "the reply's body"),
    ]],
);
