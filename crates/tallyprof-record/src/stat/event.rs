//! Events, by perf's names.

use std::fmt;
use std::str::FromStr;

use perf_event_open_sys::bindings as perf;
use tallyprof_profile::{BaseUnit, Metric};

/// An event's first name is the one that profiles hold, so that they merge however it was typed.
const HARDWARE: [(&[&str], u32); 10] = [
    (&["cycles", "cpu-cycles"], perf::PERF_COUNT_HW_CPU_CYCLES),
    (&["instructions"], perf::PERF_COUNT_HW_INSTRUCTIONS),
    (&["cache-references"], perf::PERF_COUNT_HW_CACHE_REFERENCES),
    (&["cache-misses"], perf::PERF_COUNT_HW_CACHE_MISSES),
    (&["branches", "branch-instructions"], perf::PERF_COUNT_HW_BRANCH_INSTRUCTIONS),
    (&["branch-misses"], perf::PERF_COUNT_HW_BRANCH_MISSES),
    (&["bus-cycles"], perf::PERF_COUNT_HW_BUS_CYCLES),
    (&["stalled-cycles-frontend", "idle-cycles-frontend"], perf::PERF_COUNT_HW_STALLED_CYCLES_FRONTEND),
    (&["stalled-cycles-backend", "idle-cycles-backend"], perf::PERF_COUNT_HW_STALLED_CYCLES_BACKEND),
    (&["ref-cycles"], perf::PERF_COUNT_HW_REF_CPU_CYCLES),
];

const SOFTWARE: [(&[&str], u32, Occurs); 10] = [
    (&["task-clock"], perf::PERF_COUNT_SW_TASK_CLOCK, Occurs::Undivided),
    (&["cpu-clock"], perf::PERF_COUNT_SW_CPU_CLOCK, Occurs::Undivided),
    (&["page-faults", "faults"], perf::PERF_COUNT_SW_PAGE_FAULTS, Occurs::Anywhere),
    (&["minor-faults"], perf::PERF_COUNT_SW_PAGE_FAULTS_MIN, Occurs::Anywhere),
    (&["major-faults"], perf::PERF_COUNT_SW_PAGE_FAULTS_MAJ, Occurs::Anywhere),
    (&["alignment-faults"], perf::PERF_COUNT_SW_ALIGNMENT_FAULTS, Occurs::Anywhere),
    (&["emulation-faults"], perf::PERF_COUNT_SW_EMULATION_FAULTS, Occurs::Anywhere),
    (&["context-switches", "cs"], perf::PERF_COUNT_SW_CONTEXT_SWITCHES, Occurs::InKernel),
    (&["cpu-migrations", "migrations"], perf::PERF_COUNT_SW_CPU_MIGRATIONS, Occurs::InKernel),
    (&["cgroup-switches"], perf::PERF_COUNT_SW_CGROUP_SWITCHES, Occurs::InKernel),
];

const CACHES: [(&str, u32); 7] = [
    ("L1-dcache", perf::PERF_COUNT_HW_CACHE_L1D),
    ("L1-icache", perf::PERF_COUNT_HW_CACHE_L1I),
    ("LLC", perf::PERF_COUNT_HW_CACHE_LL),
    ("dTLB", perf::PERF_COUNT_HW_CACHE_DTLB),
    ("iTLB", perf::PERF_COUNT_HW_CACHE_ITLB),
    ("branch", perf::PERF_COUNT_HW_CACHE_BPU),
    ("node", perf::PERF_COUNT_HW_CACHE_NODE),
];

/// What all accesses of a kind are called, and what their misses are.
const ACCESSES: [(&str, &str, u32); 3] = [
    ("loads", "load-misses", perf::PERF_COUNT_HW_CACHE_OP_READ),
    ("stores", "store-misses", perf::PERF_COUNT_HW_CACHE_OP_WRITE),
    ("prefetches", "prefetch-misses", perf::PERF_COUNT_HW_CACHE_OP_PREFETCH),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Occurs {
    Anywhere,
    /// Counting user code alone gives 0, whatever happened.
    InKernel,
    /// The clocks run in user code and kernel alike, whichever is asked for.
    Undivided,
}

/// The code in which an event is counted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Scope {
    All,
    User,
    Kernel,
}

/// Something that `perf_event_open` counts. It is parsed from, and shown as, perf's name for it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PerfEvent {
    name: String,
    pub(super) kind: u32,
    pub(super) config: u64,
    pub(super) scope: Scope,
    occurs: Occurs,
}

/// Why a text names no event.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum EventError {
    /// No event has the name.
    #[error("there is no such event; {}", choices())]
    Unknown,
    /// What follows the colon means nothing.
    #[error("after the colon, write u to count in user code or k to count in the kernel")]
    Modifier,
    /// The event happens only in the kernel.
    #[error("it happens in the kernel, so it would always read 0; leave out :u")]
    NeverInUserCode,
    /// The event is a clock.
    #[error(
        "the clocks run in user code and the kernel alike; leave out the colon, and see user_ns and system_ns"
    )]
    Undivided,
}

fn choices() -> String {
    let plain = HARDWARE.iter().map(|event| event.0[0]).chain(SOFTWARE.iter().map(|event| event.0[0]));
    format!(
        "the events are {}, raw codes such as r01c2, and one of {} joined by a dash to one of {}",
        plain.collect::<Vec<_>>().join(", "),
        CACHES.map(|(cache, _)| cache).join(", "),
        ACCESSES.map(|(all, misses, _)| [all, misses]).as_flattened().join(", "),
    )
}

impl PerfEvent {
    pub(super) fn metric(&self) -> Metric {
        let is_clock = self.occurs == Occurs::Undivided;
        Metric::of_run(&self.to_string(), if is_clock { BaseUnit::Nanoseconds } else { BaseUnit::Count })
    }

    fn new(name: impl Into<String>, kind: u32, config: impl Into<u64>) -> PerfEvent {
        let (name, config) = (name.into(), config.into());
        PerfEvent { name, kind, config, scope: Scope::All, occurs: Occurs::Anywhere }
    }

    fn named(name: &str) -> Option<PerfEvent> {
        let has_name = |names: &[&str]| names.iter().any(|known| known.eq_ignore_ascii_case(name));
        if let Some(&(names, config)) = HARDWARE.iter().find(|event| has_name(event.0)) {
            return Some(PerfEvent::new(names[0], perf::PERF_TYPE_HARDWARE, config));
        }
        if let Some(&(names, config, occurs)) = SOFTWARE.iter().find(|event| has_name(event.0)) {
            return Some(PerfEvent { occurs, ..PerfEvent::new(names[0], perf::PERF_TYPE_SOFTWARE, config) });
        }
        cache_events().find(|event| has_name(&[&event.name])).or_else(|| raw_event(name))
    }

    /// The same event in user code alone, if that says anything.
    pub(super) fn in_user_code(&self) -> Option<PerfEvent> {
        (self.occurs != Occurs::InKernel && self.scope == Scope::All)
            .then(|| PerfEvent { scope: Scope::User, ..self.clone() })
    }
}

fn cache_events() -> impl Iterator<Item = PerfEvent> {
    let pairs = CACHES.into_iter().flat_map(|cache| ACCESSES.map(|access| (cache, access)));
    pairs.flat_map(|((cache, cache_id), (all, misses, access_id))| {
        [(all, perf::PERF_COUNT_HW_CACHE_RESULT_ACCESS), (misses, perf::PERF_COUNT_HW_CACHE_RESULT_MISS)].map(
            |(ending, result_id)| {
                let config = cache_id | access_id << 8 | result_id << 16;
                PerfEvent::new(format!("{cache}-{ending}"), perf::PERF_TYPE_HW_CACHE, config)
            },
        )
    })
}

fn raw_event(name: &str) -> Option<PerfEvent> {
    let digits = name.strip_prefix('r').filter(|digits| !digits.starts_with('+'))?;
    let config = u64::from_str_radix(digits, 16).ok()?;
    Some(PerfEvent::new(format!("r{config:04x}"), perf::PERF_TYPE_RAW, config))
}

impl FromStr for PerfEvent {
    type Err = EventError;

    fn from_str(text: &str) -> Result<PerfEvent, EventError> {
        let text = text.trim();
        let (name, modifier) = text.split_once(':').unwrap_or((text, "uk"));
        let event = PerfEvent::named(name).ok_or(EventError::Unknown)?;
        match modifier {
            "uk" | "ku" => Ok(event),
            "u" | "k" if event.occurs == Occurs::Undivided => Err(EventError::Undivided),
            "u" => event.in_user_code().ok_or(EventError::NeverInUserCode),
            "k" => Ok(PerfEvent { scope: Scope::Kernel, ..event }),
            _ => Err(EventError::Modifier),
        }
    }
}

impl fmt::Display for PerfEvent {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let modifier = match (self.occurs, self.scope) {
            (Occurs::Undivided, _) | (_, Scope::All) => "",
            (_, Scope::User) => ":u",
            (_, Scope::Kernel) => ":k",
        };
        write!(formatter, "{}{modifier}", self.name)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::stat::seeded;

    /// The codes are those that `perf stat -vv -e NAME` prints.
    #[test]
    fn names_have_perfs_codes() {
        let known = [
            ("cpu-cycles", "cycles", 0, 0),
            ("branch-misses:u", "branch-misses:u", 0, 5),
            ("ref-cycles:k", "ref-cycles:k", 0, 9),
            ("task-clock", "task-clock", 1, 1),
            (" faults", "page-faults", 1, 2),
            ("cs:uk", "context-switches", 1, 3),
            ("l1-dcache-load-misses", "L1-dcache-load-misses", 3, 0x10000),
            ("LLC-stores", "LLC-stores", 3, 0x102),
            ("dTLB-prefetch-misses", "dTLB-prefetch-misses", 3, 0x10203),
            ("branch-load-misses", "branch-load-misses", 3, 0x10005),
            ("r1C2", "r01c2", 4, 0x1c2),
        ];
        for (typed, shown, kind, config) in known {
            let event: PerfEvent = typed.parse().unwrap();
            assert_eq!((event.to_string().as_str(), event.kind, event.config), (shown, kind, config));
        }
    }

    #[test]
    fn mistakes_are_told_apart() {
        for unknown in ["", "cycle", "r", "r+1", "r10000000000000000", "LLC", "sched:sched_switch"] {
            assert_eq!(unknown.parse::<PerfEvent>(), Err(EventError::Unknown), "{unknown}");
        }
        assert_eq!("cycles:".parse::<PerfEvent>(), Err(EventError::Modifier));
        assert_eq!("cycles:pp".parse::<PerfEvent>(), Err(EventError::Modifier));
        assert_eq!("cs:u".parse::<PerfEvent>(), Err(EventError::NeverInUserCode));
        assert_eq!("task-clock:u".parse::<PerfEvent>(), Err(EventError::Undivided));
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn an_event_reads_back_from_its_name(
            text in "(r[0-9a-fA-F]{1,16}|faults|(LLC|iTLB|node)-(loads|store-misses))(:(u|k|uk))?",
        ) {
            let event: PerfEvent = text.parse().unwrap();
            prop_assert_eq!(event.to_string().parse(), Ok(event));
        }

        #[test]
        fn stray_characters_are_refused(text in "(cycles|r1a)?(:u)?[^a-zA-Z0-9\\s]\\PC{0,4}[^a-zA-Z0-9\\s]") {
            prop_assert!(text.parse::<PerfEvent>().is_err());
        }
    }
}
