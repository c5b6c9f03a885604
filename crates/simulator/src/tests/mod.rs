mod actions;
mod callbacks;
mod children;
mod events;
mod flow_control;
mod forks;
mod graphs;
mod kills;
mod limits;
mod loops;
mod races;
mod random;
mod recovery;
mod resumes;
mod schedules;
mod shard;
mod signals;
mod state;
mod steps;
mod supervision;
mod undo;

use crate::{Answer, Story};
use std::time::Duration;
use stepmill_core::Verdict;

const OK: Answer = Answer::EchoAfter(Duration::ZERO);
const REFUSED: Answer = Answer::Refuse(Verdict::Final);

fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

async fn wait(count: u64) {
    tokio::time::sleep(seconds(count)).await;
}

/// In the rule, `SAY(text)` stands for the keys of a call that sends the text, and `ASK(text)` for one to `http://ask`.
fn expand(rule: &str) -> String {
    [("SAY(", "say"), ("ASK(", "ask")].into_iter().fold(rule.into(), |mut rule: String, (mark, host)| {
        while let Some((before, (text, after))) =
            rule.split_once(mark).and_then(|(before, rest)| Some((before, rest.split_once(')')?)))
        {
            rule = format!("{before}action: http.request, with: {{ url: 'http://{host}', json: \"{text}\" }}{after}");
        }
        rule
    })
}

fn story(rule: &str) -> Story {
    Story::of(&expand(rule))
}

/// The [`crate::Ending::course`] that every crash leads to.
fn course(rule: &str) -> String {
    story(rule).through_every_crash().course()
}
