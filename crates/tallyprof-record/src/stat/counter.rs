//! Counts an event in a process and all its descendants.

use std::fs::File;
use std::io::{self, Read};

use perf_event_open_sys::bindings;
use tallyprof_launch::procfs::Pid;

use super::event::{PerfEvent, Scope};
use crate::samples::setup::explain;
use crate::sys::perf;

const THIS_PROCESS: Pid = 0;
const ANY_CPU: i32 = -1;
/// CPU time that may go to starting and ending a short program.
const SLACK_NS: u64 = 20_000_000;

/// The events that were asked for, sorted by what this machine and user can have.
#[derive(Clone, Debug, Default)]
pub struct EventSupport {
    pub countable: Vec<PerfEvent>,
    pub unsupported: Vec<PerfEvent>,
    /// Why some are missing or narrowed, where the user can change that.
    pub warnings: Vec<String>,
}

impl EventSupport {
    pub fn new(events: &[PerfEvent]) -> io::Result<EventSupport> {
        EventSupport::by_trying(events, |event| Counter::open(event, THIS_PROCESS).map(drop))
    }

    fn by_trying(
        events: &[PerfEvent],
        open: impl Fn(&PerfEvent) -> io::Result<()>,
    ) -> io::Result<EventSupport> {
        let mut support = EventSupport::default();
        for wanted in events {
            let (event, outcome) = match (open(wanted), wanted.in_user_code()) {
                (Err(cause), Some(narrowed)) if is_denial(&cause) => {
                    let outcome = open(&narrowed);
                    (narrowed, outcome)
                }
                (outcome, _) => (wanted.clone(), outcome),
            };
            match outcome {
                Ok(()) => support.count(event, wanted),
                Err(cause) if is_denial(&cause) => {
                    let reason = why_denied(wanted, &cause, open(&any_user_event()).is_ok());
                    add_once(&mut support.warnings, reason);
                    add_once(&mut support.unsupported, wanted.clone());
                }
                Err(cause) if is_lack(&cause) => add_once(&mut support.unsupported, wanted.clone()),
                Err(cause) => return Err(cause),
            }
        }
        Ok(support)
    }

    fn count(&mut self, event: PerfEvent, wanted: &PerfEvent) {
        if event.to_string() != wanted.to_string() {
            let text = "events marked :u leave out the kernel's part; \
                        to count it, set kernel.perf_event_paranoid to 1";
            add_once(&mut self.warnings, text.to_owned());
        }
        add_once(&mut self.countable, event);
    }
}

fn add_once<T: PartialEq>(items: &mut Vec<T>, item: T) {
    if !items.contains(&item) {
        items.push(item);
    }
}

fn any_user_event() -> PerfEvent {
    "page-faults:u".parse().expect("it is in the table of events")
}

fn is_denial(cause: &io::Error) -> bool {
    matches!(cause.raw_os_error(), Some(libc::EACCES | libc::EPERM | libc::ENOSYS))
}

fn is_lack(cause: &io::Error) -> bool {
    let lacks = [libc::ENOENT, libc::ENODEV, libc::ENXIO, libc::EOPNOTSUPP, libc::EINVAL];
    cause.raw_os_error().is_some_and(|number| lacks.contains(&number))
}

fn why_denied(event: &PerfEvent, cause: &io::Error, may_count_user_code: bool) -> String {
    match may_count_user_code {
        true => format!("{event} is counted in the kernel; for that, set kernel.perf_event_paranoid to 1"),
        false => format!(
            "perf_event_open is not available ({}), so -e counts nothing; the other figures do not need it",
            explain(cause)
        ),
    }
}

pub struct Counter(File);

impl Counter {
    /// Counting begins when the process calls `exec`.
    pub fn open(event: &PerfEvent, process: Pid) -> io::Result<Counter> {
        let times = bindings::PERF_FORMAT_TOTAL_TIME_ENABLED | bindings::PERF_FORMAT_TOTAL_TIME_RUNNING;
        let mut attributes = perf::event(event.kind, event.config);
        attributes.read_format = times.into();
        attributes.set_disabled(1);
        attributes.set_enable_on_exec(1);
        attributes.set_inherit(1);
        attributes.set_exclude_kernel((event.scope == Scope::User).into());
        attributes.set_exclude_user((event.scope == Scope::Kernel).into());
        attributes.set_exclude_hv((event.scope != Scope::All).into());
        perf::open(attributes, process as i32, ANY_CPU).map(|descriptor| Counter(descriptor.into()))
    }

    pub fn read(mut self) -> io::Result<Reading> {
        let mut words = [[0; 8]; 3];
        self.0.read_exact(words.as_flattened_mut())?;
        let [count, enabled_ns, running_ns] = words.map(u64::from_ne_bytes);
        Ok(Reading { count, enabled_ns, running_ns })
    }
}

/// Events take turns when there are more of them than counters, so each may see only part of a run.
#[derive(Clone, Copy, Debug)]
pub struct Reading {
    pub count: u64,
    pub enabled_ns: u64,
    pub running_ns: u64,
}

impl Reading {
    /// Whether the kernel let the counter follow the run, of which `cpu_ns` is its own account. It drops
    /// counters from setuid programs, and none sees the starting and ending of processes.
    pub fn has_followed(self, cpu_ns: u64) -> bool {
        self.enabled_ns >= (cpu_ns / 20).max(cpu_ns.saturating_sub(SLACK_NS) / 2)
    }

    /// The count, scaled up to the whole run. `None` if the event never had a turn.
    pub fn estimate(self) -> Option<u64> {
        let (whole, seen) = (u128::from(self.enabled_ns.max(self.running_ns)), u128::from(self.running_ns));
        (u128::from(self.count) * whole + seen / 2).checked_div(seen)?.try_into().ok()
    }

    /// The part of the run that was counted, if it was some but not all.
    pub fn partial_share(self) -> Option<f64> {
        (1..self.enabled_ns)
            .contains(&self.running_ns)
            .then(|| self.running_ns as f64 / self.enabled_ns as f64)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::stat::seeded;

    /// The names of the countable and of the unsupported events, and the warnings.
    fn supported(names: &str, refusal: impl Fn(&PerfEvent) -> Option<i32>) -> (String, String, Vec<String>) {
        let events: Vec<PerfEvent> = names.split(',').map(|name| name.parse().unwrap()).collect();
        let open = |event: &PerfEvent| refusal(event).map(io::Error::from_raw_os_error).map_or(Ok(()), Err);
        let support = EventSupport::by_trying(&events, open).unwrap();
        let joined =
            |events: &[PerfEvent]| events.iter().map(PerfEvent::to_string).collect::<Vec<_>>().join(",");
        (joined(&support.countable), joined(&support.unsupported), support.warnings)
    }

    #[test]
    fn an_ordinary_user_gets_user_code_and_no_false_zero() {
        let names = "faults,faults:u,task-clock,cs,faults:k,cycles";
        let (countable, unsupported, warnings) = supported(names, |event| match event.scope {
            Scope::User => (event.kind == bindings::PERF_TYPE_HARDWARE).then_some(libc::ENOENT),
            _ => Some(libc::EACCES),
        });
        assert_eq!(countable, "page-faults:u,task-clock");
        assert_eq!(unsupported, "context-switches,page-faults:k,cycles");
        let starts = ["events marked :u", "context-switches is counted in", "page-faults:k is counted in"];
        assert_eq!(warnings.len(), starts.len());
        assert!(warnings.iter().zip(starts).all(|(text, start)| text.starts_with(start)), "{warnings:?}");
    }

    #[test]
    fn a_closed_system_call_is_one_warning() {
        let (countable, unsupported, warnings) = supported("cs,cycles", |_| Some(libc::EPERM));
        assert_eq!((countable.as_str(), unsupported.as_str()), ("", "context-switches,cycles"));
        assert!(matches!(&warnings[..], [only] if only.starts_with("perf_event_open is not available")));
    }

    #[test]
    fn a_shortage_does_not_pass_for_a_missing_event() {
        let open = |_: &PerfEvent| Err(io::Error::from_raw_os_error(libc::EMFILE));
        assert!(EventSupport::by_trying(&[any_user_event()], open).is_err());
    }

    #[test]
    fn a_partial_count_is_scaled_and_none_is_not_zero() {
        let third = Reading { count: 1000, enabled_ns: 900, running_ns: 300 };
        assert_eq!((third.estimate(), third.partial_share()), (Some(3000), Some(1.0 / 3.0)));
        assert_eq!(Reading { count: 0, enabled_ns: 900, running_ns: 0 }.estimate(), None);
        assert_eq!(Reading { count: 0, enabled_ns: 0, running_ns: 0 }.estimate(), None);
    }

    #[test]
    fn a_counter_that_was_dropped_is_told_from_a_short_run() {
        let followed = |enabled_us: u64, cpu_us: u64| {
            Reading { count: 0, enabled_ns: enabled_us * 1000, running_ns: 1 }.has_followed(cpu_us * 1000)
        };
        assert!(followed(200, 700) && followed(800_000, 1_000_000));
        assert!(!followed(8, 3000) && !followed(200_000, 1_000_000));
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_whole_count_stays_exact(count: u64, ns in 1..=u64::MAX) {
            let whole = Reading { count, enabled_ns: ns, running_ns: ns };
            prop_assert_eq!((whole.estimate(), whole.partial_share()), (Some(count), None));
        }

        #[test]
        fn a_steady_rate_is_recovered(rate in 0..1000_u64, seen in 1..1_u64 << 50, unseen in 0..1_u64 << 50) {
            let reading = Reading { count: rate * seen, enabled_ns: seen + unseen, running_ns: seen };
            prop_assert_eq!(reading.estimate(), Some(rate * (seen + unseen)));
        }
    }
}
