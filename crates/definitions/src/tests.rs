use crate::rows::Kind;
use crate::*;
use futures_util::future::join_all;
use std::time::Duration;
use stepmill_ports::{Change, SystemClock, Write};
use tempfile::TempDir;

struct Namespace {
    store: Arc<dyn Store>,
    _folder: TempDir,
}

impl Namespace {
    fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let (_, store) = stepmill_embedded::open(folder.path(), None, Duration::from_secs(60)).unwrap();
        Self { store, _folder: folder }
    }

    fn process(&self, sharing: Sharing) -> Arc<Definitions> {
        Definitions::new(self.store.clone(), Arc::new(SystemClock), master_key("ab"), sharing)
    }
}

fn master_key(digits: &str) -> MasterKey {
    digits.repeat(32).parse().unwrap()
}

fn key() -> RuleKey {
    RuleKey::new("acme", "triage")
}

fn source(number: u32) -> String {
    format!("steps:\n  - set: {{ n: {number} }}\n")
}

async fn current_version(definitions: &Definitions) -> Option<u32> {
    definitions.current_rule(&key()).await.unwrap().map(|current| current.version)
}

#[tokio::test]
async fn versions_count_from_one_and_an_unchanged_source_keeps_its_own() {
    let namespace = Namespace::new();
    let definitions = namespace.process(Sharing::Alone);
    assert_eq!(current_version(&definitions).await, None);
    let saved_on_windows = format!("\u{feff}{}", source(1).replace('\n', "\r\n"));
    let saves = [(source(1), 1, true), (saved_on_windows, 1, false), (source(2), 2, true), (source(1), 3, true)];
    for (source, version, changed) in saves {
        assert_eq!(definitions.put_rule(&key(), &source).await.unwrap(), Saved { version, changed });
        assert_eq!(current_version(&definitions).await, Some(version));
    }
    assert!(matches!(definitions.put_rule(&key(), "steps: 7").await, Err(PutError::Invalid(_))));
    assert_eq!(current_version(&definitions).await, Some(3));
}

#[tokio::test]
async fn versions_outlive_a_deletion_and_the_numbering_goes_on() {
    let namespace = Namespace::new();
    let definitions = namespace.process(Sharing::Alone);
    definitions.put_rule(&key(), &source(1)).await.unwrap();
    assert!(definitions.delete_rule(&key()).await.unwrap());
    assert!(!definitions.delete_rule(&key()).await.unwrap());
    assert_eq!(current_version(&definitions).await, None);
    assert_eq!(definitions.rule_version(&key(), 1).await.unwrap().unwrap().source, source(1));
    assert!(definitions.rule_version(&key(), 2).await.unwrap().is_none());
    assert_eq!(definitions.put_rule(&key(), &source(1)).await.unwrap(), Saved { version: 2, changed: true });
    assert_eq!(current_version(&definitions).await, Some(2));
}

#[tokio::test(flavor = "multi_thread")]
async fn concurrent_saves_get_distinct_numbers_and_the_highest_is_current() {
    let namespace = Namespace::new();
    let saves = (0..60).map(|number| {
        let gateway = namespace.process(Sharing::Cluster);
        tokio::spawn(async move { gateway.put_rule(&key(), &source(number)).await.unwrap().version })
    });
    let mut versions: Vec<u32> = join_all(saves).await.into_iter().map(Result::unwrap).collect();
    versions.sort_by(|a, b| b.cmp(a));
    assert_eq!(versions, Vec::from_iter((1..=60).rev()));

    let reader = namespace.process(Sharing::Cluster);
    assert_eq!(current_version(&reader).await, Some(60));
    let first = reader.list_versions(&key(), None, 100).await.unwrap();
    let second = reader.list_versions(&key(), first.next, 100).await.unwrap();
    assert_eq!(Vec::from_iter(first.items.iter().chain(&second.items).map(|item| item.version)), versions);
    assert_eq!(second.next, None);
}

#[tokio::test]
async fn another_process_sees_a_change_as_soon_as_it_is_answered() {
    let namespace = Namespace::new();
    let [writer, reader] = [Sharing::Cluster; 2].map(|sharing| namespace.process(sharing));
    assert_eq!(current_version(&reader).await, None);
    writer.put_rule(&key(), &source(1)).await.unwrap();
    assert_eq!(current_version(&reader).await, Some(1));
    assert_eq!(reader.secret("acme", "TOKEN").await, Ok(None));
    writer.put_secret("acme", "TOKEN", "one").await.unwrap();
    assert_eq!(reader.secret("acme", "TOKEN").await, Ok(Some("one".into())));
}

#[tokio::test]
async fn rules_are_listed_by_tenant_in_pages_without_the_deleted() {
    let namespace = Namespace::new();
    let definitions = namespace.process(Sharing::Alone);
    for (tenant, rule) in [("acme", "d"), ("acme", "a"), ("acme", "b"), ("acme", "c"), ("other", "e")] {
        definitions.put_rule(&RuleKey::new(tenant, rule), &source(1)).await.unwrap();
    }
    definitions.delete_rule(&RuleKey::new("acme", "b")).await.unwrap();
    let first = definitions.list_rules("acme", None, 2).await.unwrap();
    let second = definitions.list_rules("acme", first.next.as_deref(), 2).await.unwrap();
    assert_eq!(Vec::from_iter(first.items.iter().chain(&second.items).map(|rule| &rule.id)), ["a", "c", "d"]);
    assert_eq!(second.next, None);
}

#[tokio::test]
async fn a_secret_is_stored_encrypted_and_replaced_even_from_a_slow_clock() {
    struct SlowClock;
    impl Clock for SlowClock {
        fn now_us(&self) -> i64 {
            1
        }
    }
    let namespace = Namespace::new();
    namespace.process(Sharing::Alone).put_secret("acme", "TOKEN", "first value").await.unwrap();
    let row = namespace.store.get(&[Kind::Secrets.key("acme", "TOKEN")]).await.unwrap().remove(0).unwrap();
    assert!(!String::from_utf8_lossy(&row).contains("first value"));

    let slow = Definitions::new(namespace.store.clone(), Arc::new(SlowClock), master_key("ab"), Sharing::Alone);
    assert_eq!(slow.delete_secret("acme", "TOKEN").await, Ok(true));
    assert_eq!(slow.secret("acme", "TOKEN").await, Ok(None));
    assert_eq!(slow.list_secrets("acme", None, 10).await.unwrap().items, [""; 0]);
    slow.put_secret("acme", "TOKEN", "second value").await.unwrap();
    assert_eq!(slow.secret("acme", "TOKEN").await, Ok(Some("second value".into())));
    assert_eq!(slow.secret("other", "TOKEN").await, Ok(None));
    assert_eq!(slow.list_secrets("acme", None, 10).await.unwrap().items, ["TOKEN"]);
}

#[tokio::test]
async fn the_first_start_fixes_the_master_key_and_the_shards() {
    let namespace = Namespace::new();
    assert_eq!(namespace.process(Sharing::Alone).check_master_key().await, Ok(()));
    let stranger = Definitions::new(namespace.store.clone(), Arc::new(SystemClock), master_key("cd"), Sharing::Alone);
    assert!(matches!(stranger.check_master_key().await, Err(DefinitionError::Unreadable(_))));
    assert_eq!(settle_shards(&*namespace.store, 16).await, Ok(16));
    assert_eq!(settle_shards(&*namespace.store, 8).await, Ok(16));
}

#[tokio::test]
async fn a_newer_format_is_refused() {
    let namespace = Namespace::new();
    let change = Change::Put { value: vec![2, 0x80].into(), ttl: None };
    namespace.store.write(&[Write { key: Kind::Rules.key("acme", "triage"), stamp: 2, change }]).await.unwrap();
    let error = namespace.process(Sharing::Alone).current_rule(&key()).await.unwrap_err();
    assert!(error.to_string().contains("has format 2"), "{error}");
}

fn listening(triggers: &str) -> String {
    format!("triggers: [{triggers}]\n{}", source(1))
}

async fn listeners(definitions: &Definitions, event_type: &str) -> Vec<u32> {
    definitions.listeners("acme", event_type).await.unwrap().iter().map(|found| found.version).collect()
}

#[tokio::test]
async fn another_process_sees_each_change_of_listeners_as_soon_as_it_is_answered() {
    let namespace = Namespace::new();
    let (writer, reader) = (namespace.process(Sharing::Cluster), namespace.process(Sharing::Cluster));
    let both = async || [listeners(&reader, "paid").await, listeners(&reader, "sent").await];
    let hints = async |event_type: &str| {
        let index = format!("acme/listeners/{event_type}").into();
        namespace
            .store
            .scan(stepmill_ports::Scan::of(stepmill_ports::Table::Definitions, index, 9))
            .await
            .unwrap()
            .len()
    };
    assert_eq!(both().await, [[0; 0]; 2]);

    writer.put_rule(&key(), &listening("{ event: paid }, { event: sent }")).await.unwrap();
    assert_eq!(both().await, [[1], [1]]);
    assert!(reader.listeners("other", "paid").await.unwrap().is_empty());
    writer.put_rule(&key(), &listening("{ event: sent }")).await.unwrap();
    assert_eq!((both().await, hints("paid").await, hints("sent").await), ([vec![], vec![2]], 0, 1));
    writer.delete_rule(&key()).await.unwrap();
    assert_eq!((both().await, hints("sent").await), ([vec![], vec![]], 0));
    writer.put_rule(&key(), &listening("{ event: sent }")).await.unwrap();
    assert_eq!(both().await, [vec![], vec![3]]);
}

/// Stands in for a Kafka that has no topics yet.
struct EmptyKafka;

#[async_trait::async_trait]
impl Topics for EmptyKafka {
    fn admit(&self, _: &str, _: &str, _: stepmill_rule::Format) -> Result<(), String> {
        Ok(())
    }

    async fn ends(&self, _: &str) -> Result<Vec<i64>, stepmill_ports::LogError> {
        Ok(Vec::new())
    }
}

#[tokio::test]
async fn kafka_listeners_are_the_enabled_rules_of_every_tenant_once_for_each_topic() {
    let namespace = Namespace::new();
    let definitions = namespace.process(Sharing::Alone);
    definitions.offer_topics(Arc::new(EmptyKafka));
    let reads =
        listening(&["a", "a", "b"].map(|topic| format!("{{ kafka: {{ topic: {topic}, format: json }} }}")).join(", "));
    for (tenant, enabled) in [("x", true), ("y", false), ("z", true)] {
        definitions.put_rule(&RuleKey::new(tenant, "r"), &format!("enabled: {enabled}\n{reads}")).await.unwrap();
    }
    let by_topic = definitions.kafka_listeners().await.unwrap();
    let found =
        by_topic.iter().flat_map(|(topic, rules)| rules.iter().map(move |rule| format!("{topic} {}", rule.key)));
    assert_eq!(Vec::from_iter(found), ["a x/r", "a z/r", "b x/r", "b z/r"]);
}
