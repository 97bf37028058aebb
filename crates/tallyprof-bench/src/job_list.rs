//! What is measured, against whom, and to what target. A new job is one more entry here.

use crate::jobs::{
    CACHEGRIND, CALLGRIND, DHAT, GLIBC_PG, HEAPTRACK, Job, Measure, PERF, RECORD, RECORD_ACCESSES,
    RECORD_BY_TIMER, RECORD_CALLS, RECORD_HEAP, RECORD_INSTRUCTIONS, RECORD_INSTRUMENTED, RECORD_NO_WAITS,
    RECORD_PG, RELEASE_BY_TIMER, RELEASE_CALLS, RELEASE_PG, RELEASE_RECORD, STATIC_CALLS,
    STATIC_INSTRUCTIONS, Target, TimeLimit, UFTRACE,
};
use crate::workloads::{LUA, Program, SQLITE};

const SAMPLED_LUA: Job = Job {
    name: "sampled-lua",
    title: "Sampled stacks",
    program: Program::Compiled(&LUA),
    arguments: &["100"],
    contenders: &[RECORD, RECORD_NO_WAITS, RELEASE_RECORD, RECORD_BY_TIMER, RELEASE_BY_TIMER, PERF],
    measure: Measure::Time(Target { time: TimeLimit::TimesPlain(1.03), file_bytes: Some(100_000) }),
};

const SAMPLED_SQLITE: Job = Job {
    name: "sampled-sqlite",
    program: Program::Compiled(&SQLITE),
    arguments: &["300000"],
    ..SAMPLED_LUA
};

const PING_PONG: Job = Job {
    name: "waits-ping-pong",
    title: "Two threads that wake each other",
    program: Program::Standalone("ping_pong"),
    arguments: &["100000"],
    measure: Measure::Time(Target { time: TimeLimit::TimesPlain(1.15), file_bytes: None }),
    ..SAMPLED_LUA
};

const PATCHED_LUA: Job = Job {
    name: "patched-lua",
    title: "Exact calls, no rebuild",
    contenders: &[RECORD_CALLS, RELEASE_CALLS, CALLGRIND],
    measure: Measure::Time(Target { time: TimeLimit::TimesPlain(1.2), file_bytes: None }),
    ..SAMPLED_LUA
};

const INSTRUCTIONS_LUA: Job = Job {
    name: "instructions-lua",
    title: "Exact instructions, the C library's included",
    contenders: &[RECORD_INSTRUCTIONS, CACHEGRIND, CALLGRIND],
    measure: Measure::Time(Target { time: TimeLimit::TimesPlain(1.5), file_bytes: None }),
    ..SAMPLED_LUA
};

/// Each thread does the same work, so a second one should change no ratio.
const ONE_THREAD: Job = Job {
    name: "instructions-threads-1",
    title: "Exact instructions in busy threads",
    program: Program::Standalone("threads"),
    arguments: &["1"],
    contenders: &[RECORD_INSTRUCTIONS, RECORD_CALLS],
    ..INSTRUCTIONS_LUA
};

const HEAP_LUA: Job = Job {
    name: "heap-lua",
    title: "Every allocation, with its stack",
    contenders: &[RECORD_HEAP, HEAPTRACK],
    measure: Measure::Time(Target { time: TimeLimit::TimesPlain(1.7), file_bytes: None }),
    ..SAMPLED_LUA
};

/// Here too, a second thread should change no ratio.
const ONE_ALLOCATOR: Job = Job {
    name: "heap-threads-1",
    title: "Threads that do nothing but allocate",
    program: Program::Standalone("allocators"),
    arguments: &["1", "5000", "1000"],
    measure: Measure::AgainstPeer,
    ..HEAP_LUA
};

/// A tenth of the work, since uftrace writes gigabytes for each second.
const TRACED_LUA: Job = Job { name: "traced-lua", arguments: &["10"], contenders: &[UFTRACE], ..PATCHED_LUA };

const MEMORY_LUA: Job = Job {
    name: "memory-lua",
    title: "Accesses to memory",
    contenders: &[RECORD_ACCESSES, RECORD_INSTRUMENTED, DHAT],
    measure: Measure::Time(Target { time: TimeLimit::TimesPlain(6.0), file_bytes: None }),
    ..SAMPLED_LUA
};

pub const JOBS: &[Job] = &[
    SAMPLED_LUA,
    SAMPLED_SQLITE,
    PING_PONG,
    Job { name: "waits-one-cpu", arguments: &["200000", "pinned"], ..PING_PONG },
    crate::sleepers::JOB,
    Job {
        name: "calls-lua",
        title: "Exact calls",
        contenders: &[RECORD_PG, RELEASE_PG, GLIBC_PG],
        measure: Measure::Time(Target { time: TimeLimit::TimesPlain(1.35), file_bytes: None }),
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
        measure: Measure::Time(Target { time: TimeLimit::TimesPlain(1.15), file_bytes: None }),
        ..PATCHED_LUA
    },
    Job {
        name: "static-lua",
        title: "Exact counts in a static program, against the plain dynamic one",
        contenders: &[RECORD_CALLS, STATIC_CALLS, RECORD_INSTRUCTIONS, STATIC_INSTRUCTIONS],
        ..INSTRUCTIONS_LUA
    },
    INSTRUCTIONS_LUA,
    Job {
        name: "instructions-sqlite",
        program: SAMPLED_SQLITE.program,
        arguments: SAMPLED_SQLITE.arguments,
        ..INSTRUCTIONS_LUA
    },
    ONE_THREAD,
    Job { name: "instructions-threads-2", arguments: &["2"], ..ONE_THREAD },
    Job {
        name: "instructions-cargo",
        title: "Rewriting a large program: the time until it prints",
        program: Program::Cargo,
        arguments: &["--version"],
        contenders: &[RECORD_INSTRUCTIONS],
        measure: Measure::TimeToOutput(Target { time: TimeLimit::Milliseconds(1500.0), file_bytes: None }),
    },
    HEAP_LUA,
    Job {
        name: "heap-sqlite",
        program: SAMPLED_SQLITE.program,
        arguments: SAMPLED_SQLITE.arguments,
        measure: Measure::Time(Target { time: TimeLimit::TimesPlain(1.07), file_bytes: None }),
        ..HEAP_LUA
    },
    ONE_ALLOCATOR,
    Job { name: "heap-threads-2", arguments: &["2", "5000", "1000"], ..ONE_ALLOCATOR },
    crate::live_blocks::JOB,
    TRACED_LUA,
    Job { name: "traced-sqlite", program: SAMPLED_SQLITE.program, arguments: &["30000"], ..TRACED_LUA },
    MEMORY_LUA,
    Job {
        name: "memory-sqlite",
        program: SAMPLED_SQLITE.program,
        arguments: SAMPLED_SQLITE.arguments,
        measure: Measure::Time(Target { time: TimeLimit::TimesPlain(7.0), file_bytes: None }),
        ..MEMORY_LUA
    },
    crate::access_tables::OF_LUA,
    crate::access_tables::OF_SQLITE,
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
    crate::browse::JOB,
    crate::verdicts::BY_INSTRUCTIONS,
    crate::verdicts::OF_A_POOL,
    crate::verdicts::COST,
    crate::verdicts::BY_TIME,
];
