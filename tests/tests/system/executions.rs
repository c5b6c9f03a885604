//! Starting executions through the API, and finding them again.

use crate::harness::{Backend, Exchange, eventually, in_parallel, on_both_backends, shared, wait_until};
use crate::{ECHO, SLEEPER};
use serde_json::{Value, json};
use std::collections::HashSet;
use std::time::{Duration, Instant};

on_both_backends!(
    a_run_that_is_waited_for_gives_the_execution,
    a_wait_that_runs_out_leaves_the_execution_running,
    an_idempotency_key_starts_one_execution,
    a_run_is_held_against_the_rules_input,
    a_location_just_given_never_answers_404,
    an_unknown_id_answers_404,
    a_failure_names_its_step_and_cause,
    a_long_history_comes_in_pages,
    listings_are_filtered_and_paged_newest_first,
);

fn a_run_that_is_waited_for_gives_the_execution(backend: Backend) {
    let tenant = backend.tenant();
    tenant.put_rule("echo", ECHO);
    let event = json!({ "name": "Zoë 🎉", "sizes": [1, 2.5, null] });

    let request = tenant.run_request("echo", event.clone()).query(&[("wait", "50s"), ("object", "order/7 ü")]);
    let answered = request.reply().expect(200).json();

    let id = answered["id"].as_str().unwrap();
    for execution in [&answered, &tenant.ends(id, "COMPLETED")] {
        assert_eq!(execution["rule"], "echo");
        assert_eq!(execution["version"], 1);
        assert_eq!(execution["object"], "order/7 ü");
        assert_eq!(execution["state"], "COMPLETED");
        assert_eq!(execution["output"], event);
        assert_eq!(execution["error"], Value::Null);
    }
}

fn a_wait_that_runs_out_leaves_the_execution_running(backend: Backend) {
    let tenant = backend.tenant();
    tenant.put_rule("sleeper", SLEEPER);

    let asked = Instant::now();
    let id = tenant.run_request("sleeper", json!({})).query(&[("wait", "300ms")]).reply().started();
    assert!(asked.elapsed() >= Duration::from_millis(300));

    let execution = tenant.waiting(&id);
    assert_eq!(execution["state"], "PROCESSING");
    assert_eq!(execution["waiting"][0]["step"], "nap");
    assert!(execution["waiting"][0]["until"].is_string(), "{execution}");
    assert_eq!(tenant.get(&format!("/v1/executions/{id}?wait=100ms")).expect(200).json()["state"], "PROCESSING");
}

fn an_idempotency_key_starts_one_execution(backend: Backend) {
    let tenant = backend.tenant();
    tenant.put_rule("echo", ECHO);
    let run = |key: &str, event: &str| tenant.run_request("echo", json!(event)).header("idempotency-key", key);

    let ids = in_parallel(&["first"; 8], |event| run("order-7", event).reply().started());
    assert!(ids.iter().all(|id| *id == ids[0]), "{ids:?}");
    assert_eq!(tenant.output(&ids[0]), "first");

    let repeat = run("order-7", "second").query(&[("wait", "50s")]).reply().expect(200).json();
    assert_eq!((&repeat["id"], &repeat["output"]), (&json!(ids[0]), &json!("first")));

    let other = run("order-8", "other").reply().started();
    wait_until("both are listed", || tenant.list("rule=echo") == [&*other, &*ids[0]]);
    assert_eq!(tenant.output(&ids[0]), "first");
}

fn a_run_is_held_against_the_rules_input(backend: Backend) {
    let tenant = backend.tenant();
    let input = "input: { properties: { sizes: { items: { type: integer } } } }";
    tenant.put_rule("echo", ECHO);
    let (good, bad) = (json!({ "sizes": [1] }), json!({ "sizes": [1, "two"] }));
    let earlier = tenant.run("echo", bad.clone())["id"].take();
    tenant.put_rule("echo", &format!("{input}{ECHO}"));

    tenant.run_request("echo", bad.clone()).reply().refused(422, "sizes[1]");
    tenant.order(earlier.as_str().unwrap(), "restart").reply().refused(422, "sizes[1]");
    assert_eq!(tenant.run("echo", good.clone())["output"], good);
    assert_eq!(tenant.output(&tenant.hook("echo").json(&bad).reply().started()), bad);
}

fn a_location_just_given_never_answers_404(backend: Backend) {
    let tenant = backend.tenant();
    tenant.put_rule("echo", ECHO);

    in_parallel(&Vec::from_iter(0..24), |number| {
        let request = match number % 3 {
            0 => tenant.hook("echo"),
            1 => tenant.run_request("echo", json!({})),
            _ => tenant.run_request("echo", json!({})).header("idempotency-key", number.to_string()),
        };
        let accepted = request.reply().expect(202);
        let location = accepted.header("location").strip_prefix(&shared(backend).server.url()).unwrap();
        wait_until("the execution ends", || {
            let execution = tenant.get(location).expect(200).json();
            assert_eq!(execution["id"], accepted.json()["execution"]);
            execution["state"] == "COMPLETED"
        });
    });
}

fn an_unknown_id_answers_404(backend: Backend) {
    let tenant = backend.tenant();
    tenant.put_rule("echo", ECHO);
    let real = tenant.start("echo", json!({}));
    tenant.output(&real);
    let mut unknown = real.clone();
    let place = real.len() - 4;
    unknown.replace_range(place..=place, if &real[place..=place] == "2" { "3" } else { "2" });

    tenant.get("/v1/executions/no-such-id").refused(404, "");
    // Until the shard has caught up with its triggers, nobody can tell an unknown id from a queued one.
    for path in [format!("/v1/executions/{unknown}"), format!("/v1/executions/{unknown}/history")] {
        eventually("the id is found unknown", || Some(tenant.get(&path)).filter(|reply| reply.status != 200))
            .refused(404, &unknown);
    }
}

fn a_failure_names_its_step_and_cause(backend: Backend) {
    let tenant = backend.tenant();
    tenant.put_rule("ship", "steps:\n  - id: check\n    condition: event.address.country == 'DE'\n");

    let id = tenant.start("ship", json!({ "address": {} }));

    let error = tenant.ends(&id, "FAILED")["error"].take();
    assert_eq!((&error["step"], &error["kind"]), (&json!("check"), &json!("expression")));
    assert!(error["message"].as_str().unwrap().contains("event.address.country"), "{error}");
}

fn a_long_history_comes_in_pages(backend: Backend) {
    let tenant = backend.tenant();
    let rule = "
vars: { sum: 0 }
steps:
  - for_each:
      in: ${{ event }}
      steps:
        - id: add
          set:
            sum: ${{ vars.sum + item }}
output: ${{ vars.sum }}
";
    tenant.put_rule("sum", rule);

    let id = tenant.start("sum", (1..=1500).collect());

    assert_eq!(tenant.output(&id), 1500 * 1501 / 2);
    assert_eq!(tenant.history(&id).iter().filter(|item| item["step"] == "add").count(), 1500);
    assert!(tenant.pages(&format!("/v1/executions/{id}/history")).len() > 1);
}

fn listings_are_filtered_and_paged_newest_first(backend: Backend) {
    let tenant = backend.tenant();
    let rule = "
object: ${{ event.number % 3 }}
steps:
  - if: event.number % 4 == 0
    fail: a multiple of four
";
    tenant.put_rule("picky", rule);
    tenant.put_rule("sleeper", SLEEPER);
    let ids: Vec<_> = (0..12).map(|number| tenant.run("picky", json!({ "number": number }))["id"].take()).collect();
    let sleeper = tenant.start("sleeper", json!({}));
    let newest_first = |numbers: &[usize]| Vec::from_iter(numbers.iter().map(|number| ids[*number].as_str().unwrap()));

    wait_until("the last ones are listed", || tenant.list("").len() == 13);
    assert_eq!(tenant.list("state=PROCESSING"), [&*sleeper]);
    assert_eq!(tenant.list("rule=sleeper"), [&*sleeper]);
    assert_eq!(tenant.list("")[..3], [&[&*sleeper][..], &newest_first(&[11, 10])].concat());
    assert_eq!(tenant.list("state=FAILED"), newest_first(&[8, 4, 0]));
    assert_eq!(tenant.list("object=1"), newest_first(&[10, 7, 4, 1]));
    assert_eq!(tenant.list("rule=picky&object=1&state=COMPLETED"), newest_first(&[10, 7, 1]));
    assert!(tenant.list("rule=picky&state=PROCESSING").is_empty());
    assert!(tenant.list("rule=unheard-of").is_empty());

    let pages = tenant.pages("/v1/executions?rule=picky&limit=5");
    assert_eq!(Vec::from_iter(pages.iter().map(Vec::len)), [5, 5, 2]);
    assert!(pages.concat().iter().map(|execution| &execution["id"]).eq(ids.iter().rev()));
    assert_eq!(HashSet::<_>::from_iter(tenant.list("limit=2")).len(), 13);

    tenant.kill(&sleeper).expect(202);
    wait_until("it moves between states", || tenant.list("state=KILLED") == [&*sleeper]);
    assert!(tenant.list("state=PROCESSING").is_empty());
}
