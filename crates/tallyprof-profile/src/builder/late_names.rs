//! Gives the samples that were held back their names.

use super::run::RunBuilder;
use super::thread::Frame;
use crate::definition::Placeholder;
use crate::facts::Fact;
use crate::ids::FunctionId;
use crate::names::StackKey;

const OVERFLOWED: &str = "too many samples waited for the names of code made at run time, so later ones show it as [unknown]; \
                          record in periods with --every, or with a lower -F";

impl RunBuilder {
    /// A frame that [`RunBuilder::name_pending`] will name by `key`. It must not be the only one of its stack if that may drop it.
    pub fn pending_frame(&mut self, key: u64) -> Frame {
        let function = self.placeholder(Placeholder::Unknown);
        self.pending.unknown = Some(function);
        Frame { address: key.saturating_add(1), ..function.into() }
    }

    /// Names those frames, once all threads have ended. One for which `name` gives `None` is left out of its stacks.
    pub fn name_pending(&mut self, mut name: impl FnMut(u64, &mut RunBuilder) -> Option<FunctionId>) {
        let Some(unknown) = self.pending.unknown else { return };
        let held = self.pending.nodes.keys().map(|(_, frame)| (frame.function, frame.address));
        let in_time = self.profile.names.stacks.keys().map(|node| (node.function, node.address));
        let waiting: Vec<_> =
            held.chain(in_time).filter(|&(function, key)| function == unknown && key != 0).collect();
        for (_, key) in waiting {
            if !self.pending.named.contains_key(&key) {
                let function = name(key - 1, self);
                self.pending.named.insert(key, function);
            }
        }
        for (mut thread, process, name, number) in std::mem::take(&mut self.pending.threads) {
            for (&(_, phase), sums) in &mut thread.0 {
                for (leaf, amount) in std::mem::take(&mut sums.pending) {
                    let is_pruned =
                        sums.add_sample(&self.pending.frames(leaf), amount, &mut self.profile.names);
                    self.pruned += u64::from(is_pruned && phase.is_none());
                }
            }
            self.end_thread(thread, &process, &name, number);
        }
    }

    /// The timeline has placed its stacks already.
    pub(super) fn finish_pending(&mut self) {
        let Some(unknown) = self.pending.unknown else { return };
        self.name_pending(|_, _| Some(unknown));
        self.pending.has_overflowed.then(|| self.fact(Fact::Warning, OVERFLOWED));
        let named = &self.pending.named;
        if !self.profile.timeline.is_empty() {
            self.profile.restack(|names, node| {
                match named.get(&node.address).filter(|_| node.function == unknown) {
                    None => names.stack(node),
                    Some(None) => node.parent.unwrap_or_else(|| names.stack(StackKey::new(None, unknown))),
                    Some(&Some(function)) => names.stack(StackKey::new(node.parent, function)),
                }
            });
        }
    }
}
