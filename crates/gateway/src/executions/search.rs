//! The filter and the page that a query names.

use crate::Gateway;
use crate::auth::Tenant;
use crate::extract::{check_length, check_name, given};
use crate::page::Paging;
use crate::refusal::Refusal;
use serde::Deserialize;
use stepmill_core::State;
use stepmill_rule::limits::OBJECT_BYTES;
use stepmill_tables::listings;
use utoipa::IntoParams;

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Search {
    pub rule: Option<String>,
    pub state: Option<String>,
    pub object: Option<String>,
    /// The most executions in the page: 1 to 1000, by default 100.
    #[param(value_type = Option<u32>)]
    pub limit: Option<String>,
    /// The previous page's `next`.
    pub cursor: Option<String>,
}

impl Search {
    pub async fn find(self, gateway: &Gateway, tenant: &Tenant) -> Result<listings::Page, Refusal> {
        self.find_among(&State::ALL, gateway, tenant).await
    }

    /// In these states, unless the search names one.
    pub async fn find_among(
        self,
        states: &[State],
        gateway: &Gateway,
        tenant: &Tenant,
    ) -> Result<listings::Page, Refusal> {
        let Self { rule, state, object, limit, cursor } = self;
        let parse_state = |text: &str| {
            text.parse().map_err(|error| Refusal::bad_request(format_args!("bad `state` {text:.32}: {error}")))
        };
        let named: Option<State> = given(&state).map(parse_state).transpose()?;
        let filter = listings::Filter {
            tenant: tenant.name(),
            rule: given(&rule).map(|rule| check_name("rule", rule)).transpose()?,
            object: given(&object).map(|object| check_length("`object`", object, OBJECT_BYTES)).transpose()?,
            states: named.as_ref().map_or(states, std::slice::from_ref),
        };
        let paging = Paging { limit, cursor };
        let (store, shards, now_us) = (&*gateway.store, gateway.log.shards(), gateway.clock.now_us());
        Ok(listings::list(store, shards, filter, paging.cursor()?, paging.limit()?, now_us).await?)
    }
}
