//! `examples/`, and `stepmill test` as its manual shows it.

use crate::harness::{Backend, Cleanup, Exchange, eventually, on_both_backends, project_file, stepmill, wait_until};
use serde_json::{Value, json};
use std::fs::{File, read_to_string, write};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use tempfile::NamedTempFile;

on_both_backends!(the_loan_is_killed_resumed_and_restarted_on_real_workers);

/// Gives all that the command printed.
#[track_caller]
fn exits_with(code: i32, folder: &Path, arguments: &[&str]) -> String {
    let output = stepmill().args(arguments).current_dir(folder).output().unwrap();
    let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert_eq!(output.status.code(), Some(code), "{printed}");
    printed
}

#[test]
fn every_example_is_valid_listed_and_passes_its_tests() {
    let examples = project_file("examples");
    exits_with(0, &examples, &["check", "rules"]);
    let printed = exits_with(0, &examples, &["test", "."]);

    let readme = read_to_string(examples.join("README.md")).unwrap();
    let names = examples.join("rules").read_dir().unwrap().map(|file| file.unwrap().file_name().into_string().unwrap());
    for name in names.filter(|name| !name.contains(".test.")) {
        assert!(printed.contains(&name.replace(".yaml", ".test.yaml")), "{name} has no tests:\n{printed}");
        assert!(readme.contains(&format!("(rules/{name})")), "{name} is not listed");
    }
}

#[test]
fn the_manuals_example_passes_and_a_wrong_expectation_fails_as_it_shows() {
    let page = read_to_string(project_file("docs/testing.md")).unwrap();
    let blocks = Vec::from_iter(page.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap().1));
    let [rule, tests, report] = blocks[..] else { panic!("expected a rule, its tests and a report") };
    let folder = tempfile::tempdir().unwrap();
    write(folder.path().join("remind.yaml"), rule).unwrap();
    let test = |code, tests: &str| {
        write(folder.path().join("remind.test.yaml"), tests).unwrap();
        exits_with(code, folder.path(), &["test", "remind.test.yaml"])
    };

    assert!(test(0, tests).contains("2 passed, 0 failed"));
    assert_eq!(test(1, &tests.replace("advance: 3d", "advance: 2d")), report);
    let misspelt = test(1, &tests.replace("nudge: {", "nugde: {"));
    assert!(misspelt.contains("remind.test.yaml:3:3") && misspelt.contains("did you mean `nudge`?"), "{misspelt}");
}

#[test]
fn having_nothing_to_run_is_a_failure() {
    let folder = tempfile::tempdir().unwrap();
    let save = |name: &str, text: &str| write(folder.path().join(name), text).unwrap();
    save("nap.yaml", "steps: [sleep: soon]");
    assert!(exits_with(1, folder.path(), &["test", "."]).contains("no test"));
    assert!(exits_with(1, folder.path(), &["test", "gone"]).contains("no such file"));

    save("nap.test.yaml", "tests: [{ name: naps, script: [send: { run: 1 }, expect: { state: PROCESSING }] }]");
    assert!(exits_with(1, folder.path(), &["test", "."]).contains("nap.yaml:1:16"));

    save("nap.yaml", "steps: [sleep: 1h]");
    save("event.json", r#"{"not": "a rule"}"#);
    assert!(exits_with(0, folder.path(), &["test", "nap.yaml"]).contains("1 passed"));
}

struct Worker {
    url: String,
    log: NamedTempFile,
    process: Child,
    killer: Cleanup,
}

impl Worker {
    fn start(interpreter: &str, file: &str) -> Self {
        let log = NamedTempFile::new().unwrap();
        let sink = || File::options().append(true).open(&log).unwrap();
        let mut command = Command::new(interpreter);
        command.arg(project_file("examples/workers").join(file)).arg("0").stdin(Stdio::null());
        let process = command.stdout(sink()).stderr(sink()).spawn().expect("python3 and node are installed");
        let killer = Cleanup::new(r#"kill "$1""#, [process.id().to_string()]);
        let url = eventually("the worker listens", || {
            Some(read_to_string(&log).unwrap().split_once("listening on ")?.1.split_once('\n')?.0.to_owned())
        });
        Self { url, log, process, killer }
    }

    fn times_logged(&self, text: &str) -> usize {
        read_to_string(&self.log).unwrap().matches(text).count()
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.killer.cancel();
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}

fn the_loan_is_killed_resumed_and_restarted_on_real_workers(backend: Backend) {
    let (credit, appraiser) = (Worker::start("python3", "credit.py"), Worker::start("node", "appraiser.mjs"));
    let mut rule = read_to_string(project_file("examples/rules/loan.yaml")).unwrap();
    // An appraisal takes five seconds, so it now outlives an attempt unless its heartbeats arrive.
    let changes = [("http://127.0.0.1:8101", &*credit.url), ("http://127.0.0.1:8102", &appraiser.url), ("30s", "4s")];
    for (old, new) in changes {
        assert_eq!(rule.matches(old).count(), 1, "{old}");
        rule = rule.replace(old, new);
    }
    let tenant = backend.tenant();
    tenant.put_rule("loan", &rule);
    let statuses = |id: &str, step: &str| {
        let attempts = tenant.history(id).into_iter().filter(|item| item["step"] == step);
        Value::from_iter(attempts.map(|mut item| item["status"].take()))
    };
    let decision = json!({ "score": 740, "offer": { "rate": 0.04, "months": 240, "monthly": 1211.96 } });

    let id = tenant.start("loan", json!({ "amount": 200_000, "income": 60_000, "debts": 12_000, "square_metres": 80 }));
    wait_until(
        "only the appraisal is left",
        || matches!(&tenant.execution(&id)["waiting"].as_array().unwrap()[..], [only] if only["for"] == "callback"),
    );
    tenant.kill(&id).expect(202);
    tenant.ends(&id, "KILLED");
    wait_until("the appraiser drops the job", || appraiser.times_logged("dropped") == 1);

    tenant.order(&id, "resume").reply().expect(202);
    assert_eq!(tenant.output(&id), decision);
    assert_eq!(statuses(&id, "appraisal"), json!(["CANCELLED", "COMPLETED"]));
    assert_eq!(credit.times_logged("POST /score"), 1);

    let again = tenant.order(&id, "restart").reply().started();
    assert_ne!(again, id);
    assert_eq!(tenant.output(&again), decision);
    assert_eq!(statuses(&again, "appraisal"), json!(["COMPLETED"]));
    assert_eq!((credit.times_logged("POST /score"), credit.times_logged("POST /offer")), (2, 2));

    let refused = tenant.run("loan", json!({ "amount": 1, "income": 1, "debts": 0, "square_metres": 0 }));
    assert_eq!((&refused["error"]["step"], &refused["error"]["kind"]), (&json!("appraisal"), &json!("worker")));
}
