use super::{story, wait};
use crate::{Setup, Weather, World};

const COUNT: &str = "{ id: count, state: { key: n, default: 0, set: '${{ current + 1 }}' } }";

#[test]
fn concurrent_passes_count_exactly() {
    let rule = format!(
        "{{ steps: [{{ for_each: {{ in: [1, 2, 3], concurrency: 3, steps: [{COUNT}] }} }}, {{ sleep: 1m }}, {{ id: read, state: {{ key: n }} }}], output: '${{{{ steps.read }}}}' }}"
    );
    assert_eq!(story(&rule).through_every_crash().output(), r#"{"before":3,"after":3}"#);
}

#[test]
fn concurrent_executions_count_exactly_and_each_rule_for_itself() {
    for seed in 0..10 {
        World::run(Setup { seed, shards: 1, ..Setup::default() }, async |world| {
            for rule in ["a", "b"] {
                world.put_rule(rule, &format!("{{ steps: [{COUNT}], output: '${{{{ steps.count.after }}}}' }}")).await;
            }
            world.set_weather(Weather { slow: 0.2, is_deadly: true, ..Weather::default() });
            world.hand_over();
            for n in 0..40 {
                world.trigger(["a", "b"][n % 2], None, "{}");
                wait(u64::from(n % 7 == 0)).await;
            }
            let mut counts: Vec<_> =
                world.check_promises().await.iter().filter_map(|ending| ending.output.as_i64()).collect();
            counts.sort_unstable();
            assert_eq!(counts, (1..=20).flat_map(|count| [count, count]).collect::<Vec<_>>(), "seed {seed}");
        });
    }
}

#[test]
fn a_value_gives_way_to_the_default_after_its_ttl() {
    let rule = "
steps:
  - { id: unset, state: { key: k } }
  - state: { key: k, set: kept, ttl: 5m }
  - sleep: 4m
  - { id: early, state: { key: k, default: gone } }
  - sleep: 2m
  - { id: late, state: { key: k, default: gone } }
output: ${{ [steps.unset.before, steps.early.before, steps.late.before] }}";
    assert_eq!(story(rule).through_every_crash().output(), r#"[null,"kept","gone"]"#);
}
