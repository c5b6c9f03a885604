mod confidential;
mod standard;

use super::*;
use crate::limits::{EXPRESSION_BYTES, EXPRESSION_NESTING};

const EVENT: &str = r#"{"n": 3, "big": 18446744073709551615, "list": [3, 1, 2], "words": ["b", "a"], "none": null,
    "map": {"z": 1, "a": {"b": 2.0}, "7": "seven"}}"#;

fn parse(source: &str) -> Result<Expression, Complaint> {
    Expression::parse(source, &["event".into(), "vars".into(), "secrets".into(), "callback".into(), "url".into()])
}

fn run(source: &str) -> Result<Value, EvalError> {
    let scope = [("event", Value::from_json(EVENT).unwrap()), ("url", "a b".into())];
    parse(source).unwrap_or_else(|complaint| panic!("{complaint:?}")).evaluate(&scope, &mut Budget::default())
}

fn assert_gives(cases: &[(&str, &str)]) {
    for (source, expected) in cases {
        assert_eq!(run(source).map(|value| value.to_json()).as_deref(), Ok(*expected), "{source}");
    }
}

fn assert_fails(kind: EvalErrorKind, cases: &[(&str, &str)]) {
    for (source, cause) in cases {
        let error = run(source).map(|value| value.size()).expect_err(source);
        assert!(error.kind == kind && error.message.contains(cause), "{source}: {error:?}");
    }
}

#[test]
fn numbers_are_of_one_kind() {
    assert_gives(&[
        ("9223372036854775807 + 1", "9223372036854775808"),
        ("-9223372036854775808", "-9223372036854775808"),
        ("event.big / 5", "3689348814741910323"),
        ("event.big - event.big - 1u", "-1"),
        ("event.big == 18446744073709551615u", "true"),
        ("9007199254740993 > 9007199254740992.0", "true"),
        ("9007199254740993 == 9007199254740992.0", "false"),
        ("event.list[4 / 2] + event.list[0.5 * 2]", "3"),
        ("event.n * 0.5", "1.5"),
        ("-7 % 4", "-3"),
        ("- -event.n", "3"),
        ("'abcd'.substring(1.5 * 2)", r#""d""#),
        ("[math.round(event.n), math.isNaN(1), math.round(1e300) > 1]", "[3,false,true]"),
    ]);
    assert_fails(
        EvalErrorKind::Other,
        &[
            ("event.big + 1", "overflows"),
            ("event.big * event.big", "overflows"),
            ("-event.big", "overflows"),
            ("1 % 0", "division by zero"),
            ("1.0 / 0.0", "division by zero"),
            ("1e308 * 10", "finite"),
            ("math.sqrt(-1)", "finite"),
            ("double('NaN')", "finite"),
            ("'a' + 1", "`+` does not work on text and a number"),
            ("event.none < 1", "cannot compare null with a number"),
        ],
    );
}

#[test]
fn operators_and_functions_work_on_bound_values() {
    assert_gives(&[
        ("[0] + event.list + event.words", r#"[0,3,1,2,"b","a"]"#),
        ("event.list == [3.0, 1, 2] && [3, 1] != event.list", "true"),
        ("{'7': 'seven', 'a': {'b': 2}, 'z': 1} == event.map", "true"),
        ("2.0 in event.list && {'b': 2} in [event.map.a] && 7 in event.map && !(null in event.map)", "true"),
        ("event.map[7]", r#""seven""#),
        ("event.map.map(k, k) + {'y': 1, 'b': 2, 'x': 3}.map(k, k)", r#"["z","a","7","y","b","x"]"#),
        ("event.words.sort().join()", r#""ab""#),
        ("[event.map.a, {'b': 2}, 1, 1.0, '1', [1], [[1]]].distinct()", r#"[{"b":2.0},1,"1",[1],[[1]]]"#),
        ("'%s %s'.format([event.list, event.map.a])", r#""[3, 1, 2] {b: 2}""#),
        ("math.greatest(event.list)", "3"),
        ("event.list.map(x, event.list.filter(y, y < x).size())", "[2,0,1]"),
        ("[{'n': 9}].map(event, event.n) + [{'n': 8}].map(secrets, secrets.n)", "[9,8]"),
        ("[0, 1].exists(x, 1 / x == 1)", "true"),
        ("url.encode(url) + url.upperAscii()", r#""a%20bA B""#),
        ("event.map.?a.?b.orValue(event.nothing)", "2.0"),
        ("[has(event.none.a), has(event.?gone.a), event.none.?a, event.?none.a.b]", "[false,false,null,null]"),
        ("[optional.ofNonZeroValue('').orValue(1), optional.of(2).value(), optional.none()]", "[1,2,null]"),
        (
            "['a.rs'.glob('**/*.rs'), 'axrs'.glob('*.rs'), glob('ab', 'a?'), 'a/b'.glob('a?b')]",
            "[true,false,true,false]",
        ),
    ]);
}

#[test]
fn a_missing_key_names_the_key_and_the_expression() {
    assert_fails(
        EvalErrorKind::MissingKey,
        &[
            ("event.map.gone + 1", "no such key `gone`, in `event.map.gone + 1`"),
            ("event.map[event.words[0]]", "no such key: `b`"),
            ("event.list[3]", "the list has no index `3`"),
            ("event.list[-1]", "the list has no index `-1`"),
            ("event.none.a", "null has no key `a`"),
            ("vars.x", "`vars` has no key `x`"),
            ("event.gone && true", "`gone`"),
            ("has(event.gone.a)", "`gone`"),
        ],
    );
}

#[test]
fn entries_of_vars_are_read_without_building_the_map() {
    struct OnlyMembers;
    impl Scope for OnlyMembers {
        fn get(&self, name: &str) -> Option<Value> {
            panic!("built all of {name}")
        }
        fn member(&self, _: &str, key: &str) -> Option<Value> {
            (key == "x").then_some(Value::Int(1))
        }
    }
    let source =
        "vars.x + vars['x'] + vars.?x.value() + vars[?'y'].orValue(1) + secrets.x == 5 && !has(vars.y) && 'x' in vars";
    assert_eq!(parse(source).unwrap().test(&OnlyMembers), Ok(true));
}

#[test]
fn runaway_work_and_size_meet_a_limit() {
    let doubled = |seed: &str, step: &str| format!("[{seed}]{}", format!(".map(x, {step})").repeat(40));
    let megabyte = "[lists.range(150000)].map(x, json.encode(x))";
    assert_fails(
        EvalErrorKind::Limit,
        &[
            ("lists.range(5000).map(a, lists.range(5000).size())", "operations"),
            ("lists.range(1000000000000)", "operations"),
            ("lists.range(1000000000000) == [] || true", "operations"),
            (&doubled("'a'", "x + x"), "8 MiB"),
            (&doubled("1", "[x, x]"), "8 MiB"),
            (&doubled("1", "{'a': x, 'b': x}"), "8 MiB"),
            (&doubled("1", "[[[[x]]]]"), "128 levels"),
            (&format!("{megabyte}.map(x, x.replace(',', x))"), "8 MiB"),
            (&format!("{megabyte}.map(x, lists.range(100000).map(i, 'a').join(x))"), "8 MiB"),
            (&format!("{megabyte}.map(x, x.indexOf(x))"), "operations"),
            ("'a'.matches('(\\\\w{99}){99}' + '')", "compiled pattern"),
            ("lists.range(1000).map(i, 'a'.matches(string(i)))", "operations"),
        ],
    );
    assert_gives(&[(
        "lists.range(100000).map(i, i % 50000).filter(i, string(i).matches('0$')).distinct().size()",
        "5000",
    )]);
}

#[test]
fn mistakes_are_refused_before_evaluation() {
    for (source, expected) in [
        ("event.a ==", "syntax error"),
        ("event.a = 1", "syntax error"),
        ("evnt.a", "did you mean `event`?"),
        ("list", "unknown variable `list`"),
        ("event.a.startswith('x')", "did you mean `startsWith`?"),
        ("json.encod(1)", "did you mean `json.encode`?"),
        ("trim(event.a)", "write `x.trim(...)`"),
        ("size(1, 2)", "takes 1 argument, not 2"),
        ("event.list.map(1, 2)", "takes a name"),
        ("has(event)", "takes one field"),
        ("duration('3 parsecs')", "not a duration"),
        ("event.a.matches('(')", "unclosed group"),
        ("Thing{a: 1}", "typed messages"),
        ("secrets", "named outright"),
        ("secrets[event.a]", "named outright"),
        ("secrets.?A", "named outright"),
        ("secrets.map(k, k)", "named outright"),
    ] {
        let complaint = format!("{:?}", parse(source).expect_err(source));
        assert!(complaint.contains(expected), "{source}: {complaint}");
    }
}

#[test]
fn no_nesting_overflows_the_stack() {
    let shapes = [
        ("(", ")"),
        ("[", "]"),
        ("{1:", "}"),
        ("dyn(", ")"),
        ("!", ""),
        ("-", ""),
        ("", "+1"),
        ("", ".a"),
        ("", ".?a"),
        ("", "[0]"),
        ("", ".trim()"),
        ("true?1:", ""),
        ("[1].map(x,", ")"),
        ("1||1&&1<1+1*-(", ")"),
        ("(", ""),
        ("", "||1"),
    ];
    let thread = std::thread::Builder::new().stack_size(1024 * 1024).spawn(move || {
        for (open, close) in shapes {
            for levels in [8, EXPRESSION_NESTING - 2, (EXPRESSION_BYTES - 5) / (open.len() + close.len())] {
                match parse(&format!("{}event{}", open.repeat(levels), close.repeat(levels))) {
                    Ok(expression) => drop(expression.evaluate(&[("event", Value::Int(1))], &mut Budget::default())),
                    Err(complaint) => assert!(
                        (open, close) == ("(", "") || levels > 8 && complaint.message.contains("limit of 64 levels"),
                        "{open} {close} {levels}: {complaint:?}"
                    ),
                }
            }
        }
    });
    thread.unwrap().join().unwrap();
}

#[test]
fn every_function_takes_something_and_nothing_makes_it_panic() {
    let samples = "null;true;0;2;-9223372036854775808;18446744073709551615u;-1.5;1e308;'';'é%Q1';'1s';'1';'UTC';b'a';[];[1, 'a'];\
        {'a': 1};timestamp('9999-12-31T23:59:59Z');duration('-100000d')";
    let samples: Vec<Value> = samples.split(';').map(|source| run(source).unwrap()).collect();
    let mut lists: Vec<Vec<Value>> = vec![Vec::new()];
    for length in 0..3 {
        let shorter: Vec<_> = lists.iter().filter(|list| list.len() == length).cloned().collect();
        lists.extend(
            shorter.iter().flat_map(|list| samples.iter().map(|last| [&list[..], std::slice::from_ref(last)].concat())),
        );
    }
    for function in
        functions::FUNCTIONS.iter().filter(|function| !["or", "orValue", "signal_url"].contains(&function.name))
    {
        let results = lists.iter().map(|arguments| functions::call(function, arguments, &mut Budget::default()));
        assert!(results.filter(Result::is_ok).count() > 0, "{function:?} never works");
    }
}

#[test]
fn the_entries_that_an_expression_reads_are_listed() {
    // A guarded read ends in `?`, and `*` is any entry.
    for (source, root, expected) in [
        ("vars.a + vars['b'].c + event.d + vars.a", "vars", "a b a"),
        ("[has(vars.a), vars.?b, vars[?'c'], 'd' in vars, has(vars.e.f)]", "vars", "a? b? c? d? e"),
        ("[event.a, has(event.b), 'c' in event, 'd' in event.e]", "event", "a b? c? e"),
        ("event.list.map(x, vars.a, cel.bind(y, vars.b, {vars.c: signal_url(vars.d)}))", "vars", "a b c d"),
        ("vars[vars.a]", "vars", "a *"),
        ("event.a in vars", "vars", "*"),
        ("json.encode(vars)", "vars", "*"),
        ("event.list.map(vars, vars.a) + [event.vars.b]", "vars", ""),
    ] {
        let Members { reads, is_whole } = parse(source).unwrap().members(root);
        let reads = reads.iter().map(|read| format!("{}{}", read.name, if read.is_guarded { "?" } else { "" }));
        assert_eq!(reads.chain(is_whole.then(|| "*".into())).collect::<Vec<_>>().join(" "), expected, "{source}");
    }
}
