//! JSON Schema 2020-12, for a rule's `input` and for what actions take. No other file knows the `boon` crate.

use crate::Value;
use crate::problem::{Complaint, excerpt};
use boon::{CompileError, Compiler, Draft, ErrorKind, InstanceToken, SchemaIndex, Schemas, SchemeUrlLoader};
use boon::{Type, ValidationError};
use serde_json::Value as Json;
use std::fmt;

const FOLDER_URL: &str = "rule://local/";
const SCHEMA_URL: &str = "rule://local/input";
const MOST_DEPTH: usize = 64;
const MOST_PARTS: usize = 100_000;
const MOST_SHOWN: usize = 5;

pub struct InputSchema {
    schemas: Schemas,
    root: SchemaIndex,
}

impl fmt::Debug for InputSchema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("InputSchema").finish_non_exhaustive()
    }
}

/// One way in which a value does not fit a schema.
pub(crate) struct Misfit {
    /// Keys and indexes, from the value's root.
    pub path: Vec<Segment>,
    pub reason: Reason,
}

#[derive(PartialEq)]
pub(crate) enum Segment {
    Key(String),
    Index(usize),
}

pub(crate) enum Reason {
    Missing(String),
    Unknown(String),
    Pattern(String),
    Other(String),
}

pub(crate) enum BadSchema {
    /// It does not fit the schema of schemas.
    Misfits(Vec<Misfit>),
    /// `subject` is the text at fault.
    Other { complaint: Complaint, subject: String },
}

impl InputSchema {
    pub(crate) fn compile(schema: Json) -> Result<InputSchema, BadSchema> {
        if let Err(why) = weigh(&schema, &schema, 0, &mut 0) {
            let complaint = Complaint::new(why).help("write out what it needs, with each `$ref` as `#/$defs/NAME`");
            return Err(BadSchema::Other { complaint, subject: String::new() });
        }
        Self::compile_trusted(schema)
    }

    /// Puts no bound on the work of a validation, so it is not for a user's schema.
    pub(crate) fn compile_trusted(schema: Json) -> Result<InputSchema, BadSchema> {
        let mut compiler = Compiler::new();
        compiler.set_default_draft(Draft::V2020_12);
        // The default loader reads files. This one knows no scheme, so nothing is ever loaded.
        compiler.use_loader(Box::new(SchemeUrlLoader::new()));
        compiler.add_resource(SCHEMA_URL, schema)?;
        let mut schemas = Schemas::new();
        let root = compiler.compile(SCHEMA_URL, &mut schemas)?;
        Ok(InputSchema { schemas, root })
    }

    /// The error names each place in the event that does not fit.
    pub fn check(&self, event: &Value) -> Result<(), String> {
        let misfits = self.misfits(&serde_json::to_value(event).map_err(|error| error.to_string())?);
        if misfits.is_empty() {
            return Ok(());
        }
        let mut shown: Vec<_> = misfits.iter().take(MOST_SHOWN).map(|misfit| misfit.describe("event")).collect();
        if misfits.len() > MOST_SHOWN {
            shown.push(format!("and {} more", misfits.len() - MOST_SHOWN));
        }
        Err(shown.join("; "))
    }

    pub(crate) fn misfits(&self, value: &Json) -> Vec<Misfit> {
        self.schemas.validate(value, self.root).err().map(|error| misfits(&error)).unwrap_or_default()
    }
}

/// Validation has no budget of its own, so the schema is bounded as if every `$ref` were written out.
fn weigh(root: &Json, node: &Json, depth: usize, parts: &mut usize) -> Result<(), String> {
    *parts += 1;
    if depth > MOST_DEPTH || *parts > MOST_PARTS {
        return Err(format!("the schema refers to itself, or is over {MOST_DEPTH} deep or {MOST_PARTS} parts large"));
    }
    let text = |key: &str| node.get(key).and_then(Json::as_str);
    if text("$dynamicRef").or(text("$recursiveRef")).or(text("$anchor")).or(text("$id").filter(|_| depth > 0)).is_some()
    {
        return Err("the schema has an anchor, a dynamic reference or an inner `$id`".into());
    }
    // Any other reference is refused when it is compiled, as nothing is loaded.
    let is_own = |file: &str| file.is_empty() || file.ends_with("input") || root.get("$id").is_some();
    let target = text("$ref").map(|target| target.split_once('#').unwrap_or((target, "")));
    let pointer = target
        .filter(|(file, _)| is_own(file))
        .map(|(_, pointer)| percent_encoding::percent_decode_str(pointer).decode_utf8_lossy());
    let (items, members) =
        (node.as_array().into_iter().flatten(), node.as_object().into_iter().flat_map(|map| map.values()));
    items
        .chain(members)
        .chain(pointer.and_then(|pointer| root.pointer(&pointer)))
        .try_for_each(|inner| weigh(root, inner, depth + 1, parts))
}

impl Misfit {
    pub fn describe(&self, root: &str) -> String {
        let segments = self.path.iter().map(|segment| match segment {
            Segment::Key(key) => format!(".{key}"),
            Segment::Index(index) => format!("[{index}]"),
        });
        let place = excerpt(&format!("{root}{}", segments.collect::<String>()));
        match &self.reason {
            Reason::Missing(key) => format!("`{place}` needs `{}`", excerpt(key)),
            Reason::Unknown(key) => format!("unknown key `{}` in `{place}`", excerpt(key)),
            Reason::Pattern(pattern) => format!("`{place}` does not match `{}`", excerpt(pattern)),
            Reason::Other(why) => format!("`{place}` {}", excerpt(why)),
        }
    }
}

fn misfits(error: &ValidationError<'_, '_>) -> Vec<Misfit> {
    let reasons = match &error.kind {
        ErrorKind::Group | ErrorKind::Schema { .. } | ErrorKind::Reference { .. } | ErrorKind::AllOf
            if !error.causes.is_empty() =>
        {
            return error.causes.iter().flat_map(misfits).collect();
        }
        ErrorKind::Required { want } => want.iter().map(|key| Reason::Missing((*key).to_owned())).collect(),
        ErrorKind::AdditionalProperties { got } => got.iter().map(|key| Reason::Unknown(key.to_string())).collect(),
        ErrorKind::Type { got, want } => {
            let mut wanted: Vec<_> = want.iter().map(type_name).collect();
            wanted.sort_by_key(|name| *name == "null");
            vec![Reason::Other(format!("must be {}, not {}", wanted.join(" or "), type_name(*got)))]
        }
        // The first choice's reason is usually enough to see what is meant.
        ErrorKind::AnyOf | ErrorKind::OneOf(None) => {
            let first = error.causes.first().map(misfits).and_then(|misfits| misfits.into_iter().next());
            let hint = first.map(|misfit| match misfit.reason {
                Reason::Missing(key) => format!("; for the first, it needs `{key}`"),
                Reason::Other(why) if misfit.path == path(error) => {
                    format!("; for the first, it {why}")
                }
                _ => String::new(),
            });
            vec![Reason::Other(format!("fits none of its choices{}", hint.unwrap_or_default()))]
        }
        ErrorKind::Pattern { want, .. } => vec![Reason::Pattern((*want).to_owned())],
        ErrorKind::Not | ErrorKind::FalseSchema => vec![Reason::Other("is not allowed".to_owned())],
        other => {
            let why = other.to_string();
            let why = why.trim_start_matches("value ");
            vec![Reason::Other(if why.starts_with("must") { why.to_owned() } else { format!("does not fit: {why}") })]
        }
    };
    reasons.into_iter().map(|reason| Misfit { path: path(error), reason }).collect()
}

fn path(error: &ValidationError<'_, '_>) -> Vec<Segment> {
    let segments = error.instance_location.tokens.iter().map(|token| match token {
        InstanceToken::Prop(key) => Segment::Key(key.to_string()),
        InstanceToken::Item(index) => Segment::Index(*index),
    });
    segments.collect()
}

fn type_name(json_type: Type) -> &'static str {
    match json_type {
        Type::Null => "null",
        Type::Boolean => "a boolean",
        Type::Number => "a number",
        Type::Integer => "a whole number",
        Type::String => "text",
        Type::Array => "a list",
        Type::Object => "a map",
    }
}

impl From<CompileError> for BadSchema {
    fn from(error: CompileError) -> BadSchema {
        let as_written = |text: &str| text.replace(&format!("{SCHEMA_URL}#"), "#").replace(FOLDER_URL, "");
        let (subject, complaint) = match &error {
            CompileError::ValidationError { src, .. } => return BadSchema::Misfits(misfits(src)),
            CompileError::LoadUrlError { url, .. } => {
                let complaint = Complaint::new(format!("`{}` is outside the schema", excerpt(&as_written(url))));
                (
                    url.as_str(),
                    complaint.help("nothing is ever fetched: copy it into `$defs`, and write `#/$defs/NAME`"),
                )
            }
            CompileError::JsonPointerNotFound(url) | CompileError::AnchorNotFound { reference: url, .. } => {
                let complaint = Complaint::new(format!("the schema has no `{}`", excerpt(&as_written(url))));
                (url.as_str(), complaint.help("define it in `$defs`, and write `#/$defs/NAME`"))
            }
            other => {
                let subject = if let CompileError::InvalidRegex { regex, .. } = other { regex.as_str() } else { "" };
                (
                    subject,
                    Complaint::new(format!("not a valid JSON Schema: {}", excerpt(&as_written(&other.to_string())))),
                )
            }
        };
        BadSchema::Other { complaint, subject: as_written(subject) }
    }
}
