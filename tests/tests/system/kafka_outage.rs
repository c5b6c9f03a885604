//! Kafka goes away and comes back. The broker is this test's own.

use crate::ECHO;
use crate::harness::{
    Backend, Cleanup, Deployment, Exchange, heavy_work, in_parallel, project_file, unique, wait_until,
};
use serde_json::json;
use std::net::TcpListener;
use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};

struct Broker {
    port: u16,
    folder: PathBuf,
    _removal: Cleanup,
}

impl Broker {
    fn start() -> Self {
        // The controller takes the next port. Both are below the range that the system hands out by itself.
        let is_free = |port| TcpListener::bind(("127.0.0.1", port)).is_ok();
        let mut ports = std::iter::repeat_with(|| rand::random_range(20_000..30_000));
        let port = ports.find(|port| is_free(*port) && is_free(port + 1)).unwrap();
        let folder = tempfile::tempdir().unwrap().keep();
        let removal = r#"STEPMILL_SERVERS_DIR="$2" "$1" stop kafka; rm -rf "$2""#;
        let _removal = Cleanup::new(removal, [&project_file("scripts/servers"), &folder]);
        let broker = Self { port, folder, _removal };
        broker.order("start");
        broker
    }

    fn order(&self, order: &str) {
        let mut script = Command::new(project_file("scripts/servers"));
        script.env("STEPMILL_SERVERS_DIR", &self.folder).env("STEPMILL_KAFKA_PORT", self.port.to_string());
        let output = script.args([order, "kafka"]).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }
}

#[test]
fn triggers_are_refused_quickly_while_kafka_is_down_and_all_recovers_when_it_is_back() {
    let _turn = heavy_work();
    let broker = Broker::start();
    let mut deployment = Deployment::new(Backend::Cluster);
    deployment.kafka = format!("127.0.0.1:{}", broker.port);
    let server = deployment.serve(&[]);
    let tenant = server.new_tenant();
    tenant.put_rule("echo", ECHO);
    tenant.put_rule("nap", "steps:\n  - sleep: 5s\noutput: rested\n");
    let deliver = |id: &str| tenant.hook("echo").header("idempotency-key", id).json(&json!(id));
    let before = deliver("before").reply().started();
    tenant.output(&before);
    let napping = tenant.start("nap", json!({}));
    tenant.waiting(&napping);
    let answer_to = |id: &str| {
        let sent = Instant::now();
        let reply = deliver(id).reply();
        assert!(sent.elapsed() < Duration::from_secs(3), "the answer took {:?}", sent.elapsed());
        reply
    };

    let mut acknowledged = vec![before.clone()];
    std::thread::scope(|scope| {
        let stopping = scope.spawn(|| broker.order("stop"));
        while !stopping.is_finished() {
            match answer_to(&unique("meanwhile")) {
                refusal if refusal.status == 503 => {}
                reply => acknowledged.push(reply.started()),
            }
        }
    });

    let refused = ["first", "second", "third"];
    in_parallel(&refused, |id| answer_to(id).refused(503, ""));
    wait_until("it is not ready", || server.get("/readyz").status == 503);
    server.get("/healthz").expect(200);

    broker.order("restart");

    wait_until("it is ready again", || server.get("/readyz").status == 200);
    for id in refused {
        assert_eq!(tenant.output(&deliver(id).reply().started()), id);
    }
    assert_eq!(tenant.output(&napping), "rested");
    assert_eq!(deliver("before").reply().started(), before);
    in_parallel(&acknowledged, |id| tenant.ends(id, "COMPLETED"));
}
