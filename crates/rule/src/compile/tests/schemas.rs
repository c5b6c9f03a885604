use super::*;

#[test]
fn an_event_is_held_against_the_input_schema() {
    let source = "
steps: []
input:
  type: object
  required: [id]
  properties:
    lines: {type: array, items: {$ref: '#/$defs/line'}}
  $defs:
    line: {properties: {count: {type: integer, minimum: 1}}, additionalProperties: false}
";
    let schema = compile(source, Some("r")).unwrap().input.unwrap();
    let check = |event: &str| schema.check(&Value::from_json(event).unwrap());
    assert_eq!(check(r#"{"id": 1, "lines": [{"count": 2}]}"#), Ok(()));
    for (event, expected) in [
        ("null", "`event` must be a map, not null"),
        ("{}", "`event` needs `id`"),
        (r#"{"id": 1, "lines": [{}, {"count": "2"}]}"#, "`event.lines[1].count` must be a whole number, not text"),
        (r#"{"id": 1, "lines": [{"count": 0}]}"#, "`event.lines[0].count` must be >=1, but got 0"),
        (r#"{"id": 1, "lines": [{"cuont": 1}]}"#, "unknown key `cuont` in `event.lines[0]`"),
    ] {
        assert_eq!(check(event).unwrap_err(), expected);
    }
    let many = format!(r#"{{"id": 1, "lines": [{}{{}}]}}"#, r#"{"count": 0},"#.repeat(9));
    assert!(check(&many).unwrap_err().ends_with("; and 4 more"));
}

#[test]
fn a_bad_input_schema_is_a_problem_with_its_place() {
    // This file is a valid schema, so only the refusal to read it can fail the rule.
    let file = crate::docs_tests::repository().join("schemas/rule.schema.json").canonicalize().unwrap();
    for (property, expected) in [
        ("type: text", "line 5, column 13: `input.properties.a.type` fits none of its choices"),
        ("required: id", "line 5, column 17: `input.properties.a.required` must be a list, not text"),
        ("pattern: '('", "line 5, column 16: `input.properties.a.pattern`"),
        ("$ref: '#/$defs/none'", "line 5, column 14: the schema has no `#/$defs/none`"),
        ("items: {$ref: '#'}", "the schema refers to itself"),
        ("$ref: other.json", "line 5, column 13: `other.json` is outside the schema"),
        (&format!("$ref: 'file://{}'", file.display()), "is outside the schema"),
    ] {
        assert_one_problem(&format!("steps: []\ninput:\n  properties:\n    a:\n      {property}"), expected);
    }
}

#[test]
fn literal_inputs_must_fit_the_action() {
    let request = |inputs: &str| format!("steps: [{{action: http.request, with: {{url: 'https://h', {inputs}}}}}]");
    for (inputs, expected) in [
        ("headers: [a]", "`with.headers` must be a map or null, not a list"),
        ("body: {a: '${{ 1 }}'}", "goes in `json` or `form`"),
        ("accept: [404, '${{ 1 }}', '409']", "`with.accept[2]` must be a whole number, not text"),
        ("accept: 42", "must be >=100"),
        ("method: GET /", "One word"),
        ("method: connect", "not CONNECT"),
    ] {
        assert_one_problem(&request(inputs), expected);
    }
    for inputs in ["method: propfind, accept: 404, query: null, body: 5", "headers: '${{ event }}', json: null"] {
        compile(&request(inputs), Some("r")).unwrap();
    }
    for (step, expected) in [
        ("action: http.request, with: {url: h.example/a}", "starting with http://"),
        ("action: http.request, with: {ulr: 'https://h'}", "did you mean `url`?"),
        ("action: http.requst, with: {url: '${{ secrets.A }}'}", "did you mean `http.request`?"),
        ("action: stepmill.signal, with: {rule: r, name: n}", "`with` needs `object`"),
        ("action: stepmill.signal, with: {rule: r, object: 1, name: a b}", "`with.name` is not valid"),
    ] {
        assert_one_problem(&format!("steps: [{{{step}}}]"), expected);
    }
}
