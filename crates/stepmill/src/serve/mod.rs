//! `stepmill serve`: wires the adapters, the engine and the gateway together.

mod backend;
mod options;
mod rules_folder;

pub use options::{Options, parse_http_url};

use anyhow::Context;
use backend::Backend;
use options::Role;
use rules_folder::RulesFolder;
use std::io::IsTerminal;
use std::sync::Arc;
use stepmill_actions::Actions;
use stepmill_definitions::{Definitions, LinkSigner};
use stepmill_engine::Engine;
use stepmill_gateway::{Gateway, Health};
use stepmill_kafka_triggers::KafkaTriggers;
use stepmill_ports::{Clock, SystemClock};
use stepmill_triggers::Router;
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
    let rules_folder = options.rules.clone().map(RulesFolder::read).transpose()?;
    let listener = stepmill_gateway::listen(&options.listen).await;
    let listener = listener.with_context(|| format!("cannot listen on {}", options.listen))?;
    let listening_url = format!("http://{}", listener.local_addr()?);
    let public_url = options.public_url.clone().map_or(listening_url.clone(), String::from);
    if options.role == Role::Engine && options.public_url.is_none() {
        tracing::warn!(
            "without --public-url, callback.url and signal_url lead to this engine: give a gateway's address"
        );
    }

    let Backend { log, store, topics, sharing, admin_key, master_key } = backend::open(&options).await?;
    let clock: Arc<dyn Clock> = Arc::new(SystemClock);
    let signer = Arc::new(LinkSigner::new(master_key.clone(), &public_url));
    let definitions = Definitions::new(store.clone(), clock.clone(), master_key, sharing);
    definitions.check_master_key().await?;
    if let Some(topics) = &topics {
        definitions.offer_topics(topics.clone());
    }
    let router = Router::new(log.clone(), store.clone(), clock.clone(), definitions.clone(), options.retention);
    if let Some(mut folder) = rules_folder {
        folder.apply(&router, &definitions).await?;
        tokio::spawn(folder.watch(router.clone(), definitions.clone()));
    }

    let stopping = stop_on_signal()?;
    let engine = if options.role == Role::Gateway {
        None
    } else {
        let parts = stepmill_engine::Parts {
            log: log.clone(),
            store: store.clone(),
            clock: clock.clone(),
            definitions: definitions.clone(),
            router: router.clone(),
            caller: Arc::new(Actions::new(options.allow_egress)?),
            signer: signer.clone(),
        };
        let settings = stepmill_engine::Settings { steps_ahead: options.steps_ahead, retention: options.retention };
        Some(Engine::start(parts, settings)?)
    };

    let kafka_triggers = topics.filter(|_| options.role != Role::Engine).map(|access| {
        let (definitions, router, clock) = (definitions.clone(), router.clone(), clock.clone());
        KafkaTriggers::start(stepmill_kafka_triggers::Parts { access, definitions, router, clock }, stopping.clone())
    });

    let (shards, readers) =
        (engine.as_ref().map(Engine::readiness), kafka_triggers.as_ref().map(KafkaTriggers::readiness));
    let check_consumers = Box::new(move || {
        shards.iter().try_for_each(|shards| shards.check())?;
        readers.iter().try_for_each(|readers| readers.check())
    });
    let health = Health { log: log.clone(), store: store.clone(), check_consumers };
    let gateway = (options.role != Role::Engine).then(|| {
        let settings = stepmill_gateway::Settings { admin_key, public_url };
        Gateway::new(
            stepmill_gateway::Parts { log, store, clock, definitions, router, signer },
            settings,
            stopping.clone(),
        )
    });
    tracing::info!("listening on {listening_url}");
    tokio::spawn(stepmill_gateway::serve(listener, stepmill_gateway::router(health, gateway), stopping)).await?;

    if let Some(kafka_triggers) = kafka_triggers {
        kafka_triggers.stopped().await;
    }
    if let Some(engine) = engine {
        engine.stop().await;
    }
    tracing::info!("stopped");
    Ok(())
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
