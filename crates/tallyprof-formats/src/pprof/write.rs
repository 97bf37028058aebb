//! Writes a gzipped pprof file.

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use prost::Message;
use rustc_hash::FxHashMap;
use tallyprof_profile::{Figures, Function, FunctionId, Kind, Stack, Statistic};

use super::wire::{self, ValueType};
use crate::exported::ExportError;

/// Self time that has yet to be given to a stack, by line. The last is given first.
type Lines = Vec<(u32, u128)>;

struct Writer<'a> {
    figures: &'a Figures,
    profile: wire::Profile,
    /// Whether there is a value for time, and one for calls.
    has_values: [bool; 2],
    texts: FxHashMap<&'a str, u64>,
    mappings: FxHashMap<&'a str, u64>,
    functions: FxHashMap<FunctionId, u64>,
    /// By the IDs of their functions, innermost first, and the line in the innermost.
    locations: FxHashMap<(Vec<u64>, u32), u64>,
}

pub(crate) fn write(figures: &Figures, comment: Option<&'static str>) -> Result<Vec<u8>, ExportError> {
    let has_values = [figures.timed_runs() > 0, figures.arcs().any(|arc| arc.calls.is_some())];
    let totals =
        [figures.stacks().map(|it| it.self_ns).sum(), figures.arcs().filter_map(|it| it.calls).sum()];
    if totals.iter().any(|&total: &u128| total > i64::MAX as u128) {
        return Err(ExportError::TooLargeForPprof);
    }
    let (profile, texts, mappings, functions, locations) = Default::default();
    let mut writer = Writer { figures, profile, has_values, texts, mappings, functions, locations };
    writer.describe();
    let comment = comment.map(|text| writer.text(text));
    writer.profile.comments.extend(comment);
    writer.add_mappings();
    writer.add_stacks();
    for arc in figures.arcs().filter(|arc| arc.calls > Some(0)) {
        let locations = vec![writer.location(&[arc.callee], 0), writer.location(&[arc.caller], 0)];
        writer.add_sample(locations, [0, arc.calls.unwrap_or(0)]);
    }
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

    fn describe(&mut self) {
        let figures = self.figures;
        self.text("");
        for (position, (name, unit)) in [("cpu", "nanoseconds"), ("calls", "count")].into_iter().enumerate() {
            if self.has_values[position] {
                let described = ValueType { name: self.text(name), unit: self.text(unit) };
                self.profile.sample_types.push(described);
            }
        }
        let first = self.profile.sample_types.first().copied().unwrap_or_default();
        self.profile.default_sample_type = first.name;
        // pprof cannot merge files without it.
        self.profile.period_type = Some(first);
        let rate = figures.statistic(Statistic::SamplingRate).filter(|&rate| rate > 0);
        self.profile.period = rate.map_or(0, |rate| (1_000_000_000 / rate) as u64);
        self.profile.started_unix_ns = figures.run_starts().next().unwrap_or(0);
        let wall = figures.metrics().find(|it| it.name == "wall_ns" && it.summary.count() == figures.runs());
        self.profile.duration_ns =
            wall.and_then(|it| i64::try_from(it.summary.sum()).ok()).unwrap_or(0) as u64;
        self.profile.comments = figures.warnings().iter().map(|warning| self.text(warning)).collect();
    }

    /// The program comes first. Everything is named already, so no address is needed.
    fn add_mappings(&mut self) {
        let figures = self.figures;
        for name in figures.executables().chain(figures.modules().map(|(name, _)| name)) {
            if self.mappings.contains_key(name) {
                continue;
            }
            let id = self.mappings.len() as u64 + 1;
            self.mappings.insert(name, id);
            let builds: Vec<_> = figures.builds(name).collect();
            let (path, build_id) =
                (self.text(name), self.text(if let [only] = builds[..] { only } else { "" }));
            let [has_functions, has_files, has_lines, has_inlined_frames] = [true; 4];
            let named =
                wire::Mapping { has_functions, has_files, has_lines, has_inlined_frames, ..<_>::default() };
            self.profile.mappings.push(wire::Mapping { id, path, build_id, ..named });
        }
    }

    /// A profile knows time by stack and by line, but not by both. So each function's lines are dealt
    /// out over its stacks, which keeps both totals exact.
    fn add_stacks(&mut self) {
        let mut lines = FxHashMap::<_, Lines>::default();
        for line in self.figures.lines().filter(|line| line.self_ns > 0) {
            // pprof takes a line's file from its function.
            let number = line.line.filter(|_| line.file == line.function.file()).unwrap_or(0);
            lines.entry((line.host.id(), line.function.id())).or_default().push((number, line.self_ns));
        }
        let stacks: Vec<_> = self.figures.stacks().collect();
        // By node: its location without a line, and the node that called its physical function.
        let mut places: Vec<(u64, Option<usize>)> = Vec::with_capacity(stacks.len());
        for (node, stack) in stacks.iter().enumerate() {
            let (functions, caller) = inlined_chain(&stacks, node);
            places.push((self.location(&functions, 0), caller));
            let own = lines.entry((functions[functions.len() - 1].id(), stack.function.id())).or_default();
            let mut left = stack.self_ns;
            while left > 0 {
                let (line, ns) = deal(own, left);
                let callers =
                    std::iter::successors(caller, |&node| places[node].1).map(|node| places[node].0);
                let locations = [self.location(&functions, line)].into_iter().chain(callers).collect();
                self.add_sample(locations, [ns, 0]);
                left -= ns;
            }
        }
    }

    fn add_sample(&mut self, locations: Vec<u64>, values: [u128; 2]) {
        let present = values.into_iter().zip(self.has_values).filter(|&(_, is_present)| is_present);
        self.profile
            .samples
            .push(wire::Sample { locations, values: present.map(|(it, _)| it as i64).collect() });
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
    let Some((line, ns)) = lines.pop() else { return (0, wanted) };
    if ns > wanted {
        lines.push((line, ns - wanted));
    }
    (line, ns.min(wanted))
}
