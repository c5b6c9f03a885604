use super::wait;
use crate::{Setup, World};
use std::collections::BTreeMap;
use stepmill_ports::Topic;
use stepmill_wire::{DeadLetter, Outcome};

/// The outputs of the rule's executions.
fn outputs(world: &World, rule: &str) -> Vec<String> {
    let outcomes = world.messages::<Outcome>(Topic::Outcomes).into_iter().filter(|outcome| outcome.rule == rule);
    outcomes.map(|outcome| (outcome.execution, outcome.output)).collect::<BTreeMap<_, _>>().into_values().collect()
}

#[test]
fn an_emitted_event_and_a_failure_each_start_their_listeners_once_through_every_crash() {
    for records in 1..25 {
        World::run(Setup::default(), async |world| {
            let emit = "{ action: stepmill.emit, with: { type: paid, data: 7 } }";
            let failed = "triggers: [{ event: stepmill.execution.failed }]";
            world.put_rule("sender", &format!("{{ {failed}, steps: [{emit}, {{ id: boom, fail: no }}] }}")).await;
            world.put_rule("payee", "{ triggers: [{ event: paid }], steps: [], output: '${{ event }}' }").await;
            world
                .put_rule(
                    "pager",
                    &format!("{{ {failed}, steps: [], output: '${{{{ [event.rule, event.error.step] }}}}' }}"),
                )
                .await;
            world.crash_after_records(records);
            world.trigger("sender", None, "{}");
            wait(60).await;
            assert_eq!(
                ["sender", "payee", "pager"].map(|rule| outputs(world, rule)),
                [["null"], ["7"], [r#"["sender","boom"]"#]]
            );
        });
    }
}

#[test]
fn rules_that_start_each_other_stop_at_the_depth_limit() {
    World::run(Setup::default(), async |world| {
        for (rule, other) in [("ping", "pong"), ("pong", "ping")] {
            let steps = format!("steps: [{{ action: stepmill.emit, with: {{ type: {other} }} }}]");
            world.put_rule(rule, &format!("{{ triggers: [{{ event: {rule} }}], {steps} }}")).await;
        }
        world.trigger("ping", None, "{}");
        wait(60).await;
        assert_eq!(outputs(world, "ping").len() + outputs(world, "pong").len(), 17);
        let letters = world.messages::<DeadLetter>(Topic::DeadLetters);
        assert_eq!(letters.iter().map(|letter| letter.reason.as_str()).collect::<Vec<_>>(), ["depth"]);
    });
}
