use crate::*;
use stepmill_core::*;
use stepmill_rule::{Link, Value};

fn id() -> ExecutionId {
    ExecutionId::for_event(&RuleKey::new("default", "triage"), "1")
}

fn value() -> Value {
    Value::map([("at", Value::time(5)), ("list", vec![Value::Int(i64::MIN), Value::Float(0.5), "é".into()].into())])
}

fn failure() -> Failure {
    Failure { step: "post".into(), kind: ErrorKind::InDoubt, message: "gone".into(), response: Value::Int(7) }
}

fn trigger() -> Trigger {
    let headers = vec![Field { name: "x-a".into(), value: "b".into() }];
    Trigger { tenant: "t".into(), payload: "{}".into(), version: Some(2), headers, ..Trigger::default() }
}

fn round_trip<T: Avro + PartialEq + std::fmt::Debug>(message: T) {
    assert_eq!(T::decode(&message.encode()).unwrap(), message);
}

#[test]
fn every_record_fits_its_schema() {
    let (next, writes) = (Next(Link::Cut), vec![Variable { name: "n".into(), value: value() }]);
    let step = NextStep {
        branch: 1,
        step: 2,
        id: Some("a".into()),
        status: StepStatus::Skipped,
        writes,
        output: value(),
        next,
    };
    let started = Started {
        rule: RuleKey::new("t", "r"),
        version: 3,
        object: Some("7".into()),
        origin: Origin { query: trigger().headers, ..Origin::default() },
        payload: "null".into(),
        vars: step.writes.clone(),
        first: Next(Link::Step(0)),
        killed: true,
        failure: Some(failure()),
        event: None,
    };
    let transitions = [
        Transition::Started(Box::new(started)),
        Transition::NextStep(step.clone()),
        Transition::Forked(Forked { branch: 0, spread: Spread::Branches(Branches { firsts: vec![next] }) }),
        Transition::Forked(Forked {
            branch: 0,
            spread: Spread::Passes(Passes { items: value(), first: next, concurrency: 2 }),
        }),
        Transition::BranchJoin(BranchJoin { branch: 1, last: Some(step), output: Value::Null }),
        Transition::Attempted(Attempted { branch: 1, attempt: 2, input: value() }),
        Transition::Paused(Paused { branch: 1, until_us: 9, failure: Some(failure()) }),
        Transition::StepFailed(StepFailed { branch: 1, failure: failure() }),
        Transition::Ended(Ended { state: State::Killed, output: value(), failure: None }),
    ];
    let others = [
        Body::Claim,
        Body::Passed,
        Body::Kept { execution: id(), command: "c".into() },
        Body::Sent { topic: Destination::DeadLetters, shard: 3, key: "k".into(), value: "v".into() },
        Body::Purged { execution: id(), started_us: 4 },
    ];
    let uses = [
        Used::Nothing,
        Used::TriggerUsed { offset: 1 },
        Used::CommandUsed { offset: 2 },
        Used::TimerUsed { due_us: 3, execution: id() },
    ];
    let bodies = transitions.into_iter().map(|transition| Body::Advanced { execution: id(), transition }).chain(others);
    for (body, used) in bodies.zip(uses.into_iter().cycle()) {
        round_trip(Record { epoch: 1, sequence: 2, stamp: 3, lane: 0, used, body });
    }
}

#[test]
fn the_other_topics_fit_theirs() {
    round_trip(trigger());
    round_trip(Command { execution: id(), tenant: "t".into(), triggers_end: 4, order: Order::Kill });
    round_trip(DeadLetter {
        tenant: None,
        rule: Some("r".into()),
        reason: "limit".into(),
        message: "m".into(),
        topic: Some("triggers".into()),
        partition: Some(1),
        offset: Some(2),
        time_us: 3,
        record: "raw".into(),
    });
}

#[test]
fn an_outcome_gives_back_its_summary() {
    let summary = Summary {
        id: id(),
        key: RuleKey::new("default", "triage"),
        version: 1,
        object: Some("7".into()),
        event_id: "1".into(),
        state: State::Failed,
        output: Value::UInt(u64::MAX),
        failure: Some(failure()),
        waiting: Vec::new(),
        triggered_us: 1,
        started_us: 2,
        ended_us: Some(3),
    };
    let outcome = Outcome::decode(&Outcome::from(summary.clone()).encode()).unwrap();
    assert_eq!(outcome.error.as_deref(), Some(r#"{"step":"post","kind":"in_doubt","message":"gone","response":7}"#));
    assert_eq!(outcome.into_summary().unwrap(), summary);
}

#[test]
fn a_damaged_message_is_refused_with_the_cause() {
    let bytes = trigger().encode();
    assert!(matches!(Trigger::decode(b"{\"tenant\": \"json\"}"), Err(DecodeError::NotAvro)));
    assert!(matches!(Command::decode(&bytes), Err(DecodeError::UnknownSchema { .. })));
    assert!(matches!(Trigger::decode(&[&bytes[..], b"x"].concat()), Err(DecodeError::Malformed { .. })));
    for length in 0..bytes.len() {
        assert!(Trigger::decode(&bytes[..length]).is_err(), "cut to {length} bytes");
    }
}
