//! Kafka goes away and comes back.

use crate::ECHO;
use crate::harness::topic::{Topic, record};
use crate::harness::{Backend, Deployment, Exchange, OwnServer, heavy_work, in_parallel, unique, wait_until};
use serde_json::json;
use std::time::{Duration, Instant};

#[test]
fn triggers_are_refused_quickly_while_kafka_is_down_and_all_recovers_when_it_is_back() {
    let _turn = heavy_work();
    let broker = OwnServer::start("kafka");
    let mut deployment = Deployment::new(Backend::Cluster);
    deployment.kafka = broker.address();
    let server = deployment.serve(&[]);
    let tenant = server.new_tenant();
    tenant.put_rule("echo", ECHO);
    tenant.put_rule("nap", "steps:\n  - sleep: 5s\noutput: rested\n");
    let (operator, topic) = (server.tenant("default"), Topic::named(&deployment, "orders").create(1));
    let listener =
        ECHO.replace("webhook: { verify: none }", &format!("kafka: {{ topic: {}, format: json }}", topic.name));
    operator.put_rule("listener", &listener);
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
    operator.try_put_rule("latecomer", &listener).refused(503, &topic.name);

    broker.order("restart");

    wait_until("it is ready again", || server.get("/readyz").status == 200);
    for id in refused {
        assert_eq!(tenant.output(&deliver(id).reply().started()), id);
    }
    topic.send([record("1")]);
    wait_until("the topic is read again", || operator.list("rule=listener&state=COMPLETED").len() == 1);
    assert_eq!(tenant.output(&napping), "rested");
    assert_eq!(deliver("before").reply().started(), before);
    in_parallel(&acknowledged, |id| tenant.ends(id, "COMPLETED"));
}
