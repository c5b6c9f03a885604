//! Rules of every kind of step, nested at random.

use crate::Story;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

pub struct Generator {
    random: StdRng,
    steps: usize,
    with_once: bool,
}

impl Generator {
    pub fn rule(seed: u64, with_once: bool) -> String {
        let mut generator = Self { random: StdRng::seed_from_u64(seed), steps: 0, with_once };
        let steps = generator.list(3, "total");
        json!({ "steps": steps, "output": "${{ [vars, steps] }}" }).to_string()
    }

    /// Each concurrent part adds to a var of its own, so that every order gives the same result.
    fn list(&mut self, depth: u32, var: &str) -> Vec<Value> {
        (0..self.random.random_range(1..4)).map(|_| self.step(depth, var)).collect()
    }

    fn step(&mut self, depth: u32, var: &str) -> Value {
        self.steps += 1;
        let (name, value) = (format!("s{}", self.steps), format!("vars.?{var}.orValue(0)"));
        let test = format!("{value} % {} != 1", self.random.random_range(2..5));
        let mut step = match self.random.random_range(0..if depth == 0 { 6 } else { 11 }) {
            0 | 1 => json!({ "set": { var: format!("${{{{ ({value} * 3 + {}) % 1000 }}}}", self.steps) } }),
            2 | 3 => {
                let once = self.with_once && self.random.random_bool(0.3);
                let with = json!({ "url": if once { "http://once" } else { "http://plain" }, "json": format!("${{{{ {value} }}}}") });
                json!({ "action": "http.request", "once": once, "with": with })
            }
            4 => json!({ "sleep": format!("{}ms", [5, 300, 20_000][self.random.random_range(0..3)]) }),
            5 => json!({ "condition": test }),
            6 => json!({ "steps": self.list(depth - 1, var) }),
            7 => {
                json!({ "switch": [{ "if": test, "steps": self.list(depth - 1, var) }, { "steps": self.list(depth - 1, var) }] })
            }
            8 | 9 => {
                json!({ "parallel": { "a": self.list(depth - 1, var), "b": self.list(depth - 1, &format!("v{name}")) } })
            }
            _ => {
                let concurrency = self.random.random_range(1..4);
                let var = if concurrency == 1 { var.to_string() } else { format!("v{name}") };
                let (items, steps) = (vec![0; self.random.random_range(0..4)], self.list(depth - 1, &var));
                let output = format!("${{{{ index + vars.?{var}.orValue(0) }}}}");
                json!({ "for_each": { "in": items, "concurrency": concurrency, "steps": steps, "output": output } })
            }
        };
        if self.random.random_bool(0.4) {
            step["id"] = json!(name);
        }
        if self.random.random_bool(0.15) {
            step["if"] = json!(test);
        }
        step
    }
}

/// `STEPMILL_SEEDS=FIRST..END` replaces the usual ones.
pub fn seeds(usual: u64) -> impl Iterator<Item = u64> {
    let chosen = std::env::var("STEPMILL_SEEDS").ok().map(|range| {
        let (first, end) = range.split_once("..").expect("STEPMILL_SEEDS is FIRST..END");
        first.parse().unwrap()..end.parse().unwrap()
    });
    chosen.unwrap_or(0..usual).inspect(|seed| println!("seed {seed}"))
}

#[test]
fn a_random_rule_ends_the_same_after_a_crash_at_any_point() {
    for seed in seeds(12) {
        Story::of(&Generator::rule(seed, false)).through_every_crash().output();
    }
}
