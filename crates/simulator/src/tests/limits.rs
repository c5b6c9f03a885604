use super::{seconds, wait};
use crate::{Setup, Story, World};
use serde_json::json;
use stepmill_core::ErrorKind;
use stepmill_ports::Table;

#[test]
fn vars_past_the_limit_fail_the_step_and_replaced_ones_do_not_count() {
    let event = json!("x".repeat(3 << 20));
    let rule = "steps: [{ for_each: { in: [1, 2, 3, 4], steps: [{ set: { a: '${{ event }}', b: '${{ event }}' } }] } }, { id: third, set: { c: '${{ event }}' } }]";
    let ending = Story::of(rule).on(event).straight();
    assert_eq!(ending.failure(), ("third", ErrorKind::Limit, "an execution's vars and outputs may take at most 8 MiB"));
}

#[test]
fn a_loop_over_the_cap_starts_no_pass() {
    let rule = "steps: [{ for_each: { in: '${{ event }}', concurrency: 9, steps: [{ action: http.request, with: { url: 'http://a' } }] } }]";
    let ending = Story::of(rule).on(json!(vec![0; 100_001])).straight();
    assert_eq!((ending.failure().1, ending.calls.len()), (ErrorKind::Limit, 0));
}

#[test]
fn large_values_and_long_history_survive_every_crash() {
    let rule = "
steps:
  - set: { copy: '${{ event }}!' }
  - for_each: { in: [1, 2], steps: [{ sleep: 1s }] }
output: ${{ [size(event), size(vars.copy)] }}";
    assert_eq!(Story::of(rule).on(json!("x".repeat(600_000))).through_every_crash().output(), "[600000,600001]");
}

#[test]
fn a_row_of_many_middling_values_is_stored_whole() {
    let rule = "
steps:
  - id: each
    for_each: { in: '${{ event.items }}', steps: [], output: '${{ event.text }}' }
  - sleep: 1m
output: ${{ steps.each }}";
    let ending = Story::of(rule).on(json!({ "items": vec![0; 60], "text": "x".repeat(100_000) })).straight();
    assert_eq!(ending.output().len(), 60 * 100_003 + 1);
}

#[test]
fn a_large_value_is_written_once_and_all_is_gone_after_the_retention() {
    let mut setup = Setup::default();
    setup.settings.retention = seconds(3600);
    World::run(setup, async |world| {
        world.put_rule("r", "steps: [{ for_each: { in: [1, 2, 3, 4, 5], steps: [{ sleep: 2h }] } }]").await;
        let id = world.trigger("r", Some("1"), &json!("x".repeat(400_000)).to_string());
        wait(10 * 3600 + 60).await;
        world.check_promises().await;
        assert_eq!(world.rows(Table::Chunks).len(), 1);
        assert!(world.rows(Table::Executions)[0].len() < 1000);
        wait(2 * 3600).await;
        assert!(world.read(id).await.is_none());
        for table in [Table::Executions, Table::Chunks, Table::Joins] {
            assert_eq!(world.rows(table).len(), 0, "in {table:?}");
        }
        assert_eq!(world.list(None).await, []);
        assert_eq!(world.rows(Table::Listings).len(), 1, "only the directory of the rule, which nobody has listed");
        assert_eq!(world.rows(Table::Timers).len(), 1, "only the directory entry that the cursor stands in");
    });
}
