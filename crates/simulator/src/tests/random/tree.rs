//! A generated rule, as a tree. Each step's number gives it its id, its signal, its `state` key and its child's name.

/// Since the trigger. No run of crashes takes an hour, so none changes the order of two different hours.
pub type Hour = u64;
pub const NEVER: Hour = Hour::MAX;

/// A rule, and what reaches it from outside.
pub struct Case {
    pub rule: Rule,
    pub signals: Vec<(Hour, String, i64)>,
    pub kill: Hour,
}

pub struct Rule {
    pub steps: Vec<Step>,
    pub supervision: Supervision,
}

#[derive(Clone, Copy, Default)]
pub struct Supervision {
    pub timeout: Option<Hour>,
    /// The attempts, and the pause between them.
    pub retry: Option<(u64, Hour)>,
}

pub struct Step {
    pub number: i64,
    pub kind: Kind,
    pub has_id: bool,
    pub guard: Option<Test>,
    pub supervision: Supervision,
    pub undo: Vec<Step>,
}

/// Holds unless the scope's digest is a multiple of this. The digest is a number made from all that a step can see.
#[derive(Clone, Copy)]
pub struct Test(pub i64);

pub enum Kind {
    Set(String),
    /// Sends all that it can see.
    Action(Service),
    /// For this long, and for each pass a different time more.
    Sleep(Hour),
    Condition(Test),
    Break(Test),
    Stop,
    Fail,
    /// For even data.
    Wait {
        timeout: Hour,
    },
    State,
    Call {
        rule: Rule,
        waits: bool,
    },
    Group(Vec<Step>),
    Switch(Test, Vec<Step>, Vec<Step>),
    Parallel(Vec<Vec<Step>>),
    Race(Vec<Vec<Step>>),
    ForEach {
        items: i64,
        concurrency: usize,
        steps: Vec<Step>,
    },
    While {
        most: i64,
        test: Test,
        steps: Vec<Step>,
    },
    Graph(Vec<Node>),
    Try {
        body: Vec<Step>,
        catch: Option<Vec<Step>>,
        finally: Option<Vec<Step>>,
    },
}

#[derive(Clone, Copy, PartialEq)]
pub enum Service {
    Answers,
    Refuses,
    Loses,
    Worker { delay: Hour, timeout: Hour },
}

/// It needs only nodes before it.
pub struct Node {
    pub step: Step,
    pub needs: Vec<usize>,
    pub needs_any: bool,
}
