//! Corners of standard CEL that are easy to get wrong.

use super::*;

#[test]
fn macros_with_two_variables_see_the_index_or_key_and_the_value() {
    assert_gives(&[
        ("event.list.exists(at, n, at == 2 && n == 2)", "true"),
        ("event.list.all(at, n, n > at)", "false"),
        ("event.map.existsOne(key, value, value == 'seven')", "true"),
        ("event.list.exists_one(at, n, at == n)", "false"),
        ("event.list.all(at, n, 6 / at < n)", "false"),
        ("event.words.transformList(at, word, word + string(at))", r#"["b0","a1"]"#),
        ("event.map.transformList(key, value, key != 'a', value)", r#"[1,"seven"]"#),
        ("event.map.transformMap(key, value, key != 'a', [value])", r#"{"z":[1],"7":["seven"]}"#),
        ("event.words.transformMap(at, word, word)", r#"{"0":"b","1":"a"}"#),
        ("event.words.transformMapEntry(at, word, {word: at})", r#"{"b":0,"a":1}"#),
        ("[10].map(base, event.list.transformList(at, n, at > 0, base + n))", "[[11,12]]"),
    ]);
    assert_fails(
        EvalErrorKind::Other,
        &[
            ("event.list.transformMapEntry(at, n, {'same': n})", "two keys"),
            ("event.list.transformMapEntry(at, n, n)", "expected a map, found a number"),
            ("event.list.transformList(at, n, n / at)", "division by zero"),
        ],
    );
    for source in ["event.all(x, x, true)", "event.transformList(x, true)", "event.transformMap()"] {
        assert!(parse(source).unwrap_err().message.contains("two different names"), "{source}");
    }
}

#[test]
fn bind_names_a_value_and_fails_only_where_it_is_read() {
    assert_gives(&[
        ("cel.bind(n, event.n + 1, cel.bind(n, n * n, n) + n)", "20"),
        ("event.list.map(n, cel.bind(twice, n * 2, [n, twice]))[0]", "[3,6]"),
        ("cel.bind(gone, event.gone, has(event.gone) ? gone : 0)", "0"),
    ]);
    assert_fails(EvalErrorKind::MissingKey, &[("cel.bind(gone, event.gone, gone)", "`gone`")]);
    assert_fails(EvalErrorKind::Limit, &[("cel.bind(all, lists.range(1000000000000), 1)", "operations")]);
    assert!(parse("cel.bind(n, 1)").unwrap_err().message.contains("takes a name, its value"));
    assert!(parse("cel.bind(n, n, 1)").unwrap_err().message.contains("unknown variable `n`"));
}

#[test]
fn an_optional_chain_starts_at_any_optional_and_fails_on_what_has_no_keys() {
    assert_gives(&[
        ("optional.of(event.map).gone.orValue(4)", "4"),
        ("optional.ofNonZeroValue([])[2].or(optional.none().name)", "null"),
        ("event.n.?digits", "null"),
    ]);
    assert_fails(EvalErrorKind::MissingKey, &[("event.?n.digits.orValue(0)", "a number has no key `digits`")]);
}

#[test]
fn a_type_is_named_on_either_side_of_a_comparison() {
    assert_gives(&[
        ("map == type(event) && type(event.big) == uint", "true"),
        ("google.protobuf.Duration == type(duration('1h'))", "true"),
        ("type(timestamp(0)) in [google.protobuf.Timestamp]", "true"),
        ("[1].map(list, type(list) == list)", "[false]"),
    ]);
}

#[test]
fn the_milliseconds_of_a_duration_are_the_part_below_a_second() {
    assert_gives(&[("[duration('1m2s30ms').getMilliseconds(), duration('-2.5s').getMilliseconds()]", "[30,-500]")]);
}

#[test]
fn arithmetic_cannot_make_a_longer_duration_than_can_be_written() {
    assert_gives(&[("timestamp('2250-01-01T00:00:00Z') - timestamp(0) > duration('100000d')", "true")]);
    assert_fails(
        EvalErrorKind::Other,
        &[
            ("timestamp(0) - timestamp('2270-01-01T00:00:00Z')", "292 years"),
            ("duration('60000d') + duration('60000d')", "292 years"),
            ("duration('-60000d') - duration('60000d')", "292 years"),
        ],
    );
}

#[test]
fn bit_operations_mix_integers_above_and_below_the_sign_bit() {
    assert_gives(&[("[math.bitAnd(event.big, 255), math.bitXor(1, event.big)]", "[255,18446744073709551614]")]);
}
