use super::editor_schema;
use crate::docs_tests::{published_rules, repository};
use crate::{InputSchema, compile, yaml};
use serde_json::Value as Json;

fn schema() -> InputSchema {
    InputSchema::compile_trusted(serde_json::from_str(&editor_schema()).unwrap()).ok().unwrap()
}

fn as_json(source: &str) -> Json {
    yaml::read(source, &mut Vec::new()).unwrap().unwrap().to_json()
}

#[test]
fn the_committed_schema_is_current() {
    let committed = std::fs::read_to_string(repository().join("schemas/rule.schema.json")).unwrap();
    assert!(committed == editor_schema(), "run `cargo run -- schema > schemas/rule.schema.json`");
}

#[test]
fn every_published_rule_fits_the_schema() {
    let schema = schema();
    for (path, document) in published_rules() {
        let misfits: Vec<_> = schema.misfits(&as_json(&document.source)).iter().map(|at| at.describe("rule")).collect();
        assert!(misfits.is_empty(), "{}, rule {:?}: {misfits:?}", path.display(), document.name);
    }
}

#[test]
fn the_schema_refuses_an_unknown_key_wherever_the_compiler_does() {
    let source = "
{?, steps: [
  {?, action: http.request, with: {?, url: '${{ event }}', accept: ['${{ 404 }}']}, retry: {?}, callback: {?}},
  {action: stepmill.signal, with: {?, rule: r, object: 1, name: n}, undo: [{?, sleep: {?, until: '${{ now }}'}}]},
  {switch: [{?, steps: [{race: {a: [{?, wait: {?, signal: s}}]}}]}]},
  {graph: [{?, id: a, call: {?, rule: r}}, {needs: a, state: {?, key: k}}]},
  {try: [{for_each: {?, in: []}}], catch: [{while: {?, if: true, steps: []}}]},
  {action: stepmill.emit, with: {?, type: t}},
], triggers: [
  {?, webhook: {?, verify: hmac, header: h, secret: [A, B]}},
  {?, event: e},
  {kafka: {?, topic: t, format: json}},
  {schedule: {?, cron: '@daily'}},
], debounce: {?, period: 1s}, throttle: {?, limit: 1, per: 1s}, concurrency: {?, limit: 1}}";
    let schema = schema();
    let verdicts = |source: &str| {
        let source = source.replace("?, ", "").replace('?', "");
        (compile(&source, Some("r")).is_ok(), schema.misfits(&as_json(&source)).is_empty())
    };
    assert_eq!(verdicts(source), (true, true));
    for (place, _) in source.match_indices('?') {
        let spoilt = format!("{}colour: red{}", &source[..place], &source[place + 1..]);
        assert_eq!(verdicts(&spoilt), (false, false), "{spoilt}");
    }
    for step in ["{id: a}", "{set: {}, sleep: 1s}", "{set: {}, needs: []}", "{set: {}, catch: []}", "{action: a.b}"] {
        assert_eq!(verdicts(&format!("steps: [{step}]")), (false, false), "{step}");
    }
    for trigger in ["{if: true}", "{event: e, webhook: {verify: none}}"] {
        assert_eq!(verdicts(&format!("{{steps: [], triggers: [{trigger}]}}")), (false, false), "{trigger}");
    }
    assert!(schema.misfits(&as_json("{source: s, verify: none}")).is_empty());
    assert!(!schema.misfits(&as_json("{source: s, verify: none, colour: red}")).is_empty());
}
