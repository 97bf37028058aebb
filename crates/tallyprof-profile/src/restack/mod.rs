//! Changes the stacks of a finished profile, and the figures that follow from them.

mod corrections;
mod later_names;
mod own;

pub use self::later_names::NameTable;
use crate::breakdown::Breakdown;
use crate::builder::{Frame, Sums};
use crate::ids::{Absorb, Map, Rename, Renaming, StackId};
use crate::names::{Names, StackKey};
use crate::profile::Profile;

impl Profile {
    /// Makes the call tree anew. `image` gets each node, with the image of its parent, and gives its own.
    pub(crate) fn restack(&mut self, mut image: impl FnMut(&mut Names, StackKey) -> StackId) {
        let mut renaming = Renaming::default();
        for node in std::mem::take(&mut self.names.stacks).into_keys() {
            let node = StackKey { parent: node.parent.renamed(&renaming), ..node };
            renaming.stacks.push(image(&mut self.names, node).0);
        }
        self.move_stacks(&renaming);
    }

    fn move_stacks(&mut self, renaming: &Renaming) {
        for breakdown in self.breakdowns.values_mut() {
            let old = std::mem::take(&mut breakdown.stacks);
            breakdown.stacks.absorb(&old, renaming);
        }
        self.timeline.iter_mut().for_each(|track| *track = track.renamed(renaming));
    }

    /// Readers know stacks by function.
    pub(crate) fn forget_addresses_of_stacks(&mut self) {
        if self.names.stacks.keys().any(|node| node.address != 0) {
            self.restack(|names, node| names.stack(StackKey { address: 0, ..node }));
        }
    }
}

/// What a breakdown's stacks add up to, with `frames` for each node, innermost first.
fn replay<F: Iterator<Item = Frame>>(
    breakdown: &Breakdown,
    names: &Names,
    frames: impl Fn(StackKey) -> F,
) -> Sums {
    let (mut sums, mut stack) = (Sums::default(), Vec::new());
    for (&leaf, [amount]) in &breakdown.stacks {
        stack.clear();
        stack.extend(names.nodes_from(leaf).flat_map(&frames).map(|frame| Frame { address: 0, ..frame }));
        stack.reverse();
        sums.credit(&stack, narrow(amount.get()), names);
    }
    sums
}

fn by_function(node: StackKey) -> std::iter::Once<Frame> {
    std::iter::once(node.function.into())
}

fn narrow(amount: u128) -> u64 {
    amount.try_into().unwrap_or(u64::MAX)
}

fn moved<K: Rename, V: Absorb>(table: &Map<K, V>, renaming: &Renaming) -> Map<K, V> {
    let mut moved = Map::default();
    moved.absorb(table, renaming);
    moved
}
