use crate::*;
use stepmill_core::{ExecutionId, RuleKey};
use stepmill_definitions::{Sharing, Topics};
use stepmill_ports::{SystemClock, Topic};
use stepmill_wire::{Avro, DeadLetter, Trigger};
use tempfile::TempDir;

const MINUTE_US: i64 = 60_000_000;

fn router() -> (Arc<Router>, TempDir) {
    let (folder, retention, clock) = (TempDir::new().unwrap(), Duration::from_secs(60), Arc::new(SystemClock));
    let (log, store) = stepmill_embedded::open(folder.path(), Some(1), retention).unwrap();
    let definitions = Definitions::new(store.clone(), clock.clone(), "ab".repeat(32).parse().unwrap(), Sharing::Alone);
    (Router::new(log, store, clock, definitions, retention), folder)
}

fn key() -> RuleKey {
    RuleKey::new("acme", "job")
}

async fn save(router: &Router, start: &str) -> Arc<RuleVersion> {
    router.save_rule(&key(), &format!("{start}\nsteps: [{{ set: {{ n: 1 }} }}]")).await.unwrap();
    router.definitions.current_rule(&key()).await.unwrap().unwrap()
}

async fn triggers(router: &Router, count: usize) -> Vec<Trigger> {
    let (mut tail, mut found) = (router.log.tail(Topic::Triggers, 0, 0), Vec::new());
    while found.len() < count {
        found.extend(tail.next().await.unwrap().iter().map(|entry| Trigger::decode(&entry.value).unwrap()));
    }
    found
}

fn occurrence(id: usize, event: Value) -> Occurrence {
    let origin = Origin { kind: "kafka".into(), id: id.to_string(), ..Origin::default() };
    Occurrence { origin, payload: event.to_json(), event, depth: 0 }
}

fn letter(offset: i64, time_us: i64, record: bytes::Bytes) -> DeadLetter {
    let (tenant, rule, topic) = (Some("acme".into()), Some("job".into()), Some("triggers".into()));
    let (reason, message) = ("disabled".into(), "é".repeat(3000));
    DeadLetter { tenant, rule, reason, message, topic, partition: Some(0), offset: Some(offset), time_us, record }
}

async fn newest_letter(router: &Router, tenant: &str) -> Letter {
    let id = router.list_dead_letters(tenant, None, None, 1).await.unwrap().items[0].id;
    router.dead_letter(tenant, id).await.unwrap().unwrap()
}

#[tokio::test]
async fn events_keep_their_order_across_batches() {
    let (router, _folder) = router();
    save(&router, "triggers: [{ event: paid }]").await;
    let events = (0..12).map(|id| ("paid".into(), occurrence(id, "x".repeat(1 << 20).into())));
    assert_eq!(router.route_events("acme", events.clone().collect(), Some(&key())).await, Ok(0));
    assert_eq!(router.route_events("acme", events.collect(), None).await, Ok(12));
    let ids = triggers(&router, 12).await.into_iter().map(|trigger| trigger.id.parse::<usize>().unwrap());
    assert_eq!(Vec::from_iter(ids), Vec::from_iter(0..12));
}

#[tokio::test]
async fn a_tick_matches_only_the_schedule_that_fires_then() {
    let (router, _folder) = router();
    let schedule = |cron, object| format!("{{ schedule: {{ cron: '{cron}' }}, object: {object} }}");
    save(&router, &format!("triggers: [{}, {}]", schedule("0 * * * *", "hour"), schedule("* * * * *", "minute"))).await;
    router.route_ticks(vec![(key(), 1, 59 * MINUTE_US), (key(), 1, 60 * MINUTE_US)]).await.unwrap();
    let [clock, minute, hour] = &triggers(&router, 3).await[..] else { panic!("too many triggers") };
    assert!(clock.ticks_from_us.is_some_and(|from_us| from_us <= clock.time_us));
    assert_eq!([minute.object.as_deref(), hour.object.as_deref()], [Some("minute"), Some("hour")]);
    assert_eq!((hour.id.as_str(), hour.time_us), ("tick-1970-01-01T01:00:00Z", 60 * MINUTE_US));
}

#[tokio::test]
async fn a_save_that_its_caller_abandons_still_starts_the_clock() {
    let (router, _folder) = router();
    let source = "triggers: [{ schedule: { cron: '* * * * *' } }]\nsteps: [{ set: { n: 1 } }]";
    assert!(futures_util::FutureExt::now_or_never(router.save_rule(&key(), source)).is_none());
    let found = tokio::time::timeout(Duration::from_secs(30), triggers(&router, 1)).await.unwrap();
    assert!(found[0].ticks_from_us.is_some());
}

#[tokio::test]
async fn dead_letters_are_paged_across_buckets_and_a_repeat_is_listed_once() {
    let (router, _folder) = router();
    let letters = (0..100).map(|offset| letter(offset, offset * MINUTE_US / 2, "junk".into()));
    router.set_aside(letters.collect()).await.unwrap();
    router.set_aside(vec![letter(99, 100 * MINUTE_US, "junk".into())]).await.unwrap();
    for (rule, limit) in [(None, 7), (Some("job"), 1000)] {
        let (mut offsets, mut cursor) = (Vec::new(), None);
        loop {
            let page = router.list_dead_letters("acme", rule, cursor, limit).await.unwrap();
            offsets.extend(page.items.iter().map(|letter| letter.offset.unwrap()));
            let Some(next) = page.next else { break };
            cursor = Some(next.to_string().parse().unwrap());
        }
        assert_eq!(offsets, Vec::from_iter((0..100).rev()));
    }
    assert_eq!(router.list_dead_letters("acme", Some("other"), None, 9).await.unwrap().items, []);
}

#[tokio::test]
async fn a_huge_record_with_no_tenant_goes_to_the_default_one_and_cannot_be_replayed() {
    let (router, _folder) = router();
    router
        .set_aside(vec![DeadLetter { tenant: None, rule: None, ..letter(0, 1, vec![7; 20 << 20].into()) }])
        .await
        .unwrap();
    let found = newest_letter(&router, DEFAULT_TENANT).await;
    assert_eq!(found.record.len(), 10 << 20);
    assert!(router.dead_letter("acme", found.summary.id).await.unwrap().is_none());
    assert!(matches!(router.replay(DEFAULT_TENANT, found).await, Ok(Replayed::Refused(_))));
}

#[tokio::test]
async fn what_an_engine_refused_is_replayed_without_matching() {
    let (router, _folder) = router();
    let (tenant, rule, id, payload) = ("acme".into(), "job".into(), "7".into(), r#"{"n": 5}"#.into());
    let refused = Trigger { tenant, rule, id, payload, version: Some(9), ..Trigger::default() };
    router.set_aside(vec![letter(0, 1, refused.encode())]).await.unwrap();
    let replay = async || router.replay("acme", newest_letter(&router, "acme").await).await.unwrap();

    assert_eq!(replay().await, Replayed::Refused("there is no rule `job`".into()));
    save(&router, "object: ${{ event.n }}").await;
    assert_eq!(replay().await, Replayed::Started(ExecutionId::for_event(&key(), "7")));
    assert_eq!(triggers(&router, 1).await, [Trigger { version: Some(1), object: Some("5".into()), ..refused }]);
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
async fn a_record_from_a_topic_is_replayed_to_that_topics_triggers() {
    let (router, _folder) = router();
    router.definitions.offer_topics(Arc::new(EmptyKafka));
    let rule = |object: &str| {
        let read = |topic, object| format!("{{ kafka: {{ topic: {topic}, format: json }}, object: '{object}' }}");
        format!("triggers: [{}, {}]", read("a", "first"), read("b", object))
    };
    let accepts = |source: &TriggerSource| matches!(source, TriggerSource::Kafka { topic, .. } if topic == "b");
    let broken = save(&router, &rule("${{ event.n }}")).await;
    assert_eq!(router.route_to_rule(&broken, &accepts, vec![occurrence(1, Value::Null)]).await, Ok(0));
    save(&router, &rule("second")).await;
    router.replay("acme", newest_letter(&router, "acme").await).await.unwrap();
    assert_eq!(triggers(&router, 1).await[0].object.as_deref(), Some("second"));
}

#[tokio::test]
async fn a_flood_of_one_kind_of_miss_is_bounded_and_hides_no_other() {
    let (router, _folder) = router();
    let rule = save(&router, "").await;
    router.note_disabled(&rule, None);
    for round in ["first", "second"] {
        for _ in 0..10_000 {
            router.note_miss(&rule, Some(round), MissReason::BadSignature, String::new);
        }
        while router.misses(&key()).await.unwrap().first().is_none_or(|miss| miss.event_id.as_deref() != Some(round)) {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    }
    let reasons = router.misses(&key()).await.unwrap().into_iter().map(|miss| miss.reason);
    assert_eq!(
        Vec::from_iter(reasons),
        [&[MissReason::BadSignature; MISSES_PER_REASON][..], &[MissReason::Disabled]].concat()
    );
}
