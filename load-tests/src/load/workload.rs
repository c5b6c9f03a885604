//! The rules under test, the events that start them, and the totals that they must report.

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum Workload {
    /// A condition, three sets, a parallel with its join, and a call
    Mixed,
    /// Ten sets in a row, and a call
    Sequence,
}

pub const TENANT: &str = "default";

/// The secret that the workloads' webhooks check.
pub const TOKEN_SECRET: &str = "LOAD_TEST_TOKEN";

impl Workload {
    pub fn rule_name(self, index: u32) -> String {
        format!("load-test-{self:?}-{index}").to_lowercase()
    }

    pub fn source(self, sink_url: &str) -> String {
        let template = match self {
            Self::Mixed => include_str!("../../workloads/mixed.yaml"),
            Self::Sequence => include_str!("../../workloads/sequence.yaml"),
        };
        template.replace("SINK_URL", &format!("\"{sink_url}\""))
    }

    pub fn expected_total(self, number: usize) -> usize {
        let Order { quantity, price, is_gold } = Order::numbered(number);
        match self {
            Self::Mixed => quantity * price + if quantity > 5 { 0 } else { 7 } - if is_gold { quantity } else { 0 },
            Self::Sequence => price + 9 * quantity,
        }
    }
}

struct Order {
    quantity: usize,
    price: usize,
    is_gold: bool,
}

impl Order {
    fn numbered(number: usize) -> Self {
        Self { quantity: 1 + number % 10, price: 5 + number % 97, is_gold: number.is_multiple_of(3) }
    }
}

pub fn event_id(run: &str, number: usize) -> String {
    format!("{run}-{number}")
}

pub fn event(run: &str, number: usize) -> String {
    let Order { quantity, price, is_gold } = Order::numbered(number);
    let tier = if is_gold { "gold" } else { "plain" };
    let customer = format!(r#"{{"name":"Customer {number}","tier":"{tier}"}}"#);
    let order = format!(r#"{{"status":"paid","quantity":{quantity},"price":{price},"customer":{customer}}}"#);
    format!(r#"{{"run":"{run}","number":{number},"order":{order}}}"#)
}

#[cfg(test)]
mod tests {
    use super::*;
    use clap::ValueEnum;

    #[test]
    fn every_workload_is_a_valid_rule() {
        for workload in Workload::value_variants() {
            let source = workload.source("http://[::1]:9000/");
            if let Err(problems) = stepmill_rule::compile(&source, Some(&workload.rule_name(0))) {
                panic!("{workload:?}: {problems}");
            }
        }
    }
}
