//! The flag `--data`: JSON, `@FILE`, or `@-` for standard input.

use crate::text_file;
use anyhow::Context;
use reqwest::RequestBuilder;
use reqwest::header::CONTENT_TYPE;
use std::path::Path;

/// Makes it the request's body. The server checks it, and reads an empty one as null.
pub fn attach(request: RequestBuilder, data: Option<&str>) -> anyhow::Result<RequestBuilder> {
    let data = data.unwrap_or_default();
    let body = match data.strip_prefix('@') {
        Some("-") => std::io::read_to_string(std::io::stdin()).context("cannot read --data from standard input")?,
        Some(file) => text_file::read(Path::new(file))?,
        None => data.to_owned(),
    };
    Ok(request.header(CONTENT_TYPE, "application/json").body(body))
}
