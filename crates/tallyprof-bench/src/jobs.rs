//! What is measured, against whom, and to what target. A new job or peer is one more entry here.

use crate::workloads::{Build, LUA, Program, SQLITE};

/// As the first word of a command, stands for the binary under test.
pub const TALLYPROF: &str = "tallyprof";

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
    /// How fast generated traces are read.
    Traces,
    /// How fast files are read, against the last of some commands.
    Files(crate::files::Race),
    /// The time, memory and output of merging many recordings.
    Fleet,
    /// How often `tallyprof compare` finds a known change, and how often one that is not there.
    Verdicts,
    /// The size of web pages, and how soon they can be used.
    Pages,
    /// The cost of a marked phase, and the speed of reading GC logs.
    Phases,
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

/// One way to profile a program.
pub struct Contender {
    pub label: &'static str,
    /// The words before the program's own command line.
    pub command: &'static [&'static str],
    pub build: Build,
    /// What it must leave in its working folder.
    pub file: &'static str,
}

const RECORD: Contender = Contender {
    label: "`tallyprof record`",
    command: &[TALLYPROF, "record", "-o", "profile.tally", "--"],
    build: Build::PLAIN,
    file: "profile.tally",
};

const RECORD_BY_TIMER: Contender = Contender {
    label: "`tallyprof record --sampler timer`",
    command: &[TALLYPROF, "record", "--sampler", "timer", "-o", "profile.tally", "--"],
    ..RECORD
};

const RECORD_PG: Contender =
    Contender { label: "`tallyprof record`, `-pg` build", build: Build::PG, ..RECORD };

const PERF: Contender = Contender {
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

const RECORD_CALLS: Contender = Contender {
    label: "`tallyprof record --calls`",
    command: &[TALLYPROF, "record", "--calls", "-o", "profile.tally", "--"],
    ..RECORD
};

/// A peer like any other, so that a change of cost shows within the same rounds.
const RELEASE: &str = "tallyprof-release";

const RELEASE_RECORD: Contender = Contender {
    label: "The last release",
    command: &[RELEASE, "record", "-o", "profile.tally", "--"],
    ..RECORD
};

const RELEASE_BY_TIMER: Contender = Contender {
    label: "The last release, `--sampler timer`",
    command: &[RELEASE, "record", "--sampler", "timer", "-o", "profile.tally", "--"],
    ..RECORD
};

const RELEASE_CALLS: Contender =
    Contender { command: &[RELEASE, "record", "--calls", "-o", "profile.tally", "--"], ..RELEASE_RECORD };

const RELEASE_PG: Contender = Contender { build: Build::PG, ..RELEASE_RECORD };

const CALLGRIND: Contender = Contender {
    label: "callgrind, first round only",
    command: &["valgrind", "--tool=callgrind", "--callgrind-out-file=callgrind.out"],
    build: Build::PLAIN,
    file: "callgrind.out",
};

const UFTRACE: Contender = Contender {
    label: "`uftrace record -P .`, first round only",
    command: &["uftrace", "record", "--no-libcall", "--no-event", "-P", "."],
    build: Build::PLAIN,
    file: "uftrace.data",
};

const RECORD_INSTRUMENTED: Contender =
    Contender { label: "`tallyprof record`, instrumented build", build: Build::INSTRUMENTED, ..RECORD };

pub const DHAT: Contender = Contender {
    label: "DHAT, first round only",
    command: &["valgrind", "--tool=dhat", "--dhat-out-file=dhat.out"],
    build: Build::PLAIN,
    file: "dhat.out",
};

const SAMPLED_LUA: Job = Job {
    name: "sampled-lua",
    title: "Sampled stacks",
    program: Program::Compiled(&LUA),
    arguments: &["100"],
    contenders: &[RECORD, RELEASE_RECORD, RECORD_BY_TIMER, RELEASE_BY_TIMER, PERF],
    measure: Measure::Time(Target { time: TimeLimit::TimesPlain(1.05), file_bytes: Some(100_000) }),
};

const SAMPLED_SQLITE: Job = Job {
    name: "sampled-sqlite",
    program: Program::Compiled(&SQLITE),
    arguments: &["300000"],
    ..SAMPLED_LUA
};

const PATCHED_LUA: Job = Job {
    name: "patched-lua",
    title: "Exact calls, no rebuild",
    contenders: &[RECORD_CALLS, RELEASE_CALLS, CALLGRIND],
    measure: Measure::Time(Target { time: TimeLimit::TimesPlain(1.35), file_bytes: None }),
    ..SAMPLED_LUA
};

/// A tenth of the work, since uftrace writes gigabytes for each second.
const TRACED_LUA: Job = Job { name: "traced-lua", arguments: &["10"], contenders: &[UFTRACE], ..PATCHED_LUA };

const MEMORY_LUA: Job = Job {
    name: "memory-lua",
    title: "Accesses to memory",
    contenders: &[RECORD_INSTRUMENTED, DHAT],
    measure: Measure::Time(Target { time: TimeLimit::TimesPlain(5.0), file_bytes: None }),
    ..SAMPLED_LUA
};

pub const JOBS: &[Job] = &[
    SAMPLED_LUA,
    SAMPLED_SQLITE,
    Job {
        name: "calls-lua",
        title: "Exact calls",
        contenders: &[RECORD_PG, RELEASE_PG, GLIBC_PG],
        measure: Measure::Time(Target { time: TimeLimit::TimesPlain(1.5), file_bytes: None }),
        ..SAMPLED_LUA
    },
    Job {
        name: "calls-sqlite",
        title: "Exact calls",
        contenders: &[RECORD_PG, RELEASE_PG, GLIBC_PG],
        measure: Measure::Time(Target { time: TimeLimit::TimesPlain(1.25), file_bytes: None }),
        ..SAMPLED_SQLITE
    },
    PATCHED_LUA,
    Job {
        name: "patched-sqlite",
        program: SAMPLED_SQLITE.program,
        arguments: SAMPLED_SQLITE.arguments,
        measure: Measure::Time(Target { time: TimeLimit::TimesPlain(1.25), file_bytes: None }),
        ..PATCHED_LUA
    },
    TRACED_LUA,
    Job { name: "traced-sqlite", program: SAMPLED_SQLITE.program, arguments: &["30000"], ..TRACED_LUA },
    MEMORY_LUA,
    Job {
        name: "memory-sqlite",
        program: SAMPLED_SQLITE.program,
        arguments: SAMPLED_SQLITE.arguments,
        measure: Measure::Time(Target { time: TimeLimit::TimesPlain(6.0), file_bytes: None }),
        ..MEMORY_LUA
    },
    Job {
        name: "patched-cargo",
        title: "Patching a large program: the time until it prints",
        program: Program::Cargo,
        arguments: &["--version"],
        contenders: &[RECORD_CALLS, RELEASE_CALLS],
        measure: Measure::TimeToOutput(Target { time: TimeLimit::Milliseconds(500.0), file_bytes: None }),
    },
    Job {
        name: "startup",
        title: "Starting and stopping",
        program: Program::Installed("true"),
        arguments: &[],
        contenders: &[RECORD, RELEASE_RECORD, RECORD_BY_TIMER, RELEASE_BY_TIMER, PERF],
        measure: Measure::Time(Target { time: TimeLimit::Milliseconds(50.0), file_bytes: None }),
    },
    crate::files::GMON,
    crate::files::PPROF,
    crate::files::GRAPH,
    crate::fleet::JOB,
    crate::per_run::JOB,
    Job {
        name: "recorder-memory",
        title: "The recorder's own peak memory",
        contenders: &[RECORD],
        measure: Measure::PeakMemory { longer_arguments: &["1000"] },
        ..SAMPLED_LUA
    },
    crate::emulation::LUA_JOB,
    crate::emulation::SQLITE_JOB,
    crate::traces::JOB,
    crate::phases::JOB,
    crate::pages::JOB,
    crate::verdicts::JOB,
];

impl Job {
    /// The builds of its program that the job runs, perhaps with repeats.
    pub fn builds(&self) -> impl Iterator<Item = Build> {
        std::iter::once(Build::PLAIN).chain(self.contenders.iter().map(|contender| contender.build))
    }
}

impl Contender {
    /// So slow that noise does not matter, and one run will do.
    pub fn is_slow(&self) -> bool {
        [CALLGRIND.command, UFTRACE.command, DHAT.command].contains(&self.command)
    }

    pub fn is_tallyprof(&self) -> bool {
        self.command.first() == Some(&TALLYPROF)
    }
}
