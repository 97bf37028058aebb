//! The metric that each of a sample's values is.

use tallyprof_profile::metrics::{
    ALLOCATED, ALLOCATIONS, CALLS, CPU, HEAP, LEAKED, LEAKED_BLOCKS, READY, SIMULATED, THREAD_WALL, WAIT,
};
use tallyprof_profile::{BaseUnit, Detail, Method, Metric};

use super::tables::Tables;
use super::wire::ValueType;
use crate::error::Fault;

const MOST_TYPES: usize = 100;
const CPU_TIMES: [&str; 7] = ["cpu", "cpu-time", "cpu_time", "cpu-clock", "task-clock", "samples", "time"];
const WALL_TIMES: [&str; 3] = ["wall", "wall-time", "wall_time"];
/// They would give a field that a view has already.
const TAKEN_NAMES: [&str; 6] = ["ns", "cpu_ns", "calls", "process", "thread", "threads"];
pub(super) const SAMPLES: &str = "samples";
/// The place of a file's default type among metrics. Its others follow.
const FIRST_ORDER: u8 = 100;

pub(super) struct Column {
    pub metric: Metric,
    /// Among a sample's values.
    pub position: usize,
    /// From the file's unit to the metric's.
    pub factor: u64,
}

/// The comment by which an export marks a type whose samples are single functions.
pub(super) fn without_stacks(label: &str) -> String {
    format!("{label} is known by function only, so its cum is its flat")
}

/// pprof's own names for the heap, so that its options and other viewers know them.
pub(super) fn type_name(metric: &Metric) -> &str {
    let names = [
        (&ALLOCATIONS, "alloc_objects"),
        (&ALLOCATED, "alloc_space"),
        (&LEAKED_BLOCKS, "inuse_objects"),
        (&LEAKED, "inuse_space"),
    ];
    names.into_iter().find(|(known, _)| known.agrees_with(metric)).map_or(&metric.label, |(_, name)| name)
}

/// The comment by which an export tells those from the sampled ones of other profilers.
pub(super) const EXACT_HEAP: &str = "every allocation was counted, and inuse is what was live at the end";

pub(super) fn unit_name(unit: BaseUnit) -> &'static str {
    ["count", "nanoseconds", "bytes"][unit as usize]
}

struct Type<'a> {
    name: &'a str,
    unit: BaseUnit,
    factor: u64,
}

impl<'a> Type<'a> {
    fn of(tables: &'a Tables<'_>, described: &ValueType) -> Result<Type<'a>, Fault> {
        let unit = tables.text(described.unit)?.to_lowercase();
        let (unit, factor) = match unit.strip_suffix('s').filter(|stem| stem.len() > 2).unwrap_or(&unit) {
            "nanosecond" | "ns" => (BaseUnit::Nanoseconds, 1),
            "microsecond" | "us" => (BaseUnit::Nanoseconds, 1_000),
            "millisecond" | "ms" => (BaseUnit::Nanoseconds, 1_000_000),
            "second" | "s" => (BaseUnit::Nanoseconds, 1_000_000_000),
            "byte" | "b" => (BaseUnit::Bytes, 1),
            "kilobyte" | "kb" => (BaseUnit::Bytes, 1 << 10),
            "megabyte" | "mb" => (BaseUnit::Bytes, 1 << 20),
            "gigabyte" | "gb" => (BaseUnit::Bytes, 1 << 30),
            _ => (BaseUnit::Count, 1),
        };
        Ok(Type { name: tables.text(described.name)?, unit, factor })
    }

    fn is(&self, names: &[&str], unit: BaseUnit) -> bool {
        self.unit == unit && names.iter().any(|name| name.eq_ignore_ascii_case(self.name))
    }

    /// Of CPU time or of time on the clock, which have several names each.
    fn time(&self) -> Option<Metric> {
        // Other profilers measure it on its own.
        let wall = || Metric { order: FIRST_ORDER, period: 0, is_on_request: false, ..THREAD_WALL.clone() };
        self.is(&CPU_TIMES, BaseUnit::Nanoseconds)
            .then(|| CPU.clone())
            .or_else(|| self.is(&WALL_TIMES, BaseUnit::Nanoseconds).then(wall))
    }

    fn known(&self, tables: &Tables<'_>) -> Option<Metric> {
        let simulated = SIMULATED.iter().filter(|_| tables.has_text(&without_stacks(self.name)));
        let heap = HEAP.iter().filter(|_| tables.has_text(EXACT_HEAP));
        let own = simulated
            .chain(heap)
            .copied()
            .chain([&CALLS, &WAIT, &READY])
            .find(|it| self.is(&[type_name(it)], it.unit));
        self.time().or_else(|| own.map(|it| Metric::clone(it)))
    }

    fn new_metric(&self, tables: &Tables<'_>, is_free: impl Fn(&str) -> bool) -> Metric {
        let stem = self.name.to_ascii_lowercase().replace(|it: char| !it.is_ascii_alphanumeric(), "_");
        let stem = if stem.is_empty() { "value".to_owned() } else { stem };
        let mut names = std::iter::once(stem.clone()).chain((2..).map(|number| format!("{stem}_{number}")));
        let name = names.find(|name| is_free(name) && !TAKEN_NAMES.contains(&&name[..])).unwrap_or_default();
        let detail =
            if tables.has_text(&without_stacks(self.name)) { Detail::Functions } else { Detail::Stacks };
        let is_label = !self.name.is_empty() && self.name.chars().all(Metric::is_plain);
        let label = if is_label { self.name } else { &name }.to_owned();
        // What is in use was taken at one moment.
        Metric {
            is_peak: name.starts_with("inuse"),
            title: label.clone(),
            label,
            ..Metric::new(&name, self.unit, detail, Method::Sampled)
        }
    }
}

/// A column for each type of value. One more is time, if the file has only its samples and their period.
pub(super) fn columns(tables: &Tables<'_>) -> Result<Vec<Column>, Fault> {
    if !(1..=MOST_TYPES).contains(&tables.sample_types.len()) {
        let problem =
            format!("it has {} types of value, and 1 to {MOST_TYPES} are read", tables.sample_types.len());
        return Err(Fault::whole(problem, "copy or write the pprof file again"));
    }
    let period = tables.period_type.as_ref().map(|it| Type::of(tables, it)).transpose()?;
    let period =
        period.and_then(|it| Some((it.factor.checked_mul(tables.period).filter(|&amount| amount > 0)?, it)));
    let default = tables.sample_types.iter().rposition(|it| it.name == tables.default_sample_type);
    let mut columns = Vec::<Column>::new();
    for (position, described) in tables.sample_types.iter().enumerate() {
        let found = Type::of(tables, described)?;
        let is_free = |name: &str| columns.iter().all(|column| column.metric.name != name);
        let mut metric = found.known(tables).filter(|it| is_free(&it.name)).unwrap_or_else(|| {
            let is_default = position == default.unwrap_or(tables.sample_types.len() - 1);
            Metric {
                order: FIRST_ORDER + if is_default { 1 } else { 2 + position as u8 },
                ..found.new_metric(tables, is_free)
            }
        });
        if metric.method == Method::Sampled {
            let of_file = period.as_ref().filter(|(_, it)| it.unit == found.unit).map_or(0, |it| it.0);
            metric.period = if found.is(&[SAMPLES], BaseUnit::Count) { 1 } else { of_file };
        }
        columns.push(Column { metric, position, factor: found.factor });
    }
    let samples = columns.iter().find(|it| it.metric.name == SAMPLES && it.metric.unit == BaseUnit::Count);
    if let (Some(samples), Some((factor, found))) = (samples, period)
        && let Some(time) = found.time().filter(|time| columns.iter().all(|it| it.metric.name != time.name))
    {
        let (metric, position) = (Metric { period: factor, ..time }, samples.position);
        columns.push(Column { metric, position, factor });
    }
    Ok(columns)
}
