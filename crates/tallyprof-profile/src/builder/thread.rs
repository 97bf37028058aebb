//! Credits a thread's samples and counts to functions, stacks, arcs and lines.

use std::hash::Hash;

use tallyprof_stats::Counter;

use crate::breakdown::{ArcKey, Breakdown, InstructionKey, LineKey};
use crate::definition::{Kind, Placeholder};
use crate::ids::{FileId, FunctionId, Map, Scope, SiteId, StackId};
use crate::names::Names;
use crate::totals::Amounts;

/// Mutual recursion makes new stacks for ever. Past this many nodes, new ones are stored shortened.
const STACK_NODES: usize = 200_000;

/// One level of a sampled stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Frame {
    /// A physical function, or one that was inlined into the frame before.
    pub function: FunctionId,
    /// The file of the code that was running in it.
    pub file: Option<FileId>,
    /// The line of that code, or 0.
    pub line: u32,
}

impl From<FunctionId> for Frame {
    fn from(function: FunctionId) -> Frame {
        Frame { function, file: None, line: 0 }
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
            let by_pair = arcs.values_mut().chain(lines.values_mut()).flatten();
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
pub(super) struct Sums {
    events: u64,
    functions: Map<FunctionId, [Sum; 3]>,
    stacks: Map<StackId, [Sum; 1]>,
    arcs: Map<ArcKey, [Sum; 2]>,
    lines: Map<LineKey, [Sum; 2]>,
    instructions: Map<InstructionKey, [Sum; 1]>,
    pub sites: Map<SiteId, u64>,
    pub sizes: Map<(SiteId, u8), u64>,
}

/// `frame` is one of `frames`, which are a physical function and those inlined into it.
fn line_key(frames: &[Frame], &Frame { function, file, line }: &Frame) -> LineKey {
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
        self.events += 1;
        let (event, mut outer) = (self.events, None::<LineKey>);
        for (index, &Frame { function, file, line }) in frames.iter().enumerate() {
            // Direct recursion has credited all of this by its third level.
            if index >= 2 && frames[index - 2..index] == [frames[index]; 2] {
                continue;
            }
            let inlined = names.key(function).kind == Kind::Inlined;
            let host = outer.filter(|_| inlined).map_or(function, |outer| outer.host);
            let here = LineKey { host, function, file, line };
            self.functions.entry(function).or_default()[2].add(event, amount);
            self.lines.entry(here).or_default()[1].add(event, amount);
            let Some(outer) = outer.replace(here) else { continue };
            self.arcs.entry((outer.function, function)).or_default()[1].add(event, amount);
            if !inlined {
                self.arcs.entry((outer.host, function)).or_default()[0].add(event, amount);
            }
        }
        let Some(leaf) = outer else { return false };
        self.lines[&leaf][0].add(event, amount);
        self.functions[&leaf.host][0].add(event, amount);
        self.functions[&leaf.function][1].add(event, amount);
        let (stack, is_pruned) = stack_of(frames, names);
        stack.into_iter().for_each(|stack| self.stacks.entry(stack).or_default()[0].add(event, amount));
        is_pruned
    }

    /// `frames` are a physical function and those inlined into it. Without instructions, its lines get 0.
    pub fn add_instructions(&mut self, frames: &[Frame], mut addresses: &[u64], each: u64) {
        let Some(line) = frames.last().map(|frame| line_key(frames, frame)) else { return };
        self.add_to_line(frames, each.saturating_mul(addresses.len() as u64));
        while let Some(key) = InstructionKey::take(line, &mut addresses) {
            self.instructions.entry(key).or_default()[0].add(self.events, each);
        }
    }

    pub fn add_to_line(&mut self, frames: &[Frame], amount: u64) {
        let line_of = |frame| line_key(frames, frame);
        let Some(line) = frames.last().map(line_of) else { return };
        self.events += 1;
        let event = self.events;
        frames.iter().for_each(|frame| self.lines.entry(line_of(frame)).or_default()[1].add(event, amount));
        if amount > 0 {
            self.lines[&line][0].add(event, amount);
            self.functions.entry(line.host).or_default()[0].add(event, amount);
            self.functions.entry(line.function).or_default()[1].add(event, amount);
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
    }

    pub fn functions(&self) -> impl Iterator<Item = (FunctionId, Amounts)> {
        self.functions.iter().map(|(&function, sums)| (function, sums.map(|sum| sum.amount)))
    }

    pub fn clear_functions(&mut self) {
        self.functions.clear();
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
        if names.stacks.len() < STACK_NODES || names.stacks.contains_key(&(node, frame.function)) {
            node = Some(names.stack((node, frame.function)));
            continue;
        }
        // From the root, so that shortened stacks cannot multiply with the nodes that exist.
        let physical = |frame: &Frame| names.key(frame.function).kind != Kind::Inlined;
        let innermost =
            frames[frames.iter().rposition(physical).unwrap_or(depth)..].iter().map(|it| it.function);
        let functions = [names.placeholder(Placeholder::Pruned)].into_iter().chain(innermost);
        return (functions.fold(None, |parent, function| Some(names.stack((parent, function)))), true);
    }
    (node, false)
}
