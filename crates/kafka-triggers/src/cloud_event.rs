//! CloudEvents' binding to Kafka. In binary mode the attributes are `ce_` headers and the value is the data. In
//! structured mode the value is JSON that holds both.

use base64::prelude::{BASE64_STANDARD, Engine};
use stepmill_rule::Value;

use crate::record::{Headers, Refusal, parse, text, undecodable};

fn header<'a>(headers: &'a Headers, name: &str) -> Option<&'a str> {
    let (_, value) = headers.iter().rfind(|(found, _)| found == name)?;
    str::from_utf8(value).ok().filter(|value| !value.is_empty())
}

/// In lower case and without parameters. Empty if there is none.
fn media_type(headers: &Headers, name: &str) -> String {
    header(headers, name).and_then(|value| value.split(';').next()).unwrap_or_default().trim().to_ascii_lowercase()
}

pub(crate) fn is_binary(headers: &Headers) -> bool {
    let is_envelope = media_type(headers, "content-type").starts_with("application/cloudevents");
    !is_envelope && header(headers, "ce_specversion").is_some()
}

/// The data, as JSON text. A structured event's attributes are added to `headers`, so that both modes look alike.
pub(crate) fn data(headers: &mut Headers, value: &[u8]) -> Result<String, Refusal> {
    if is_binary(headers) {
        return data_from_bytes(&media_type(headers, "content-type"), value);
    }
    let envelope = parse(text(value)?)?;
    let members = envelope.as_map().ok_or_else(|| undecodable("not a CloudEvent, which is one JSON object"))?;
    headers.retain(|(name, _)| !name.starts_with("ce_"));
    let attributes =
        members.iter().filter(|(name, value)| !matches!(name.as_str(), "data" | "data_base64") && !value.is_null());
    headers
        .extend(attributes.map(|(name, value)| (format!("ce_{}", name.to_lowercase()), value.to_text().into_bytes())));
    let Some(encoded) = members.get("data_base64").and_then(Value::as_str) else {
        return Ok(members.get("data").unwrap_or(&Value::Null).to_json());
    };
    let bytes =
        BASE64_STANDARD.decode(encoded).map_err(|_| undecodable("a CloudEvent whose `data_base64` is not base64"))?;
    data_from_bytes(&media_type(headers, "ce_datacontenttype"), &bytes)
}

fn data_from_bytes(media_type: &str, bytes: &[u8]) -> Result<String, Refusal> {
    let as_base64 = || Value::from(BASE64_STANDARD.encode(bytes));
    let data = match media_type.rsplit(['/', '+']).next().unwrap_or_default() {
        _ if bytes.is_empty() => Value::Null,
        "json" => return Ok(text(bytes)?.to_owned()),
        // CloudEvents' own libraries send JSON, and other data, with no type.
        "" => text(bytes).map_or_else(|_| as_base64(), |text| parse(text).unwrap_or_else(|_| text.into())),
        ending if media_type.starts_with("text/") || matches!(ending, "xml" | "yaml") => text(bytes)?.into(),
        _ => as_base64(),
    };
    Ok(data.to_json())
}

/// The event id.
pub(crate) fn identity(headers: &Headers) -> Result<String, Refusal> {
    let required = |name: &str| {
        header(headers, &format!("ce_{name}"))
            .ok_or_else(|| undecodable(format_args!("not a CloudEvent: it has no `{name}`")))
    };
    if required("specversion")? != "1.0" {
        return Err(undecodable("a CloudEvent whose `specversion` is not 1.0"));
    }
    required("type")?;
    Ok(stepmill_core::candidate::cloud_event_id(required("source")?, required("id")?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_content_type_says_what_the_data_is() {
        let cases: [(&str, &[u8], &str); 7] = [
            ("application/vnd.shop+json", b"[1]", "[1]"),
            ("text/plain", b"[1]", r#""[1]""#),
            ("application/xml", b"<a/>", r#""<a/>""#),
            ("application/octet-stream", b"[1]", r#""WzFd""#),
            ("", b"[1]", "[1]"),
            ("", b"words", r#""words""#),
            ("", b"\xff", r#""/w==""#),
        ];
        for (media_type, bytes, json) in cases {
            let mut binary = vec![("ce_specversion".into(), "1.0".into()), ("content-type".into(), media_type.into())];
            assert_eq!(data(&mut binary, bytes).unwrap(), json);
            let encoded = BASE64_STANDARD.encode(bytes);
            let structured = format!(r#"{{"datacontenttype": "{media_type}", "data_base64": "{encoded}"}}"#);
            assert_eq!(data(&mut Vec::new(), structured.as_bytes()).unwrap(), json);
        }
    }
}
