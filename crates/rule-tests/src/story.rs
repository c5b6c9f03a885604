//! The histories of a test's executions, for the report of a failure.

use crate::world::{Run, World};
use std::time::Duration;
use stepmill_core::history::{Entry, decode_page};
use stepmill_rule::reading::excerpt;

const MOST_EXECUTIONS: usize = 5;
const MOST_ENTRIES: usize = 40;

/// A paragraph for each of the newest executions.
pub fn tell(world: &World) -> impl Iterator<Item = String> {
    let older = world.runs.len().saturating_sub(MOST_EXECUTIONS);
    let note = (older > 0).then(|| format!("  ({older} earlier executions are left out)\n"));
    note.into_iter().chain(world.runs[older..].iter().map(|run| history(world, run)))
}

fn history(world: &World, run: &Run) -> String {
    let (execution, history) = (&run.execution, &run.execution.history);
    let pages = history.unwritten.iter().chain([&history.tail]);
    let mut entries = Vec::from_iter(pages.flat_map(|page| decode_page(page).expect("the core wrote it")));
    entries.extend(execution.running_steps().map(|entry| Entry { started_us: world.now_us, ..entry }));
    let is_cut = entries.len() > MOST_ENTRIES || history.pages > 1;
    entries.drain(..entries.len().saturating_sub(MOST_ENTRIES));

    let rows = Vec::from_iter(entries.iter().map(|entry| cells(run, entry, world.began_us)));
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or_default();
    let (times, steps) = (width(0), width(1));
    let object = execution.object.as_ref().map(|object| format!(" for {object}")).unwrap_or_default();
    let mut text = format!("  history of {}{object}, which is {}:\n", run.rule.id, execution.state.as_str());
    if is_cut {
        text += "    ...\n";
    }
    for [time, step, status, detail] in &rows {
        text += format!("    {time:times$}  {step:steps$}  {status:9}  {detail}").trim_end();
        text += "\n";
    }
    text
}

fn cells(run: &Run, entry: &Entry, began_us: i64) -> [String; 4] {
    let elapsed = Duration::from_millis((entry.started_us + entry.duration_us - began_us) as u64 / 1000);
    let mut step = run.step(entry.step).name().to_string();
    if !entry.pass.is_empty() {
        step += &format!(", pass {:?}", entry.pass);
    }
    if entry.attempt > 1 {
        step += &format!(", attempt {}", entry.attempt);
    }
    let detail = match &entry.failure {
        Some(failure) => format!("{}: {}", failure.kind.as_str(), failure.message),
        None if entry.output.is_null() => String::new(),
        None => entry.output.to_json(),
    };
    let status = format!("{:?}", entry.status).to_lowercase();
    [format!("+{}", humantime::format_duration(elapsed)), step, status, excerpt(&detail)]
}
