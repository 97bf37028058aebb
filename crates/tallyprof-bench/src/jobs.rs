//! What a job is, and the tools that contend in jobs. A new peer is one more entry here.

use std::num::NonZeroUsize;

use anyhow::Result;

use crate::runner::{Contender, Runner, TALLYPROF};
use crate::workloads::{Build, Program};

/// One program run under several tools. Each job makes one table.
pub struct Job {
    pub name: &'static str,
    pub title: &'static str,
    pub program: Program,
    pub arguments: &'static [&'static str],
    pub contenders: &'static [Contender],
    pub measure: Measure,
}

pub enum Measure {
    /// The wall time of the whole command, which has to be less than that of the last contender.
    AgainstPeer,
    /// In a way of its own, which gives the job's section of the report.
    Custom(fn(&Job, &Runner, NonZeroUsize) -> Result<String>),
    /// The wall time of the whole command, against the plain program's.
    Time(Target),
    /// The same, but only until the program prints.
    TimeToOutput(Target),
    /// The peak resident memory of the tool's own process, on the job's run and on a longer one.
    PeakMemory { longer_arguments: &'static [&'static str] },
    /// What a timer costs and reports for each of many runs, against the last contender.
    PerRun { times_peer: f64 },
}

/// What tallyprof has to stay within. Peers are not held to it.
pub struct Target {
    pub time: TimeLimit,
    pub file_bytes: Option<u64>,
}

pub enum TimeLimit {
    TimesPlain(f64),
    Milliseconds(f64),
}

pub const RECORD: Contender = Contender {
    label: "`tallyprof record`",
    command: &[TALLYPROF, "record", "-o", "profile.tally", "--"],
    build: Build::PLAIN,
    file: "profile.tally",
};

pub const RECORD_BY_TIMER: Contender = Contender {
    label: "`tallyprof record --sampler timer`",
    command: &[TALLYPROF, "record", "--sampler", "timer", "-o", "profile.tally", "--"],
    ..RECORD
};

pub const RECORD_NO_WAITS: Contender = Contender {
    label: "`tallyprof record --no-waits`",
    command: &[TALLYPROF, "record", "--no-waits", "-o", "profile.tally", "--"],
    ..RECORD
};

pub const RECORD_PG: Contender =
    Contender { label: "`tallyprof record`, `-pg` build", build: Build::PG, ..RECORD };

pub const PERF: Contender = Contender {
    label: "`perf record --call-graph dwarf -F 999`",
    // Watching for BPF programs would add up to a second at exit, which is no cost of sampling.
    // The cache would put a copy of every workload in the user's home folder.
    command: &[
        "perf",
        "record",
        "--call-graph=dwarf",
        "-F999",
        "--no-bpf-event",
        "--no-buildid-cache",
        "-o",
        "perf.data",
        "--",
    ],
    build: Build::PLAIN,
    file: "perf.data",
};

pub const GLIBC_PG: Contender =
    Contender { label: "glibc, `-pg` build", command: &[], build: Build::PG, file: "gmon.out" };

pub const RECORD_CALLS: Contender = Contender {
    label: "`tallyprof record --calls`",
    command: &[TALLYPROF, "record", "--calls", "-o", "profile.tally", "--"],
    ..RECORD
};

pub const RECORD_INSTRUCTIONS: Contender = Contender {
    label: "`tallyprof record --instructions`",
    command: &[TALLYPROF, "record", "--instructions", "-o", "profile.tally", "--"],
    ..RECORD
};

pub const STATIC_CALLS: Contender =
    Contender { label: "`tallyprof record --calls`, static build", build: Build::STATIC, ..RECORD_CALLS };

pub const STATIC_INSTRUCTIONS: Contender = Contender {
    label: "`tallyprof record --instructions`, static build",
    build: Build::STATIC,
    ..RECORD_INSTRUCTIONS
};

pub const CACHEGRIND: Contender = Contender {
    label: "cachegrind without its cache model, first round only",
    command: &["valgrind", "--tool=cachegrind", "--cache-sim=no", "--cachegrind-out-file=cachegrind.out"],
    build: Build::PLAIN,
    file: "cachegrind.out",
};

pub const RECORD_HEAP: Contender = Contender {
    label: "`tallyprof record --heap`",
    command: &[TALLYPROF, "record", "--heap", "-o", "profile.tally", "--"],
    ..RECORD
};

pub const HEAPTRACK: Contender = Contender {
    label: "heaptrack",
    command: &["heaptrack", "-o", "heaptrack"],
    build: Build::PLAIN,
    file: "heaptrack.zst",
};

/// A peer like any other, so that a change of cost shows within the same rounds.
const RELEASE: &str = "tallyprof-release";

pub const RELEASE_RECORD: Contender = Contender {
    label: "The last release",
    command: &[RELEASE, "record", "-o", "profile.tally", "--"],
    ..RECORD
};

pub const RELEASE_BY_TIMER: Contender = Contender {
    label: "The last release, `--sampler timer`",
    command: &[RELEASE, "record", "--sampler", "timer", "-o", "profile.tally", "--"],
    ..RECORD
};

pub const RELEASE_CALLS: Contender =
    Contender { command: &[RELEASE, "record", "--calls", "-o", "profile.tally", "--"], ..RELEASE_RECORD };

pub const RELEASE_PG: Contender = Contender { build: Build::PG, ..RELEASE_RECORD };

pub const CALLGRIND: Contender = Contender {
    label: "callgrind, first round only",
    command: &["valgrind", "--tool=callgrind", "--callgrind-out-file=callgrind.out"],
    build: Build::PLAIN,
    file: "callgrind.out",
};

pub const UFTRACE: Contender = Contender {
    label: "`uftrace record -P .`, first round only",
    command: &["uftrace", "record", "--no-libcall", "--no-event", "-P", "."],
    build: Build::PLAIN,
    file: "uftrace.data",
};

pub const RECORD_ACCESSES: Contender = Contender {
    label: "`tallyprof record --accesses`",
    command: &[TALLYPROF, "record", "--accesses", "-o", "profile.tally", "--"],
    ..RECORD
};

pub const RECORD_INSTRUMENTED: Contender =
    Contender { label: "`tallyprof record`, instrumented build", build: Build::INSTRUMENTED, ..RECORD };

pub const DHAT: Contender = Contender {
    label: "DHAT, first round only",
    command: &["valgrind", "--tool=dhat", "--dhat-out-file=dhat.out"],
    build: Build::PLAIN,
    file: "dhat.out",
};

impl Job {
    /// The builds of its program that the job runs, perhaps with repeats.
    pub fn builds(&self) -> impl Iterator<Item = Build> {
        std::iter::once(Build::PLAIN).chain(self.contenders.iter().map(|contender| contender.build))
    }
}

impl Contender {
    /// So slow that noise does not matter, and one run will do.
    pub fn is_slow(&self) -> bool {
        [CACHEGRIND.command, CALLGRIND.command, UFTRACE.command, DHAT.command].contains(&self.command)
    }
}
