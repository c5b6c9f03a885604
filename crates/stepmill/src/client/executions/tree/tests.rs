use super::*;
use serde_json::json;

fn time(ms: u64) -> String {
    format!("2027-03-01T09:00:{:02}.{:03}Z", ms / 1000, ms % 1000)
}

fn item(name: &str, kind: &str, pass: &[u64], status: &str, ms: std::ops::Range<u64>) -> Value {
    let (step, path) = name.split_once('@').unwrap_or((name, name));
    json!({
        "step": step, "path": path, "type": kind, "pass": pass, "status": status,
        "started_at": time(ms.start), "ended_at": (status != "RUNNING").then(|| time(ms.end)),
        "error": (status == "FAILED").then(|| json!({ "message": "no", "kind": "fail" })),
    })
}

fn drawn(waiting: Value, items: &[Value]) -> String {
    let mut tree = Tree::of(&json!({ "started_at": time(0), "waiting": waiting }));
    items.iter().for_each(|item| tree.add(item));
    format!("\n{}", tree.draw())
}

#[test]
fn steps_nest_by_path_with_their_attempts_and_waits() {
    let items = [
        item("steps[0]", "switch", &[], "COMPLETED", 0..0),
        item("post@steps[0].switch[1].steps[0]", "action", &[], "FAILED", 1..5),
        item("post@steps[0].switch[1].steps[0]", "action", &[], "COMPLETED", 1005..1500),
        item("route@steps[0]", "end", &[], "COMPLETED", 1500..1500),
        item("steps[1].race.a.b[0]", "set", &[], "SKIPPED", 1502..1502),
        item("reply@steps[1].race.z[0]", "wait", &[], "RUNNING", 1501..1501),
        item("steps[1]", "race", &[], "RUNNING", 1500..1500),
    ];
    let waiting = json!([{ "step": "reply", "path": "steps[1].race.z[0]", "for": "signal", "signal": "done" }]);
    let expected = "
STEP                  TYPE    START   TOOK     RESULT
✓ route               switch  +0.0ms  1.50s
└─ case 1                     +1.0ms  1.50s
   └─ ✓ post          action  +1.0ms  1.50s
      ├─ ✗ attempt 1          +1.0ms  4.0ms    no (fail)
      └─ ✓ attempt 2          +1.00s  495.0ms
… [1]                 race    +1.50s           running
├─ z                          +1.50s
│  └─ … reply         wait    +1.50s           waits for signal done
└─ a.b                        +1.50s  0.0ms
   └─ - [0]           set     +1.50s  0.0ms    skipped
";
    assert_eq!(drawn(waiting, &items), expected);
}

#[test]
fn a_group_fails_with_its_step_and_an_undo_adds_no_time_to_its_own() {
    let items = [
        item("book@steps[0]", "set", &[], "COMPLETED", 0..1),
        item("steps[1]", "steps", &[], "COMPLETED", 1..1),
        item("slow@steps[1].steps[0]", "timeout", &[], "FAILED", 1..600),
        item("slow@steps[1].steps[0]", "wait", &[], "CANCELLED", 1..600),
        item("steps[0].undo[0]", "set", &[], "COMPLETED", 601..602),
    ];
    let expected = "
STEP         TYPE   START     TOOK     RESULT
✓ book       set    +0.0ms    1.0ms
└─ undo             +601.0ms  1.0ms
   └─ ✓ [0]  set    +601.0ms  1.0ms
✗ [1]        steps  +1.0ms    599.0ms  no (fail)
└─ ✗ slow    wait   +1.0ms    599.0ms  no (fail)
";
    assert_eq!(drawn(json!([]), &items), expected);
}

#[test]
fn a_long_loop_is_folded_but_for_its_ends_and_failures() {
    let status = |pass| if pass == 3 { "FAILED" } else { "COMPLETED" };
    let pass = |pass| item("steps[0].for_each.steps[0]", "set", &[pass], status(pass), pass..pass + 1);
    let mut items = Vec::from_iter((0..1000).map(pass));
    items.push(item("steps[0]", "for_each", &[], "COMPLETED", 0..1000));
    let expected = "
STEP                  TYPE      START     TOOK   RESULT
✓ [0]                 for_each  +0.0ms    1.00s
├─ pass 0                       +0.0ms    1.0ms
│  └─ ✓ [0]           set       +0.0ms    1.0ms
├─ pass 1                       +1.0ms    1.0ms
│  └─ ✓ [0]           set       +1.0ms    1.0ms
├─ pass 2                       +2.0ms    1.0ms
│  └─ ✓ [0]           set       +2.0ms    1.0ms
├─ pass 3                       +3.0ms    1.0ms
│  └─ ✗ [0]           set       +3.0ms    1.0ms  no (fail)
├─ ⋮ 994 more passes
├─ pass 998                     +998.0ms  1.0ms
│  └─ ✓ [0]           set       +998.0ms  1.0ms
└─ pass 999                     +999.0ms  1.0ms
   └─ ✓ [0]           set       +999.0ms  1.0ms
";
    assert_eq!(drawn(json!([]), &items), expected);
}
