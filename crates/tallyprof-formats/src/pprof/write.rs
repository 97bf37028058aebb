//! Writes a gzipped pprof file.

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use prost::Message;
use rustc_hash::FxHashMap;
use tallyprof_profile::metrics::{ALLOCATED, WALL};
use tallyprof_profile::{
    Detail, Figures, Function, FunctionId, Kind, Method, MetricFigures, Stack, Statistic,
};

use super::values::{EXACT_HEAP, type_name, unit_name, without_stacks};
use super::wire::{self, ValueType};
use crate::Map;
use crate::exported::ExportError;

/// A self cost that has yet to be given to a stack, by line. The last is given first.
type Lines = Vec<(u32, u128)>;

struct Writer<'a> {
    figures: &'a Figures,
    profile: wire::Profile,
    metrics: Vec<MetricFigures<'a>>,
    /// By stack: a value for each metric.
    samples: Map<Vec<u64>, Vec<i64>>,
    texts: FxHashMap<&'a str, u64>,
    mappings: FxHashMap<&'a str, u64>,
    functions: FxHashMap<FunctionId, u64>,
    /// By the IDs of their functions, innermost first, and the line in the innermost.
    locations: FxHashMap<(Vec<u64>, u32), u64>,
}

/// A sample type for each metric. `main` is the default one.
pub(crate) fn write<'a>(
    figures: &'a Figures,
    main: MetricFigures<'a>,
    comment: Option<&'static str>,
) -> Result<Vec<u8>, ExportError> {
    let mut metrics = figures.metrics();
    metrics.retain(|metric| metric.is_measured() && metric.adds_up());
    metrics.sort_by_key(|metric| metric.detail);
    if metrics.iter().any(|metric| metric.sum() > i64::MAX as u128) {
        return Err(ExportError::TooLarge("pprof"));
    }
    let (profile, samples, texts, mappings, functions, locations) = Default::default();
    let mut writer = Writer { figures, profile, metrics, samples, texts, mappings, functions, locations };
    writer.describe(main, comment);
    writer.add_mappings();
    for (column, metric) in writer.metrics.clone().into_iter().enumerate() {
        match metric.detail {
            Detail::Stacks => writer.add_stacks(column),
            Detail::Pairs => figures.arcs().into_iter().for_each(|arc| {
                let amount = metric.of_arc(arc, false).unwrap_or(0);
                writer.add_functions(&[arc.callee, arc.caller], column, amount);
            }),
            _ => figures.functions().for_each(|function| {
                let amount = metric.over_ranks(function).self_cost.map_or(0, |it| it.sum());
                writer.add_functions(&[function], column, amount);
            }),
        }
    }
    writer.profile.samples =
        writer.samples.into_iter().map(|(locations, values)| wire::Sample { locations, values }).collect();
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    let packed = encoder.write_all(&writer.profile.encode_to_vec()).and_then(|()| encoder.finish());
    Ok(packed.expect("a vector takes any bytes"))
}

impl<'a> Writer<'a> {
    fn text(&mut self, text: &'a str) -> u64 {
        *self.texts.entry(text).or_insert_with(|| {
            self.profile.strings.push(text.to_owned());
            self.profile.strings.len() as u64 - 1
        })
    }

    fn value_type(&mut self, metric: MetricFigures<'a>) -> ValueType {
        ValueType {
            name: self.text(type_name(metric.declaration())),
            unit: self.text(unit_name(metric.unit)),
        }
    }

    fn describe(&mut self, main: MetricFigures<'a>, comment: Option<&'static str>) {
        let (figures, metrics) = (self.figures, self.metrics.clone());
        self.text("");
        self.profile.sample_types = metrics.iter().map(|&metric| self.value_type(metric)).collect();
        let main = metrics.first().copied().filter(|_| !main.is_measured()).unwrap_or(main);
        let main_type = self.value_type(main);
        // pprof cannot merge files without the period's type.
        (self.profile.default_sample_type, self.profile.period_type) = (main_type.name, Some(main_type));
        let is_cpu = main.name == figures.cpu().name;
        let rate = figures.statistic(Statistic::SamplingRate).filter(|&rate| rate > 0 && is_cpu);
        self.profile.period = rate.map_or(main.period, |rate| (1_000_000_000 / rate) as u64);
        self.profile.started_unix_ns = figures.run_starts().next().unwrap_or(0);
        let wall = figures.run_metrics().find(|it| it.metric.name == WALL.name).map(|it| it.summary);
        let wall_ns = wall.filter(|it| it.count() == figures.runs()).map_or(0, |it| it.sum());
        self.profile.duration_ns = i64::try_from(wall_ns).unwrap_or(0) as u64;
        let heap = metrics
            .iter()
            .any(|it| it.agrees_with(&ALLOCATED) && it.method == Method::Exact)
            .then_some(EXACT_HEAP);
        self.profile.comments = figures
            .warnings()
            .iter()
            .map(String::as_str)
            .chain(comment)
            .chain(heap)
            .map(|it| self.text(it))
            .collect();
        for metric in metrics.iter().filter(|it| ![Detail::Stacks, Detail::Pairs].contains(&it.detail)) {
            self.profile.comments.push(self.profile.strings.len() as u64);
            self.profile.strings.push(without_stacks(&metric.label));
        }
    }

    /// The program comes first. Everything is named already, so no address is needed.
    fn add_mappings(&mut self) {
        let figures = self.figures;
        let (programs, others): (Vec<_>, Vec<_>) =
            figures.modules().partition(|it| figures.executables().any(|name| name == it.0));
        for (name, builds) in programs.into_iter().chain(others) {
            let id = self.mappings.len() as u64 + 1;
            self.mappings.insert(name, id);
            let builds: Vec<_> = builds.iter().map(String::as_str).collect();
            let (path, build_id) =
                (self.text(name), self.text(if let [only] = builds[..] { only } else { "" }));
            let [has_functions, has_files, has_lines, has_inlined_frames] = [true; 4];
            let named =
                wire::Mapping { has_functions, has_files, has_lines, has_inlined_frames, ..<_>::default() };
            self.profile.mappings.push(wire::Mapping { id, path, build_id, ..named });
        }
    }

    /// A profile knows a cost by stack and by line, but not by both. So each function's lines are dealt
    /// out over its stacks, which keeps both totals exact.
    fn add_stacks(&mut self, column: usize) {
        let mut lines = FxHashMap::<_, Lines>::default();
        for line in self.metrics[column].lines().filter(|line| line.self_cost > 0) {
            // pprof takes a line's file from its function.
            let number = line.line.filter(|_| line.file == line.function.file()).unwrap_or(0);
            lines.entry((line.host.id(), line.function.id())).or_default().push((number, line.self_cost));
        }
        let stacks = self.metrics[column].stacks();
        // By node: its location without a line, and the node that called its physical function.
        let mut places: Vec<(u64, Option<usize>)> = Vec::with_capacity(stacks.len());
        for (node, stack) in stacks.iter().enumerate() {
            let (functions, caller) = inlined_chain(&stacks, node);
            places.push((self.location(&functions, 0), caller));
            let own = lines.entry((functions[functions.len() - 1].id(), stack.function.id())).or_default();
            let mut left = stack.self_cost;
            while left > 0 {
                let (line, cost) = deal(own, left);
                let callers =
                    std::iter::successors(caller, |&node| places[node].1).map(|node| places[node].0);
                let locations = [self.location(&functions, line)].into_iter().chain(callers).collect();
                self.add_sample(locations, column, cost);
                left -= cost;
            }
        }
    }

    /// `functions` are physical, and innermost first.
    fn add_functions(&mut self, functions: &[Function<'a>], column: usize, amount: u128) {
        if amount > 0 {
            let locations = functions.iter().map(|&function| self.location(&[function], 0)).collect();
            self.add_sample(locations, column, amount);
        }
    }

    fn add_sample(&mut self, locations: Vec<u64>, column: usize, amount: u128) {
        let value = &mut self.samples.entry(locations).or_insert_with(|| vec![0; self.metrics.len()])[column];
        *value = value.saturating_add(amount.try_into().unwrap_or(i64::MAX));
    }

    /// `functions` are innermost first.
    fn location(&mut self, functions: &[Function<'a>], line: u32) -> u64 {
        let ids: Vec<_> = functions.iter().map(|&function| self.function(function)).collect();
        let module = functions[functions.len() - 1].module();
        let mapping = module.and_then(|module| self.mappings.get(module)).copied().unwrap_or(0);
        *self.locations.entry((ids, line)).or_insert_with_key(|(ids, _)| {
            let numbers = std::iter::once(line.into()).chain(std::iter::repeat(0));
            let lines =
                ids.iter().zip(numbers).map(|(&function, line)| wire::Line { function, line }).collect();
            let id = self.profile.locations.len() as u64 + 1;
            self.profile.locations.push(wire::Location { id, mapping, address: 0, lines });
            id
        })
    }

    fn function(&mut self, function: Function<'a>) -> u64 {
        if let Some(&id) = self.functions.get(&function.id()) {
            return id;
        }
        let (name, path) = (self.text(function.name()), self.text(function.file().unwrap_or("")));
        let id = self.profile.functions.len() as u64 + 1;
        // Without a symbol, pprof leaves the name alone. With one it would cut off a C++ function's parameters.
        self.profile.functions.push(wire::Function { id, name, symbol: 0, path });
        self.functions.insert(function.id(), id);
        id
    }
}

/// The functions from a node up to its physical one, and the node before that.
fn inlined_chain<'a>(stacks: &[Stack<'a>], mut node: usize) -> (Vec<Function<'a>>, Option<usize>) {
    let mut functions = Vec::new();
    loop {
        let Stack { function, parent, .. } = stacks[node];
        functions.push(function);
        match parent.filter(|_| function.kind() == Kind::Inlined) {
            Some(host) => node = host,
            None => return (functions, parent),
        }
    }
}

/// Takes up to `wanted` from one line.
fn deal(lines: &mut Lines, wanted: u128) -> (u32, u128) {
    let Some((line, cost)) = lines.pop() else { return (0, wanted) };
    if cost > wanted {
        lines.push((line, cost - wanted));
    }
    (line, cost.min(wanted))
}
