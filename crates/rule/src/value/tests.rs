use super::*;
use crate::limits::VALUE_DEPTH;
use std::time::Duration;

fn json(text: &str) -> Value {
    Value::from_json(text).unwrap()
}

#[test]
fn json_comes_back_as_it_went_in() {
    let text = r#"{"z":[1,-2,0.1,1.0,null,true,false],"a":"é and more than twenty-four bytes","n":[18446744073709551615,-9223372036854775808],"e":[[],{}]}"#;
    assert_eq!(json(text).to_json(), text);
    assert_eq!(json(text).size(), text.len());
    assert_eq!(json(&format!("\u{feff}{text}\r\n")), json(text));
}

#[test]
fn a_later_duplicate_key_replaces_the_value_in_small_and_large_maps() {
    for count in [3, 200_000] {
        let map = Value::map((0..count).map(|n| (n.to_string(), Value::Int(n))).chain([("1".into(), Value::Null)]));
        let entries = map.as_map().unwrap();
        assert_eq!(entries.len(), count as usize);
        assert_eq!(entries.iter().nth(1), Some((&"1".into(), &Value::Null)));
        assert!((2..count).all(|n| map.get(&n.to_string()) == Some(&Value::Int(n))));
    }
}

#[test]
fn an_integer_beyond_64_bits_is_refused_with_its_place() {
    for number in ["18446744073709551616", "-9223372036854775809"] {
        let error = Value::from_json(&format!("{{\"a\":\n [1e30, {number}]}}")).unwrap_err().to_string();
        assert!(error.contains("64 bits") && error.ends_with("line 2 column 9"), "{error}");
    }
    json(r#"[1e30, 18446744073709551616.0, "\"18446744073709551616", 18446744073709551615]"#);
}

#[test]
fn json_is_read_exactly_to_the_depth_limit() {
    let nested = |lists: usize| Value::from_json(&format!("{}1{}", "[".repeat(lists), "]".repeat(lists)));
    assert_eq!(nested(VALUE_DEPTH - 1).unwrap().depth(), VALUE_DEPTH);
    for lists in [VALUE_DEPTH, 1_000_000] {
        assert!(nested(lists).unwrap_err().to_string().contains("limit of 128 levels"));
    }
}

#[test]
fn size_saturates_on_shared_parts() {
    let huge = (0..100).fold(Value::Null, |half, _| vec![half.clone(), half].into());
    assert_eq!(huge.size(), usize::MAX);
}

#[test]
fn the_stored_form_is_pinned_and_loses_nothing() {
    let value = Value::from(vec![
        json(r#"{"b":null,"a":[true,-1,18446744073709551615,1.0]}"#),
        Value::Bytes([1, 2].into()),
        Value::time(1_000_001),
        Value::Duration(TimeDelta::milliseconds(-1500)),
    ]);
    let stored = rmp_serde::to_vec(&value).unwrap();
    let hex: String = stored.iter().map(|byte| format!("{byte:02x}")).collect();
    let expected = "94 82a162c0a16194c3ffcfffffffffffffffffcb3ff0000000000000 c4020102 \
        c70c010000000000000001000003e8 c70c02fffffffffffffffe1dcd6500";
    assert_eq!(hex, expected.replace(' ', ""));
    assert_eq!(rmp_serde::from_slice::<Value>(&stored).unwrap(), value);
    assert!(value.to_json().ends_with(r#""AQI=","1970-01-01T00:00:01.000001Z","-1.5s"]"#));
}

#[test]
fn durations_are_read_from_text() {
    let read = |text: &str| Value::from(text).to_duration();
    for (text, millis) in
        [("250ms", 250), ("1h30m", 5_400_000), ("2d", 172_800_000), ("0.25s", 250), ("-5s", 0), ("0s", 0)]
    {
        assert_eq!(read(text), Ok(Duration::from_millis(millis)), "{text}");
    }
    for text in ["", "10", "soon", "10M", "1y", "999999d", "99999999999999999999s", "18446744073709551615s 1000ms"] {
        assert!(read(text).is_err(), "{text}");
    }
}
