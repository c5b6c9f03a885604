use super::{course, story};

#[test]
fn the_first_to_end_wins_and_only_its_writes_are_kept() {
    let rule = "
steps:
  - id: first
    race:
      cut: [{ set: { cut: 1 } }, { condition: 'false' }]
      slow: [{ set: { n: 1, slow: 1 } }, { sleep: 5m }, { SAY(slow) }]
      quick: [{ sleep: 1m }, { set: { n: 2 } }]
  - sleep: 10m
  - { SAY(${{ steps.first.winner }} ${{ vars }}) }";
    assert_eq!(course(rule), "COMPLETED 11:quick {n:2}");
}

#[test]
fn nobody_wins_if_every_branch_is_cut() {
    let rule = "{ steps: [{ id: first, race: { a: [{ condition: 'false' }], b: [{ condition: 'false' }] } }], output: '${{ steps.first }}' }";
    assert_eq!(story(rule).through_every_crash().output(), r#"{"winner":null}"#);
}

#[test]
fn a_racer_that_fails_fails_the_race() {
    assert_eq!(course("steps: [{ race: { a: [{ sleep: 2m }, { SAY(won) }], b: [{ fail: no }] } }]"), "FAILED");
}

#[test]
fn the_race_ends_when_its_losers_have_cleaned_up() {
    let rule = "
steps:
  - race:
      quick: [{ sleep: 1m }]
      slow: [{ try: [{ sleep: 1h }], finally: [{ sleep: 2m }, { SAY(cleaned) }] }, { SAY(never) }]
  - { SAY(after) }";
    assert_eq!(course(rule), "COMPLETED 3:cleaned 3:after");
}
