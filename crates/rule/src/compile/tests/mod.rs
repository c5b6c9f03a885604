mod control;
mod references;
mod schemas;
mod starting;

use crate::limits::{RULE_BYTES, STEP_NESTING};
use crate::*;
use std::time::Duration;

fn problems(source: &str) -> Vec<String> {
    compile(source, Some("r")).map(drop).expect_err(source).0.iter().map(Problem::to_string).collect()
}

fn action(keys: &str) -> Action {
    let source = format!("steps: [{{action: http.request, with: {{url: 'http://h'}}, {keys}}}]");
    let StepKind::Action(action) = compile(&source, Some("r")).unwrap().steps.remove(0).kind else { panic!() };
    action
}

fn outline(step: &Step) -> String {
    let inner: Vec<Link> = match &step.kind {
        StepKind::Condition { otherwise, .. } => vec![*otherwise],
        StepKind::Group { first } | StepKind::ForEach(ForEach { first, .. }) => vec![*first],
        StepKind::Switch { cases, otherwise } => cases.iter().map(|case| case.first).chain([*otherwise]).collect(),
        StepKind::Parallel(branches) | StepKind::Race(branches) => branches.iter().map(|branch| branch.first).collect(),
        StepKind::While { first, .. } => vec![*first],
        StepKind::Graph(nodes) => nodes.iter().map(|node| node.first).collect(),
        StepKind::Try { body, catch, finally } => [Some(*body), *catch, *finally].into_iter().flatten().collect(),
        StepKind::Supervised { first, otherwise, .. } => vec![*first, *otherwise],
        _ => Vec::new(),
    };
    let marks = [
        (matches!(step.kind, StepKind::Close), " close"),
        (step.id.is_some(), " id"),
        (step.guard.is_some(), " if"),
        (step.output.is_some(), " output"),
    ];
    let marks: String = marks.iter().filter(|(present, _)| *present).map(|(_, mark)| *mark).collect();
    let undo = step.undo.as_ref().map(|undo| format!(" undo {:?}", undo.first)).unwrap_or_default();
    format!("{}{marks}{undo} {inner:?} {:?}", step.path, step.next).replace("Step", "")
}

/// Stored executions depend on these numbers. A change here needs a new rule format.
#[test]
fn the_numbering_is_pinned() {
    let source = "
id: r
steps:
  - condition: true
  - id: choice
    if: true
    output: 1
    switch:
      - if: false
        steps: [{condition: true}, {set: {a: 1}}]
      - steps: []
  - parallel:
      left:
        - steps: [{condition: true}]
        - condition: true
      idle: []
      right:
        - for_each:
            in: []
            steps: [{condition: true}, {id: group, steps: [{sleep: 1s}]}]
  - switch: [{if: true, steps: [{fail: x}]}]
";
    let rule = compile(source, None).unwrap();
    assert_eq!(rule.first, Link::Step(0));
    let outlines: Vec<_> =
        rule.steps.iter().enumerate().map(|(index, step)| format!("{index} {}", outline(step))).collect();
    assert_eq!(
        outlines,
        [
            "0 steps[0] [Cut] (1)",
            "1 steps[1] if [(2), (4), (4)] (5)",
            "2 steps[1].switch[0].steps[0] [(4)] (3)",
            "3 steps[1].switch[0].steps[1] [] (4)",
            "4 steps[1] close id output [] (5)",
            "5 steps[2] [(6), End, (9)] (14)",
            "6 steps[2].parallel.left[0] [(7)] (8)",
            "7 steps[2].parallel.left[0].steps[0] [(8)] (8)",
            "8 steps[2].parallel.left[1] [Cut] End",
            "9 steps[2].parallel.right[0] [(10)] End",
            "10 steps[2].parallel.right[0].for_each.steps[0] [Cut] (11)",
            "11 steps[2].parallel.right[0].for_each.steps[1] [(12)] End",
            "12 steps[2].parallel.right[0].for_each.steps[1].steps[0] [] (13)",
            "13 steps[2].parallel.right[0].for_each.steps[1] close id [] End",
            "14 steps[3] [(15), End] End",
            "15 steps[3].switch[0].steps[0] [] End",
        ]
    );
    assert_eq!(compile("steps: []", Some("r")).unwrap().first, Link::End);
}

#[test]
fn an_action_has_safe_defaults() {
    let seconds = Duration::from_secs;
    let plain = action("");
    assert_eq!((plain.timeout, plain.repeat), (seconds(30), Repeat::IfHarmless));
    assert_eq!(plain.retry, Retry { attempts: 5, backoff: seconds(1), max_backoff: seconds(60) });
    let patient = action("timeout: 2s, retry: {attempts: 2, backoff: 5m}");
    assert_eq!((patient.timeout, patient.repeat), (seconds(2), Repeat::Always));
    assert_eq!(patient.retry, Retry { attempts: 2, backoff: seconds(300), max_backoff: seconds(300) });
    assert_eq!(action("idempotent: true").repeat, Repeat::Always);
    assert_eq!(action("once: true, idempotent: true, retry: {}").repeat, Repeat::Never);
}

#[test]
fn triggers_keep_their_order_and_their_parts() {
    let source = "
steps: []
enabled: false
triggers:
  - webhook: {verify: github, secret: A}
    if: ${{ event == 1 }}
    id: e${{ event }}
  - {webhook: {verify: token, secret: B}, object: 7}
  - webhook: {verify: none}";
    let rule = compile(source, Some("r")).unwrap();
    let scope = [("event", Value::Int(1))];
    assert_eq!(rule.triggers[0].guard.as_ref().unwrap().test(&scope), Ok(true));
    assert_eq!(rule.triggers[0].event_id.as_ref().unwrap().render_label(&scope, 9).unwrap(), "e1");
    assert_eq!(rule.triggers[1].object.as_ref().unwrap().render_label(&scope, 9).unwrap(), "7");
    assert!(!rule.enabled);
}

#[test]
fn all_problems_come_at_once_in_the_order_of_the_file() {
    let source = "output: ${{ evnt }}\nsteps:\n  - slep: 1s\n  - id: A\n    sleep: soon\ndescription: 5\n";
    assert_eq!(
        problems(source),
        [
            "line 1, column 13: unknown variable `evnt`, in `evnt` (did you mean `event`?)",
            "line 3, column 5: unknown key `slep` in a step (did you mean `sleep`?)",
            "line 4, column 9: `A` is not a valid step id (use up to 128 of a-z, 0-9 and `_`, not starting with a digit)",
            "line 5, column 12: `soon` is not a duration such as 250ms, 30s, 10m, 1h30m or 2d",
            "line 6, column 14: expected text, found a number (put it in quotes)",
        ]
    );
    let many = problems(&format!("steps:\n{}", "  - sleep: soon\n".repeat(150)));
    assert_eq!(many.last().unwrap(), "line 102, column 12: more problems from here on");
}

#[test]
fn a_problem_underlines_the_word_at_fault() {
    let long = format!("{{steps: [], description: {}, output: '${{{{ evnt }}}}', id: r}}", "é".repeat(5000));
    for (source, line, word) in [
        ("steps: []\ncolour: red", 2, "colour"),
        ("\u{feff}steps:\r\n  - sleep: bientôt # é\r\n", 2, "bientôt"),
        ("steps: []\noutput: |\n  né\n  é ${{ event }} ${{ 1 + evnt }}\n", 4, "evnt"),
        ("steps: [{id: ab, set: {}}]\noutput: ac ${{ steps.ab + steps.ac }}", 2, "ac"),
        (&long, 1, "evnt"),
    ] {
        let problem = compile(source, Some("r")).unwrap_err().0.remove(0);
        let underlined = problem.excerpt.chars().skip(problem.column - problem.excerpt_column);
        let underlined: String = underlined.take(problem.end_column - problem.column).collect();
        assert_eq!((problem.line, underlined.as_str()), (line, word));
        assert!(problem.excerpt.len() < 1000);
    }
}

fn assert_one_problem(source: &str, expected: &str) {
    let found = problems(source);
    assert!(found.len() == 1 && found[0].contains(expected), "{source}: {found:?}");
}

#[test]
fn a_bad_step_gets_one_clear_problem() {
    for (steps, expected) in [
        ("{}", "the step does nothing"),
        ("sleep", "expected a map for a step"),
        ("{set: {}, sleep: 1s}", "cannot be both"),
        ("{set: {}, fail_if: x}", "`fail_if` is not supported"),
        ("{set: {}, with: {}}", "`with` needs `action` beside it"),
        ("{steps: }", "an empty list is `[]`"),
        ("{set: {}, if: }", "expected an expression, found nothing"),
        ("{set: {}, if: '\"yes\"'}", "expected true or false"),
        ("{condition: '${{ 1 }} == 1'}", "cannot stand inside"),
        ("{id: a, set: {}}, {steps: [{id: a, set: {}}]}", "duplicate step id `a`"),
        ("{set: {a.b: 1}}", "not a valid name"),
        ("{set: {a: '${{ 1 '}}", "not closed"),
        ("{set: {a: '${{ }}'}}", "empty"),
        ("{set: {a: '${{ result }}'}}", "only in a step's `output`"),
        ("{set: {a: '${{ secrets.A }}'}}", "only inside an action's `with`"),
        ("{sleep: 10}", "expected a duration"),
        ("{sleep: {until: tomorrow}}", "not a time"),
        ("{fail: }", "expected a message"),
        ("{switch: [{steps: []}, {if: true, steps: []}]}", "must be the last"),
        ("{switch: [{if: true}]}", "a case needs `steps`"),
        ("{parallel: [[]]}", "each branch's name"),
        ("{parallel: {}}", "needs a branch"),
        ("{for_each: {in: event.items}}", "an expression in `${{ }}`"),
        ("{for_each: {in: '${{ [index] }}'}}", "`index` is not available"),
        ("{for_each: {in: []}, output: '${{ item }}'}", "unknown variable `item`"),
        ("{for_each: {in: [], as: event}}", "would hide"),
        ("{for_each: {in: [], concurrency: 0}}", "from 1 to"),
        ("{for_each: {in: [], concurrency: '${{ 2 }}'}}", "an expression cannot stand here"),
        (
            "{action: slack.post}",
            "unknown action `slack.post` (the actions are http.request, stepmill.signal, stepmill.emit)",
        ),
        ("{action: http.request}", "needs `with`"),
        ("{action: http.request, with: {method: GET}}", "needs `url`"),
        ("{action: http.request, with: {url: 'http://h', header: {}}}", "did you mean `headers`?"),
        ("{action: http.request, with: {url: 'http://h', json: 1, body: b}}", "only one of"),
        ("{action: http.request, with: {url: 'http://h'}, output: '${{ secrets.A }}'}", "only inside"),
        ("{action: http.request, with: {url: 'http://h'}, timeout: 0s}", "longer than zero"),
        ("{action: http.request, with: {url: 'http://h'}, once: yes}", "expected true or false"),
        (
            "{action: http.request, with: {url: 'http://h'}, retry: {backoff: 2s, max_backoff: 1s}}",
            "longer than `max_backoff`",
        ),
    ] {
        assert_one_problem(&format!("steps: [{steps}]"), expected);
    }
}

#[test]
fn a_bad_top_level_gets_one_clear_problem() {
    for (keys, expected) in [
        ("id: other", "saved as `r`"),
        ("triggers: [{webhook: {verify: none}, signal: s}]", "a signal needs an `object`"),
        ("triggers: [{webhook: {verify: none}, object: o, signal: a b}]", "not a valid name"),
        ("object: ${{ vars.a }}", "`vars` is not available here"),
        ("object: [1]", "expected text"),
        ("vars: {a: '${{ steps.a }}'}", "`steps` is not available here"),
        ("triggers: [{webhook: }]", "needs `verify`"),
        ("triggers: [{webhook: {secret: A}}]", "needs `verify`"),
        ("triggers: [{webhook: {verify: github}}]", "needs `secret`"),
        ("triggers: [{webhook: {verify: none, secret: A}}]", "checks no secret"),
        ("triggers: [{webhook: {verify: token, secret: '${{ secrets.A }}'}}]", "not an expression"),
        ("triggers: [{webhook: {verify: none}, if: execution.id == ''}]", "`execution` is not available here"),
    ] {
        assert_one_problem(&format!("steps: []\n{keys}"), expected);
    }
    for (source, expected) in
        [("", "empty"), ("# nothing\n---\n", "empty"), ("[]", "a map for a rule"), ("id: r", "needs `steps`")]
    {
        assert_one_problem(source, expected);
    }
    assert_one_problem(&"#".repeat(RULE_BYTES + 1), "limit of 1 MiB");
    assert!(compile("steps: []", None).unwrap_err().to_string().contains("needs `id`"));
    assert!(compile("steps: []", Some("a/b")).unwrap_err().to_string().contains("not a valid name"));
}

#[test]
fn a_concurrent_pass_writes_only_its_own_names() {
    let each = |concurrency: u32, steps: &str| {
        format!("{{for_each: {{in: [], concurrency: {concurrency}, steps: [{steps}]}}}}")
    };
    let write = "{set: {n: 1}}";
    for source in [
        format!("vars: {{n: 0}}\nsteps: [{}]", each(2, write)),
        format!("steps: [{write}, {}]", each(2, &each(1, write))),
        format!("steps: [{}]", each(2, &format!("{write}, {}", each(2, write)))),
    ] {
        assert_one_problem(&source, "a concurrent pass cannot write `n`");
    }
    let twice = each(2, &format!("{write}, {write}"));
    compile(&format!("steps: [{twice}, {twice}, {write}, {}]", each(1, write)), Some("r")).unwrap();
}

#[test]
fn the_deepest_rule_fits_the_stack_of_a_thread() {
    let nested = |levels: usize| {
        let expression = format!("'${{{{ {}1{} }}}}'", "[".repeat(60), "]".repeat(60));
        let step = format!("{{set: {{a: {}{expression}{}}}}}", "[".repeat(60), "]".repeat(60));
        format!("steps: [{}{step}{}]", "{retry: {}, switch: [{steps: [".repeat(levels), "]}]}".repeat(levels))
    };
    let thread = std::thread::Builder::new().stack_size(2 << 20).spawn(move || {
        assert_eq!(compile(&nested(STEP_NESTING), Some("r")).unwrap().steps.len(), 2 * STEP_NESTING + 1);
        assert_one_problem(&nested(STEP_NESTING + 1), "limit of 32 levels");
    });
    thread.unwrap().join().unwrap();
}
