//! The perf sampler: an event per CPU that every thread and child of the program inherits.

mod locked_memory;
mod records;
pub mod sizes;

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::{fs, io};

use nix::unistd::{SysconfVar, sysconf};
use perf_event_open_sys::bindings::{self, perf_event_attr};
use rustc_hash::{FxHashMap, FxHashSet};
use tallyprof_launch::procfs;

use self::locked_memory::Mapper;
use self::records::PerfRecord;
use self::sizes::{Rate, RingSettings, Sizes};
use crate::event::{Event, Timed};
use crate::ids::{Pid, Tid};
use crate::modules::files::ModuleFiles;
use crate::runtime::block_usage::MemoryUse;
use crate::sys::perf::{self, Ring};

/// A throttled event rests until the kernel's next tick, at the latest.
const LONGEST_TICK_NS: u64 = 10_000_000;

const THROTTLED: &str = "the kernel throttled perf, which missed samples meanwhile; lower -F, or raise \
                         kernel.perf_event_max_sample_rate";
const RATE_IS_LIMITED: &str = "perf sampled more slowly than -F asks, since the kernel would throttle it; raise \
                               kernel.perf_event_max_sample_rate to twice that rate";
const TAKES_LOCKED_MEMORY: &str = "perf's buffers took locked memory that the program could have used for \
                                   io_uring or zero-copy sockets; raise ulimit -l";

/// What is to be sampled.
#[derive(Clone, Copy)]
pub enum PerfTarget {
    /// A child, from its `exec` on. If the timer may stand in, perf is refused where the child would miss
    /// the memory that it locks.
    Child { pid: Pid, timer_may_stand_in: bool },
    /// See [`PerfSource::follow`].
    Running(Pid),
}

impl PerfTarget {
    fn child(self) -> Option<Pid> {
        if let PerfTarget::Child { pid, .. } = self { Some(pid) } else { None }
    }

    /// Empty if that is not known.
    fn allowed_cpus(self) -> FxHashSet<i32> {
        match self {
            PerfTarget::Child { pid, .. } => perf::affinity(pid as i32).collect(),
            PerfTarget::Running(pid) => {
                procfs::threads(pid).flat_map(|tid| perf::affinity(tid as i32)).collect()
            }
        }
    }
}

/// What perf may see. With `perf_event_paranoid` at 2, an ordinary user's sees no kernel time.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PerfScope {
    UserAndKernel,
    UserOnly,
}

pub struct PerfSource {
    pub scope: PerfScope,
    /// What was asked for. Each sample is weighed by the period that it was taken at.
    pub nominal_period_ns: u64,
    pub stack_bytes: u64,
    pub lost: u64,
    throttling: Throttling,
    lasting_warnings: Vec<&'static str>,
    cpus: Vec<CpuRing>,
    /// Those of threads that were running already.
    events: Vec<OwnedFd>,
}

struct CpuRing {
    number: i32,
    settings: RingSettings,
    ring: Ring,
    /// The most that ever waited in the ring.
    fullest: u64,
    /// The event whose samples count for each thread. One that began while we attached may have two.
    sources: FxHashMap<Tid, u64>,
}

/// The kernel may lower its limit while the program runs.
#[derive(Default)]
struct Throttling {
    count: u64,
    sampled_ns: u64,
}

impl Throttling {
    fn take_warning(&mut self) -> Option<&'static str> {
        let Throttling { count, sampled_ns } = std::mem::take(self);
        (count * LONGEST_TICK_NS > sampled_ns / 100).then_some(THROTTLED)
    }
}

/// Half of the kernel's limit, since that holds for each tick, and samples do not fall evenly among those.
fn highest_frequency() -> u64 {
    let limit = fs::read_to_string("/proc/sys/kernel/perf_event_max_sample_rate").unwrap_or_default();
    limit.trim().parse().unwrap_or(u64::MAX) / 2
}

impl PerfSource {
    pub fn open(sampled: PerfTarget, options: &crate::Options, rate_factor: f64) -> io::Result<PerfSource> {
        let frequency = options.frequency.map(|hz| hz.get().into());
        let rate = Rate {
            asked: frequency,
            is_dense: options.samples_densely,
            highest: highest_frequency(),
            rate_factor,
        };
        let spares_allowance = locked_memory::allowance_is_the_programs(sampled.child().is_some());
        let mut found = PerfSource::largest(sampled, rate, spares_allowance)?;
        let is_needed = !matches!(sampled, PerfTarget::Child { timer_may_stand_in: true, .. });
        let takes_allowance = found.is_none() && spares_allowance && is_needed;
        if takes_allowance {
            found = PerfSource::largest(sampled, rate, false)?;
        }
        let no_room = || io::Error::other("there is no room for its buffers; raise ulimit -l, or ulimit -v");
        let mut source = found.ok_or_else(no_room)?;
        source.lasting_warnings.extend(takes_allowance.then_some(TAKES_LOCKED_MEMORY));
        source.lasting_warnings.extend((frequency > Some(rate.highest)).then_some(RATE_IS_LIMITED));
        Ok(source)
    }

    /// `None` if even the smallest rings cannot be had.
    fn largest(sampled: PerfTarget, rate: Rate, spares_allowance: bool) -> io::Result<Option<PerfSource>> {
        let (count, allowed) = (sysconf(SysconfVar::_NPROCESSORS_CONF)?.unwrap_or(1), sampled.allowed_cpus());
        let count = allowed.iter().fold(count as i32, |count, number| count.max(number + 1));
        let (used, spare): (Vec<_>, Vec<_>) =
            (0..count).partition(|it| allowed.is_empty() || allowed.contains(it));
        let (mut mapper, mut scope) = (Mapper::new(spares_allowance)?, PerfScope::UserAndKernel);
        for sizes in Sizes::choices(used.len(), spare.len()) {
            let (settings, spare_settings) =
                (RingSettings::new(sizes.used, rate), RingSettings::new(sizes.spare, rate));
            let all_settings =
                used.iter().map(|&it| (it, settings)).chain(spare.iter().map(|&it| (it, spare_settings)));
            let mut attach =
                |scope| CpuRing::attach_all(all_settings.clone(), scope, sampled.child(), &mut mapper);
            let cpus = match attach(scope) {
                Err(_) if scope == PerfScope::UserAndKernel => {
                    scope = PerfScope::UserOnly;
                    attach(scope)?
                }
                attached => attached?,
            };
            let Some(cpus) = cpus else { continue };
            return Ok(Some(PerfSource {
                scope,
                nominal_period_ns: settings.nominal_period_ns,
                stack_bytes: settings.stack_bytes,
                lost: 0,
                throttling: Throttling::default(),
                lasting_warnings: Vec::new(),
                cpus,
                events: Vec::new(),
            }));
        }
        Ok(None)
    }

    /// Samples a running thread from now on, and whatever it starts.
    pub fn follow(&mut self, thread: Tid) -> io::Result<()> {
        for cpu in &self.cpus {
            let mut attributes = attributes(cpu.settings, self.scope);
            attributes.set_inherit(1);
            let event = perf::open(attributes, thread as i32, cpu.number)?;
            cpu.ring.take_output_of(&event)?;
            self.events.push(event);
        }
        Ok(())
    }

    /// The CPU time of the threads that were followed, and of all that they started.
    pub fn counted_ns(&self) -> Option<u64> {
        let read = |event| {
            let mut count = [0; 8];
            nix::unistd::read(event, &mut count).ok().map(|_| u64::from_ne_bytes(count))
        };
        self.events.iter().map(read).sum()
    }

    /// Forgets all that has happened so far.
    pub fn discard(&mut self) {
        for cpu in &mut self.cpus {
            cpu.ring.drain(|_| {});
        }
    }

    pub fn descriptors(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.cpus.iter().map(|cpu| cpu.ring.as_fd())
    }

    pub fn drain(&mut self, files: &mut ModuleFiles, events: &mut Vec<Timed>) {
        let first_new = events.len();
        for CpuRing { settings, ring, fullest, sources, .. } in &mut self.cpus {
            let waiting = ring.drain(|record| match records::parse(record, settings.period_ns, files) {
                Some(PerfRecord::Event(event)) => events.push(event),
                Some(PerfRecord::Sample(source, sample)) => {
                    if self.events.is_empty() || *sources.entry(sample.task.tid).or_insert(source) == source {
                        self.throttling.sampled_ns += settings.period_ns;
                        events.push((sample.time_ns, Event::Sample(sample)));
                    }
                }
                Some(PerfRecord::Lost(count)) => self.lost += count,
                Some(PerfRecord::Throttled) => self.throttling.count += 1,
                Some(PerfRecord::Other) => {}
                None => self.lost += 1,
            });
            *fullest = waiting.max(*fullest);
        }
        // A thread's ID may be used again.
        for (_, event) in &events[first_new..] {
            if let Event::Exited(task) | Event::Forked { child: task, .. } = event {
                self.cpus.iter_mut().for_each(|cpu| _ = cpu.sources.remove(&task.tid));
            }
        }
    }

    /// Those of the time since the last call.
    pub fn take_warnings(&mut self) -> impl Iterator<Item = &'static str> {
        self.lasting_warnings.iter().copied().chain(self.throttling.take_warning())
    }

    pub fn usage(&self) -> MemoryUse {
        let used = self.cpus.iter().map(|cpu| cpu.fullest).sum();
        MemoryUse { allocated: self.cpus.iter().map(|cpu| cpu.settings.ring_bytes as u64).sum(), used }
    }
}

impl CpuRing {
    /// `None` if rings of these sizes cannot be had.
    fn attach_all(
        all_settings: impl Iterator<Item = (i32, RingSettings)>,
        scope: PerfScope,
        child: Option<Pid>,
        mapper: &mut Mapper,
    ) -> io::Result<Option<Vec<CpuRing>>> {
        let mut cpus = Vec::new();
        for (number, settings) in all_settings {
            // Any thread of a running process may end, so its rings belong to idle events of our own.
            let mut attributes = attributes(settings, scope);
            attributes.set_disabled(1);
            attributes.set_enable_on_exec(child.is_some().into());
            attributes.set_inherit(child.is_some().into());
            let open = || perf::open(attributes, child.unwrap_or(0) as i32, number);
            let ring = match mapper.map(open, settings.ring_bytes) {
                Err(offline) if offline.raw_os_error() == Some(libc::ENODEV) && !cpus.is_empty() => continue,
                mapped => mapped?,
            };
            let Some(ring) = ring else { return Ok(None) };
            cpus.push(CpuRing { number, settings, ring, fullest: 0, sources: FxHashMap::default() });
        }
        Ok(Some(cpus))
    }
}

fn attributes(settings: RingSettings, scope: PerfScope) -> perf_event_attr {
    let mut attributes = perf::event(bindings::PERF_TYPE_SOFTWARE, bindings::PERF_COUNT_SW_CPU_CLOCK.into());
    attributes.sample_type = records::SAMPLE_FIELDS.bits();
    attributes.sample_regs_user = records::REGISTER_MASK;
    attributes.sample_stack_user = settings.stack_bytes as u32;
    attributes.clockid = libc::CLOCK_MONOTONIC;
    attributes.sample_period = settings.period_ns;
    attributes.wakeup_watermark = (settings.ring_bytes / 8) as u32;
    attributes.set_watermark(1);
    attributes.set_exclude_kernel((scope == PerfScope::UserOnly).into());
    attributes.set_exclude_callchain_kernel((scope == PerfScope::UserOnly).into());
    attributes.set_exclude_hv(1);
    attributes.set_exclude_callchain_user(1);
    attributes.set_use_clockid(1);
    attributes.set_sample_id_all(1);
    attributes.set_mmap(1);
    attributes.set_mmap2(1);
    attributes.set_comm(1);
    attributes.set_comm_exec(1);
    attributes.set_task(1);
    attributes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[ignore = "needs perf_event_open, and 8 MiB of locked memory"]
    fn rings_can_be_charged_to_the_recorder_alone() {
        let rate = Rate { asked: None, is_dense: false, highest: u64::MAX, rate_factor: 1.0 };
        let source =
            PerfSource::largest(PerfTarget::Running(std::process::id()), rate, true).unwrap().unwrap();
        let mapped = source.usage().allocated as usize + source.cpus.len() * perf::page_bytes();
        assert_eq!(locked_memory::pinned_bytes(), Some(mapped));
    }

    #[test]
    fn throttling_is_told_once_if_it_may_have_cost_a_hundredth() {
        // Type 5 and 56 bytes, then a time, two IDs, and what ends every record.
        let record = [5 | 56 << 48, 9, 1, 1, 7, 9, 1_u64].map(u64::to_le_bytes);
        let mut files = ModuleFiles::new("".as_ref(), "".as_ref(), Vec::new());
        assert!(matches!(records::parse(record.as_flattened(), 1, &mut files), Some(PerfRecord::Throttled)));
        let mut throttling = Throttling { count: 1, sampled_ns: 500_000_000 };
        assert_eq!([throttling.take_warning(), throttling.take_warning()], [Some(THROTTLED), None]);
        assert_eq!(Throttling { count: 1, sampled_ns: 5_000_000_000 }.take_warning(), None);
    }
}
