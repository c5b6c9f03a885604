//! `stepmill serve`: wires the adapters, the engine and the gateway together.

mod backend;
mod options;

pub use options::{Options, parse_http_url};

use crate::rule_files::{self, CONCURRENT_SAVES, RuleSource};
use anyhow::Context;
use backend::Backend;
use futures_util::{StreamExt, TryStreamExt, stream};
use options::Role;
use std::io::IsTerminal;
use std::sync::Arc;
use stepmill_actions::Actions;
use stepmill_core::RuleKey;
use stepmill_definitions::Definitions;
use stepmill_engine::Engine;
use stepmill_gateway::{DEFAULT_TENANT, Gateway, Health};
use stepmill_ports::{Clock, SystemClock};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;
use tracing_subscriber::EnvFilter;

pub fn run(options: Options) -> anyhow::Result<()> {
    tracing_subscriber::fmt()
        .with_env_filter(EnvFilter::try_new(&options.log).context("bad --log")?)
        .with_writer(std::io::stderr)
        .with_ansi(std::io::stderr().is_terminal())
        .init();
    // Each connection, in or out, is an open file, and the usual soft limit is 1,024.
    if let Err(error) = rlimit::increase_nofile_limit(u64::MAX) {
        tracing::warn!(%error, "cannot raise the limit on open files");
    }
    tokio::runtime::Runtime::new()?.block_on(serve(options))
}

async fn serve(options: Options) -> anyhow::Result<()> {
    // What can fail without a server comes first, so that it fails at once.
    let rules = rule_files::load(options.rules.as_slice())?;
    let listener = stepmill_gateway::listen(&options.listen).await;
    let listener = listener.with_context(|| format!("cannot listen on {}", options.listen))?;
    let listening_url = format!("http://{}", listener.local_addr()?);

    let Backend { log, store, sharing, admin_key, master_key } = backend::open(&options).await?;
    let clock: Arc<dyn Clock> = Arc::new(SystemClock);
    let definitions = Definitions::new(store.clone(), clock.clone(), master_key, sharing);
    definitions.check_master_key().await?;
    apply(&definitions, rules).await?;

    let stopping = stop_on_signal()?;
    let engine = if options.role == Role::Gateway {
        None
    } else {
        let parts = stepmill_engine::Parts {
            log: log.clone(),
            store: store.clone(),
            clock: clock.clone(),
            definitions: definitions.clone(),
            caller: Arc::new(Actions::new(options.allow_egress)?),
        };
        let settings = stepmill_engine::Settings { steps_ahead: options.steps_ahead, retention: options.retention };
        Some(Engine::start(parts, settings)?)
    };

    let readiness = engine.as_ref().map(Engine::readiness);
    let check_engine = Box::new(move || readiness.as_ref().map_or(Ok(()), |readiness| readiness.check()));
    let health = Health { log: log.clone(), store: store.clone(), check_engine };
    let gateway = (options.role != Role::Engine).then(|| {
        let public_url = options.public_url.map_or(listening_url.clone(), String::from);
        let settings = stepmill_gateway::Settings { admin_key, public_url };
        Gateway::new(stepmill_gateway::Parts { log, store, clock, definitions }, settings, stopping.clone())
    });
    tracing::info!("listening on {listening_url}");
    tokio::spawn(stepmill_gateway::serve(listener, stepmill_gateway::router(health, gateway), stopping)).await?;

    if let Some(engine) = engine {
        engine.stop().await;
    }
    tracing::info!("stopped");
    Ok(())
}

async fn apply(definitions: &Definitions, rules: Vec<RuleSource>) -> anyhow::Result<()> {
    let save = async |rule: RuleSource| {
        let saved = definitions.put_rule(&RuleKey::new(DEFAULT_TENANT, &rule.id), &rule.source).await;
        let saved = saved.with_context(|| format!("{}: cannot apply the rule", rule.place))?;
        tracing::info!(rule = rule.id, version = saved.version, changed = saved.changed, "applied");
        Ok(())
    };
    stream::iter(rules).map(save).buffer_unordered(CONCURRENT_SAVES).try_collect().await
}

/// The first signal asks for an orderly stop. A second ends the process, which loses nothing that was acknowledged.
fn stop_on_signal() -> std::io::Result<CancellationToken> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let stopping = CancellationToken::new();
    let stop = stopping.clone();
    tokio::spawn(async move {
        loop {
            tokio::select! {
                _ = terminate.recv() => {}
                _ = interrupt.recv() => {}
            }
            if stop.is_cancelled() {
                std::process::exit(1);
            }
            tracing::info!("stopping");
            stop.cancel();
        }
    });
    Ok(stopping)
}
