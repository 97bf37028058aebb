//! The perf sampler: an event per CPU that every thread and child of the program inherits.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use nix::unistd::{Pid, SysconfVar, sysconf};
use perf_event_open_sys::bindings::{self, perf_event_attr};
use rustc_hash::FxHashMap;

use super::files::ModuleFiles;
use super::perf_records::{self, Record};
use super::pool::Usage;
use crate::event::{Event, Tid, Timed};
use crate::sampling::{DEFAULT_FREQUENCY, NS_PER_SECOND};
use crate::sys::perf::{self, Ring};

/// A sample always takes its full size in the ring, so this holds some 60 of them.
const LARGEST_RING: usize = 4 << 20;
/// Below this, the default rate falls with the ring's size.
const RING_FOR_DEFAULT_RATE: usize = 2 << 20;
/// What an ordinary user may always lock for each CPU, unless other recordings have taken it.
const USUAL_RING: usize = 512 << 10;
const SMALLEST_RING: usize = 64 << 10;
const ALL_RINGS: usize = 64 << 20;
/// The most that the kernel copies: a record's size has 16 bits.
const LARGEST_STACK_COPY: usize = 65_528;

/// What perf may see. With `perf_event_paranoid` at 2, an ordinary user's sees no kernel time.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    UserAndKernel,
    UserOnly,
}

pub struct PerfSource {
    pub reach: Reach,
    /// What was asked for. Samples are taken, and weighed, by `period_ns`.
    pub nominal_period_ns: u64,
    period_ns: u64,
    pub stack_bytes: u64,
    pub lost: u64,
    ring_bytes: usize,
    cpus: Vec<Cpu>,
    /// Those of threads that were running already.
    events: Vec<OwnedFd>,
}

struct Cpu {
    number: i32,
    ring: Ring,
    /// The most that ever waited in the ring.
    fullest: u64,
    /// The event whose samples count for each thread. One that began while we attached may have two.
    sources: FxHashMap<Tid, u64>,
}

impl PerfSource {
    /// Sampling begins when the child calls `exec`. Without one, see [`PerfSource::follow`].
    pub fn open(child: Option<Pid>, frequency: Option<u64>, stretch: f64) -> io::Result<PerfSource> {
        let cpus = sysconf(SysconfVar::_NPROCESSORS_CONF)?.unwrap_or(1) as usize;
        let mut ring_bytes = (ALL_RINGS / cpus.next_power_of_two()).clamp(USUAL_RING, LARGEST_RING);
        let mut reach = Reach::UserAndKernel;
        loop {
            let mut source = PerfSource::planned(reach, ring_bytes, frequency, stretch);
            match source.attach(child, cpus) {
                Ok(true) => return Ok(source),
                Ok(false) if ring_bytes > SMALLEST_RING => ring_bytes /= 2,
                Ok(false) => {
                    return Err(io::Error::other("no memory may be locked for its buffers; see ulimit -l"));
                }
                Err(_) if reach == Reach::UserAndKernel => reach = Reach::UserOnly,
                Err(error) => return Err(error),
            }
        }
    }

    fn planned(reach: Reach, ring_bytes: usize, frequency: Option<u64>, stretch: f64) -> PerfSource {
        let slowdown = RING_FOR_DEFAULT_RATE / ring_bytes.clamp(USUAL_RING, RING_FOR_DEFAULT_RATE);
        let nominal_period_ns =
            (NS_PER_SECOND / frequency.unwrap_or(DEFAULT_FREQUENCY / slowdown as u64)).max(1);
        PerfSource {
            reach,
            nominal_period_ns,
            period_ns: (nominal_period_ns as f64 / stretch).ceil() as u64,
            stack_bytes: (ring_bytes / 8).min(LARGEST_STACK_COPY) as u64,
            lost: 0,
            ring_bytes,
            cpus: Vec::new(),
            events: Vec::new(),
        }
    }

    /// Returns false if rings of this size cannot be had.
    fn attach(&mut self, child: Option<Pid>, cpus: usize) -> io::Result<bool> {
        // Any thread of a running process may end, so its rings belong to idle events of our own.
        let mut attributes = self.attributes();
        attributes.set_disabled(1);
        attributes.set_enable_on_exec(child.is_some().into());
        attributes.set_inherit(child.is_some().into());
        for number in 0..cpus as i32 {
            let event = match perf::open(attributes, child.map_or(0, Pid::as_raw), number) {
                Err(offline) if offline.raw_os_error() == Some(libc::ENODEV) && number > 0 => continue,
                opened => opened?,
            };
            let Ok(ring) = Ring::map(event, self.ring_bytes) else { return Ok(false) };
            self.cpus.push(Cpu { number, ring, fullest: 0, sources: FxHashMap::default() });
        }
        Ok(true)
    }

    /// Samples a running thread from now on, and whatever it starts.
    pub fn follow(&mut self, thread: Tid) -> io::Result<()> {
        let mut attributes = self.attributes();
        attributes.set_inherit(1);
        for cpu in &self.cpus {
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

    fn attributes(&self) -> perf_event_attr {
        let mut attributes = perf_event_attr {
            size: size_of::<perf_event_attr>() as u32,
            type_: bindings::PERF_TYPE_SOFTWARE,
            config: bindings::PERF_COUNT_SW_CPU_CLOCK.into(),
            sample_type: perf_records::SAMPLE_FIELDS,
            sample_regs_user: perf_records::REGISTER_MASK,
            sample_stack_user: self.stack_bytes as u32,
            clockid: libc::CLOCK_MONOTONIC,
            ..Default::default()
        };
        attributes.sample_period = self.period_ns;
        attributes.wakeup_watermark = (self.ring_bytes / 8) as u32;
        attributes.set_watermark(1);
        attributes.set_exclude_kernel((self.reach == Reach::UserOnly).into());
        attributes.set_exclude_hv(1);
        attributes.set_use_clockid(1);
        attributes.set_sample_id_all(1);
        attributes.set_mmap(1);
        attributes.set_mmap2(1);
        attributes.set_comm(1);
        attributes.set_comm_exec(1);
        attributes.set_task(1);
        attributes
    }

    pub fn descriptors(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.cpus.iter().map(|cpu| cpu.ring.as_fd())
    }

    pub fn drain(&mut self, files: &mut ModuleFiles, events: &mut Vec<Timed>) {
        let first_new = events.len();
        for Cpu { ring, fullest, sources, .. } in &mut self.cpus {
            let waiting = ring.drain(|record| match perf_records::parse(record, self.period_ns, files) {
                Ok(Record::Event(event)) => events.push(event),
                Ok(Record::Sample { time, source, sample }) => {
                    if self.events.is_empty() || *sources.entry(sample.task.tid).or_insert(source) == source {
                        events.push((time, Event::Sample(sample)));
                    }
                }
                Ok(Record::Lost(count)) => self.lost += count,
                Ok(Record::Other) => {}
                Err(_) => self.lost += 1,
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

    pub(super) fn usage(&self) -> Usage {
        let used = self.cpus.iter().map(|cpu| cpu.fullest).sum();
        Usage { allocated: (self.cpus.len() * self.ring_bytes) as u64, used }
    }
}
