//! Actions, answered by mocks.

use super::{Stop, Work, World};
use crate::file::HttpMock;
use std::time::{Duration, UNIX_EPOCH};
use stepmill_actions::mocked_http::{self, Fate, Reply};
use stepmill_core::{BranchId, SignedLink, Signer, StepStatus};
use stepmill_rule::reading::Complaint;
use stepmill_rule::{Name, Step, StepKind, Value};

/// Makes links that a test can spell out.
struct Links<'a>(&'a Step);

impl Signer for Links<'_> {
    fn url(&self, link: &SignedLink) -> String {
        let path = match link {
            SignedLink::Callback { .. } => format!("callbacks/{}", self.0.name()),
            SignedLink::Signal { name, data: Value::Null, .. } => format!("signals/{name}"),
            SignedLink::Signal { name, data, .. } => format!("signals/{name}?data={}", data.to_json()),
        };
        format!("https://stepmill.test/{path}")
    }
}

impl<'a> World<'a> {
    pub(super) fn call(&mut self, run: usize, branch: BranchId) -> Result<(), Stop> {
        let (rule, execution) = (self.runs[run].rule, &self.runs[run].execution);
        let made = execution.pending_call(rule, branch).zip(execution.entry(branch, StepStatus::Running));
        let Some((pending, entry)) = made else { return Ok(()) };
        let step = self.runs[run].step(entry.step);
        let StepKind::Action(action) = &step.kind else { unreachable!("only an action makes a call") };
        let ticket = action.callback.map(|_| pending.ticket);
        let secrets = action.secrets.iter().map(|name| (name.clone(), self.secret(name))).collect();
        let result = match pending.reveal(rule, secrets, &Links(step)) {
            Ok(call) => {
                self.note_call(run, entry, call.input.clone(), ticket);
                let now = UNIX_EPOCH + Duration::from_micros(self.now_us as u64);
                match self.mock([step.name(), &action.name]) {
                    Some(HttpMock { fate, message }) => mocked_http::attempt(&call, fate, message.as_deref(), now),
                    None if ticket.is_some() => {
                        let accepted = Reply::new(202, None, &Value::Null).expect("202 is a status");
                        mocked_http::attempt(&call, &Fate::Answered(accepted), None, now)
                    }
                    None => {
                        let message = format!("the step `{}` calls {}, and has no mock", step.name(), action.name);
                        let key = step.id.as_ref().unwrap_or(&action.name);
                        let help = format!("add `{key}: {{ output: {{}} }}` under `mocks`");
                        return Err(Stop::Broken(Complaint::new(message).help(help)));
                    }
                }
            }
            Err(failure) => Err(failure),
        };
        self.work.push_back((run, Work::Answer(branch, result)));
        Ok(())
    }

    fn mock(&mut self, names: [&Name; 2]) -> Option<&'a HttpMock> {
        let named = |name| self.settings.iter().find_map(|setting| setting.mocks.actions.get_key_value(name));
        let mock = names.into_iter().find_map(named)?;
        Some(self.next_of(mock))
    }

    fn secret(&self, name: &Name) -> String {
        let given = self.settings.iter().find_map(|setting| setting.secrets.get(name));
        given.cloned().unwrap_or_else(|| format!("secret-{name}"))
    }
}
