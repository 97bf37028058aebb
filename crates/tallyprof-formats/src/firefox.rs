//! The Firefox Profiler's processed format, which Perfetto reads too.
//!
//! A sample's category tells whether its thread ran, waited or was ready. Without a timeline, each task is one
//! thread, whose stacks are laid end to end.

use std::collections::BTreeMap;
use std::time::Duration;

use fxprof_processed_profile as firefox;
use fxprof_processed_profile::{
    CategoryColor, CategoryHandle, CpuDelta, Frame, FrameFlags, FrameInfo, MarkerFieldFlags,
    MarkerFieldFormat, MarkerTiming, ProcessHandle, ReferenceTimestamp, SamplingInterval, StackHandle,
    StaticSchemaMarker, StaticSchemaMarkerField, StringHandle, ThreadHandle, Timestamp, WeightType,
};
use rustc_hash::FxHashMap;
use tallyprof_profile::metrics::{CPU, READY, THREAD_WALL, WAIT};
use tallyprof_profile::{BaseUnit, Fact, Figures, Function, Life, MetricFigures, Task};

use crate::exported::ExportError;

/// Weights are whole milliseconds.
const MILLISECOND_NS: u64 = 1_000_000;
/// Long spans are cut into about so many samples in all, so that any stretch has its part of them.
const MOST_PIECES: u64 = 300_000;

struct TextMarker {
    name: StringHandle,
    text: StringHandle,
}

impl StaticSchemaMarker for TextMarker {
    const UNIQUE_MARKER_TYPE_NAME: &'static str = "Text";
    const CHART_LABEL: Option<&'static str> = Some("{marker.data.name}");
    const TABLE_LABEL: Option<&'static str> = Some("{marker.data.name}");
    const FIELDS: &'static [StaticSchemaMarkerField] = &[StaticSchemaMarkerField {
        key: "name",
        label: "Name",
        format: MarkerFieldFormat::String,
        flags: MarkerFieldFlags::SEARCHABLE,
    }];

    fn name(&self, _: &mut firefox::Profile) -> StringHandle {
        self.name
    }

    fn category(&self, _: &mut firefox::Profile) -> CategoryHandle {
        CategoryHandle::OTHER
    }

    fn string_field_value(&self, _: u32) -> StringHandle {
        self.text
    }

    fn number_field_value(&self, _: u32) -> f64 {
        0.0
    }
}

/// A span whose metric is a position among those that are written.
struct Piece {
    start_ns: u64,
    length_ns: u64,
    metric: usize,
    stack: usize,
    amount: u64,
}

struct Writer<'a> {
    out: firefox::Profile,
    nodes: Vec<(Option<usize>, Function<'a>)>,
    metrics: Vec<(MetricFigures<'a>, CategoryHandle)>,
    processes: FxHashMap<(u32, String), ProcessHandle>,
    step_ns: u64,
}

fn at(ns: u64) -> Timestamp {
    Timestamp::from_nanos_since_reference(ns)
}

/// `metric` is `None` for all the time that the profile has.
pub(crate) fn write<'a>(
    figures: &'a Figures,
    metric: Option<MetricFigures<'a>>,
) -> Result<Vec<u8>, ExportError> {
    let measured = |metric| figures.metric(metric).filter(|it| it.sum() > 0);
    let states = Vec::from_iter([&CPU, &WAIT, &READY].into_iter().filter_map(|it| measured(it)));
    let metrics = match metric {
        Some(metric) if metric.name != THREAD_WALL.name || measured(&WAIT).is_none() => vec![metric],
        _ if states.is_empty() => vec![figures.main_stack_metric()],
        _ => states,
    };
    let total = metrics.iter().map(|it| it.sum()).fold(0, u128::saturating_add);
    let total =
        u64::try_from(total).ok().filter(|&it| it >> 62 == 0).ok_or(ExportError::TooLarge("firefox"))?;
    if total == 0 {
        return Err(ExportError::Empty("samples"));
    }
    if metrics[0].unit != BaseUnit::Nanoseconds && total / i32::MAX as u64 > MOST_PIECES {
        return Err(ExportError::TooLarge("firefox"));
    }
    let mut writer = Writer::new(figures, metrics, (total / MOST_PIECES).max(MILLISECOND_NS));
    let is_in_time = |it: &MetricFigures<'_>| {
        figures.tracks().flat_map(|it| it.spans()).any(|span| span.metric.name == it.name)
    };
    match writer.metrics.iter().any(|(metric, _)| is_in_time(metric)) {
        true => writer.add_timeline(figures),
        false => writer.add_tasks(),
    }
    Ok(serde_json::to_vec(&writer.out).expect("memory takes any JSON"))
}

impl<'a> Writer<'a> {
    fn new(figures: &'a Figures, metrics: Vec<MetricFigures<'a>>, step_ns: u64) -> Writer<'a> {
        let command = figures.facts(Fact::Command).next().map_or("tallyprof", |(text, _)| text);
        let started = Duration::from_nanos(figures.run_starts().next().unwrap_or(0));
        let started = ReferenceTimestamp::from_duration_since_unix_epoch(started);
        let mut out = firefox::Profile::new(command, started, SamplingInterval::from_nanos(step_ns));
        out.set_symbolicated(true);
        let categorised = |metric: MetricFigures<'a>| {
            let colours = [(&WAIT, CategoryColor::Blue), (&READY, CategoryColor::Red)];
            let colour = colours
                .iter()
                .find(|(it, _)| it.name == metric.name)
                .map_or(CategoryColor::Yellow, |it| it.1);
            (metric, out.add_category(&metric.title, colour))
        };
        let metrics = metrics.into_iter().map(categorised).collect();
        Writer { out, nodes: figures.stack_nodes(), metrics, processes: FxHashMap::default(), step_ns }
    }

    fn add_timeline(&mut self, figures: &Figures) {
        for track in figures.tracks() {
            let pieces = track.spans().filter_map(|span| {
                let metric = self.metrics.iter().position(|(it, _)| it.name == span.metric.name)?;
                Some(Piece {
                    start_ns: span.start_ns,
                    length_ns: span.length_ns,
                    metric,
                    stack: span.stack,
                    amount: span.amount,
                })
            });
            let life = track.life();
            let thread = self.add_thread(life, &pieces.collect::<Vec<_>>());
            let phases = track.phases().iter().map(|it| ("Phase", &it.name, it.start_ns, it.length_ns));
            let command = ("Command", &life.command, life.start_ns, life.end_ns - life.start_ns);
            for (kind, text, start_ns, length_ns) in phases.chain([command]).filter(|it| !it.1.is_empty()) {
                let [name, text] = [kind, text].map(|it| self.out.intern_string(it));
                let timing = MarkerTiming::Interval(at(start_ns), at(start_ns.saturating_add(length_ns)));
                self.out.add_marker(thread, timing, TextMarker { name, text });
            }
        }
    }

    fn add_tasks(&mut self) {
        let mut tasks = BTreeMap::<&Task, Vec<Piece>>::new();
        for (metric, (figures, _)) in self.metrics.iter().enumerate() {
            for (task, stack, amount) in figures.stacks_by_task() {
                let (pieces, amount) = (tasks.entry(task).or_default(), amount as u64);
                let start_ns = pieces.last().map_or(0, |last| last.start_ns.saturating_add(last.length_ns));
                let length_ns = if figures.unit == BaseUnit::Nanoseconds { amount } else { self.step_ns };
                pieces.push(Piece { start_ns, length_ns, metric, stack, amount });
            }
        }
        let mut pids = FxHashMap::default();
        // A viewer opens on the first thread.
        let (of_threads, others): (Vec<_>, Vec<_>) =
            tasks.into_iter().partition(|(task, _)| !task.thread.is_empty());
        for (tid, (task, pieces)) in (1..).zip(of_threads.into_iter().chain(others)) {
            let named = |name: &str| if name.is_empty() { "[all threads]" } else { name }.to_owned();
            let end_ns = pieces.last().map_or(0, |last| last.start_ns.saturating_add(last.length_ns));
            let (pid, process, thread) =
                (*pids.entry(&task.process).or_insert(tid), named(&task.process), named(&task.thread));
            self.add_thread(&Life { end_ns, pid, tid, process, thread, ..Life::default() }, &pieces);
        }
    }

    fn add_thread(&mut self, life: &Life, pieces: &[Piece]) -> ThreadHandle {
        let (out, is_first) = (&mut self.out, life.tid == life.pid);
        let new = || out.add_process(&life.process, life.pid, at(life.start_ns));
        let process = *self.processes.entry((life.pid, life.process.clone())).or_insert_with(new);
        let thread = out.add_thread(process, life.tid, at(life.start_ns), is_first);
        out.set_thread_name(thread, &life.thread);
        out.set_thread_end_time(thread, at(life.end_ns));
        is_first.then(|| out.set_process_end_time(process, at(life.end_ns)));
        let (kind, per_weight) = match self.metrics[0].0.unit {
            BaseUnit::Nanoseconds => (WeightType::TracingMs, MILLISECOND_NS),
            BaseUnit::Bytes => (WeightType::Bytes, 1),
            BaseUnit::Count => (WeightType::Samples, 1),
        };
        out.set_thread_samples_weight_type(thread, kind);
        // What rounding leaves over goes to the next sample of the same metric.
        let (mut stacks, mut left_over) = (FxHashMap::default(), vec![per_weight / 2; self.metrics.len()]);
        for piece in pieces {
            let stack = self.stack(thread, piece, &mut stacks);
            let by_size = (piece.amount / per_weight).div_ceil(i32::MAX as u64 - 1);
            let parts = (piece.length_ns.min(piece.amount) / self.step_ns).max(by_size).clamp(1, MOST_PIECES);
            for part in 0..parts {
                let until =
                    |whole: u64, part: u64| (u128::from(whole) * u128::from(part) / u128::from(parts)) as u64;
                let amount = (until(piece.amount, part + 1) - until(piece.amount, part))
                    .saturating_add(left_over[piece.metric]);
                let weight = i32::try_from(amount / per_weight).unwrap_or(i32::MAX);
                left_over[piece.metric] = amount % per_weight;
                let is_cpu = self.metrics[piece.metric].0.name == CPU.name;
                let cpu = CpuDelta::from_nanos(if is_cpu { amount - amount % per_weight } else { 0 });
                let time = at(piece.start_ns.saturating_add(until(piece.length_ns, part + 1)));
                (weight > 0).then(|| self.out.add_sample(thread, time, stack, cpu, weight));
            }
        }
        thread
    }

    fn stack(
        &mut self,
        thread: ThreadHandle,
        piece: &Piece,
        known: &mut FxHashMap<[usize; 2], StackHandle>,
    ) -> Option<StackHandle> {
        let outwards = std::iter::successors(Some(piece.stack), |&node| self.nodes[node].0);
        let new = Vec::from_iter(outwards.take_while(|&node| !known.contains_key(&[node, piece.metric])));
        for node in new.into_iter().rev() {
            let (parent, function) = self.nodes[node];
            let frame = Frame::Label(self.out.intern_string(function.name()));
            let info = FrameInfo {
                frame,
                category_pair: self.metrics[piece.metric].1.into(),
                flags: FrameFlags::empty(),
            };
            let (frame, parent) =
                (self.out.intern_frame(thread, info), parent.map(|it| known[&[it, piece.metric]]));
            known.insert([node, piece.metric], self.out.intern_stack(thread, parent, frame));
        }
        known.get(&[piece.stack, piece.metric]).copied()
    }
}
