//! The perf sampler: an event per CPU that every thread and child of the program inherits.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};

use nix::unistd::{Pid, SysconfVar, sysconf};
use perf_event_open_sys::bindings::{self, perf_event_attr};

use super::files::ModuleFiles;
use super::perf_records::{self, Record};
use super::pool::Usage;
use crate::event::Timed;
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
    /// Each with the most that ever waited in it.
    rings: Vec<(Ring, u64)>,
}

impl PerfSource {
    /// Sampling begins when the child calls `exec`.
    pub fn open(child: Pid, frequency: Option<u64>, stretch: f64) -> io::Result<PerfSource> {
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
            rings: Vec::new(),
        }
    }

    /// Returns false if rings of this size cannot be had.
    fn attach(&mut self, child: Pid, cpus: usize) -> io::Result<bool> {
        for cpu in 0..cpus {
            let event = match perf::open(self.attributes(), child.as_raw(), cpu as i32) {
                Err(offline) if offline.raw_os_error() == Some(libc::ENODEV) && cpu > 0 => continue,
                opened => opened?,
            };
            let Ok(ring) = Ring::map(event, self.ring_bytes) else { return Ok(false) };
            self.rings.push((ring, 0));
        }
        Ok(true)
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
        attributes.set_disabled(1);
        attributes.set_enable_on_exec(1);
        attributes.set_inherit(1);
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
        self.rings.iter().map(|(ring, _)| ring.as_fd())
    }

    pub fn drain(&mut self, files: &mut ModuleFiles, events: &mut Vec<Timed>) {
        for (ring, fullest) in &mut self.rings {
            let waiting = ring.drain(|record| match perf_records::parse(record, self.period_ns, files) {
                Ok(Record::Event(event)) => events.push(event),
                Ok(Record::Lost(count)) => self.lost += count,
                Ok(Record::Other) => {}
                Err(_) => self.lost += 1,
            });
            *fullest = waiting.max(*fullest);
        }
    }

    pub(super) fn usage(&self) -> Usage {
        let used = self.rings.iter().map(|(_, fullest)| fullest).sum();
        Usage { allocated: (self.rings.len() * self.ring_bytes) as u64, used }
    }
}
