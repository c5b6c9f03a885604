use super::*;

const GET: &str = "action: http.request, with: {url: 'http://h'}";

fn rule(source: &str) -> Rule {
    compile(source, Some("r")).unwrap_or_else(|problems| panic!("{source}\n{problems}"))
}

/// Stored executions depend on these numbers. A change here needs a new rule format.
#[test]
fn the_numbering_of_recovery_graphs_and_loops_is_pinned() {
    let source = "
timeout: 1h
steps:
  - {id: gate, if: true, timeout: 1s, condition: true}
  - undo: [{set: {}}]
    steps: [{condition: true}]
  - finally: [{set: {}}]
    catch: []
    try: [{race: {a: [{stop: x}]}}]
  - graph: [{set: {}, needs: [b]}, {id: b, retry: {}, set: {}, undo: [{set: {}}]}]
  - while: {if: true, steps: [{break: true}]}
";
    let outlines: Vec<_> =
        rule(source).steps.iter().enumerate().map(|(index, step)| format!("{index} {}", outline(step))).collect();
    assert_eq!(
        outlines,
        [
            "0 steps [(1), Cut] End",
            "1 gate if [(2), Cut] (3)",
            "2 steps[0] id [Cut] End",
            "3 steps[1] [(4)] (7)",
            "4 steps[1].steps[0] [(5)] (5)",
            "5 steps[1] close undo (6) [] (7)",
            "6 steps[1].undo[0] [] End",
            "7 steps[2] [(8), End, (10)] (11)",
            "8 steps[2].try[0] [(9)] End",
            "9 steps[2].try[0].race.a[0] [] End",
            "10 steps[2].finally[0] [] End",
            "11 steps[3] [(13), (12)] (16)",
            "12 steps[3].graph[0] [] End",
            "13 b [(14), Cut] End",
            "14 steps[3].graph[1] id undo (15) [] End",
            "15 steps[3].graph[1].undo[0] [] End",
            "16 steps[4] [(17)] End",
            "17 steps[4].while.steps[0] [] End",
        ]
    );
}

#[test]
fn a_graph_is_sorted_by_its_needs_and_otherwise_kept() {
    let source = "steps: [{graph: [{id: d, needs: c, needs_any: [a, b, a], set: {}}, {id: a, set: {}},
        {id: c, needs: [b], set: {}}, {id: b, set: {}}, {needs: [c], set: {}}]}]";
    let StepKind::Graph(nodes) = rule(source).steps.remove(0).kind else { panic!() };
    let nodes =
        nodes.iter().map(|node| format!("{} {:?} {:?} {:?}", node.name, node.needs, node.needs_any, node.ancestors));
    assert_eq!(
        Vec::from_iter(nodes),
        ["a [] [] []", "b [] [] []", "c [1] [] [1]", "d [2] [0, 1] [2, 1, 0]", "steps[0].graph[4] [2] [] [2, 1]"]
    );
}

#[test]
fn a_graph_holds_up_to_its_limit() {
    let chain = |count: usize| {
        let nodes: String = (1..count).map(|n| format!("{{id: n{n}, needs: n{}, set: {{}}}},", n - 1)).collect();
        format!("steps: [{{graph: [{nodes}{{id: n0, set: {{}}}}]}}]")
    };
    let StepKind::Graph(nodes) = rule(&chain(1000)).steps.remove(0).kind else { panic!() };
    assert_eq!(nodes[999].ancestors, Vec::from_iter((0..999).rev()));
    assert_one_problem(&chain(1001), "limit of 1000");
}

#[test]
fn an_undo_lists_what_it_reads() {
    let undo = |read: &str| {
        let source = format!(
            "vars: {{a: 1, b: 2}}\nsteps: [{{id: x, set: {{}}, undo: [{{fail: '${{{{ {read} }}}}'}}]}}, {{id: y, set: {{c: 3}}}}]"
        );
        let undo = rule(&source).steps.remove(0).undo.unwrap();
        [undo.vars.join(" "), undo.outputs.join(" ")]
    };
    assert_eq!(undo("[vars.b, vars.b, steps.x]"), ["b", "x"]);
    assert_eq!(undo("vars"), ["a b c", ""]);
    assert_eq!(undo("steps[event]"), ["", "x y"]);
    let many: String =
        (0..1001).map(|n| format!("{{set: {{v{n}: 1}}, undo: [{{fail: '${{{{ vars }}}}'}}]}},")).collect();
    assert_one_problem(&format!("steps: [{many}]"), "limit of 1000000 names");
}

#[test]
fn callbacks_and_links_are_confidential() {
    assert_eq!((action("").callback, action("callback: false").callback), (None, None));
    assert_eq!([action("callback: true").callback, action("callback: {}").callback], [Some(Callback::default()); 2]);
    assert_eq!(action("callback: {heartbeat: 1m}").callback.unwrap().heartbeat, Some(Duration::from_secs(60)));
    assert!(!action("callback: true").is_confidential);
    for read in ["callback.url", "signal_url(\"go\")", "secrets.A"] {
        let with = format!("{{url: 'http://h', body: 'at ${{{{ {read} }}}}'}}");
        let source = format!("steps: [{{action: http.request, callback: true, with: {with}}}]");
        let StepKind::Action(action) = rule(&source).steps.remove(0).kind else { panic!() };
        assert!(action.is_confidential);
        assert_eq!(action.input.render_redacted(&[]).unwrap().get("body"), Some(&"at ***".into()));
    }
}

#[test]
fn a_misplaced_step_or_name_gets_one_clear_problem() {
    let in_loop = |name: &str, step: &str| format!("{{for_each: {{in: [], as: {name}, steps: [{step}]}}}}");
    let signal = "action: stepmill.signal, with: {rule: r, object: o, name: n";
    for (steps, expected) in [
        ("{graph: [{id: first, set: {}}, {needs: [frist], set: {}}]}", "did you mean `first`?"),
        ("{id: a, set: {}}, {graph: [{needs_any: [a], set: {}}]}", "no step of this graph"),
        ("{graph: [{id: a, needs: a, set: {}}]}", "cycle: a needs a"),
        (
            "{graph: [{needs: a, set: {}}, {id: a, needs: b, set: {}}, {id: b, needs_any: c, set: {}}, {id: c, needs: a, set: {}}]}",
            "cycle: a needs b needs c needs a (",
        ),
        ("{graph: [{steps: [{set: {}, needs: []}]}]}", "directly in a `graph`"),
        ("{race: {}}", "`race` needs a branch"),
        ("{while: {steps: []}}", "`while` needs `if`"),
        ("{break: true}", "`break` needs a `while`"),
        ("{for_each: {in: [], concurrency: 2, steps: [{break: true}]}}", "`break` needs a `while`"),
        (&in_loop("x", "{try: [], finally: [{break: true}]}"), "cannot leave a `finally`"),
        (&in_loop("x", "{set: {}, undo: [{break: true}]}"), "cannot leave an `undo`"),
        ("{set: {}, undo: [{steps: [{stop: x}]}]}", "`stop` cannot stand"),
        ("{set: {}, undo: [{set: {}, undo: []}]}", "cannot have an `undo`"),
        ("{stop: }", "expected a reason"),
        ("{try: []}", "needs `catch` or `finally`"),
        ("{try: [], cacth: []}", "did you mean `catch`?"),
        ("{catch: []}", "`catch` needs `try` beside it"),
        ("{try: [], finally: [{fail: '${{ error }}'}]}", "`error`"),
        ("{try: [], catch: [{set: {}, undo: [{fail: '${{ error }}'}]}]}", "`error`"),
        (&format!("{{retry: {{}}, steps: [{{{GET}, once: true}}]}}"), "`once` cannot hold"),
        ("{set: {}, retry: 3}", "attempts: 3"),
        ("{wait: {signal: a b}}", "not a valid name"),
        ("{wait: {signl: s}}", "did you mean `signal`?"),
        ("{wait: {signal: s, timeout: 1s, until: '2027-01-01T00:00:00Z'}}", "only one of"),
        ("{wait: {signal: '${{ data }}'}}", "`data`"),
        ("{call: {input: 1}}", "`call` needs `rule`"),
        ("{state: {key: k, ttl: 1d}}", "`ttl` needs `set`"),
        ("{state: {key: k, default: '${{ current }}'}}", "`current`"),
        ("{action: http.request, with: {url: '${{ callback.url }}'}}", "`callback`"),
        ("{set: {a: '${{ signal_url(\"s\") }}'}}", "`signal_url` is not available"),
        (&format!("{{{signal}, data: '${{{{ signal_url(\"s\") }}}}'}}}}"), "`signal_url` is not available"),
        (&format!("{{{signal}}}, once: true}}"), "does not take `once`"),
        (&in_loop("error", "{try: [], catch: []}"), "would hide the built-in name `error`"),
        (&in_loop("data", "{wait: {signal: s, if: data}}"), "would hide the built-in name `data`"),
        (&format!("{{try: [], catch: [{}]}}", in_loop("error", "")), "would hide the built-in name `error`"),
    ] {
        assert_one_problem(&format!("steps: [{steps}]"), expected);
    }
    assert_one_problem(&format!("retry: {{}}\nsteps: [{{{GET}, once: true}}]"), "`once` cannot hold");
    for steps in [
        &in_loop("data", "{wait: {signal: '${{ data }}'}}"),
        &in_loop("x", "{parallel: {a: [{for_each: {in: [], concurrency: 2, steps: [{break: true}]}}]}}"),
        &format!("{{retry: {{}}, steps: [{{set: {{}}, undo: [{{{GET}, once: true}}]}}]}}"),
        &format!("{{timeout: 1s, steps: [{{{GET}, once: true}}]}}, {{{signal}}}, retry: {{}}}}"),
        "{try: [], finally: [{stop: x}, {while: {if: index < 3, steps: [{break: true}]}}]}",
        "{state: {key: 1, set: '${{ current }}', ttl: 1d}}, {wait: {signal: s, if: data, timeout: '${{ event }}'}}",
    ] {
        rule(&format!("steps: [{steps}]"));
    }
}
