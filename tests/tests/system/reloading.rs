//! `serve --rules` follows its folder.

use crate::harness::{Backend, Deployment, on_both_backends, wait_until};
use serde_json::json;
use std::fs;
use std::os::unix::fs::symlink;

on_both_backends!(changes_are_applied_and_a_bad_or_missing_file_takes_nothing_away);

fn saying(word: &str) -> String {
    format!("steps:\n  - set: {{ n: 1 }}\noutput: {word}\n")
}

fn changes_are_applied_and_a_bad_or_missing_file_takes_nothing_away(backend: Backend) {
    let deployment = Deployment::new(backend);
    let at = |name: &str| deployment.folder.join("rules").join(name);
    // As Kubernetes mounts a ConfigMap: the file is a link into a linked folder, which an update swaps.
    let mount = |word: &str| {
        fs::create_dir_all(at(&format!("..{word}"))).unwrap();
        fs::write(at(&format!("..{word}/mounted.yaml")), saying(word)).unwrap();
        symlink(format!("..{word}"), at("..data_tmp")).unwrap();
        fs::rename(at("..data_tmp"), at("..data")).unwrap();
    };
    mount("one");
    symlink("..data/mounted.yaml", at("mounted.yaml")).unwrap();
    fs::write(at("edited.yaml"), saying("one")).unwrap();
    fs::write(at("gone.yaml"), saying("one")).unwrap();
    let server = deployment.serve(&["--rules", at("").to_str().unwrap()]);
    let tenant = server.tenant("default");
    let version = |rule: &str| tenant.get(&format!("/v1/rules/{rule}")).json()["version"].take();

    fs::write(at("edited.yaml~"), saying("two")).unwrap();
    fs::rename(at("edited.yaml~"), at("edited.yaml")).unwrap();
    wait_until("the renamed file is applied", || version("edited") == 2);

    fs::write(at("edited.yaml"), saying("three").replace("set:", "sett:")).unwrap();
    fs::remove_file(at("gone.yaml")).unwrap();
    fs::write(at("added.yaml"), saying("one")).unwrap();
    mount("two");
    wait_until("the good files are applied", || version("mounted") == 2 && version("added") == 1);
    assert!(server.log().contains("edited.yaml:2:5"));
    let outputs = ["edited", "gone", "mounted"].map(|rule| tenant.run(rule, json!({}))["output"].take());
    assert_eq!(outputs, ["two", "one", "two"]);

    tenant.put_rule("added", &saying("through the API"));
    fs::write(at("edited.yaml"), saying("three")).unwrap();
    wait_until("the mended file is applied", || version("edited") == 3);
    assert_eq!(version("added"), 2);
}
