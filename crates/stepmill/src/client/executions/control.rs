//! `kill`, `resume` and `restart`, for the executions that are named or for all that match.

use super::Search;
use crate::client::api::{Api, PAGE_ITEMS};
use crate::client::output::{Output, text};
use anyhow::{Context, bail, ensure};
use futures_util::{StreamExt, stream};
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

/// Each answer waits until the store shows the order.
const AT_ONCE: usize = 16;

/// Of the refusals among those that match. `--json` has them all.
const REFUSALS_SHOWN: usize = 10;

#[derive(Clone, Copy)]
pub enum Order {
    Kill { force: bool },
    Resume,
    Restart,
}

impl Order {
    pub async fn give(self, api: &Api, output: Output, ids: &[String], search: &Search) -> anyhow::Result<()> {
        let has_filter = search.filters().iter().any(|(_, value)| value.is_some());
        match ids {
            [] if has_filter => self.give_to_matching(api, output, search).await,
            [] => bail!("name the executions to {}, or give --rule, --state or --object", self.verb()),
            _ if has_filter || search.limit.is_some() => bail!("name executions or give a filter, but not both"),
            [id] => output.print(&self.give_to(api, id).await?, |answer| self.describe(id, answer)),
            _ => self.give_to_each(api, output, ids).await,
        }
    }

    fn verb(self) -> &'static str {
        match self {
            Self::Kill { .. } => "kill",
            Self::Resume => "resume",
            Self::Restart => "restart",
        }
    }

    fn request(self, api: &Api, path: &[&str]) -> RequestBuilder {
        let force = matches!(self, Self::Kill { force: true }).then_some(true);
        api.request(Method::POST, path).query(&[("force", force)])
    }

    async fn give_to(self, api: &Api, id: &str) -> anyhow::Result<Value> {
        api.send(self.request(api, &["executions", id, self.verb()])).await
    }

    fn describe(self, id: &str, answer: &Value) -> String {
        match self {
            Self::Restart => format!("{id}: restarted as {}\n", text(&answer["execution"])),
            _ => format!("{id}: {} accepted\n", self.verb()),
        }
    }

    /// A refusal does not keep the order from the others.
    async fn give_to_each(self, api: &Api, output: Output, ids: &[String]) -> anyhow::Result<()> {
        let mut answers = stream::iter(ids).map(async |id| (id, self.give_to(api, id).await)).buffered(AT_ONCE);
        let (mut accepted, mut lines) = (Vec::new(), String::new());
        while let Some((id, answer)) = answers.next().await {
            match answer {
                Ok(answer) => {
                    lines += &self.describe(id, &answer);
                    accepted.push(answer);
                }
                Err(error) => eprintln!("{id}: {error:#}"),
            }
        }
        output.print(&json!({ "items": accepted }), |_| lines)?;
        ensure!(
            accepted.len() == ids.len(),
            "could not {} {} of {}",
            self.verb(),
            ids.len() - accepted.len(),
            ids.len()
        );
        Ok(())
    }

    async fn give_to_matching(self, api: &Api, output: Output, search: &Search) -> anyhow::Result<()> {
        let limit = search.limit.map_or(usize::MAX, |limit| limit as usize);
        let (mut accepted, mut refusals, mut next) = (0, Vec::new(), None::<String>);
        loop {
            let request = self.request(api, &["executions", self.verb()]).query(&search.filters());
            let page_items = PAGE_ITEMS.min(limit - accepted - refusals.len());
            let mut page = match api.send(request.query(&[("cursor", &next)]).query(&[("limit", page_items)])).await {
                Err(error) if accepted > 0 => return Err(error.context(format!("stopped after {accepted} executions"))),
                page => page?,
            };
            accepted += page["accepted"].as_u64().context("the server's answer has no count")? as usize;
            refusals.append(page["refusals"].as_array_mut().context("the server's answer has no refusals")?);
            next = page["next"].as_str().map(str::to_owned);
            if next.is_none() || accepted + refusals.len() >= limit {
                break;
            }
        }
        let refused = refusals.len();
        output.print(&json!({ "accepted": accepted, "refused": refused, "refusals": refusals, "next": next }), |_| {
            let shown = refusals.iter().take(REFUSALS_SHOWN).map(|refusal| format!("  {}\n", text(&refusal["detail"])));
            let hidden = refused.saturating_sub(REFUSALS_SHOWN);
            let rest = if hidden > 0 { format!("  and {hidden} more\n") } else { String::new() };
            let more = if next.is_some() { "There are more: raise --limit." } else { "" };
            format!("{}: {accepted} accepted, {refused} refused\n{}{rest}{more}", self.verb(), String::from_iter(shown))
        })
    }
}
