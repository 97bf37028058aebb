//! Names the code of modules that had no debug information when they were recorded.

use std::collections::BTreeSet;
use std::sync::Arc;

use tallyprof_stats::Counter;

use super::corrections::Corrections;
use super::{by_function, moved, narrow, replay};
use crate::breakdown::Breakdown;
use crate::builder::{Frame, Sums};
use crate::definition::Definition;
use crate::ids::{Absorb, Count, FileId, FunctionId, Map, MetricId, ModuleId, Rename, Renaming};
use crate::metric::Detail;
use crate::names::{Names, Source, StackKey, Symbols};
use crate::profile::Profile;

/// The names of a finished profile, open for more.
pub struct NameTable<'a>(&'a mut Names);

impl NameTable<'_> {
    /// Names a module, or finds it.
    pub fn module(&mut self, path: &str, build: &str) -> ModuleId {
        self.0.module(path, build)
    }

    /// Says what its code is named from.
    pub fn named_from(&mut self, module: ModuleId, symbols: Symbols) {
        self.0.modules[module.0 as usize].symbols = symbols;
    }

    /// Names a function.
    pub fn function(&mut self, definition: &Definition<'_>) -> FunctionId {
        self.0.define(definition)
    }

    /// Names a source file.
    pub fn file(&mut self, path: &str) -> FileId {
        self.0.file(path)
    }
}

/// The new names in one module.
struct NewNames {
    /// By address: the physical function, then those inlined there.
    frames: Map<u64, Box<[Frame]>>,
    /// The functions that had no lines, each with what it is now.
    functions: Map<FunctionId, FunctionId>,
}

impl NewNames {
    fn same(&self, function: FunctionId) -> FunctionId {
        self.functions.get(&function).copied().unwrap_or(function)
    }

    fn frames_at(&self, function: FunctionId, address: u64) -> Option<&[Frame]> {
        self.frames.get(&address).filter(|_| self.functions.contains_key(&function)).map(|frames| &frames[..])
    }

    /// Outermost first.
    fn frames_of(&self, node: StackKey) -> impl DoubleEndedIterator<Item = Frame> {
        let frames = self.frames_at(node.function, node.address);
        let unchanged =
            frames.is_none().then(|| Frame { address: node.address, ..self.same(node.function).into() });
        frames.into_iter().flatten().copied().chain(unchanged)
    }

    /// Gives instructions their lines, and tells `saw` of each inlined function and its former host. Returns what those
    /// instructions added up to before, and what they do now.
    fn name_instructions(
        &self,
        breakdown: &mut Breakdown,
        names: &Names,
        mut saw: impl FnMut(FunctionId, FunctionId),
    ) -> [Sums; 2] {
        let [mut before, mut after] = <[Sums; 2]>::default();
        let place = |frame: &Frame| (frame.function, frame.file, frame.line);
        let is_one_line = |one: &u64, next: &u64| {
            self.frames[one].iter().map(place).eq(self.frames[next].iter().map(place))
        };
        let unnamed: Vec<_> = breakdown
            .instructions
            .extract_if(.., |key, _| self.functions.contains_key(&key.line.host) && key.address != 0)
            .collect();
        for (key, [each]) in unnamed {
            let (addresses, each) = (Vec::from_iter(key.addresses()), narrow(each.get()));
            before.add_instructions(&[key.line.host.into()], &addresses, each, names);
            for line in addresses.chunk_by(is_one_line) {
                let frames = &self.frames[&line[0]];
                after.add_instructions(frames, line, each, names);
                frames[1..].iter().for_each(|frame| saw(frame.function, key.line.host));
            }
        }
        after.move_instructions_to(breakdown);
        [before, after]
    }
}

impl Profile {
    /// Names a module's code anew, from better symbols than it had. `frames_at` gives the physical function at an
    /// address, then those inlined there. A function at whose entry they have no name stays as it is: a debug file
    /// lacks the linkage stubs. Functions get new IDs, and modules keep theirs.
    ///
    /// All sums become what they would have been with those names. So do spreads, but for those that depend on inlined
    /// frames and are over several runs, ranks or threads: they keep only their sums.
    pub fn name_later(
        &mut self,
        module: ModuleId,
        has_name: impl Fn(u64) -> bool,
        mut frames_at: impl FnMut(u64, &mut NameTable<'_>) -> Box<[Frame]>,
    ) {
        let is_unnamed = |&(_, source): &(FunctionId, &Source)| source.symbol_keys.is_empty();
        let unnamed = self.functions_in(module).filter(is_unnamed);
        let entries: Map<_, _> = unnamed
            .filter_map(|(function, source)| Some((function, source.entry.filter(|&at| has_name(at))?)))
            .collect();
        let addresses = self.addresses_in(&entries);
        let frames: Map<_, _> =
            addresses.into_iter().map(|at| (at, frames_at(at, &mut NameTable(&mut self.names)))).collect();
        let functions = entries.iter().map(|(&old, entry)| (old, frames[entry][0].function)).collect();
        let new = NewNames { frames, functions };
        let mut corrections = self.name_costs(&new);
        corrections.joined = self.move_sources(&new, &entries);
        self.restack(|names, node| {
            let add = |parent, Frame { function, address, .. }| {
                let address = if names.may_be_renamed(function) { address } else { 0 };
                Some(names.stack(StackKey { parent, function, address }))
            };
            new.frames_of(node).fold(node.parent, add).expect("a node has a frame")
        });
        let mut named = Profile::default();
        let renaming =
            named.names.absorb_as(&self.names, self.names.modules.keys(), |function| new.same(function));
        named.absorb(self, &renaming);
        corrections.apply(&mut named, |function| function.renamed(&renaming));
        *self = named;
    }

    fn addresses_in(&self, entries: &Map<FunctionId, u64>) -> BTreeSet<u64> {
        let on_stacks = self
            .names
            .stacks
            .keys()
            .filter(|node| entries.contains_key(&node.function))
            .map(|node| node.address);
        let keys = self.breakdowns.values().flat_map(|breakdown| breakdown.instructions.keys());
        let of_costs =
            keys.filter(|key| entries.contains_key(&key.line.host)).flat_map(|key| key.addresses());
        on_stacks.chain(of_costs).filter(|&address| address != 0).chain(entries.values().copied()).collect()
    }

    /// Moves the costs of arcs, lines and instructions. Returns what must change for functions.
    fn name_costs(&mut self, new: &NewNames) -> Corrections {
        let functions = (0..self.names.functions.len() as u32).map(|at| new.same(FunctionId(at)).0).collect();
        let (same, mut corrections) = (Renaming { functions, ..Renaming::default() }, Corrections::default());
        let mut inlined = Map::default();
        for (&key, breakdown) in &mut self.breakdowns {
            let (names, metric) = (&self.names, key.0.0);
            let counted = new.name_instructions(breakdown, names, |function, host| {
                _ = inlined.insert((metric, function), host)
            });
            let sums = match names.metrics[metric.0 as usize].detail {
                Detail::Stacks => [
                    replay(breakdown, names, by_function),
                    replay(breakdown, names, |it| new.frames_of(it).rev()),
                ],
                _ => counted,
            };
            corrections.add(
                key,
                -1,
                sums[0].functions().map(|(function, amounts)| (new.same(function), amounts)),
            );
            corrections.add(key, 1, sums[1].functions());
            let [before, after] = sums.map(Sums::into_breakdown);
            shift(&mut breakdown.arcs, [&before.arcs, &after.arcs], &same);
            shift(&mut breakdown.lines, [&before.lines, &after.lines], &same);
        }
        inlined.into_iter().for_each(|((metric, function), host)| self.measure_as(metric, function, host));
        corrections
    }

    /// An inlined function was measured where its host was.
    fn measure_as(&mut self, metric: MetricId, function: FunctionId, host: FunctionId) {
        let Profile { names, runs, ranks, kept_runs, open_jobs, .. } = self;
        let all_totals = kept_runs.iter_mut().chain(open_jobs.values_mut().map(|job| &mut job.totals));
        for coverage in
            all_totals.filter_map(|totals| totals.coverage.get_mut(&metric)).filter(|it| !it.everywhere)
        {
            coverage.functions.insert(function, coverage.includes(host, names));
        }
        for counts in [runs, ranks].into_iter().filter_map(|over| over.coverage.get_mut(&metric)) {
            let also = counts.of(host, names).saturating_sub(counts.everywhere.0);
            counts.functions.extend((also > 0).then_some((function, [Count(also), Count(0)])));
        }
    }

    /// Hands what was known of each function to its successor. Returns those that succeed several.
    fn move_sources(&mut self, new: &NewNames, entries: &Map<FunctionId, u64>) -> Vec<FunctionId> {
        let mut predecessors = Map::<FunctionId, Vec<FunctionId>>::default();
        new.functions
            .iter()
            .for_each(|(&old, &function)| predecessors.entry(function).or_default().push(old));
        for (&function, olds) in &predecessors {
            let is_whole = |old: &&FunctionId| self.names.source(function).entry == Some(entries[*old]);
            let first = *olds.iter().find(is_whole).unwrap_or(&olds[0]);
            // A cold part has no calls, and so says nothing of whether those were counted.
            olds.iter().filter(|&&old| old != first).for_each(|&old| self.forget_coverage(old));
            let mut codes = olds.iter().filter_map(|&old| self.names.source(old).code.as_deref());
            let code = codes.next().cloned().map(|mut code| {
                code.pieces.extend(codes.flat_map(|other| other.pieces.iter().cloned()));
                code.pieces.sort();
                Arc::new(code)
            });
            let reasons = self.names.source(first).why_uncounted.clone();
            let source = &mut self.names.functions[function.0 as usize];
            source.code = code.or(source.code.take());
            source.why_uncounted.extend(reasons);
        }
        predecessors.into_iter().filter(|(_, olds)| olds.len() > 1).map(|(function, _)| function).collect()
    }

    fn forget_coverage(&mut self, function: FunctionId) {
        let all_totals =
            self.kept_runs.iter_mut().chain(self.open_jobs.values_mut().map(|job| &mut job.totals));
        all_totals
            .flat_map(|totals| totals.coverage.values_mut())
            .for_each(|it| _ = it.functions.remove(&function));
        let all_counts = self.runs.coverage.values_mut().chain(self.ranks.coverage.values_mut());
        all_counts.for_each(|it| _ = it.functions.swap_remove(&function));
    }
}

/// Renames a table's keys, takes off what they had before, and adds what they have after.
fn shift<K: Rename, const N: usize>(
    table: &mut Map<K, [Counter; N]>,
    [before, after]: [&Map<K, [Counter; N]>; 2],
    same: &Renaming,
) where
    [Counter; N]: Absorb,
{
    *table = moved(table, same);
    table.absorb(after, same);
    for (key, amounts) in moved(before, same) {
        let Some(left) = table.get_mut(&key) else { continue };
        *left =
            std::array::from_fn(|part| Counter::new(left[part].get().saturating_sub(amounts[part].get())));
        if left.iter().all(|amount| amount.get() == 0) {
            table.swap_remove(&key);
        }
    }
}
