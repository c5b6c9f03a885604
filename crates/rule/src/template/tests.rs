use super::*;
use crate::{EvalErrorKind, StepKind, compile};

fn scope() -> [(&'static str, Value); 2] {
    let event = Value::from_json(r#"{"n": 3, "list": [1, "a"], "trap": "${{ secrets.KEY }}", "empty": ""}"#).unwrap();
    [("event", event), ("secrets", Value::map([("KEY", "hunter2".into()), ("OTHER", "swordfish".into())]))]
}

fn text(source: &str) -> Template {
    Template::parse(source, &["event".into(), "secrets".into()]).unwrap()
}

/// From YAML, through the `json` of a request.
fn structure(yaml: &str) -> Template {
    let source = format!("steps: [{{action: http.request, with: {{url: 'http://h', json: {yaml}}}}}]");
    let StepKind::Action(action) = compile(&source, Some("r")).unwrap().steps.remove(0).kind else { panic!() };
    action.input
}

#[test]
fn an_expression_keeps_its_type_only_when_alone() {
    for (source, expected) in [
        (" ${{ event.list }}\n", r#"[1,"a"]"#),
        ("${{event.n}}${{event.n}}", r#""33""#),
        ("é ${{ event.list }} ${{ null }} ${{ 2.5 * 2 }} ${{ duration('1m') }} }}", r#""é [1,\"a\"] null 5 60s }}""#),
        ("${{ event.trap }}", r#""${{ secrets.KEY }}""#),
        ("${{ {'a': {'b': 1}}}}", r#"{"a":{"b":1}}"#),
        (r#"${{ "}}" + '\'}}' + r'\' + '''it's}}''' + '' + "${{" }}"#, r#""}}'}}\\it's}}${{""#),
        ("${{ 1 // it's one\n + 1 }}", "2"),
    ] {
        assert_eq!(text(source).render(&scope()).unwrap().to_json(), expected, "{source}");
    }
}

#[test]
fn expressions_work_at_any_depth_and_in_keys() {
    let rendered = structure(r#"{"k${{ event.n }}": [{a: "${{ event.n }}"}, 1], "${{ 7 }}": no}"#).render(&scope());
    assert_eq!(rendered.unwrap().get("json").unwrap().to_json(), r#"{"k3":[{"a":3},1],"7":"no"}"#);
    let error = structure(r#"{"${{ event.n }}": 1, 3: 2}"#).render(&scope()).unwrap_err();
    assert!(error.message.contains("two keys"));
    assert!(structure("{a: [1, {b: c}]}").as_constant().is_some());
}

#[test]
fn what_comes_from_a_secret_is_redacted_and_collected() {
    let template = structure(
        r#"["Basic ${{ base64.encode(bytes(secrets.KEY)) }} ${{ event.n }}", {"${{ secrets.OTHER }}": 1, "${{ secrets['KEY'] }}": 1}]"#,
    );
    assert_eq!(template.secrets(), ["KEY", "OTHER"]);
    let redacted = template.render_redacted(&[scope()[0].clone()]).unwrap();
    assert_eq!(redacted.get("json").unwrap().to_json(), r#"["Basic *** 3",{"***":1}]"#);
    let (value, texts) = template.render_confidential(&scope()).unwrap();
    assert_eq!(value, template.render(&scope()).unwrap());
    assert_eq!(texts, ["aHVudGVyMg==", "swordfish", "hunter2"]);
}

#[test]
fn an_error_never_quotes_a_secret() {
    for source in [
        "event[secrets.KEY]",
        "int(secrets.KEY)",
        "duration(secrets.KEY)",
        "timestamp(secrets.KEY)",
        "timestamp(0).format('%Y', secrets.KEY)",
        "[secrets.KEY].map(k, event[k])",
    ] {
        let error = text(&format!("${{{{ {source} }}}}")).render_confidential(&scope()).unwrap_err();
        assert!(error.message.contains(source) && !error.message.contains("hunter2"), "{error}");
    }
}

#[test]
fn a_label_is_short_text_that_is_not_empty() {
    let label = |source: &str| text(source).render_label(&scope(), 4);
    assert_eq!(label("${{ event.n }}").unwrap(), "3");
    assert_eq!(label("pr-${{ event.n }}").unwrap(), "pr-3");
    assert_eq!(label("prs-${{ event.n }}").unwrap_err().kind, EvalErrorKind::Limit);
    for source in ["event.list", "event", "event.empty", "event.?gone"] {
        assert!(label(&format!("${{{{ {source} }}}}")).unwrap_err().message.contains(source));
    }
}

#[test]
fn parts_that_fit_cannot_add_up_to_more_than_the_limit() {
    let scope = [("event", Value::from("x".repeat(5 << 20)))];
    for template in [text("${{ event }}${{ event }}"), structure(r#"["${{ event }}", "${{ event }}"]"#)] {
        assert_eq!(template.render(&scope).map(drop).unwrap_err().kind, EvalErrorKind::Limit);
    }
}
