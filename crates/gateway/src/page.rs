//! What all lists share.

use crate::extract::{check_name, given};
use crate::refusal::Refusal;
use serde::{Deserialize, Serialize};
use std::str::FromStr;
use utoipa::{IntoParams, ToSchema};

const DEFAULT_ITEMS: usize = 100;
const MOST_ITEMS: usize = 1000;

#[derive(Serialize, ToSchema)]
pub struct Page<Item> {
    pub items: Vec<Item>,
    /// The `cursor` of the next page. Null on the last.
    pub next: Option<String>,
}

impl<Item> Page<Item> {
    pub fn of<Found>(found: Vec<Found>, next: Option<impl ToString>, item: impl FnMut(Found) -> Item) -> Self {
        Self { items: found.into_iter().map(item).collect(), next: next.map(|cursor| cursor.to_string()) }
    }
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Paging {
    /// The most items to give: 1 to 1000, by default 100.
    #[param(value_type = Option<u32>)]
    pub limit: Option<String>,
    /// The previous page's `next`.
    pub cursor: Option<String>,
}

impl Paging {
    pub fn limit(&self) -> Result<usize, Refusal> {
        let Some(text) = given(&self.limit) else { return Ok(DEFAULT_ITEMS) };
        let limit = text.parse().ok().filter(|limit| (1..=MOST_ITEMS).contains(limit));
        limit.ok_or_else(|| Refusal::bad_request(format_args!("`limit` must be a number from 1 to {MOST_ITEMS}")))
    }

    pub fn cursor<Cursor: FromStr>(&self) -> Result<Option<Cursor>, Refusal> {
        given(&self.cursor).map(str::parse).transpose().map_err(|_| bad_cursor())
    }

    /// The cursor of a list that is ordered by name.
    pub fn last_name(&self) -> Result<Option<&str>, Refusal> {
        given(&self.cursor).map(|name| check_name("cursor", name)).transpose().map_err(|_| bad_cursor())
    }
}

fn bad_cursor() -> Refusal {
    Refusal::bad_request("`cursor` must be the `next` of a page of the same list")
}
