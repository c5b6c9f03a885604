//! Every statement that runs on a table.

use scylla::client::session::Session;
use scylla::errors::PrepareError;
use scylla::statement::prepared::PreparedStatement;
use stepmill_ports::Table;

use crate::schema::table_name;

pub(crate) struct Statements {
    pub get: PreparedStatement,
    pub contains: PreparedStatement,
    pub scan_ascending: PreparedStatement,
    pub scan_descending: PreparedStatement,
    pub put: PreparedStatement,
    pub delete: PreparedStatement,
    pub delete_partition: PreparedStatement,
    pub create: PreparedStatement,
}

impl Statements {
    pub async fn prepare(session: &Session, keyspace: &str, table: Table) -> Result<Self, PrepareError> {
        // Cassandra cuts a page by rows alone, whatever their size, and a chunk can be megabytes.
        let page_rows = if table == Table::Chunks { 8 } else { 1000 };
        let prepare = |text: String| async move {
            let mut statement = session.prepare(text).await?;
            statement.set_is_idempotent(true);
            statement.set_page_size(page_rows);
            Ok::<_, PrepareError>(statement)
        };
        let table = table_name(keyspace, table);
        let among = format!("FROM {table} WHERE partition_key = ? AND row_key IN ?");
        let scan = format!(
            "SELECT row_key, WRITETIME(value), value FROM {table} \
             WHERE partition_key = ? AND row_key >= ? AND row_key < ? ORDER BY row_key"
        );
        let insert = format!("INSERT INTO {table} (partition_key, row_key, value) VALUES (?, ?, ?)");
        let delete = format!("DELETE FROM {table} USING TIMESTAMP ? WHERE partition_key = ?");
        Ok(Self {
            get: prepare(format!("SELECT row_key, value {among}")).await?,
            contains: prepare(format!("SELECT row_key {among}")).await?,
            scan_ascending: prepare(format!("{scan} ASC LIMIT ?")).await?,
            scan_descending: prepare(format!("{scan} DESC LIMIT ?")).await?,
            put: prepare(format!("{insert} USING TIMESTAMP ? AND TTL ?")).await?,
            delete: prepare(format!("{delete} AND row_key = ?")).await?,
            delete_partition: prepare(delete).await?,
            create: prepare(format!("{insert} IF NOT EXISTS")).await?,
        })
    }
}
