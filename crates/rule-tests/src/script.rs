//! Plays a script, up to the first line that does not hold.

use crate::comparison::Comparison;
use crate::file::{Expectation, Line};
use crate::view;
use crate::world::{Stop, World};
use stepmill_rule::reading::{Complaint, Finding};

pub struct Miss {
    pub finding: Finding,
    /// What was expected, beside what was found.
    pub table: Option<String>,
}

pub fn play(world: &mut World, script: &[Line]) -> Result<(), Miss> {
    let mut refusal = None;
    for (place, line) in script.iter().enumerate() {
        let (at, order) = match line {
            Line::Order(at, order) => (*at, order),
            Line::Expect(expectation) => {
                check(world, expectation, refusal.take())?;
                continue;
            }
        };
        let is_foreseen =
            matches!(script.get(place + 1), Some(Line::Expect(next)) if next.pattern.get("refused").is_some());
        let complaint = match world.obey(order) {
            Ok(()) => continue,
            Err(Stop::Refused(reason)) if is_foreseen => {
                refusal = Some(reason);
                continue;
            }
            Err(Stop::Refused(reason)) => Complaint::new(reason)
                .help("if that is as it should be, follow this line with `expect: { refused: TEXT }`"),
            Err(Stop::Broken(complaint)) => complaint,
        };
        return Err(Miss { finding: complaint.at(at), table: None });
    }
    Ok(())
}

fn check(world: &World, expectation: &Expectation, refusal: Option<String>) -> Result<(), Miss> {
    if let Some(at) = expectation.of_execution.filter(|_| world.started.is_empty()) {
        let help = "`send` an event that a trigger's `if` lets through, or expect `executions: 0`";
        return Err(Miss { finding: Complaint::new("no execution has started").help(help).at(at), table: None });
    }
    let comparison = Comparison::new(&expectation.pattern, &view::of(world, refusal, expectation.lists_executions()));
    comparison.first_difference().map_or(Ok(()), |finding| Err(Miss { finding, table: Some(comparison.table()) }))
}
