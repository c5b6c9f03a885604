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
    let parent = Some(Parent { execution: id(), branch: Some(1) });
    Trigger { tenant: "t".into(), payload: "{}".into(), version: Some(2), headers, parent, ..Trigger::default() }
}

fn round_trip<T: Avro + PartialEq + std::fmt::Debug>(message: T) {
    assert_eq!(T::decode(&message.encode()).unwrap(), message);
}

fn signal() -> Signal {
    Signal { name: "go".into(), data: value(), key: Some("k".into()) }
}

fn transitions() -> Vec<Transition> {
    let (branch, next, rule) = (1, Next(Link::Cut), RuleKey::new("t", "r"));
    let writes = vec![Variable { name: "n".into(), value: value() }];
    let undo =
        Some(Box::new(Undo { first: next, vars: writes.clone(), outputs: Vec::new(), bindings: writes.clone() }));
    let dispatch = Box::new(Dispatch {
        rule: rule.clone(),
        event_id: "e".into(),
        event: value(),
        object: None,
        signal: Some("s".into()),
    });
    let started = Started {
        rule: rule.clone(),
        version: 3,
        object: Some("7".into()),
        origin: Origin { query: trigger().headers, ..Origin::default() },
        parent: trigger().parent,
        depth: 2,
        payload: "null".into(),
        vars: writes.clone(),
        first: Next(Link::Step(0)),
        flow: Some(FlowKeys { debounce: None, throttle: Some("t".into()), concurrency: None }),
        signals: vec![signal()],
        killed: true,
        failure: Some(failure()),
        event: None,
    };
    let step = |side_effect| {
        let (id, status, writes, undo) = (Some("a".into()), StepStatus::Skipped, writes.clone(), undo.clone());
        NextStep { branch, step: 2, id, status, writes, output: value(), next, side_effect, undo }
    };
    let side_effects = [
        SideEffect::SignalTaken { name: "go".into(), place: 1 },
        SideEffect::Emission(Box::new(Emission { event_type: "t".into(), event_id: "e".into(), event: value() })),
        SideEffect::Dispatch(dispatch.clone()),
        SideEffect::CellWrite(Box::new(CellWrite { rule, key: "k".into(), value: value(), expires_us: Some(4) })),
    ];
    let spreads = [
        Spread::Branches { firsts: vec![next] },
        Spread::Racers { firsts: vec![next] },
        Spread::Passes { items: value(), first: next, concurrency: 2 },
        Spread::Nodes { count: 3 },
    ];
    let pauses = [
        Pause::Sleep,
        Pause::Backoff { failure: Some(failure().into()), in_doubt: true },
        Pause::ForSignal { name: "go".into() },
        Pause::ForCallback,
        Pause::ForChild { start: dispatch, undo: undo.clone() },
    ];
    let exits = [Exit::Relayed, Exit::Failure(failure().into()), Exit::Break, Exit::Stop { reason: "done".into() }];
    let mut all = vec![
        Transition::Started(Box::new(started)),
        Transition::BranchJoin(BranchJoin {
            branch,
            last: Some(step(SideEffect::Nothing)),
            output: Value::Null,
            skipped: true,
        }),
        Transition::Entered(Entered { branch, role: Role::Undo, index: 2, first: next, until_us: Some(5) }),
        Transition::Attempted(Attempted { branch, attempt: 2, input: value(), undo: undo.clone() }),
        Transition::Interrupted(Interrupted { branch, failure: failure().into() }),
        Transition::Signalled(Signalled { signal: signal() }),
        Transition::Gated(Gated {
            passage: Passage {
                gate: Gate::Holding,
                until_us: Some(1),
                place: Some(2),
                queued_us: 3,
                is_granting: true,
            },
            writes: vec![CellWrite { rule: RuleKey::new("t", "r"), key: "k".into(), value: value(), expires_us: None }],
            nudges: [Nudge::Admit { queued_us: 4 }, Nudge::Replace]
                .map(|nudge| Nudged { execution: id(), nudge })
                .into(),
        }),
        Transition::Killed,
        Transition::Undoing,
        Transition::Resumed,
        Transition::Rearmed(Rearmed { deadlines: vec![Deadline { branch, until_us: 6 }] }),
        Transition::Ended(Ended { state: State::Killed, output: value(), failure: None, reason: Some("r".into()) }),
    ];
    all.extend(side_effects.map(|side_effect| Transition::NextStep(step(side_effect))));
    all.extend(spreads.map(|spread| Transition::Forked(Forked { branch, spread })));
    all.extend(pauses.map(|pause| Transition::Paused(Paused { branch, until_us: Some(9), pause })));
    all.extend(exits.map(|exit| Transition::Exited(Exited { branch, exit, in_doubt: false })));
    all
}

#[test]
fn every_record_fits_its_schema() {
    let others = [
        Body::Claim,
        Body::Passed,
        Body::Kept { execution: id(), command: "c".into() },
        Body::Sent { topic: Destination::DeadLetters, shard: 3, key: "k".into(), value: "v".into() },
        Body::Broadcast { tenant: "t".into(), executions: vec![id()], signal: signal() },
        Body::Scheduled { rule: RuleKey::new("t", "r"), version: 1, ticks_us: vec![2], next_us: Some(3) },
        Body::Purged { execution: id(), started_us: 4 },
    ];
    let uses = [
        Used::Nothing,
        Used::TriggerUsed { offset: 1 },
        Used::CommandUsed { offset: 2 },
        Used::TimerUsed { due_us: 3, execution: id() },
    ];
    let bodies =
        transitions().into_iter().map(|transition| Body::Advanced { execution: id(), transition }).chain(others);
    for (body, used) in bodies.zip(uses.into_iter().cycle()) {
        round_trip(Record { epoch: 1, sequence: 2, stamp: 3, lane: 0, used, body });
    }
}

#[test]
fn the_other_topics_fit_theirs() {
    round_trip(trigger());
    let reports =
        [Report::Output { output: value() }, Report::Error { message: "m".into(), retry: true }, Report::Alive];
    let callbacks =
        reports.map(|report| Order::Callback { ticket: Ticket { branch: 1, step: 2, generation: 3 }, report });
    let ending =
        ChildEnding { branch: 1, child: id(), state: State::Failed, output: value(), failure: Some(failure()) };
    let orders =
        [Order::Kill { force: true }, Order::Resume { resumes: 1 }, Order::Signal(signal()), Order::Reply(ending)];
    for order in orders.into_iter().chain(callbacks).chain([Order::Flow { nudge: Nudge::Replace }]) {
        round_trip(Command { execution: id(), tenant: "t".into(), triggers_end: 4, order });
    }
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
        reason: Some("why".into()),
        resumes: 2,
        parent: Some(id()),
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
