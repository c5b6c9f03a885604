//! Creates the keyspace and its tables.

use std::collections::{BTreeMap, BTreeSet};
use std::error::Error;
use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use scylla::client::session::Session;
use scylla::policies::load_balancing::{NodeIdentifier, SingleTargetLoadBalancingPolicy};
use scylla::statement::{Consistency, Statement};
use stepmill_ports::Table;

const MAX_NAME_BYTES: usize = 48;
const DDL_TIMEOUT: Duration = Duration::from_secs(60);

type SchemaError = Box<dyn Error + Send + Sync>;

/// The name goes into statements as text, so nothing but letters, digits and `_` gets through.
pub(crate) fn keyspace_name(namespace: &str) -> Option<String> {
    let name = namespace.replace(['-', '.'], "_");
    let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    (is_plain && (1..=MAX_NAME_BYTES).contains(&name.len())).then_some(name)
}

pub(crate) fn table_name(keyspace: &str, table: Table) -> String {
    format!("\"{keyspace}\".{}", table.name())
}

pub(crate) async fn create(session: &Session, keyspace: &str) -> Result<(), SchemaError> {
    // ScyllaDB may turn down a schema change that races with another.
    let backoff = ExponentialBuilder::new().with_min_delay(Duration::from_millis(200)).with_jitter();
    (|| create_missing(session, keyspace)).retry(backoff).await
}

async fn create_missing(session: &Session, keyspace: &str) -> Result<(), SchemaError> {
    let existing = existing_tables(session, keyspace).await?;
    let missing: Vec<Table> = Table::ALL.into_iter().filter(|table| !existing.contains(table.name())).collect();
    if missing.is_empty() {
        return Ok(());
    }
    if !has_keyspace(session, keyspace).await? {
        let replication =
            format!("{{'class': 'NetworkTopologyStrategy', 'replication_factor': {}}}", replicas(session));
        change(session, format!("CREATE KEYSPACE IF NOT EXISTS \"{keyspace}\" WITH replication = {replication}"))
            .await?;
    }
    for table in missing {
        let columns = "partition_key blob, row_key blob, value blob, PRIMARY KEY (partition_key, row_key)";
        change(session, format!("CREATE TABLE IF NOT EXISTS {} ({columns})", table_name(keyspace, table))).await?;
    }
    Ok(())
}

async fn existing_tables(session: &Session, keyspace: &str) -> Result<BTreeSet<String>, SchemaError> {
    look_up(session, "SELECT table_name FROM system_schema.tables WHERE keyspace_name = ?", keyspace).await
}

/// An operator may have created the keyspace for a user who is not allowed to.
async fn has_keyspace(session: &Session, keyspace: &str) -> Result<bool, SchemaError> {
    let text = "SELECT keyspace_name FROM system_schema.keyspaces WHERE keyspace_name = ?";
    Ok(!look_up(session, text, keyspace).await?.is_empty())
}

async fn look_up(session: &Session, text: &str, keyspace: &str) -> Result<BTreeSet<String>, SchemaError> {
    let mut statement = Statement::new(text);
    statement.set_consistency(Consistency::One);
    let result = session.query_unpaged(statement, (keyspace,)).await?.into_rows_result()?;
    result.rows::<(String,)>()?.map(|row| Ok(row?.0)).collect()
}

/// The factor applies to each data centre, so the smallest decides.
fn replicas(session: &Session) -> usize {
    let cluster = session.get_cluster_state();
    let mut nodes = BTreeMap::new();
    for node in cluster.get_nodes_info() {
        *nodes.entry(&node.datacenter).or_insert(0) += 1;
    }
    if nodes.into_values().min() >= Some(3) { 3 } else { 1 }
}

/// Two Cassandra nodes that create a table at once give it two ids, and never agree again. One node makes its changes
/// in turn, so every process sends them to the same one.
async fn change(session: &Session, text: String) -> Result<(), SchemaError> {
    let cluster = session.get_cluster_state();
    let connected = cluster.get_nodes_info().iter().filter(|node| node.is_connected());
    let node = connected.min_by_key(|node| node.host_id).ok_or("no node is connected")?;
    let mut statement = Statement::new(text);
    statement.set_request_timeout(Some(DDL_TIMEOUT));
    statement.set_load_balancing_policy(Some(SingleTargetLoadBalancingPolicy::new(
        NodeIdentifier::HostId(node.host_id),
        None,
    )));
    session.query_unpaged(statement, ()).await?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::keyspace_name;

    #[test]
    fn only_plain_names_reach_a_statement() {
        assert_eq!(keyspace_name("Team-a.prod").as_deref(), Some("Team_a_prod"));
        for namespace in ["", "a\"; DROP KEYSPACE b", "café", &"a".repeat(49)] {
            assert_eq!(keyspace_name(namespace), None, "{namespace}");
        }
    }
}
