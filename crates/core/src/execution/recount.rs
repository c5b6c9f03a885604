//! The byte counts are kept step by step. Debug builds hold them against a count of the whole tree.

use super::{Execution, Kind, Status};
use crate::decide::{SIGNAL_KEY_BYTES, SIGNAL_OVERHEAD_BYTES};

/// A recount after every step of a longer execution would take quadratic time.
const MOST_PARTS: u32 = 1000;

impl Execution {
    pub(crate) fn check_counts(&self) {
        let counts = &self.counts;
        if self.state.has_ended() || counts.steps + counts.branches + (self.signal_keys.len() as u32) < MOST_PARTS {
            let kept = (counts.state_bytes, counts.item_bytes, counts.input_bytes);
            assert_eq!(kept, self.recount(), "the state, item and input bytes of {}", self.id);
        }
    }

    fn recount(&self) -> (usize, usize, usize) {
        let signals = self.signals.values().flatten().map(|data| data.size() + SIGNAL_OVERHEAD_BYTES);
        let undos = self.undos.iter().map(|undo| undo.locals.size());
        let mut state = signals.chain(undos).sum::<usize>() + self.signal_keys.len() * SIGNAL_KEY_BYTES;
        let (mut items, mut inputs) = (0, 0);
        for branch in self.branches.values() {
            state += branch.locals.size() + branch.undo.as_ref().map_or(0, |undo| undo.locals.size());
            if let Status::Calling { input, .. } | Status::AwaitingChild { input, .. } = &branch.status {
                inputs += input.size();
            }
            let Some(open) = branch.open() else { continue };
            state += open.merged.size() + open.output_bytes();
            match &open.kind {
                Kind::Passes { items: list, .. } => items += list.size(),
                Kind::Graph { nodes } => {
                    state +=
                        nodes.keys().filter_map(|node| open.node_locals(*node)).map(|node| node.size()).sum::<usize>();
                }
                _ => {}
            }
        }
        (state, items, inputs)
    }
}
