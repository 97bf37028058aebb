//! The state of a thread just before it is stopped, with the files open that are needed while it is.

use std::fs::File;
use std::os::unix::fs::FileExt;

use tallyprof_launch::procfs::{self, Stat};

use crate::ids::Tid;
use crate::remote;

/// The time that a thread has run, which is exact only while it is stopped, and has waited for a CPU.
#[derive(Clone, Copy)]
pub struct Clocks {
    pub cpu_ns: u64,
    pub waited_ns: u64,
    /// How often it has been given one.
    pub turns: u64,
}

impl Clocks {
    pub fn of(tid: Tid) -> Option<Clocks> {
        Clocks::read(&open(tid, "schedstat")?)
    }

    fn read(file: &File) -> Option<Clocks> {
        let mut text = [0; 80];
        let bytes = file.read_at(&mut text, 0).ok()?;
        let mut numbers =
            str::from_utf8(&text[..bytes]).ok()?.split_whitespace().map_while(|it| it.parse().ok());
        Some(Clocks { cpu_ns: numbers.next()?, waited_ns: numbers.next()?, turns: numbers.next()? })
    }
}

pub struct Snapshot {
    pub is_running: bool,
    /// Whether the tracer has taken its CPU.
    pub is_on_our_cpu: bool,
    pub clocks: Clocks,
    pub memory: remote::RemoteMemory,
    schedule: File,
}

fn open(tid: Tid, name: &str) -> Option<File> {
    File::open(procfs::thread_folder(tid).join(name)).ok()
}

impl Snapshot {
    /// The state is read last: a delay before the stop would miss the start of each burst of work.
    pub fn at(tid: Tid) -> Option<Snapshot> {
        let (memory, schedule, state) =
            (remote::RemoteMemory::of(tid), open(tid, "schedstat")?, open(tid, "stat")?);
        let (clocks, Stat { is_running, cpu, .. }) = (Clocks::read(&schedule)?, Stat::read(&state)?);
        let is_on_our_cpu = cpu == nix::sched::sched_getcpu().ok().map(|cpu| cpu as u64);
        Some(Snapshot { is_running, is_on_our_cpu, clocks, memory, schedule })
    }

    pub fn clocks_now(&self) -> Option<Clocks> {
        Clocks::read(&self.schedule)
    }
}
