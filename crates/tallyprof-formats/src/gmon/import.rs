//! Makes a run of each gmon.out.

use rustc_hash::{FxHashMap, FxHashSet};
use tallyprof_profile::{Fact, Frame, FunctionId, GraphBuilder, Placeholder, Profile, Statistic};
use tallyprof_symbolize::Symbolizer;

use super::data::{Gmon, HOOKS, PcHistogram};
use super::fit::GmonReader;
use crate::Map;
use crate::call_graph::{CallGraph, Edge};
use crate::error::{Fault, Position};
use crate::format::{Batch, Context};
use crate::input::Input;

const ESTIMATE: &str = "gmon.out has no stacks, so total time is an estimate that takes all calls of a function \
    to cost the same, and time in shared libraries is missing; `tallyprof record` measures both";
const BLOCKS: &str = "the counts of basic blocks are left out; `tallyprof gprof -l -C` lists them";

pub(super) fn start<'a>(context: &'a Context<'_>) -> Result<Box<dyn Batch + 'a>, Fault> {
    let remedy = "name the program that wrote it with --exe";
    let needs_exe = || Fault::at(Position::Whole, "a gmon.out holds only addresses", remedy);
    let reader = GmonReader::new(context.program()?.ok_or_else(needs_exe)?);
    let mut builder = GraphBuilder::default();
    let symbolizer = Symbolizer::new(&reader.program.path, &reader.program.binary.identity(), &mut builder);
    let (hooks, stripped) = (Hooks::of(&reader), reader.lack_of_names());
    let (functions, frames, nodes) = Default::default();
    Ok(Box::new(Importer { reader, symbolizer, builder, hooks, stripped, functions, frames, nodes }))
}

/// Which functions count their calls, as a rule and the entries of its exceptions.
struct Hooks {
    are_usual: bool,
    exceptions: Vec<u64>,
}

impl Hooks {
    /// Where the code cannot tell, every function is taken to count.
    fn of(reader: &GmonReader<'_>) -> Hooks {
        let binary = &reader.program.binary;
        let hooked = binary.callers_of_imports(&HOOKS);
        if hooked.is_empty() {
            return Hooks { are_usual: true, exceptions: Vec::new() };
        }
        let mut others = binary.entries();
        others.retain(|entry| hooked.binary_search(entry).is_err());
        let are_usual = others.len() <= hooked.len();
        Hooks { are_usual, exceptions: if are_usual { others } else { hooked } }
    }
}

struct Importer<'a> {
    reader: GmonReader<'a>,
    symbolizer: Symbolizer,
    builder: GraphBuilder,
    hooks: Hooks,
    stripped: Option<String>,
    /// By address.
    functions: FxHashMap<u64, FunctionId>,
    frames: FxHashMap<u64, Box<[Frame]>>,
    /// The functions of the present run, with their self time.
    nodes: Map<FunctionId, f64>,
}

impl Batch for Importer<'_> {
    fn add(&mut self, input: &mut Input) -> Result<(), Fault> {
        let (gmon, mut warnings) = self.reader.read(input)?;
        if let Some(unit) =
            gmon.histograms.iter().map(|it| it.shape.unit_name()).find(|unit| unit != "seconds")
        {
            let problem = format!("its histogram counts {unit:?}, and a profile holds time");
            return Err(Fault::at(Position::Whole, problem, "show it with `tallyprof gprof`"));
        }
        let (is_timed, is_counted) = (!gmon.histograms.is_empty(), !gmon.arcs.is_empty());
        gmon.histograms.iter().for_each(|histogram| self.add_samples(histogram));
        self.add_calls(&gmon);
        warnings.extend(self.stripped.clone());
        warnings.extend(is_timed.then(|| ESTIMATE.to_owned()));
        warnings.extend((!gmon.blocks.is_empty()).then(|| BLOCKS.to_owned()));
        warnings.extend(self.reader.program.binary.problems());
        warnings.iter().for_each(|warning| self.builder.fact(Fact::Warning, warning));
        self.builder.fact(Fact::Sampler, "gmon.out");
        self.builder.end_run(is_timed, is_counted && self.hooks.are_usual);
        Ok(())
    }

    fn finish(self: Box<Self>) -> Profile {
        self.builder.finish()
    }
}

impl Importer<'_> {
    fn function(&mut self, address: u64) -> FunctionId {
        if let Some(&function) = self.functions.get(&address) {
            return function;
        }
        let GmonReader { program, code, .. } = &self.reader;
        let function = match code.piece_at(address).map(|index| &code.pieces[index]) {
            None => self.builder.placeholder(Placeholder::Unknown),
            Some(piece) if piece.symbol.as_deref().is_some_and(|symbol| HOOKS.contains(&symbol)) => {
                self.builder.placeholder(Placeholder::Overhead)
            }
            Some(piece) => self.symbolizer.function(&program.binary, piece.entry, &mut self.builder),
        };
        self.functions.insert(address, function);
        function
    }

    fn node(&mut self, address: u64) -> usize {
        let function = self.function(address);
        let entry = self.nodes.entry(function);
        let node = entry.index();
        entry.or_default();
        node
    }

    fn add_samples(&mut self, histogram: &PcHistogram) {
        let rate = u128::from(histogram.shape.rate);
        let (mut samples, mut all_ns, mut parts) = (0u64, 0u64, Vec::new());
        for bin in histogram.true_bins() {
            let ns = u128::from(bin.count) * 1_000_000_000 / rate;
            let left =
                bin.divide(&self.reader.code.pieces, |it| &it.range, |_, at, steps| parts.push((at, steps)));
            // A bin that holds any code was hit there, and not in the gap beside it.
            let width = match parts.is_empty() {
                true => parts.push_mut((bin.steps.start * 2, left)).1,
                false => bin.steps.end - bin.steps.start - left,
            };
            let (mut steps_so_far, mut given) = (0, 0);
            for (address, steps) in parts.drain(..) {
                steps_so_far += u128::from(steps);
                let due = (ns * steps_so_far / u128::from(width)) as u64;
                self.add_sample(address, due - given);
                given = due;
            }
            (samples, all_ns) = (samples + bin.count, all_ns.saturating_add(given));
        }
        self.builder.account(Statistic::Samples, samples);
        for statistic in [Statistic::SampledNs, Statistic::UncheckedNs, Statistic::StacklessNs] {
            self.builder.account(statistic, all_ns);
        }
        self.builder.account(Statistic::SamplingRate, histogram.shape.rate.into());
    }

    fn add_sample(&mut self, address: u64, ns: u64) {
        let (node, function) = (self.node(address), self.function(address));
        self.nodes[node] += ns as f64;
        let frames = self.frames.entry(address).or_insert_with(|| {
            self.symbolizer.frames_in(function, &self.reader.program.binary, address, &mut self.builder)
        });
        self.builder.sample(frames, ns);
    }

    fn add_calls(&mut self, gmon: &Gmon) {
        let mut edges = Vec::with_capacity(gmon.arcs.len());
        for arc in gmon.arcs.iter().filter(|arc| arc.calls > 0) {
            let (caller, callee) = (self.node(arc.from), self.node(arc.to));
            edges.push(Edge { caller, callee, calls: arc.calls.into(), measured: None });
        }
        let graph = CallGraph::new(self.nodes.len(), edges);
        let (functions, own): (Vec<_>, Vec<_>) = self.nodes.drain(..).unzip();
        let times = graph.times(&own, |_| true);
        for (edge, share) in graph.edges.iter().zip(&times.edges) {
            let (caller, callee) = (functions[edge.caller], functions[edge.callee]);
            self.builder.calls(caller, callee, edge.calls as u64, (share.total() + 0.5) as u64);
        }
        for ((&function, calls), share) in functions.iter().zip(&graph.calls).zip(&times.nodes) {
            // It ran, so its calls went uncounted: it has no hook, or a library called it, as one does `main`.
            let calls = (calls.outer > 0).then(|| (calls.outer + calls.inner).try_into().unwrap_or(u64::MAX));
            self.builder.totals(function, calls, (share.children + 0.5) as u64);
        }
        if !gmon.arcs.is_empty() {
            self.add_exceptions(&functions);
        }
    }

    fn add_exceptions(&mut self, seen: &[FunctionId]) {
        let mut seen: FxHashSet<_> = seen.iter().copied().collect();
        for index in 0..self.hooks.exceptions.len() {
            let function = self.function(self.hooks.exceptions[index]);
            if seen.insert(function) {
                self.builder.totals(function, (!self.hooks.are_usual).then_some(0), 0);
            }
        }
    }
}
