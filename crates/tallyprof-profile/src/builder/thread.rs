//! Credits a thread's samples and counts to functions, stacks, arcs and lines.

use std::hash::Hash;

use tallyprof_stats::Counter;

use crate::amounts::{Amounts, LEAF, OWN, PARTS, SELF, TOTAL};
use crate::breakdown::{ArcKey, Breakdown, InstructionKey, LineKey};
use crate::definition::{Kind, Placeholder};
use crate::ids::{FileId, FunctionId, Map, Scope, SiteId, StackId};
use crate::names::{Names, StackKey};

/// Mutual recursion makes new stacks for ever. Past this many nodes, new ones are stored shortened.
const STACK_NODES: usize = 250_000;
/// Past this many, new ones are stored without their addresses.
const NODES_WITH_ADDRESSES: usize = 100_000;

/// One level of a sampled stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Frame {
    /// A physical function, or one that was inlined into the frame before.
    pub function: FunctionId,
    /// The file of the code that was running in it.
    pub file: Option<FileId>,
    /// The line of that code, or 0.
    pub line: u32,
    /// Where that code is in its module's file, or 0. For a caller it is within the call instruction.
    pub address: u64,
}

impl Frame {
    /// One whose address is not known.
    pub fn new(function: FunctionId, file: Option<FileId>, line: u32) -> Frame {
        Frame { function, file, line, address: 0 }
    }
}

impl From<FunctionId> for Frame {
    fn from(function: FunctionId) -> Frame {
        Frame::new(function, None, 0)
    }
}

/// What one thread has done so far. Hand it to [`RunBuilder::end_thread`](crate::RunBuilder::end_thread) when it ends.
#[derive(Debug, Default)]
pub struct ThreadCosts(pub(super) Map<Scope, Sums>);

impl ThreadCosts {
    /// Whether it has done nothing.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Multiplies all that it has done, for a file that shows its unit only midway.
    pub fn scale(&mut self, factor: u64) {
        for Sums { functions, stacks, arcs, lines, instructions, .. } in self.0.values_mut() {
            let by_pair = arcs.values_mut().flatten().chain(lines.values_mut().flatten());
            let single = stacks.values_mut().chain(instructions.values_mut()).flatten();
            for sum in functions.values_mut().flatten().chain(single).chain(by_pair) {
                sum.amount = sum.amount.saturating_mul(factor);
            }
        }
    }
}

/// It takes each event once, so that recursion counts once.
#[derive(Clone, Copy, Debug, Default)]
struct Sum {
    amount: u64,
    latest_event: u64,
}

impl Sum {
    fn add(&mut self, event: u64, amount: u64) {
        if std::mem::replace(&mut self.latest_event, event) != event {
            self.amount = self.amount.saturating_add(amount);
        }
    }
}

/// Of one metric, laid out as [`Amounts`] and [`Breakdown`] are.
#[derive(Debug, Default)]
pub(crate) struct Sums {
    events: u64,
    functions: Map<FunctionId, [Sum; PARTS]>,
    stacks: Map<StackId, [Sum; 1]>,
    arcs: Map<ArcKey, [Sum; 2]>,
    lines: Map<LineKey, [Sum; 3]>,
    instructions: Map<InstructionKey, [Sum; 1]>,
    pub sites: Map<SiteId, u64>,
    pub sizes: Map<(SiteId, u8), u64>,
    /// Samples that wait for names, by their node among the run's pending stacks.
    pub pending: Map<u32, u64>,
}

/// `frame` is one of `frames`, which are a physical function and those inlined into it.
fn line_key(frames: &[Frame], &Frame { function, file, line, .. }: &Frame) -> LineKey {
    LineKey { host: frames[0].function, function, file, line }
}

impl Sums {
    pub fn add_to_function(&mut self, function: FunctionId, amounts: Amounts) {
        self.events += 1;
        let sums = self.functions.entry(function).or_default();
        sums.iter_mut().zip(amounts).for_each(|(sum, amount)| sum.add(self.events, amount));
    }

    pub fn add_to_arc(&mut self, arc: ArcKey, amount: u64) {
        if amount > 0 {
            self.events += 1;
            self.arcs.entry(arc).or_default().iter_mut().for_each(|sum| sum.add(self.events, amount));
        }
    }

    /// `frames` has the outermost first. Returns whether the stack was stored shortened.
    pub fn add_sample(&mut self, frames: &[Frame], amount: u64, names: &mut Names) -> bool {
        self.credit(frames, amount, names);
        let (stack, is_pruned) = stack_of(frames, names);
        stack.into_iter().for_each(|stack| self.stacks.entry(stack).or_default()[0].add(self.events, amount));
        is_pruned
    }

    /// The same, but for the stack itself.
    pub fn credit(&mut self, frames: &[Frame], amount: u64, names: &Names) {
        self.events += 1;
        let (event, mut outer, mut own, mut physical) = (self.events, None::<LineKey>, None, None);
        for (index, &Frame { function, file, line, .. }) in frames.iter().enumerate() {
            // Direct recursion has credited all of this by its third level.
            if index >= 2 && frames[index - 2..index] == [frames[index]; 2] {
                continue;
            }
            let inlined = names.key(function).kind == Kind::Inlined;
            let host = outer.filter(|_| inlined).map_or(function, |outer| outer.host);
            let here = LineKey { host, function, file, line };
            own = names.source(function).is_own.then_some(here).or(own);
            physical = physical.filter(|_| inlined).or(Some(here));
            self.functions.entry(function).or_default()[TOTAL].add(event, amount);
            self.lines.entry(here).or_default()[1].add(event, amount);
            let Some(outer) = outer.replace(here) else { continue };
            self.arcs.entry((outer.function, function)).or_default()[1].add(event, amount);
            if !inlined {
                self.arcs.entry((outer.host, function)).or_default()[0].add(event, amount);
            }
        }
        let (Some(line), Some(own), Some(last)) = (outer, own.or(physical), frames.last()) else { return };
        self.end_in(line, own, amount);
        if last.address != 0 && names.key(last.function).module.is_some() {
            let key = InstructionKey { line, address: last.address, lengths: 0 };
            self.instructions.entry(key).or_default()[0].add(event, amount);
        }
    }

    fn end_in(&mut self, line: LineKey, own: LineKey, amount: u64) {
        self.lines[&line][0].add(self.events, amount);
        self.lines[&own][2].add(self.events, amount);
        for (function, part) in [(line.host, SELF), (line.function, LEAF), (own.function, OWN)] {
            self.functions.entry(function).or_default()[part].add(self.events, amount);
        }
    }

    /// `frames` are a physical function and those inlined into it. Without instructions, its lines get 0.
    pub fn add_instructions(&mut self, frames: &[Frame], mut addresses: &[u64], each: u64, names: &Names) {
        let Some(line) = frames.last().map(|frame| line_key(frames, frame)) else { return };
        self.add_to_line(frames, each.saturating_mul(addresses.len() as u64), names);
        while let Some(key) = InstructionKey::take(line, &mut addresses) {
            self.instructions.entry(key).or_default()[0].add(self.events, each);
        }
    }

    pub fn add_to_line(&mut self, frames: &[Frame], amount: u64, names: &Names) {
        let line_of = |frame| line_key(frames, frame);
        let Some(line) = frames.last().map(line_of) else { return };
        self.events += 1;
        let event = self.events;
        frames.iter().for_each(|frame| self.lines.entry(line_of(frame)).or_default()[1].add(event, amount));
        if amount > 0 {
            let own = frames.iter().rfind(|frame| names.source(frame.function).is_own);
            self.end_in(line, line_of(own.unwrap_or(&frames[0])), amount);
        }
    }

    /// Adds what another metric cost in the same stacks.
    pub fn add_stacks_of(&mut self, part: &Sums) {
        fn add<K: Hash + Eq + Copy, const N: usize>(sums: &mut Map<K, [Sum; N]>, more: &Map<K, [Sum; N]>) {
            for (&key, more) in more {
                let sums = sums.entry(key).or_insert([Sum::default(); N]);
                sums.iter_mut()
                    .zip(more)
                    .for_each(|(sum, more)| sum.amount = sum.amount.saturating_add(more.amount));
            }
        }
        add(&mut self.functions, &part.functions);
        add(&mut self.stacks, &part.stacks);
        add(&mut self.arcs, &part.arcs);
        add(&mut self.lines, &part.lines);
        add(&mut self.instructions, &part.instructions);
    }

    pub fn functions(&self) -> impl Iterator<Item = (FunctionId, Amounts)> {
        self.functions.iter().map(|(&function, sums)| (function, sums.map(|sum| sum.amount)))
    }

    pub fn clear_functions(&mut self) {
        self.functions.clear();
    }

    pub fn move_instructions_to(&mut self, breakdown: &mut Breakdown) {
        add_all(std::mem::take(&mut self.instructions), &mut breakdown.instructions);
    }

    pub fn into_breakdown(self) -> Breakdown {
        let mut breakdown = Breakdown::default();
        self.add_to(&mut breakdown);
        breakdown
    }

    /// Adds all but the functions.
    pub fn add_to(self, breakdown: &mut Breakdown) {
        add_all(self.stacks, &mut breakdown.stacks);
        add_all(self.arcs, &mut breakdown.arcs);
        add_all(self.lines, &mut breakdown.lines);
        add_all(self.instructions, &mut breakdown.instructions);
        self.sizes
            .into_iter()
            .for_each(|(key, amount)| breakdown.sizes.entry(key).or_default()[0].add(amount));
        self.sites
            .into_iter()
            .for_each(|(site, amount)| breakdown.sites.entry(site).or_default()[0].add(amount));
    }
}

fn add_all<K: Hash + Eq, const N: usize>(sums: Map<K, [Sum; N]>, totals: &mut Map<K, [Counter; N]>) {
    for (key, sums) in sums {
        let counters = totals.entry(key).or_insert([Counter::default(); N]);
        counters.iter_mut().zip(sums).for_each(|(counter, sum)| counter.add(sum.amount));
    }
}

/// The node for `frames`, and whether it stands for a shortened stack.
pub(super) fn stack_of(frames: &[Frame], names: &mut Names) -> (Option<StackId>, bool) {
    let mut node = None;
    for (depth, frame) in frames.iter().enumerate() {
        let bare = StackKey::new(node, frame.function);
        let placed = StackKey { address: frame.address, ..bare };
        let has_room = |most, key| names.stacks.len() < most || names.stacks.contains_key(&key);
        // Nothing else would name a placeholder's address.
        let most_placed =
            if names.key(frame.function).module.is_some() { NODES_WITH_ADDRESSES } else { STACK_NODES };
        let is_placed =
            frame.address != 0 && names.may_be_renamed(frame.function) && has_room(most_placed, placed);
        if is_placed || has_room(STACK_NODES, bare) {
            node = Some(names.stack(if is_placed { placed } else { bare }));
            continue;
        }
        // From the root, so that shortened stacks cannot multiply with the nodes that exist.
        let physical = |frame: &Frame| names.key(frame.function).kind != Kind::Inlined;
        let innermost =
            frames[frames.iter().rposition(physical).unwrap_or(depth)..].iter().map(|it| it.function);
        let functions = [names.placeholder(Placeholder::Pruned)].into_iter().chain(innermost);
        return (
            functions.fold(None, |parent, function| Some(names.stack(StackKey::new(parent, function)))),
            true,
        );
    }
    (node, false)
}
