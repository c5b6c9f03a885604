//! The client commands, and the examples as the README runs them.

use crate::SLEEPER;
use crate::harness::{Backend, Deployment, Server, on_both_backends, project_file, stepmill, wait_until};
use serde_json::{Value, json};
use std::process::Command;

on_both_backends!(
    apply_takes_several_documents_however_the_file_was_saved,
    apply_names_the_line_in_the_file,
    run_waits_and_executions_finds_what_it_started,
    run_follows_and_show_draws_the_history,
    executions_are_signalled_killed_resumed_and_restarted,
    the_example_runs_from_the_rules_folder,
);

/// Gives standard output and standard error.
#[track_caller]
fn exits_with(code: i32, mut command: Command) -> (String, String) {
    let output = command.output().unwrap();
    let printed = (String::from_utf8(output.stdout).unwrap(), String::from_utf8(output.stderr).unwrap());
    assert_eq!(output.status.code(), Some(code), "{}{}", printed.0, printed.1);
    printed
}

#[track_caller]
fn json_from(mut command: Command) -> Value {
    command.arg("--json");
    serde_json::from_str(&exits_with(0, command).0).unwrap()
}

const TWO_RULES: &str = "\
# Two rules in one file.
---
id: greet
steps:
  - set:
      greeting: |
        Grüß dich,
        ${{ event.name }}
output: ${{ vars.greeting }}

---
id: refuse
steps:
  - fail: not today
---
";

fn apply_takes_several_documents_however_the_file_was_saved(backend: Backend) {
    let (tenant, folder) = (backend.tenant(), tempfile::tempdir().unwrap());
    let file = folder.path().join("my rules.yaml");
    let versions_after_applying = |text: &str| {
        std::fs::write(&file, text).unwrap();
        exits_with(0, tenant.command(&["apply", file.to_str().unwrap()]));
        json!(["greet", "refuse"].map(|rule| tenant.get(&format!("/v1/rules/{rule}")).json()["version"].take()))
    };

    assert_eq!(versions_after_applying(&format!("\u{feff}{}", TWO_RULES.replace('\n', "\r\n"))), json!([1, 1]));
    assert_eq!(tenant.run("greet", json!({ "name": "Zoë" }))["output"], "Grüß dich,\nZoë\n");
    assert_eq!(versions_after_applying(TWO_RULES), json!([1, 1]));
    assert_eq!(versions_after_applying(&TWO_RULES.replace("not today", "never")), json!([1, 2]));
}

fn apply_names_the_line_in_the_file(backend: Backend) {
    let (tenant, folder) = (backend.tenant(), tempfile::tempdir().unwrap());
    let file = folder.path().join("rules.yaml");
    std::fs::write(&file, TWO_RULES.replace("fail:", "fial:")).unwrap();

    let (_, complaint) = exits_with(1, tenant.command(&["apply", file.to_str().unwrap()]));

    assert!(complaint.contains("rules.yaml:14:5") && complaint.contains("fial"), "{complaint}");
}

fn run_waits_and_executions_finds_what_it_started(backend: Backend) {
    let (tenant, folder) = (backend.tenant(), tempfile::tempdir().unwrap());
    let file = folder.path().join("rules.yaml");
    std::fs::write(&file, TWO_RULES).unwrap();
    exits_with(0, tenant.command(&["apply", folder.path().to_str().unwrap()]));

    let greeted = json_from(tenant.command(&["run", "greet", "--data", r#"{"name": "Ann"}"#, "--wait"]));
    assert_eq!(greeted["output"], "Grüß dich,\nAnn\n");
    let (printed, complaint) = exits_with(1, tenant.command(&["run", "refuse", "--wait"]));
    assert!(format!("{printed}{complaint}").contains("not today"), "{printed}{complaint}");
    let (_, complaint) = exits_with(1, tenant.command(&["run", "unheard-of"]));
    assert!(complaint.contains("unheard-of"), "{complaint}");

    let id = greeted["id"].as_str().unwrap();
    wait_until("both are listed", || tenant.list("").len() == 2);
    let (listing, _) = exits_with(0, tenant.command(&["executions"]));
    assert!(listing.contains(id) && listing.contains("FAILED"), "{listing}");
    for arguments in [["executions", "list", "--state", "FAILED"], ["executions", "--rule", "refuse", "list"]] {
        let (listing, _) = exits_with(0, tenant.command(&arguments));
        assert!(!listing.contains(id) && listing.contains("refuse"), "{listing}");
    }
    assert_eq!(json_from(tenant.command(&["executions", "get", id]))["output"], greeted["output"]);
}

fn run_follows_and_show_draws_the_history(backend: Backend) {
    let tenant = backend.tenant();
    let rule = "
steps:
  - id: each
    for_each:
      in: ${{ event }}
      steps:
        - { id: note, set: { n: 1 } }
  - id: both
    parallel:
      left:
        - { id: nap, sleep: 1500ms }
      right:
        - try: [{ id: trip, fail: a stone }]
          catch: [{ id: mend, set: { mended: true } }]
";
    tenant.put_rule("job", rule);
    let event = json!(vec![0; 1200]).to_string();

    let (printed, followed) = exits_with(0, tenant.command(&["run", "job", "--data", &event, "--follow", "--json"]));

    let id = serde_json::from_str::<Value>(&printed).unwrap()["id"].take();
    for line in ["✓ note [0] (set", "✓ each (for_each", "✗ trip (fail", "… nap: waits for sleep until", "✓ both"]
    {
        assert_eq!(followed.matches(line).count(), 1, "{line} in {followed}");
    }
    assert!(followed.lines().count() < 200, "{followed}");
    let (shown, _) = exits_with(0, tenant.command(&["executions", "show", id.as_str().unwrap()]));
    for line in
        ["\n✓ each ", "\n├─ ⋮ 1196 more passes", "\n└─ pass 1199", "\n│  └─ ✓ nap ", "─ catch ", "a stone (fail)"]
    {
        assert_eq!(shown.matches(line).count(), 1, "{line} in {shown}");
    }
}

fn executions_are_signalled_killed_resumed_and_restarted(backend: Backend) {
    let tenant = backend.tenant();
    tenant.put_rule("sleeper", SLEEPER);
    tenant.put_rule("ask", "steps:\n  - { id: answer, wait: { signal: go } }\noutput: ${{ steps.answer.data }}\n");
    let executions = |arguments: &[&str]| tenant.command(&[&["executions"], arguments].concat());
    let asking = tenant.start("ask", json!({}));
    let ids = [(); 3].map(|()| tenant.start("sleeper", json!({})));
    wait_until("all are listed", || tenant.list("").len() == 4);

    assert!(exits_with(0, executions(&["show", &asking])).0.contains("waits for signal go"));
    exits_with(0, executions(&["signal", &asking, "go", "--data", "[7]"]));
    assert_eq!(tenant.output(&asking), json!([7]));

    assert!(exits_with(1, executions(&["kill"])).1.contains("--rule"));
    assert!(exits_with(1, executions(&["kill", &ids[0], "--rule", "ask"])).1.contains("not both"));
    assert_eq!(json_from(executions(&["kill", "--rule", "sleeper", "--limit", "1"]))["accepted"], 1);
    assert_eq!(exits_with(0, executions(&["--rule", "sleeper", "kill", "--force"])).0, "kill: 2 accepted, 0 refused\n");
    let (printed, complaint) = exits_with(1, executions(&["resume", &asking, &ids[0]]));
    assert!(printed.contains(&ids[0]) && complaint.contains(&asking), "{printed}{complaint}");
    assert_eq!(tenant.execution(&ids[0])["state"], "PROCESSING");
    let restarted = json_from(executions(&["restart", &ids[1]]));
    assert_eq!(tenant.waiting(restarted["execution"].as_str().unwrap())["rule"], "sleeper");
}

fn the_example_runs_from_the_rules_folder(backend: Backend) {
    let deployment = Deployment::new(backend);
    let server = deployment.serve(&["--rules", project_file("examples/rules").to_str().unwrap()]);
    let tenant = server.tenant("default");
    let order = format!("@{}", project_file("examples/order.json").display());

    let execution = json_from(tenant.command(&["run", "order-check", "--data", &order, "--wait"]));

    assert_eq!(execution["output"], json!({ "total": 120, "shipping": "domestic", "needs_review": true }));
    let empty_order = tenant.run("order-check", json!({ "items": [] }));
    assert_eq!(empty_order["output"], json!({ "total": 0, "shipping": "none", "needs_review": false }));
}

#[test]
fn with_no_settings_the_client_finds_the_key_that_the_server_made() {
    let deployment = Deployment::new(Backend::Embedded);
    let mut server = Server::start(&deployment.folder, &[], &[]);
    let client = |server: &Server, arguments: &[&str]| {
        let mut command = stepmill();
        command.args(arguments).env("STEPMILL_SERVER", server.url()).current_dir(&deployment.folder);
        command
    };
    exits_with(0, client(&server, &["apply", project_file("examples/rules").to_str().unwrap()]));
    server.get("/v1/rules/order-check").expect(401);

    server.kill();
    server.restart();

    let execution = json_from(client(&server, &["run", "order-check", "--data", r#"{"items": []}"#, "--wait"]));
    assert_eq!(execution["state"], "COMPLETED");
}
