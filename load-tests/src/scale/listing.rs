//! Reads a tenant's executions.

use anyhow::Result;
use chrono::{DateTime, Utc};
use reqwest::Method;
use serde::Deserialize;
use stepmill_load_tests::api::{Api, json_answer};

#[derive(Deserialize)]
pub struct Execution {
    pub rule: String,
    pub started_at: Option<DateTime<Utc>>,
}

#[derive(Deserialize)]
struct Page {
    items: Vec<Execution>,
    next: Option<String>,
}

pub async fn executions(api: &Api<'_>, filter: &[(&str, &str)]) -> Result<Vec<Execution>> {
    let (mut executions, mut cursor) = (Vec::new(), None);
    loop {
        let request = api.request(Method::GET, "/v1/executions?limit=1000").query(filter);
        let page: Page = json_answer(request.query(&[("cursor", cursor)])).await?;
        executions.extend(page.items);
        cursor = page.next;
        if cursor.is_none() {
            return Ok(executions);
        }
    }
}
