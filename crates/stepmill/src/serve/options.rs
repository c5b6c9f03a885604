use crate::keys::DEFAULT_DATA_DIR;
use clap::{Args, ValueEnum};
use ipnet::IpNet;
use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;
use url::Url;

/// The longest time to live that CQL takes is 20 years, and Cassandra's expiry dates may end in 2038.
const LONGEST_RETENTION: Duration = Duration::from_secs(3650 * 86_400);

#[derive(Args)]
pub struct Options {
    /// Where to listen for HTTP; port 0 takes a free one
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:8080")]
    pub listen: String,
    /// Where an embedded server keeps its data and keys
    #[arg(long, value_name = "DIR", default_value = DEFAULT_DATA_DIR)]
    pub data_dir: PathBuf,
    /// A cluster's Kafka brokers, separated by commas
    #[arg(long, value_name = "HOSTS", value_delimiter = ',')]
    pub kafka: Vec<String>,
    /// A cluster's ScyllaDB nodes, separated by commas
    #[arg(long, value_name = "HOSTS", value_delimiter = ',')]
    pub scylla: Vec<String>,
    /// A cluster's topic prefix, consumer group and keyspace
    #[arg(long, value_name = "NAME", default_value = "stepmill")]
    pub namespace: String,
    /// A cluster's schema registry, for Avro in Confluent's framing. Prefer the variable if it holds user:password@
    #[arg(long, value_name = "URL")]
    pub schema_registry: Option<String>,
    /// What this process does in a cluster
    #[arg(long, value_enum, default_value_t = Role::All)]
    pub role: Role,
    /// The number of shards, which the first start fixes [default: 4 embedded, 16 in a cluster]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=1024))]
    pub shards: Option<u32>,
    /// A folder of rules to apply to the tenant `default`, at the start and whenever they change
    #[arg(long, value_name = "DIR")]
    pub rules: Option<PathBuf>,
    /// A private network or address that actions may call; may be repeated
    #[arg(long, value_name = "CIDR", value_delimiter = ',', value_parser = parse_network)]
    pub allow_egress: Vec<IpNet>,
    /// Where clients, workers and people who follow links reach a gateway [default: the listening address]
    #[arg(long, value_name = "URL", value_parser = parse_http_url)]
    pub public_url: Option<Url>,
    /// How long an execution is kept after its end
    #[arg(long, value_name = "DURATION", default_value = "30d", value_parser = parse_retention)]
    pub retention: Duration,
    /// How many steps without an outside effect may run ahead of the log
    #[arg(long, value_name = "N", default_value_t = 64)]
    pub steps_ahead: u32,
    /// The API's key. Prefer the variable, because other users can see a flag
    #[arg(long, value_name = "KEY")]
    pub admin_key: Option<String>,
    /// 64 hex digits that encrypt secrets and sign links. Prefer the variable, because other users can see a flag
    #[arg(long, value_name = "KEY")]
    pub master_key: Option<String>,
    /// What to log: error, warn, info or debug, or a filter such as `info,stepmill_engine=debug`
    #[arg(long, value_name = "FILTER", default_value = "warn,stepmill=info,apache_avro=error")]
    pub log: String,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Role {
    /// Both
    All,
    /// Serves webhooks and the API
    Gateway,
    /// Runs executions
    Engine,
}

fn parse_network(text: &str) -> Result<IpNet, &'static str> {
    let network = text.trim().parse().or_else(|_| text.trim().parse::<IpAddr>().map(IpNet::from));
    network.map_err(|_| "expected a network such as 10.0.0.0/8, or an address")
}

fn parse_retention(text: &str) -> Result<Duration, String> {
    let retention = humantime::parse_duration(text).map_err(|error| error.to_string())?;
    let is_valid = (Duration::from_secs(1)..=LONGEST_RETENTION).contains(&retention);
    is_valid.then_some(retention).ok_or_else(|| "expected between 1s and 3650d".to_owned())
}

pub fn parse_http_url(text: &str) -> Result<Url, &'static str> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or("expected a URL that starts with http:// or https://")
}
