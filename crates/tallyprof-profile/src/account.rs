//! The profiler's account of itself.

use std::collections::BTreeMap;

use tallyprof_stats::{Counter, Floor, Merge, Peak};

/// How a [`Statistic`] merges.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    /// Events add up.
    Sum,
    /// Sizes take the largest.
    Max,
    /// Lower bounds take the smallest.
    Min,
}

/// What a run must have measured for a [`Statistic`] to mean anything.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Subject {
    Run,
    Calls,
    Time,
}

macro_rules! statistics {
    ($($subject:ident { $($variant:ident $name:literal $rule:ident $meaning:literal,)* })*) => {
        /// Something that the profiler notes about its own work.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum Statistic {
            $($(#[doc = $meaning] $variant,)*)*
        }

        impl Statistic {
            /// All of them, in the order that reports show.
            pub const ALL: &[Statistic] = &[$($(Statistic::$variant,)*)*];

            /// The name in files and reports. Its ending gives the unit: `_ns`, `_bytes`, `_hz`, `_address`.
            pub fn name(self) -> &'static str {
                match self { $($(Statistic::$variant => $name,)*)* }
            }

            /// How it merges.
            pub fn rule(self) -> Rule {
                match self { $($(Statistic::$variant => Rule::$rule,)*)* }
            }

            /// What it means, in a few words.
            pub fn meaning(self) -> &'static str {
                match self { $($(Statistic::$variant => $meaning,)*)* }
            }

            fn subject(self) -> Subject {
                match self { $($(Statistic::$variant => Subject::$subject,)*)* }
            }
        }
    };
}

statistics! {
    Run {
        RuntimeVersion "runtime_version" Max "Version of the runtime in the program",
        Processes "processes" Sum "Processes followed",
        ProgramsMissed "programs_missed" Sum "Programs that were started where the runtime could not follow",
        Threads "threads" Sum "Threads followed",
    }
    Calls {
        McountCalls "mcount_calls" Sum "Calls counted through mcount",
        FentryCalls "fentry_calls" Sum "Calls counted through __fentry__",
        PatchedCalls "patched_calls" Sum "Calls counted at patched entries",
        CallsCountedAtSites "calls_counted_at_sites" Sum "Of all those, direct calls that needed no arc table",
        Functions "functions" Max "Distinct functions called",
        Arcs "arcs" Max "Distinct pairs of caller and callee",
        CallsFromUnknownCode "calls_from_unknown_code" Sum "Calls whose caller is in no known code",
        CallsToUnknownCode "calls_to_unknown_code" Sum "Calls whose callee is in no known code",
        Reentries "reentries" Sum "Calls that the runtime itself caused, left out",
        Overflows "overflows" Sum "Calls lost for lack of memory",
        FirstProbeHits "first_probe_hits" Sum "Calls whose arc was in the first slot tried",
        TableSearches "table_searches" Sum "Calls that had to search the arc table",
        SearchProbes "search_probes" Sum "Slots tried in those searches",
        LongestProbe "longest_probe" Max "Most slots tried for one call",
        ProbeLength1 "probe_length_1" Sum "Calls that tried 1 slot",
        ProbeLength2 "probe_length_2" Sum "Calls that tried 2 slots",
        ProbeLength3To4 "probe_length_3_to_4" Sum "Calls that tried 3 or 4 slots",
        ProbeLength5To8 "probe_length_5_to_8" Sum "Calls that tried 5 to 8 slots",
        ProbeLengthOver8 "probe_length_over_8" Sum "Calls that tried more than 8 slots",
        ArcTableBytes "arc_table_bytes" Max "Memory allocated for arc tables",
        ArcTableUnusedBytes "arc_table_unused_bytes" Max "Of that, never filled",
    }
    Run {
        FunctionsPatched "functions_patched" Max "Functions whose entry --calls patched",
        FunctionsLeftAlone "functions_left_alone" Max "Functions that it did not: the sum of the next five",
        LeftTooShort "left_too_short" Max "Left alone: no room for a jump",
        LeftEnteredMidway "left_entered_midway" Max "Left alone: a jump into its start cannot be redirected",
        LeftUnusualCode "left_unusual_code" Max "Left alone: its code cannot be decoded or moved",
        LeftNotCalled "left_not_called" Max "Left alone: it may be entered otherwise than by a call",
        LeftRunsEarly "left_runs_early" Max "Left alone: the loader runs it before it can be patched",
        NamelessColdParts "nameless_cold_parts" Max "Stripped code taken for part of a function, and not patched",
        FunctionsUncounted "functions_uncounted" Max "Functions whose instructions --instructions did not count",
        ModulesLeftAlone "modules_left_alone" Max "Programs and libraries that were unsafe to patch",
        TrampolineBytes "trampoline_bytes" Max "Memory for the trampolines of all patched modules",
        ThreadTableBytes "thread_table_bytes" Max "Memory allocated for thread records",
        ThreadTableUnusedBytes "thread_table_unused_bytes" Max "Of that, never filled",
        SampleBufferBytes "sample_buffer_bytes" Max "Memory allocated for samples and messages in transit",
        SampleBufferUnusedBytes "sample_buffer_unused_bytes" Max "Of that, still free at the fullest",
    }
    Run {
        TraceRecords "trace_records" Sum "Records read from traces",
        TraceLinesSkipped "trace_lines_skipped" Sum "Lines in traces that were no record",
        TraceRecordsCut "trace_records_cut" Sum "Last records that were cut short, and left out",
        CacheCommands "cache_commands" Sum "Records that command a cache and access nothing, left out",
        UnmatchedReturns "unmatched_returns" Sum "Returns in traces that match no call, left out",
        EmulatorNs "emulator_ns" Sum "Wall time of the emulator, which says nothing of the program's",
        UnreportedInstructions "unreported_instructions" Sum "Instructions run whose accesses the emulator hid",
        EmulatorTableBytes "emulator_table_bytes" Max "Memory for the counters in the emulator",
    }
    Time {
        SamplingRate "sampling_rate_hz" Max "Samples per second of CPU time",
        StackCopyBytes "stack_copy_bytes" Max "Most stack that a sample can copy",
        LowestAddress "lowest_address" Min "Lowest program counter sampled",
        HighestAddress "highest_address" Max "Highest program counter sampled",
        Samples "samples" Sum "Samples kept: the sum of the next four",
        SamplesInUserCode "samples_in_user_code" Sum "Samples in the program and its libraries",
        SamplesInKernel "samples_in_kernel" Sum "Samples in the kernel",
        SamplesInHooks "samples_in_hooks" Sum "Samples in the profiler's hooks",
        SamplesInNoModule "samples_in_no_module" Sum "Samples in no known module",
        SamplesInCountedCode "samples_in_counted_code" Sum "Samples in code whose instructions were counted",
        SamplesInUncountedCode "samples_in_uncounted_code" Sum "Samples in the program's other code, the loader included",
        SamplesLost "samples_lost" Sum "Samples lost because a buffer was full",
        SamplesTruncated "samples_truncated" Sum "Samples whose stack could not be finished",
        SamplesPruned "samples_pruned" Sum "Samples whose stack was stored shortened",
        SampledNs "sampled_ns" Sum "Time that the samples stand for",
        UnsampledNs "unsampled_ns" Sum "The rest of the kernel's account, shown as [unsampled]",
        PausedNs "paused_ns" Sum "Time sampled while the program had paused profiling, or before a reset",
        CpuNs "cpu_ns" Sum "CPU time of the sampled runs, as the kernel accounts it",
        UncheckedNs "unchecked_ns" Sum "Time sampled in runs that lack the kernel's figure, such as imported ones",
        StacklessNs "stackless_ns" Sum "Time sampled in imported runs that have no stacks",
    }
    Run {
        WaitSamples "wait_samples" Sum "Times that a thread was found in a new wait",
        OwnWaitNs "own_wait_ns" Sum "Time blocked, but not idle, in a join, or waiting for other ranks",
        WatcherNs "watcher_ns" Sum "CPU time that the recorder took to watch for waits",
    }
    Run {
        AccessTableBytes "access_table_bytes" Max "Memory allocated for the access counts of one process",
        AccessesLost "accesses_lost" Sum "Accesses lost for lack of memory",
        WatchedLines "watched_lines" Sum "Cache lines that changed hands often enough to be watched",
        WatchThreshold "watch_threshold" Max "Transfers that a line needed for that",
    }
    Run {
        IdleNs "idle_ns" Sum "Wall time beyond the CPU time",
        MachineNs "machine_ns" Sum "Time that the program's CPUs had to give during the runs",
        OthersCpuNs "others_cpu_ns" Sum "Of that, what other programs and the host took",
        IdleSamples "idle_samples" Sum "Samples of idle processors in a perf.data, left out",
        OtherSamples "other_samples" Sum "Its samples of events other than CPU time, which have metrics of their own",
        LogRecordsUsed "log_records_used" Sum "Lines or elements of GC logs that were used",
        LogRecordsSkipped "log_records_skipped" Sum "Those that were skipped, as unknown or of no use",
        UnfinishedPauses "unfinished_pauses" Sum "Pauses in GC logs that have no end, left out",
        ClockErrorPauses "clock_error_pauses" Sum "Pauses in GC logs with a clock error, left out",
    }
}

/// Keyed by name, so that statistics from a later release pass through a merge.
#[derive(Clone, Debug, Default, Merge)]
pub(crate) struct Account {
    pub sums: BTreeMap<String, Counter>,
    pub peaks: BTreeMap<String, Peak>,
    pub floors: BTreeMap<String, Floor>,
}

impl Account {
    pub fn note(&mut self, statistic: Statistic, value: u64) {
        let name = statistic.name().to_owned();
        match statistic.rule() {
            Rule::Sum => self.sums.entry(name).or_default().add(value),
            Rule::Max => self.peaks.entry(name).or_default().record(value),
            Rule::Min => self.floors.entry(name).or_default().record(value),
        }
    }

    pub fn forget(&mut self, subject: Subject) {
        for name in Statistic::ALL.iter().filter(|it| it.subject() == subject).map(|it| it.name()) {
            self.sums.remove(name);
            self.peaks.remove(name);
            self.floors.remove(name);
        }
    }

    pub fn get(&self, statistic: Statistic) -> Option<u128> {
        let name = statistic.name();
        match statistic.rule() {
            Rule::Sum => self.sums.get(name).map(|sum| sum.get()),
            Rule::Max => self.peaks.get(name)?.get().map(u128::from),
            Rule::Min => self.floors.get(name)?.get().map(u128::from),
        }
    }
}
