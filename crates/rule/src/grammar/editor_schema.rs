//! The tables as a JSON Schema. It is written in draft 7, which more editors know than any later one.

use super::{KINDS, Key, Keys, NODE, RULE, SOURCE, STEP, Shape};
use crate::catalog::{ACTIONS, ActionSpec, name_schema};
use serde_json::{Map, Value as Json, json};

/// The JSON Schema of a rule file, as text. It checks keys and types, and leaves the rest to the compiler.
pub fn editor_schema() -> String {
    let mut schema = json!({ "$schema": "http://json-schema.org/draft-07/schema#", "title": "Stepmill rule" });
    extend(&mut schema, json!({ "if": { "required": ["source"] }, "then": keyed(&SOURCE), "else": keyed(&RULE) }));
    let steps = |name: &str| json!({ "type": "array", "items": definition(name) });
    let shared_keys: Map<_, _> = STEP.iter().map(|key| (key.name.to_owned(), property(key))).collect();
    let any_step = json!({
        "properties": shared_keys,
        "oneOf": each_required(KINDS),
        "allOf": ACTIONS.iter().map(action_input).collect::<Json>(),
    });
    schema["definitions"] =
        json!({ "steps": steps("step"), "step": step(&STEP), "node": step(&NODE), "anyStep": any_step });
    format!("{schema:#}\n")
}

fn extend(schema: &mut Json, more: Json) {
    if let (Json::Object(schema), Json::Object(more)) = (schema, more) {
        schema.extend(more);
    }
}

fn each_required(keys: &[Key]) -> Json {
    keys.iter().map(|key| json!({ "required": [key.name] })).collect()
}

fn definition(name: &str) -> Json {
    json!({ "$ref": format!("#/definitions/{name}") })
}

/// `additionalProperties` does not look into `allOf`, so the shared keys are named here too.
fn step(keys: &Keys) -> Json {
    let mut schema = keyed(keys);
    STEP.names().for_each(|name| schema["properties"][name] = true.into());
    schema["allOf"] = json!([definition("anyStep")]);
    schema
}

fn keyed(keys: &Keys) -> Json {
    let properties: Map<_, _> = keys.iter().map(|key| (key.name.to_owned(), property(key))).collect();
    let mut schema = json!({ "type": "object", "additionalProperties": false, "properties": properties });
    let required: Vec<_> = keys.iter().filter(|key| key.is_required).map(|key| key.name).collect();
    if !required.is_empty() {
        schema["required"] = required.into();
    }
    for (name, companion) in keys.iter().filter_map(|key| Some((key.name, key.companion?))) {
        schema["dependencies"][name] = json!([companion]);
    }
    schema
}

fn property(key: &Key) -> Json {
    let mut schema = shape(&key.shape);
    // Draft 7 ignores whatever stands beside a reference.
    if schema.get("$ref").is_some() {
        schema = json!({ "allOf": [schema] });
    }
    schema["description"] = key.about.into();
    schema
}

fn shape(of: &Shape) -> Json {
    match of {
        Shape::Any => json!({}),
        Shape::Text => json!({ "type": "string" }),
        Shape::Scalar => json!({ "type": ["string", "number", "boolean"] }),
        Shape::Name => name_schema("a name"),
        Shape::Boolean => json!({ "type": "boolean" }),
        Shape::Count => json!({ "type": "integer", "minimum": 1 }),
        Shape::Test => json!({ "type": ["string", "boolean"] }),
        Shape::List => json!({ "type": "array" }),
        Shape::Map => json!({ "type": "object" }),
        Shape::Word(words) => json!({ "enum": words }),
        Shape::ActionName => json!({ "anyOf": ACTIONS.iter().map(action_name).collect::<Json>() }),
        Shape::Steps => definition("steps"),
        Shape::Nodes => json!({ "type": "array", "items": definition("node") }),
        Shape::Branches => json!({ "type": "object", "additionalProperties": definition("steps") }),
        Shape::Keyed(keys) => keyed(keys),
        Shape::OneOf(keys, kinds) => json!({ "allOf": [keyed(keys)], "oneOf": each_required(kinds) }),
        Shape::ListOf(item) => json!({ "type": "array", "items": shape(item) }),
        Shape::Either(shapes) => json!({ "anyOf": shapes.iter().map(shape).collect::<Json>() }),
    }
}

fn action_name(action: &ActionSpec) -> Json {
    let fields = action.output["properties"].as_object();
    let gives = fields.map_or("null".to_owned(), |fields| Vec::from_iter(fields.keys().cloned()).join(", "));
    json!({ "const": action.name, "description": format!("{} Gives {gives}.", action.description) })
}

fn action_input(action: &ActionSpec) -> Json {
    let mut input = action.input.clone();
    admit_expressions(&mut input);
    json!({
        "if": { "required": ["action"], "properties": { "action": { "const": action.name } } },
        "then": { "required": ["with"], "properties": { "with": input } },
    })
}

/// Any value inside may be text with an expression instead.
fn admit_expressions(schema: &mut Json) {
    let inner = schema.as_object_mut().into_iter().flatten().flat_map(|(keyword, value)| match (&**keyword, value) {
        ("properties", Json::Object(properties)) => properties.values_mut().collect(),
        ("items", items) => vec![items],
        _ => Vec::new(),
    });
    for schema in inner.filter(|schema| schema.get("type").is_some()) {
        admit_expressions(schema);
        let description = schema.as_object_mut().and_then(|schema| schema.shift_remove("description"));
        *schema = json!({ "anyOf": [schema.take(), { "type": "string", "pattern": "\\$\\{\\{" }] });
        description.into_iter().for_each(|description| schema["description"] = description);
    }
}
