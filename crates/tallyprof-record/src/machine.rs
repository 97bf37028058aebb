//! What the machine did to a run, for `diff` to allow for.

use nix::sched::sched_getaffinity;
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use nix::unistd::Pid;
use tallyprof_profile::{RunBuilder, Statistic};

/// `/proc` counts in hundredths of a second.
const TICK_NS: u64 = 10_000_000;

/// Since the machine started.
pub struct MachineTime {
    /// Of the CPUs that this process may use.
    all_ns: u64,
    busy_ns: u64,
    /// The recorder's own, and that of the programs that have ended.
    ours_ns: u64,
}

impl MachineTime {
    pub fn now() -> Option<MachineTime> {
        let (text, allowed) =
            (std::fs::read_to_string("/proc/stat").ok()?, sched_getaffinity(Pid::from_raw(0)).ok()?);
        let mut time = MachineTime { all_ns: 0, busy_ns: 0, ours_ns: 0 };
        for (cpu, counts) in text.lines().filter_map(|line| line.strip_prefix("cpu")?.split_once(' ')) {
            // Guests' time follows, and is in the user time too.
            let ticks = Vec::from_iter(counts.split(' ').take(8).filter_map(|it| it.parse::<u64>().ok()));
            if cpu.parse().is_ok_and(|cpu| allowed.is_set(cpu) == Ok(true)) {
                let (all, idle) = (ticks.iter().sum::<u64>(), ticks.get(3..5)?.iter().sum::<u64>());
                (time.all_ns, time.busy_ns) =
                    (time.all_ns + all * TICK_NS, time.busy_ns + (all - idle) * TICK_NS);
            }
        }
        for usage in [UsageWho::RUSAGE_SELF, UsageWho::RUSAGE_CHILDREN].map(getrusage) {
            time.ours_ns +=
                usage.map(|it| (it.user_time() + it.system_time()).num_nanoseconds() as u64).ok()?;
        }
        Some(time)
    }

    /// Of the time since it was taken.
    pub fn account(&self, run: &mut RunBuilder) -> Option<()> {
        let now = MachineTime::now()?;
        run.account(Statistic::MachineNs, now.all_ns.saturating_sub(self.all_ns));
        let ours_ns = now.ours_ns.saturating_sub(self.ours_ns);
        run.account(Statistic::OthersCpuNs, now.busy_ns.saturating_sub(self.busy_ns).saturating_sub(ours_ns));
        Some(())
    }
}

/// What glibc picks its string and maths functions by.
pub fn routines() -> String {
    let tunables = std::env::var("GLIBC_TUNABLES").unwrap_or_default();
    let of_cpu = tunables.split(':').filter(|setting| setting.starts_with("glibc.cpu."));
    let mut all: Vec<&str> = crate::cpu::features().into_iter().flatten().collect();
    all.extend(of_cpu);
    all.join(" ")
}
