//! What is refused before any test runs.

use super::{NOTIFY, rules};
use crate::Suite;

fn problems(file: &str) -> Vec<String> {
    let rules = rules(&[NOTIFY]);
    let problems = Suite::read(file, "it", &rules).err().unwrap_or_else(|| panic!("this was accepted: {file}"));
    problems.0.iter().map(ToString::to_string).collect()
}

#[test]
fn all_problems_come_at_once_with_their_places_and_fixes() {
    let file = "\
mocks:
  psot: { output: {} }
tests:
  - name: one
    script:
      - sned: { run: 1 }
      - advance: 3
      - expect: { state: COMPLETE }
";
    let expected = [
        "line 2, column 3: unknown step or action `psot` (did you mean `post`?)",
        "line 6, column 9: unknown key `sned` in a line of a script (did you mean `send`?)",
        "line 7, column 18: expected a duration such as 30s, 10m or 2d, found a number (add a unit)",
        "line 8, column 26: unknown state `COMPLETE` (did you mean `COMPLETED`?)",
    ];
    assert_eq!(problems(file), expected);
    assert_eq!(problems(&format!("\u{feff}{}", file.replace('\n', "\r\n"))), expected);
}

#[test]
fn each_slip_is_one_problem() {
    const TESTS: &str = "tests: [{ name: a, script: [expect: { executions: 0 }] }]";
    let of_files = [
        ("", "the test file is empty"),
        ("tests: []", "the list is empty"),
        ("rule: it", "needs `tests`"),
        ("tests: [{ name: a, script: [kill] }]", "the script expects nothing"),
        ("tests: [{ name: a, script: &s [expect: { calls: [] }] }, { name: a, script: *s }]", "has this name"),
    ];
    let of_settings = [
        ("rule: ti", "did you mean `it`?"),
        ("now: tomorrow", "is not a time"),
        ("now: 1969-01-01T00:00:00Z", "before 1970"),
        ("secrets: { KEY: x }", "unknown secret `KEY`"),
        ("mocks: { post: {} }", "add one of output, error"),
        ("mocks: { post: [] }", "the list is empty"),
        ("mocks: { post: { output: {}, error: {} } }", "only one of output, error"),
        ("mocks: { post: { output: { id: 7 } } }", "the keys are status, headers, body"),
        ("mocks: { post: { output: { status: 7 } } }", "not an HTTP status"),
        ("mocks: { post: { error: { kind: worker } } }", "unknown kind for http.request"),
        ("mocks: { post: { error: { response: { status: 200 } } } }", "is no error"),
        ("mocks: { post: { error: { kind: timeout, response: {} } } }", "only a failure of kind `http`"),
        ("mocks: { stepmill.signal: { output: {} } }", "takes no mock"),
    ];
    let of_lines = [
        ("kil", "did you mean `kill`?"),
        ("kill: false", "expected a map"),
        ("send: {}", "add one of webhook, run, event"),
        ("send: { run: 1, data: 2 }", "`data` needs `event`"),
        ("send: { run: 1, headers: { a: [b] } }", "expected text or a number"),
        ("signal: { name: a b }", "not a valid name"),
        ("callback: { step: post, output: 1 }", "unknown step with `callback`"),
        ("expect: {}", "says nothing"),
        ("expect: { ouput: 1 }", "did you mean `output`?"),
        ("expect: { executions: none }", "a whole number"),
        ("expect: { error: { kind: htp } }", "did you mean `http`?"),
        ("expect: { calls: [{ step: pots }] }", "did you mean `post`?"),
        ("expect: { calls: { step: post } }", "expected a list"),
    ];
    let files = of_files.map(|(file, message)| (file.to_owned(), message));
    let settings = of_settings.map(|(setting, message)| (format!("{setting}\n{TESTS}"), message));
    let lines = of_lines.map(|(line, message)| (TESTS.replace("script: [", &format!("script: [{line}, ")), message));
    for (file, message) in files.into_iter().chain(settings).chain(lines) {
        let problems = problems(&file);
        assert!(matches!(&problems[..], [only] if only.contains(message)), "{file}: {problems:?}");
    }
}
