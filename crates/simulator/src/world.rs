//! Servers, engines and a client, with the means to break them.

use crate::log::{Broker, SimulatedLog};
use crate::network::{Life, Link, Network, Weather};
use crate::service::{Answer, Received, Service, SimulatedCaller};
use crate::store::{Database, SimulatedStore};
use bytes::Bytes;
use parking_lot::Mutex;
use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;
use stepmill_core::history::Entry;
use stepmill_core::{Execution, ExecutionId, Summary};
use stepmill_definitions::{Definitions, RuleVersion, Sharing};
use stepmill_engine::{Bounds, Engine, Parts, Readiness, Settings};
use stepmill_ports::{Clock, Store, Table, Topic};
use stepmill_tables::{executions, history};
use stepmill_wire::Avro;
use tokio::time::sleep;

pub const TENANT: &str = "default";

#[derive(Debug, Clone, Copy)]
pub struct Setup {
    pub seed: u64,
    pub shards: u32,
    pub settings: Settings,
    pub bounds: Bounds,
    /// An execution that takes longer than this hangs.
    pub patience: Duration,
    /// Engines take their rules from the world, compiled already. Compiling is most of what a crash costs.
    pub shares_definitions: bool,
}

impl Default for Setup {
    fn default() -> Self {
        let settings = Settings { steps_ahead: 64, retention: Duration::from_secs(3000 * 24 * 3600) };
        Self {
            seed: 0,
            shards: 2,
            settings,
            bounds: Bounds::default(),
            patience: Duration::from_secs(30 * 24 * 3600),
            shares_definitions: false,
        }
    }
}

struct Process {
    link: Link,
    log: Arc<SimulatedLog>,
    readiness: Readiness,
}

pub struct World {
    pub(crate) setup: Setup,
    pub(crate) network: Arc<Network>,
    pub(crate) broker: Arc<Broker>,
    pub(crate) database: Arc<Database>,
    pub(crate) service: Arc<Service>,
    pub(crate) store: Arc<dyn Store>,
    pub(crate) definitions: Arc<Definitions>,
    /// The executions whose triggers were acknowledged.
    pub(crate) acknowledged: Mutex<BTreeSet<ExecutionId>>,
    /// The engine that the group has given every shard to.
    owner: Mutex<Option<Process>>,
}

impl World {
    /// An engine that dies is replaced a moment later.
    pub fn run<T>(setup: Setup, story: impl AsyncFnOnce(&World) -> T) -> T {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build();
        runtime.expect("a runtime with no I/O always builds").block_on(async {
            let (network, database) = (Network::new(setup.seed), Arc::new(Database::default()));
            let link = Link::new(&network, 0, true);
            let store: Arc<dyn Store> = Arc::new(SimulatedStore { database: database.clone(), link });
            let world = Self {
                setup,
                broker: Broker::new(setup.shards),
                definitions: definitions(store.clone(), network.clone()),
                network,
                database,
                store,
                service: Arc::default(),
                acknowledged: Mutex::default(),
                owner: Mutex::default(),
            };
            world.hand_over();
            tokio::select! {
                biased;
                ending = story(&world) => ending,
                () = world.replace_dead_engines() => unreachable!(),
            }
        })
    }

    async fn replace_dead_engines(&self) {
        loop {
            let life = self.with_owner(|owner| owner.link.life.clone());
            life.until(|now| *now == Life::Dead || self.with_owner(|owner| !Arc::ptr_eq(&owner.link.life, &life)))
                .await;
            sleep(Duration::from_millis(100)).await;
            if self.with_owner(|owner| *owner.link.life.get() == Life::Dead) {
                self.hand_over();
            }
        }
    }

    fn with_owner<T>(&self, look: impl FnOnce(&Process) -> T) -> T {
        look(self.owner.lock().as_ref().expect("the world starts with an engine"))
    }

    /// Gives the shards to a new engine. The old one learns of it only after a while.
    pub fn hand_over(&self) {
        let skew_us =
            if self.network.weather.lock().slow > 0.0 { self.network.below(2_000_000) as i64 - 1_000_000 } else { 0 };
        if self.network.weather.lock().is_deadly {
            self.crash_after_records(3 * self.setup.shards as usize + self.network.below(12) as usize);
            self.crash_after_rows(1 + self.network.below(40) as usize);
        }
        let link = Link::new(&self.network, skew_us, false);
        let log = Arc::new(SimulatedLog::new(self.broker.clone(), link.clone()));
        let store = Arc::new(SimulatedStore { database: self.database.clone(), link: link.clone() });
        let (clock, caller) = (
            Arc::new(link.clone()),
            SimulatedCaller { service: self.service.clone(), broker: self.broker.clone(), link: link.clone() },
        );
        let definitions = match self.setup.shares_definitions {
            true => self.definitions.clone(),
            false => definitions(store.clone(), clock.clone()),
        };
        let retention = self.setup.settings.retention;
        let router =
            stepmill_triggers::Router::new(log.clone(), store.clone(), clock.clone(), definitions.clone(), retention);
        let parts = Parts {
            log: log.clone(),
            store,
            clock,
            definitions,
            router,
            caller: Arc::new(caller),
            signer: self.service.clone(),
        };
        let engine = Engine::start_bounded(parts, self.setup.settings, self.setup.bounds).expect("joining cannot fail");
        log.assignment.send_replace(Some((0..self.setup.shards).collect()));
        let (readiness, life) = (engine.readiness(), link.life.clone());
        tokio::spawn(async move {
            life.until(|life| *life == Life::Dead).await;
            drop(engine);
        });
        if let Some(former) = self.owner.lock().replace(Process { link, log, readiness }) {
            former.link.life.change(|_| {});
            tokio::spawn(async move {
                sleep(former.link.network.delay() * 3).await;
                former.link.running().await;
                former.log.assignment.send_replace(Some(BTreeSet::new()));
            });
        }
    }

    pub fn crash(&self) {
        self.with_owner(|owner| owner.link.life.set(Life::Dead));
    }

    /// The engine stands still and loses its shards. When it wakes it does not know that.
    pub fn freeze(&self, span: Duration) {
        let life = self.with_owner(|owner| owner.link.life.clone());
        let change = move |from, to| life.change(|life| *life = if *life == from { to } else { *life });
        change(Life::Running, Life::Frozen);
        self.hand_over();
        tokio::spawn(async move {
            sleep(span).await;
            change(Life::Frozen, Life::Running);
        });
    }

    pub fn crash_after_records(&self, count: usize) {
        *self.broker.fuse.lock() = Some(count);
    }

    pub fn crash_after_rows(&self, count: usize) {
        *self.database.fuse.lock() = Some(count);
    }

    pub fn set_weather(&self, weather: Weather) {
        *self.network.weather.lock() = weather;
    }

    pub fn lose_table(&self, table: Table) {
        self.database.lose(table);
    }

    pub fn lose_topic(&self, topic: Topic) {
        (0..self.setup.shards).for_each(|shard| self.broker.partition(topic, shard).change(Vec::clear));
    }

    pub fn readiness(&self) -> Result<(), String> {
        self.with_owner(|owner| owner.readiness.check())
    }

    pub fn random_below(&self, bound: u64) -> u64 {
        self.network.below(bound)
    }

    pub fn script(&self, url: &str, answers: &[Answer]) {
        self.service.scripts.lock().insert(url.into(), answers.iter().copied().collect());
    }

    pub fn messages<T: Avro>(&self, topic: Topic) -> Vec<T> {
        self.broker.messages(topic).iter().filter_map(|message| T::decode(&message.value).ok()).collect()
    }

    pub fn calls(&self) -> Vec<Received> {
        self.service.received.lock().clone()
    }

    pub fn rows(&self, table: Table) -> Vec<Bytes> {
        self.database.rows(table, self.network.now_us()).into_iter().map(|(value, _)| value).collect()
    }

    pub async fn read(&self, id: ExecutionId) -> Option<Execution> {
        executions::read(&*self.store, self.setup.shards, id).await.expect("the row is readable")
    }

    /// Waits until the execution's row says that it has ended.
    pub async fn ending(&self, id: ExecutionId) -> Summary {
        let mut pause = Duration::from_millis(20);
        while pause * 8 < self.setup.patience {
            match self.read(id).await {
                Some(execution) if execution.state.has_ended() => return execution.summary(),
                _ => sleep(pause).await,
            }
            pause += pause / 8;
        }
        let summary = self.read(id).await.map(|execution| execution.summary());
        panic!("{id} hangs. The engine: {:?}. Its row: {summary:#?}", self.readiness());
    }

    pub(crate) async fn rule_of(&self, execution: &Execution) -> Arc<RuleVersion> {
        let version = self.definitions.rule_version(&execution.key, execution.version).await;
        version.expect("the store is up").expect("a version is kept")
    }

    /// Read in small pages, and with each step's name.
    pub async fn history(&self, id: ExecutionId) -> Vec<(String, Entry)> {
        let execution = self.read(id).await.expect("the execution has a row");
        let version = self.rule_of(&execution).await;
        let steps = &version.rule.steps;
        let (mut entries, mut cursor) = (Vec::new(), Some(history::Cursor::default()));
        while let Some(from) = cursor {
            let page = history::read(&*self.store, &execution, from, 7 + entries.len()).await.expect("it is readable");
            entries
                .extend(page.entries.into_iter().map(|entry| (steps[entry.step as usize].name().to_string(), entry)));
            cursor = page.next;
        }
        entries
    }
}

fn definitions(store: Arc<dyn Store>, clock: Arc<dyn Clock>) -> Arc<Definitions> {
    Definitions::new(store, clock, "7".repeat(64).parse().expect("64 hex digits"), Sharing::Cluster)
}
