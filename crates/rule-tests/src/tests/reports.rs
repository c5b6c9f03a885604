//! What makes a test fail, and what it then says.

use super::{NOTIFY, fails, outcome};

#[test]
fn a_failure_shows_its_place_both_sides_and_the_history() {
    let mocks = "post: [{ error: { kind: connect, message: no route } }, { output: { body: sent } }]";
    let script =
        ["send: { run: 7 }", "advance: 1m", "expect: { output: { status: 200, body: lost }, calls: [attempt: 1] }"];
    let failed = fails(&[NOTIFY], mocks, &script, r#"output.body: expected "lost", found "sent""#);
    assert_eq!((failed.problem.line, failed.problem.column, failed.problem.end_column), (7, 48, 52));
    let details = r#"                    expected   found
  output.status     200        200
> output.body       "lost"     "sent"
  calls[0].attempt  1          1
> calls[1]          (nothing)  {"step":"post","with":{"url":"https://chat.example/hook","json":7},"action":"http.request","attempt":2,"pass":[],"at":"2030-01-01T00:00:01Z","rule":"it"}

  history of it, which is COMPLETED:
    +0s  post             failed     connect: no route
    +1s  post, attempt 2  completed  {"status":200,"headers":{},"body":"sent"}
"#;
    assert_eq!(failed.details, details);
}

#[test]
fn maps_match_in_part_and_all_else_in_full() {
    let cases = [
        ("{'a': 1, 'b': 2}", "{ a: 1 }", true),
        ("{'a': 1}", "{ a: 1, b: null }", false),
        ("[{'a': 1, 'b': 2}]", "[{ b: 2 }]", true),
        ("[1, 2]", "[1]", false),
        ("[1]", "[1, 2]", false),
        ("[1, 2]", "[2, 1]", false),
        ("[]", "{}", false),
        ("null", "{}", false),
        ("2.5 * 2", "5", true),
        ("2.5", "2", false),
        ("5", "'5'", false),
        ("'kettle'", "{ contains: ttl }", true),
        ("'kettle'", "{ contains: pot }", false),
        ("now", "'2030-01-01T01:00:00+01:00'", true),
        ("now", "'2030-01-01T01:00:00Z'", false),
        ("duration('90m')", "1h30m", true),
        ("duration('-1s')", "0s", false),
    ];
    for (output, pattern, holds) in cases {
        let rule = format!("id: it\nsteps: [sleep: 0s]\noutput: \"${{{{ {output} }}}}\"");
        let script = ["send: { run: 1 }", "advance: 0s", &format!("expect: {{ state: COMPLETED, output: {pattern} }}")];
        assert_eq!(outcome(&[&rule], "", &script).is_ok(), holds, "{output} against {pattern}");
    }
}

#[test]
fn a_missing_mock_cannot_be_caught() {
    let rule = "
id: it
steps:
  - try: [{ id: post, action: http.request, with: { url: https://chat.example } }, { id: sub, call: { rule: gone } }]
    catch: []
";
    let script = ["send: { run: 1 }", "expect: { state: COMPLETED }"];
    let failed = fails(&[rule], "", &script, "the step `post` calls http.request, and has no mock");
    assert_eq!(failed.problem.line, 5);
    fails(&[rule], "post: { output: {} }", &script, "no valid rule `gone`");
}

#[test]
fn a_refusal_fails_the_test_unless_it_is_expected() {
    let nothing = "expect: { executions: 0 }";
    fails(&[NOTIFY], "", &["send: { webhook: 1 }", nothing], "has no webhook trigger");
    fails(&[NOTIFY], "", &["send: { event: issue.closed, data: 1 }", nothing], "no trigger listens");
    fails(&[NOTIFY], "", &["send: { webhook: 1 }", "expect: { refused: disabled }"], "refused: expected");
    fails(&[NOTIFY], "", &["advance: 1s", "expect: { refused: disabled }"], "found null");
    fails(&[NOTIFY], "", &["kill", nothing], "no execution has started");
    fails(&[NOTIFY], "", &["expect: { error: null }"], "no execution has started");
    for (order, reason) in [("kill", "has ended"), ("signal: { name: go }", "has ended"), ("resume", "only a FAILED")] {
        fails(&[NOTIFY], "post: { output: {} }", &["send: { run: 1 }", order, nothing], reason);
    }
}

#[test]
fn a_runaway_rule_is_stopped() {
    let rule = "id: it\nsteps:\n  - try: [while: { if: 'true', steps: [sleep: 1s] }]\n    catch: []";
    let failed = fails(&[rule], "", &["send: { run: 1 }", "advance: 100w", "expect: { calls: [] }"], "`it` runs away");
    assert!(failed.details.lines().count() < 50, "{}", failed.details);
}
