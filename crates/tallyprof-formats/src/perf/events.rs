//! Which of the sampled events stand for CPU time. The others are metrics of their own.

use heck::ToKebabCase;
use linux_perf_data::AttributeDescription;
use linux_perf_data::linux_perf_event_reader::{
    HardwareEventId, PerfEventType, SampleFormat, SamplingPolicy, SoftwareCounterType,
};

use tallyprof_profile::metrics::CPU;
use tallyprof_profile::{BaseUnit, Detail, Method, Metric};

use crate::error::Fault;

const REMEDY: &str = "record with `perf record -e cpu-clock -g`";

pub(super) struct PerfEvent {
    pub name: String,
    pub role: Role,
    /// Samples per second of CPU time, if that is known.
    pub rate: Option<u64>,
    /// The period of a sample that states none.
    pub usual_period: u64,
    pub samples: u64,
    pub periods: u128,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    /// Its periods are nanoseconds.
    Clock,
    /// Its periods are cycles of this kind of core, and the kernel kept its samples to the rate.
    Cycles(u32),
    Other,
}

/// One clock is used, or else the cycles of each kind of core. More would count time twice.
pub(super) fn choose(attributes: &[AttributeDescription]) -> Result<Vec<PerfEvent>, Fault> {
    if attributes.iter().any(|it| it.attr.sample_format.contains(SampleFormat::READ)) {
        return Err(Fault::whole("its samples read a group of counters, as with :S", REMEDY));
    }
    let mut events: Vec<_> = attributes.iter().map(event).collect();
    let has_clock = events.iter().any(|event| event.role == Role::Clock);
    let mut taken = Vec::new();
    for event in events.iter_mut().filter(|event| event.role != Role::Other) {
        match taken.contains(&event.role) || (has_clock && event.role != Role::Clock) {
            true => event.role = Role::Other,
            false => taken.push(event.role),
        }
    }
    Ok(events)
}

fn event(described: &AttributeDescription) -> PerfEvent {
    use PerfEventType::{Hardware, Software};
    use SamplingPolicy::{Frequency, Period};
    use SoftwareCounterType::{CpuClock, TaskClock};
    let inverse = |it: u64| (1_000_000_000 + it / 2) / it;
    let (role, rate, usual_period) = match (described.attr.type_, described.attr.sampling_policy) {
        (Software(CpuClock | TaskClock), Period(ns)) => (Role::Clock, Some(inverse(ns.get())), ns.get()),
        (Software(CpuClock | TaskClock), Frequency(rate @ 1..)) => (Role::Clock, Some(rate), inverse(rate)),
        (Hardware(HardwareEventId::CpuCycles, core), Frequency(rate @ 1..)) => {
            (Role::Cycles(core.0), Some(rate), 1)
        }
        (_, Period(count)) => (Role::Other, None, count.get()),
        _ => (Role::Other, None, 1),
    };
    let name = described.name.clone().unwrap_or_else(|| name_of(described.attr.type_));
    PerfEvent { name, role, rate, usual_period, samples: 0, periods: 0 }
}

/// For a file that does not name its events. The variants are perf's names in another case.
fn name_of(kind: PerfEventType) -> String {
    match kind {
        PerfEventType::Hardware(event, _) => format!("{event:?}").to_kebab_case(),
        PerfEventType::Software(event) => format!("{event:?}").to_kebab_case(),
        PerfEventType::Tracepoint(number) => format!("tracepoint {number}"),
        PerfEventType::HwCache(..) => "an event of a cache".to_owned(),
        PerfEventType::Breakpoint(..) => "a breakpoint".to_owned(),
        _ => "an event of another counter".to_owned(),
    }
}

impl PerfEvent {
    pub fn metric(&self) -> Metric {
        if self.role != Role::Other {
            return CPU.clone();
        }
        let word =
            |letter: char| if letter.is_ascii_alphanumeric() { letter.to_ascii_lowercase() } else { '_' };
        let name: String = self.name.chars().map(word).collect();
        let period = u64::try_from(self.periods / u128::from(self.samples.max(1))).unwrap_or(u64::MAX);
        Metric {
            period,
            ..Metric::new(&format!("perf_{name}"), BaseUnit::Count, Detail::Stacks, Method::Sampled)
        }
    }

    /// What periods stand for in that metric, once all samples are counted.
    pub fn amount(&self, periods: u64) -> u64 {
        match (self.role, self.rate) {
            (Role::Cycles(_), Some(rate)) => {
                let all_ns = self.samples as f64 * 1e9 / rate as f64;
                (all_ns * periods as f64 / self.periods as f64).round() as u64
            }
            _ => periods,
        }
    }
}
