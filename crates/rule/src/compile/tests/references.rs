use super::*;

/// `A` is a step with the id `a`, and `READ` is a step that evaluates `expression`.
fn source(steps: &str, expression: &str) -> String {
    let steps = steps.replace("READ", &format!("{{condition: '{expression}'}}")).replace('A', "{id: a, set: {}}");
    format!("steps: [{steps}]")
}

#[test]
fn a_step_that_is_out_of_sight_may_be_read_only_with_a_guard() {
    for (steps, expected) in [
        ("READ, A", "has not ended"),
        ("{id: a, steps: [READ]}", "has not ended"),
        ("{try: [READ], catch: [A]}", "has not ended"),
        ("{set: {}, undo: [READ]}, A", "has not ended"),
        ("{while: {if: true, steps: [{for_each: {in: [], steps: [READ, A]}}]}}", "has not ended"),
        ("{parallel: {x: [A], y: [READ]}}", "another branch"),
        ("{race: {x: [READ], y: [{steps: [A]}]}}", "another branch"),
        ("{switch: [{if: true, steps: [A]}, {steps: [READ]}]}", "another case"),
        ("{graph: [A, READ]}", "not among those that this one needs"),
        ("{for_each: {in: [], steps: [A]}}, READ", "only its own pass"),
        ("{set: {}, undo: [A]}, READ", "is in an `undo`"),
    ] {
        assert_one_problem(&source(steps, "steps.a"), expected);
        for guarded in ["has(steps.a) && steps.a", "steps.?a.orValue(true)", "\"a\" in steps"] {
            compile(&source(steps, guarded), Some("r")).unwrap();
        }
    }
}

#[test]
fn a_step_that_may_have_run_can_be_read() {
    for steps in [
        "A, {for_each: {in: [], concurrency: 2, steps: [{parallel: {x: [READ]}}]}}",
        "{race: {x: [A]}}, READ",
        "{switch: [{steps: [A]}]}, READ",
        "{graph: [{needs: b, steps: [READ]}, {id: b, needs_any: c, set: {}}, {id: c, steps: [A]}]}, READ",
        "{try: [A], catch: [READ], finally: [READ]}",
        "{id: a, set: {}, undo: [READ]}",
        "{steps: [A], output: '${{ steps.a }}'}",
        "{for_each: {in: [], steps: [A], output: '${{ steps.a }}'}}",
        "{while: {if: index == 0 || steps.a, steps: [READ, A]}}, READ",
        "{retry: {}, switch: [{if: true, steps: [READ]}, {steps: [A]}]}",
    ] {
        compile(&source(steps, "steps.a"), Some("r")).expect(steps);
    }
}

#[test]
fn a_name_that_exists_nowhere_is_a_slip() {
    let steps = "{id: fetch, set: {total: 1}}, READ";
    for (expression, expected) in [
        ("steps.fetsh", "no step has the id `fetsh` (did you mean `fetch`?)"),
        ("has(steps.fetsh)", "did you mean `fetch`?"),
        ("vars[\"totl\"] > vars.totl", "nothing sets `vars.totl` (did you mean `total`?)"),
        ("vars.?other.orValue(true)", "the variables are total"),
        ("vars.fetch", "did you mean `steps.fetch`?"),
        ("steps.total", "did you mean `vars.total`?"),
    ] {
        assert_one_problem(&source(steps, expression), expected);
    }
    compile(&source(steps, "[{\"x\": 1}].all(vars, vars.x == steps[event])"), Some("r")).unwrap();
}

#[test]
fn what_a_refused_part_defines_is_no_further_problem() {
    assert_one_problem(&source("{sett: {n: 1}}, READ", "vars.n"), "unknown key `sett`");
    assert_one_problem(&source("{paralel: {x: [A]}}, READ", "steps.a"), "unknown key `paralel`");
    assert_one_problem(&source("{id: a, sleep: soon}, READ", "steps.a"), "not a duration");
    assert_eq!(problems(&source("{sett: {n: 1}}, READ", "vars.m")).len(), 2);
}
