//! What is measured. A metric is data: nothing that merges, stores or shows figures knows one by name.

use std::sync::LazyLock;

const CPU_NAME: &str = "cpu_ns";

/// What a metric's values are whole numbers of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[allow(missing_docs)]
pub enum BaseUnit {
    Count,
    Nanoseconds,
    Bytes,
}

/// What a metric is known by, besides functions. The richest comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Detail {
    /// Stacks, and so totals, arcs and lines.
    Stacks,
    /// Nothing, but a function has a total that includes its callees.
    Totals,
    /// Lines, and the addresses of instructions.
    Lines,
    /// Nothing.
    Functions,
    /// Pairs of caller and callee. It counts for the callee.
    Pairs,
    /// Nothing, and only some functions have it. It includes their callees, so it does not add up to a whole.
    ChosenTotals,
}

/// How values are obtained, which limits how well they can be known. The least sure comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Method {
    /// They are estimated from samples.
    Sampled,
    /// They are read from a clock or a counter that the machine affects.
    Measured,
    /// Every event is counted, and the program alone decides the number.
    Exact,
}

/// The smallest part of a run that a metric is known for. In a smaller one it is null.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[allow(missing_docs)]
pub enum Resolution {
    Phase,
    Thread,
    Process,
}

/// The declaration of a metric of functions, or of whole runs.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Metric {
    /// Identifies it, and is the field for its sum over functions.
    pub name: String,
    /// What it is in.
    pub unit: BaseUnit,
    /// What it is known by.
    pub detail: Detail,
    /// Whether it is a largest value and no sum, as the heap at its peak is. It then has no figure per
    /// call, and a job's run metric is the largest of its ranks'.
    pub is_peak: bool,
    /// How it is obtained.
    pub method: Method,
    /// Whether more of it is worse, and not merely different.
    pub more_is_worse: bool,
    /// Metrics are listed from the lowest to the highest, and then by name.
    pub order: u8,
    /// What `--metric` and pprof call it.
    pub label: String,
    /// What a sentence calls it.
    pub title: String,
    /// The field for a function's own part.
    pub self_field: String,
    /// The field for that and its callees' parts, if [`Metric::has_totals`].
    pub total_field: String,
    /// What one sample stands for, or 0 if that is not known.
    pub period: u64,
    /// Whether text and `diff` leave it out unless it is named: it repeats others, or tells more of the machine.
    pub is_on_request: bool,
    /// How a run can be divided for it.
    pub resolution: Resolution,
}

impl Metric {
    /// A metric of functions with the fields `self_NAME` and `total_NAME`. More time or memory is worse.
    pub fn new(name: &str, unit: BaseUnit, detail: Detail, method: Method) -> Metric {
        Metric {
            name: name.to_owned(),
            unit,
            detail,
            is_peak: false,
            method,
            more_is_worse: unit != BaseUnit::Count,
            order: u8::MAX,
            label: name.to_owned(),
            title: name.to_owned(),
            self_field: format!("self_{name}"),
            total_field: format!("total_{name}"),
            period: 0,
            is_on_request: false,
            resolution: Resolution::Phase,
        }
    }

    /// A metric of whole runs that is read from a clock or a counter.
    pub fn of_run(name: &str, unit: BaseUnit) -> Metric {
        Metric::new(name, unit, Detail::Functions, Method::Measured)
    }

    /// Whether the texts of a metric of functions may hold a character. They become the names of columns.
    pub fn is_plain(character: char) -> bool {
        character.is_ascii_alphanumeric() || "_-. ".contains(character)
    }

    /// Whether a function has a figure that includes its callees.
    pub fn has_totals(&self) -> bool {
        self.detail <= Detail::Totals
    }

    /// Whether it is known by line, and by phase.
    pub fn has_lines(&self) -> bool {
        matches!(self.detail, Detail::Stacks | Detail::Lines)
    }

    /// Whether it is the cost of executing instructions, and so tells which of them matter.
    pub fn is_of_execution(&self) -> bool {
        self.detail == Detail::Lines || self.name == CPU_NAME
    }

    /// Whether the figures of all functions add up to that of the run.
    pub fn adds_up(&self) -> bool {
        self.detail != Detail::ChosenTotals
    }

    /// Whether users may call it `name`.
    pub fn is_called(&self, name: &str) -> bool {
        [&self.label, &self.name, &self.self_field].iter().any(|known| known.eq_ignore_ascii_case(name))
    }

    /// Whether the values of both can be added up.
    pub fn agrees_with(&self, other: &Metric) -> bool {
        (&self.name, self.unit, self.detail, self.is_peak)
            == (&other.name, other.unit, other.detail, other.is_peak)
    }

    /// Takes the less sure method and the longer period. The rest may differ between releases.
    pub(crate) fn merge(&mut self, other: &Metric) {
        let period = self.period.max(other.period);
        if other < self {
            self.clone_from(other);
        }
        self.period = period;
    }
}

/// The metrics that tallyprof itself collects.
pub mod metrics {
    use super::*;

    type Declared = LazyLock<Metric>;

    /// The kernel knows the sum of user and system time exactly, but divides it by sampling on its tick.
    const USUAL_TICK_NS: u64 = 4_000_000;
    const USUAL_PERIOD_NS: u64 = 1_000_000;

    /// Calls, recursive ones included. Every profile declares it.
    pub static CALLS: Declared = Declared::new(|| Metric { detail: Detail::Pairs, ..count("calls", 0) });
    /// Time on a CPU, user plus kernel. Every profile declares it.
    pub static CPU: Declared = Declared::new(|| Metric {
        name: CPU_NAME.into(),
        label: "cpu".into(),
        title: "CPU time".into(),
        order: 1,
        ..Metric::new("ns", BaseUnit::Nanoseconds, Detail::Stacks, Method::Sampled)
    });
    /// Time for which a thread was blocked.
    pub static WAIT: Declared = Declared::new(|| off_cpu("wait", "wait time", 6));
    /// Time for which it could have run, but had no CPU.
    pub static READY: Declared =
        Declared::new(|| Metric { is_on_request: true, ..off_cpu("ready", "ready time", 7) });
    /// Those three together.
    pub static THREAD_WALL: Declared =
        Declared::new(|| Metric { is_on_request: true, ..off_cpu("wall", "wall time", 8) });
    /// Instructions that were executed. One with a `rep` prefix counts once.
    pub static INSTRUCTIONS: Declared = Declared::new(|| Metric {
        order: 2,
        more_is_worse: true,
        ..Metric::new("instructions", BaseUnit::Count, Detail::Lines, Method::Exact)
    });
    /// Those that were executed while a function of `--within` was on the stack.
    pub static TOTAL_INSTRUCTIONS: Declared = Declared::new(|| Metric {
        detail: Detail::ChosenTotals,
        more_is_worse: true,
        ..count("total_instructions", 2)
    });
    /// Those of a whole run.
    pub static EXECUTED_INSTRUCTIONS: Declared =
        Declared::new(|| Metric { more_is_worse: true, ..count("executed_instructions", u8::MAX) });
    /// Instructions that a simulator fetched.
    pub static FETCHES: Declared =
        Declared::new(|| Metric { title: "instructions".into(), ..count("fetches", 2) });
    /// Loads that they made.
    pub static READS: Declared = Declared::new(|| count("reads", 3));
    /// Stores that they made.
    pub static WRITES: Declared = Declared::new(|| count("writes", 4));
    /// The same two from rewritten code, which knows them by line.
    pub static ACCESSES: [Declared; 2] = [
        Declared::new(|| Metric { detail: Detail::Lines, ..READS.clone() }),
        Declared::new(|| Metric { detail: Detail::Lines, ..WRITES.clone() }),
    ];
    /// Cycles of a simulated CPU. They are no time: the clock is not known.
    pub static CYCLES: Declared = Declared::new(|| Metric {
        order: 5,
        ..Metric::new("cycles", BaseUnit::Count, Detail::Totals, Method::Exact)
    });
    /// Reports have the fields of all of these for any simulator, whichever it measures.
    pub static SIMULATED: [&Declared; 4] = [&FETCHES, &READS, &WRITES, &CYCLES];

    /// Calls of the allocator that gave a block.
    pub static ALLOCATIONS: Declared = Declared::new(|| of_heap("allocations", "allocations", 10));
    /// The bytes that they asked for.
    pub static ALLOCATED: Declared = Declared::new(|| of_heap("allocated_bytes", "allocated", 11));
    /// Those that were live when their process's heap was largest.
    pub static PEAK: Declared = Declared::new(|| held("peak_bytes", "peak", 12));
    /// Those that were live when it ended, or the period did.
    pub static LEAKED: Declared = Declared::new(|| held("leaked_bytes", "leaked", 13));
    /// The blocks that hold those.
    pub static LEAKED_BLOCKS: Declared =
        Declared::new(|| Metric { is_on_request: true, ..held("leaked_blocks", "leaked_blocks", 14) });
    /// Allocations that were freed before their thread allocated again.
    pub static TEMPORARY: Declared = Declared::new(|| Metric {
        is_on_request: true,
        title: "temporary allocations".into(),
        ..of_heap("temporary", "temporary", 15)
    });
    /// Anonymous memory that the program itself mapped.
    pub static MAPPED: Declared = Declared::new(|| Metric {
        is_on_request: true,
        is_peak: false,
        ..held("mapped_bytes", "mapped", 16)
    });
    /// What of that was left at the end.
    pub static STILL_MAPPED: Declared = Declared::new(|| held("still_mapped_bytes", "still_mapped", 17));
    /// All that `--heap` measures by stack.
    pub static HEAP: [&Declared; 8] =
        [&ALLOCATIONS, &ALLOCATED, &PEAK, &LEAKED, &LEAKED_BLOCKS, &TEMPORARY, &MAPPED, &STILL_MAPPED];
    /// The peak of a run's largest process.
    pub static PEAK_HEAP: Declared =
        Declared::new(|| Metric { is_peak: true, ..of_run("peak_heap_bytes", &PEAK) });
    /// What it measures of whole runs: allocations, their bytes, the peak and the leaks.
    pub static HEAP_OF_RUNS: LazyLock<[Metric; 4]> = LazyLock::new(|| {
        let sum = |metric: &Metric| of_run(&metric.name, metric);
        [sum(&ALLOCATIONS), sum(&ALLOCATED), PEAK_HEAP.clone(), sum(&LEAKED)]
    });

    /// A run's time on the clock. Ranks run side by side.
    pub static WALL: Declared = Declared::new(|| Metric { is_peak: true, ..time("wall_ns") });
    /// A run's CPU time outside the kernel.
    pub static USER: Declared = Declared::new(|| by_ticks("user_ns"));
    /// Its CPU time in the kernel.
    pub static SYSTEM: Declared = Declared::new(|| by_ticks("system_ns"));
    /// The most memory that any of its processes held.
    pub static MAX_RSS: Declared =
        Declared::new(|| Metric { is_peak: true, ..Metric::of_run("max_rss_bytes", BaseUnit::Bytes) });
    /// The cycles of a whole simulation.
    pub static SIMULATED_CYCLES: Declared = Declared::new(|| count("simulated_cycles", u8::MAX));

    fn count(name: &str, order: u8) -> Metric {
        let exact = Metric::new(name, BaseUnit::Count, Detail::Functions, Method::Exact);
        Metric { self_field: name.to_owned(), order, ..exact }
    }

    fn of_heap(name: &str, label: &str, order: u8) -> Metric {
        let unit = if name.ends_with("_bytes") { BaseUnit::Bytes } else { BaseUnit::Count };
        let (label, title, resolution) = (label.to_owned(), name.replace('_', " "), Resolution::Thread);
        Metric {
            label,
            title,
            order,
            resolution,
            more_is_worse: true,
            ..Metric::new(name, unit, Detail::Stacks, Method::Exact)
        }
    }

    fn held(name: &str, label: &str, order: u8) -> Metric {
        Metric { is_peak: true, resolution: Resolution::Process, ..of_heap(name, label, order) }
    }

    fn of_run(name: &str, by_stack: &Metric) -> Metric {
        Metric {
            unit: by_stack.unit,
            label: by_stack.label.clone(),
            more_is_worse: true,
            ..count(name, u8::MAX)
        }
    }

    fn off_cpu(label: &str, title: &str, order: u8) -> Metric {
        let sampled =
            Metric::new(&format!("{label}_ns"), BaseUnit::Nanoseconds, Detail::Stacks, Method::Sampled);
        Metric { label: label.into(), title: title.into(), order, period: USUAL_PERIOD_NS, ..sampled }
    }

    fn time(name: &str) -> Metric {
        Metric::of_run(name, BaseUnit::Nanoseconds)
    }

    fn by_ticks(name: &str) -> Metric {
        Metric { method: Method::Sampled, period: USUAL_TICK_NS, ..time(name) }
    }
}
