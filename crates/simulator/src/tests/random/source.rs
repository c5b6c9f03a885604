//! Writes a generated rule as its author would.

use super::tree::{Kind, Node, Rule, Service, Step, Supervision, Test};
use serde_json::{Map, Value, json};

/// The rule and all of its children, by name.
pub fn documents(name: &str, rule: &Rule) -> Vec<(String, Value)> {
    let mut writer = Writer { name, children: Vec::new() };
    let mut document = json!({
        "vars": { "total": "${{ event }}" },
        "steps": writer.list(&rule.steps, Sight::default()),
        "output": "${{ [vars, steps] }}",
    });
    supervise(&mut document, rule.supervision);
    writer.children.push((name.into(), document));
    writer.children
}

struct Writer<'a> {
    name: &'a str,
    children: Vec<(String, Value)>,
}

/// Which variables the steps around this place bind.
#[derive(Clone, Copy, Default)]
struct Sight {
    index: bool,
    item: bool,
    error: bool,
}

impl Sight {
    fn index(self) -> &'static str {
        if self.index { "index" } else { "0" }
    }

    fn digest(self) -> String {
        format!("(vars.total + size(vars) + 2 * size(steps) + {})", self.index())
    }

    fn test(self, Test(divisor): Test) -> String {
        format!("{} % {divisor} != 0", self.digest())
    }

    fn all(self, number: i64) -> String {
        let (item, error) = (if self.item { "item" } else { "0" }, if self.error { "error.kind" } else { "''" });
        wrap(format!("[{number}, vars, steps, {}, {item}, {error}]", self.index()))
    }
}

fn wrap(expression: String) -> String {
    format!("${{{{ {expression} }}}}")
}

fn supervise(owner: &mut Value, Supervision { timeout, retry }: Supervision) {
    if let Some(timeout) = timeout {
        owner["timeout"] = json!(format!("{timeout}h"));
    }
    if let Some((attempts, pause)) = retry {
        owner["retry"] =
            json!({ "attempts": attempts, "backoff": format!("{pause}h"), "max_backoff": format!("{pause}h") });
    }
}

impl Writer<'_> {
    fn list(&mut self, steps: &[Step], sight: Sight) -> Value {
        steps.iter().map(|step| self.step(step, sight)).collect()
    }

    fn branches(&mut self, branches: &[Vec<Step>], sight: Sight) -> Map<String, Value> {
        branches.iter().enumerate().map(|(index, steps)| (format!("b{index}"), self.list(steps, sight))).collect()
    }

    fn step(&mut self, step: &Step, sight: Sight) -> Value {
        let mut source = self.kind(step, sight);
        if step.has_id {
            source["id"] = json!(format!("s{}", step.number));
        }
        if let Some(guard) = step.guard {
            source["if"] = json!(sight.test(guard));
        }
        if !step.undo.is_empty() {
            source["undo"] = self.list(&step.undo, Sight { error: false, ..sight });
        }
        supervise(&mut source, step.supervision);
        source
    }

    fn node(&mut self, node: &Node, nodes: &[Node], sight: Sight) -> Value {
        let mut source = self.step(&node.step, sight);
        if !node.needs.is_empty() {
            let needs = node.needs.iter().map(|need| format!("s{}", nodes[*need].step.number));
            source[if node.needs_any { "needs_any" } else { "needs" }] = needs.collect();
        }
        source
    }

    fn kind(&mut self, Step { number, kind, .. }: &Step, sight: Sight) -> Value {
        let digest = sight.digest();
        match kind {
            Kind::Set(var) => json!({ "set": { var: wrap(format!("({digest} * 3 + {number}) % 1000")) } }),
            Kind::Action(service) => action(*service, sight.all(*number)),
            Kind::Sleep(hours) => json!({ "sleep": wrap(format!("{hours} + {} * 5", sight.index())) + "h" }),
            Kind::Condition(test) => json!({ "condition": sight.test(*test) }),
            Kind::Break(test) => json!({ "break": format!("!({})", sight.test(*test)) }),
            Kind::Stop => json!({ "stop": "enough" }),
            Kind::Fail => json!({ "fail": "no" }),
            Kind::Wait { timeout } => {
                json!({ "wait": { "signal": format!("s{number}"), "if": "data % 2 == 0", "timeout": format!("{timeout}h") } })
            }
            Kind::State => {
                let key = format!("${{{{ execution.id }}}}-{number}");
                json!({ "state": { "key": key, "default": 1, "set": wrap(format!("current + {digest}")) } })
            }
            Kind::Call { rule, waits } => {
                let name = format!("{}-{number}", self.name);
                self.children.extend(documents(&name, rule));
                let output =
                    if *waits { "${{ result == null ? 0 : result[0] }}" } else { "${{ has(result.execution) }}" };
                json!({ "call": { "rule": name, "input": wrap(digest), "wait": waits }, "output": output })
            }
            Kind::Group(steps) => json!({ "steps": self.list(steps, sight) }),
            Kind::Switch(test, then, otherwise) => {
                let first = json!({ "if": sight.test(*test), "steps": self.list(then, sight) });
                json!({ "switch": [first, { "steps": self.list(otherwise, sight) }] })
            }
            Kind::Parallel(branches) => json!({ "parallel": self.branches(branches, sight) }),
            Kind::Race(branches) => json!({ "race": self.branches(branches, sight) }),
            Kind::ForEach { items, concurrency, steps } => {
                let (items, sight) = (
                    (0..*items).map(|index| number + index).collect::<Vec<_>>(),
                    Sight { index: true, item: true, ..sight },
                );
                let steps = self.list(steps, sight);
                json!({ "for_each": { "in": items, "concurrency": concurrency, "steps": steps, "output": wrap(sight.digest()) } })
            }
            Kind::While { most, test, steps } => {
                let sight = Sight { index: true, ..sight };
                json!({ "while": { "if": format!("index < {most} && {}", sight.test(*test)), "steps": self.list(steps, sight) } })
            }
            // Last first, as the order in the file means nothing.
            Kind::Graph(nodes) => {
                json!({ "graph": nodes.iter().rev().map(|node| self.node(node, nodes, sight)).collect::<Value>() })
            }
            Kind::Try { body, catch, finally } => {
                let mut source = json!({ "try": self.list(body, sight) });
                if let Some(catch) = catch {
                    source["catch"] = self.list(catch, Sight { error: true, ..sight });
                }
                if let Some(finally) = finally {
                    source["finally"] = self.list(finally, sight);
                }
                source
            }
        }
    }
}

fn action(service: Service, body: String) -> Value {
    let mut source = json!({ "action": "http.request", "with": { "json": body }, "output": "${{ result.status }}" });
    source["with"]["url"] = match service {
        Service::Answers => json!("http://answers"),
        Service::Refuses => json!("http://refuses"),
        Service::Loses => json!("http://loses"),
        Service::Worker { delay, timeout } => {
            source["callback"] = json!({ "timeout": format!("{timeout}h") });
            source["with"]["headers"] = json!({ "link": "${{ callback.url }}" });
            json!(format!("http://worker/{delay}"))
        }
    };
    source
}
