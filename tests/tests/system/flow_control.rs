//! `debounce`, `throttle` and `concurrency`.

use crate::harness::{Backend, Exchange, on_both_backends, wait_until};
use reqwest::Method;
use serde_json::{Value, json};

on_both_backends!(
    debounce_runs_the_last_of_a_burst_for_each_object,
    throttle_delays_what_is_over_the_rate,
    concurrency_queues_in_order_and_a_kill_frees_the_slot,
);

fn debounce_runs_the_last_of_a_burst_for_each_object(backend: Backend) {
    let tenant = backend.tenant();
    let rule = "
object: ${{ event.page }}
triggers: [{ event: edited }]
debounce: { period: 1s }
steps: [{ set: { n: '${{ event.n }}' } }]
output: ${{ vars.n }}
";
    tenant.put_rule("rebuild", rule);
    let edit = |(n, page): (usize, &str)| json!({ "specversion": "1.0", "id": n.to_string(), "source": "/wiki", "type": "edited", "data": { "page": page, "n": n } });
    let burst = Value::from_iter(["a", "a", "b", "a"].into_iter().enumerate().map(edit));

    let request = tenant.request(Method::POST, "/v1/events").body(burst.to_string());
    request.header("content-type", "application/cloudevents-batch+json").reply().expect(202);

    let mut ran = tenant.outputs("rebuild", 2);
    ran.sort_by_key(Value::as_u64);
    assert_eq!(ran, [2, 3]);
    for miss in tenant.items("/v1/rules/rebuild/misses", 2) {
        let skipped = tenant.ends(miss["execution"].as_str().unwrap(), "SKIPPED");
        assert!(miss["outcome"] == "skipped" && miss["message"] == skipped["reason"], "{miss} {skipped}");
    }
}

fn throttle_delays_what_is_over_the_rate(backend: Backend) {
    let tenant = backend.tenant();
    let rule = "
throttle: { limit: 2, per: 1s }
steps: [{ set: { ms: '${{ int(now) * 1000 + now.getMilliseconds() }}' } }]
output: ${{ vars.ms }}
";
    tenant.put_rule("call", rule);

    let ids = [(); 5].map(|()| tenant.start("call", json!({})));

    let times = ids.map(|id| tenant.output(&id).as_i64().unwrap());
    // A first step comes a moment after its execution was let through.
    assert!(times.is_sorted() && times.windows(3).all(|three| three[2] - three[0] > 800), "{times:?}");
}

fn concurrency_queues_in_order_and_a_kill_frees_the_slot(backend: Backend) {
    let tenant = backend.tenant();
    tenant.put_rule("deploy", "concurrency: { limit: 1 }\nsteps: [{ wait: { signal: done } }]");
    let [first, second, third] = [(); 3].map(|()| tenant.start("deploy", json!({})));
    let waits = |id: &str| {
        let execution = tenant.waiting(id);
        json!([execution["state"], execution["waiting"][0]["for"]])
    };
    let (running, queued) = (json!(["PROCESSING", "signal"]), json!(["QUEUED", "concurrency"]));
    assert_eq!([&waits(&first), &waits(&second), &waits(&third)], [&running, &queued, &queued]);

    tenant.order(&third, "signals/done").reply().expect(202);
    tenant.kill(&first).expect(202);
    wait_until("the second runs", || waits(&second) == running);
    assert_eq!(waits(&third), queued);
    tenant.order(&second, "signals/done").reply().expect(202);

    tenant.ends(&third, "COMPLETED");
}
