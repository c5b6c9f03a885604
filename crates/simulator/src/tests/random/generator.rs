//! Makes cases at random, and keeps those whose outcome does not hang on a tie.

use super::interpreter::{self, Expected};
use super::tree::{Case, Hour, Kind, NEVER, Node, Rule, Service, Step, Supervision, Test};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

pub const LONGEST: Hour = 24;
pub const LAST_INPUT: Hour = 100;

pub fn case(seed: u64) -> (Case, Expected) {
    let mut generator = Generator { random: StdRng::seed_from_u64(seed), steps: 0, signals: Vec::new() };
    loop {
        generator.steps = 0;
        let rule = generator.rule(3, true);
        let kill = if generator.chance(0.2) { generator.random.random_range(1..LAST_INPUT) } else { NEVER };
        let mut signals = std::mem::take(&mut generator.signals);
        signals.sort();
        let case = Case { rule, signals, kill };
        if let Some(expected) =
            interpreter::interpret(&case).filter(|expected| (3..150).contains(&expected.calls.len()))
        {
            return (case, expected);
        }
    }
}

struct Generator {
    random: StdRng,
    steps: i64,
    signals: Vec<(Hour, String, i64)>,
}

/// What may stand at a place in the rule.
#[derive(Clone)]
struct Place {
    depth: u32,
    var: String,
    may_break: bool,
    is_in_undo: bool,
    /// No other pass or child runs this same step meanwhile, so it has its signals and its `state` to itself.
    is_alone: bool,
}

impl Generator {
    fn chance(&mut self, chance: f64) -> bool {
        self.random.random_bool(chance)
    }

    fn span(&mut self) -> Hour {
        self.random.random_range(1..=LONGEST)
    }

    fn test(&mut self) -> Test {
        Test(self.random.random_range(2..6))
    }

    fn rule(&mut self, depth: u32, is_alone: bool) -> Rule {
        let place = Place { depth, var: "total".into(), may_break: false, is_in_undo: false, is_alone };
        Rule { steps: self.list(&place), supervision: self.supervision(0.08) }
    }

    fn supervision(&mut self, chance: f64) -> Supervision {
        let timeout = self.chance(chance).then(|| 2 * self.span());
        Supervision { timeout, retry: self.chance(chance).then(|| (self.random.random_range(2..4), self.span())) }
    }

    fn plain(&mut self, kind: Kind) -> Step {
        self.steps += 1;
        Step {
            number: self.steps,
            kind,
            has_id: false,
            guard: None,
            supervision: Supervision::default(),
            undo: Vec::new(),
        }
    }

    fn list(&mut self, place: &Place) -> Vec<Step> {
        let mut steps: Vec<_> = (0..self.random.random_range(1..4)).map(|_| self.step(place)).collect();
        if self.chance(0.6) {
            steps.push(self.plain(Kind::Action(Service::Answers)));
        }
        steps
    }

    /// Starts with a sleep, which keeps it out of step with what runs beside it.
    fn delayed_list(&mut self, place: &Place) -> Vec<Step> {
        let sleep = Kind::Sleep(self.span());
        std::iter::once(self.plain(sleep)).chain(self.list(place)).collect()
    }

    fn with_own_var(&mut self, place: &Place, chance: f64) -> Place {
        self.steps += 1;
        Place { var: if self.chance(chance) { format!("v{}", self.steps) } else { place.var.clone() }, ..place.clone() }
    }

    fn branches(&mut self, place: &Place) -> Vec<Vec<Step>> {
        let count = self.random.random_range(2..4);
        let branch = |_| {
            let place = self.with_own_var(place, 0.5);
            self.delayed_list(&place)
        };
        (0..count).map(branch).collect()
    }

    fn step(&mut self, place: &Place) -> Step {
        let kind = if place.depth > 0 && self.chance(0.55) { self.compound(place) } else { self.simple(place) };
        self.dressed(kind, place)
    }

    fn dressed(&mut self, kind: Kind, place: &Place) -> Step {
        let mut step = self.plain(kind);
        if matches!(step.kind, Kind::Wait { .. }) {
            for _ in 0..self.random.random_range(0..4) {
                let (hour, data) = (self.random.random_range(0..LAST_INPUT), self.random.random_range(0..100));
                self.signals.push((hour, format!("s{}", step.number), data));
            }
        }
        step.guard = self.chance(0.15).then(|| self.test());
        if matches!(step.kind, Kind::Stop | Kind::Fail) {
            return step;
        }
        step.has_id = self.chance(0.5);
        if !matches!(step.kind, Kind::Action(_)) {
            step.supervision = self.supervision(0.1);
        }
        // A crash in a refused call would leave it in doubt, and only then is it undone.
        if !place.is_in_undo && !matches!(step.kind, Kind::Action(Service::Refuses)) && self.chance(0.2) {
            let inside = Place {
                depth: place.depth.min(1) * u32::from(self.chance(0.3)),
                may_break: false,
                is_in_undo: true,
                ..place.clone()
            };
            let inside = self.with_own_var(&inside, 1.0);
            step.undo = self.delayed_list(&inside);
        }
        step
    }

    fn simple(&mut self, place: &Place) -> Kind {
        match self.random.random_range(0..40) {
            0..9 => Kind::Set(place.var.clone()),
            9..13 => Kind::Sleep(self.span()),
            13..16 => Kind::Condition(self.test()),
            16..22 if place.may_break => Kind::Break(self.test()),
            22 if !place.is_in_undo => Kind::Stop,
            23 | 24 => Kind::Fail,
            25..28 if place.is_alone => Kind::Wait { timeout: 2 * self.span() },
            28 | 29 if place.is_alone => Kind::State,
            30 => Kind::Action(Service::Refuses),
            31 => Kind::Action(Service::Loses),
            32..34 => Kind::Action(Service::Worker { delay: self.span(), timeout: self.span() + 12 }),
            _ => Kind::Action(Service::Answers),
        }
    }

    fn compound(&mut self, place: &Place) -> Kind {
        let inside = &Place { depth: place.depth - 1, ..place.clone() };
        let in_loop = &Place { may_break: true, ..inside.clone() };
        let count = self.random.random_range(0..4);
        match self.random.random_range(0..14) {
            0 => Kind::Group(self.list(inside)),
            1 => Kind::Switch(self.test(), self.list(inside), self.list(inside)),
            2 | 3 => Kind::Parallel(self.branches(inside)),
            4 => Kind::Race(self.branches(inside)),
            5 => Kind::ForEach { items: count, concurrency: 1, steps: self.list(in_loop) },
            6 => {
                let place = self.with_own_var(&Place { is_alone: false, ..inside.clone() }, 1.0);
                Kind::ForEach {
                    items: count,
                    concurrency: self.random.random_range(2..4),
                    steps: self.delayed_list(&place),
                }
            }
            7 => Kind::While { most: count, test: Test(7), steps: self.list(in_loop) },
            8 | 9 => Kind::Graph((0..2 + count as usize).map(|index| self.node(index, inside)).collect()),
            10 => Kind::Call { rule: self.rule(inside.depth, false), waits: self.chance(0.8) },
            _ => {
                let (body, catch) = (self.list(inside), self.chance(0.6).then(|| self.list(inside)));
                let in_finally = Place { may_break: false, ..inside.clone() };
                let finally = (catch.is_none() || self.chance(0.5)).then(|| self.list(&in_finally));
                Kind::Try { body, catch, finally }
            }
        }
    }

    fn node(&mut self, index: usize, place: &Place) -> Node {
        let place = self.with_own_var(place, 0.5);
        let kind = if self.chance(0.7) { Kind::Group(self.delayed_list(&place)) } else { self.simple(&place) };
        // Those that others need have an id, and a step that never ends well has none.
        let kind = if matches!(kind, Kind::Stop | Kind::Fail) { Kind::Condition(Test(2)) } else { kind };
        let step = Step { has_id: true, ..self.dressed(kind, &place) };
        Node { step, needs: (0..index).filter(|_| self.chance(0.5)).collect(), needs_any: self.chance(0.4) }
    }
}
