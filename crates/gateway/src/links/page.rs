//! The pages behind a signal link. They load nothing and run nothing.

use crate::metrics;
use crate::refusal::Refusal;
use axum::response::{Html, IntoResponse, Response};
use data_encoding::BASE64;
use html_escape::encode_text;
use http::StatusCode;
use http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS};
use sha2::{Digest, Sha256};
use std::sync::LazyLock;
use stepmill_core::Signal;
use stepmill_rule::Value;

const STYLE: &str = "\
:root{color-scheme:light dark;font:1.1rem/1.5 system-ui,sans-serif}\
main{max-width:32rem;margin:15vh auto;padding:0 1rem;overflow-wrap:anywhere}\
h1{font-size:1.4rem}\
p::first-letter{text-transform:uppercase}\
pre{white-space:pre-wrap;padding:1rem;border-radius:.4rem;background:#8882}\
button{font:inherit;padding:.6rem 2rem;border:0;border-radius:.4rem;color:#fff;background:#1a5fb4;cursor:pointer}";

static POLICY: LazyLock<String> = LazyLock::new(|| {
    let style = BASE64.encode(&Sha256::digest(STYLE));
    format!(
        "default-src 'none'; style-src 'sha256-{style}'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    )
});

pub struct Page {
    status: StatusCode,
    /// Plain text.
    heading: String,
    html: String,
}

impl Page {
    pub fn asking(signal: &Signal) -> Self {
        let html = format!(r#"{}<form method="post"><button>Send</button></form>"#, data_html(&signal.data));
        Self { status: StatusCode::OK, heading: format!("Send “{}”?", signal.name), html }
    }

    pub fn sent(signal: &Signal) -> Self {
        let html = format!("{}<p>You can close this page. A link counts only once.</p>", data_html(&signal.data));
        Self { status: StatusCode::ACCEPTED, heading: format!("“{}” was sent", signal.name), html }
    }
}

fn data_html(data: &Value) -> String {
    let text = match data.as_map() {
        _ if data.is_null() => return String::new(),
        Some(fields) => fields.iter().map(|(name, value)| format!("{name}: {}\n", value.to_text())).collect(),
        None => data.to_text(),
    };
    format!("<pre>{}</pre>", encode_text(&text))
}

impl From<Refusal> for Page {
    fn from(Refusal { status, detail, .. }: Refusal) -> Self {
        metrics::count_refusal(status);
        let (heading, text) = match status {
            StatusCode::GONE => ("This is closed", detail.as_str()),
            _ if status.is_client_error() => ("Nothing is here", detail.as_str()),
            // The detail may name servers, which are no business of whoever holds a link.
            _ => ("That did not work", "please try again in a moment"),
        };
        Self { status, heading: heading.to_owned(), html: format!("<p>{}.</p>", encode_text(text)) }
    }
}

impl IntoResponse for Page {
    fn into_response(self) -> Response {
        let (heading, html) = (encode_text(&self.heading), &self.html);
        let document = format!(
            r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="robots" content="noindex">
<title>{heading}</title>
<style>{STYLE}</style>
<main><h1>{heading}</h1>{html}</main>
</html>
"#
        );
        let headers = [
            (CONTENT_SECURITY_POLICY, POLICY.as_str()),
            (REFERRER_POLICY, "no-referrer"),
            (CACHE_CONTROL, "no-store"),
            (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        ];
        (self.status, headers, Html(document)).into_response()
    }
}
