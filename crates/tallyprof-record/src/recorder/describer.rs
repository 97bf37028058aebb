//! Has each run of a command say what ran, how it was sampled, and what could not be had.

use std::path::Path;

use tallyprof_launch::CommandFacts;
use tallyprof_profile::metrics::CPU;
use tallyprof_profile::{Fact, RunId};

use crate::analyser::Analysis;
use crate::counts::patching::PatchSelection;
use crate::executable::Executable;
use crate::period::{Period, PeriodEnd};
use crate::samples::perf::PerfScope;
use crate::samples::setup::Sampling;

const NO_RUNTIME: (&str, &str) =
    ("did not load the profiler's runtime", "check that it starts, and that it has no file capabilities");

const NOT_TRACEABLE: (&str, &str) = (
    "is statically linked, and ptrace is denied",
    "allow ptrace, leave out any debugger, or link it dynamically",
);

pub struct Describer<'a> {
    /// Not shared, since its symbols are read on demand, and on the analyser's thread.
    pub executable: &'a mut Executable,
    pub selection: &'a PatchSelection,
    pub facts: &'a CommandFacts,
    pub warnings: &'a [&'static str],
    pub sampling: Sampling,
    pub id: RunId,
    /// Whether the runtime had to be loaded with `ptrace`, and could not be.
    pub is_denied: bool,
}

impl Describer<'_> {
    pub fn finish(&mut self, mut analysis: Analysis, end: PeriodEnd, is_last: bool) -> Period {
        let is_timed = match self.sampling.perf_scope {
            Some(_) => analysis.perf_saw_code,
            None => analysis.runtime_entered_command,
        };
        if is_timed || analysis.is_timed {
            analysis.run.measured(&CPU);
            self.sampling.describe(&mut analysis.run);
        }
        let never_loaded = self.selection.never_loaded().map(Path::display).map(|library| {
            format!("--calls-in {library} matches no library that was loaded and can be patched; see ldd")
        });
        let missed = [
            self.no_runtime(&analysis, is_last),
            self.executable.static_markers(),
            self.executable.static_hooks(),
        ];
        never_loaded.chain(missed.into_iter().flatten()).for_each(|it| analysis.run.fact(Fact::Warning, &it));
        self.warnings.iter().for_each(|text| analysis.run.fact(Fact::Warning, text));
        if self.selection.is_wanted {
            analysis.run.fact(Fact::Routines, &crate::machine::routines());
        }
        self.facts.add_to(&mut analysis.run, end.started);
        end.into_period(analysis.run, &analysis.files, self.id)
    }

    /// Names what could not be had without the runtime. Before the end, that may just be slow to start.
    fn no_runtime(&self, analysis: &Analysis, is_last: bool) -> Option<String> {
        if analysis.runtime_entered_command {
            return None;
        }
        let found = self.is_denied.then_some(NOT_TRACEABLE).or(is_last.then_some(NO_RUNTIME));
        let (reason, remedy) = self.executable.why_no_runtime().or(found.map(|it| (it.0.to_owned(), it.1)))?;
        let counts = match (self.selection.counts_blocks, self.executable.is_instrumented()) {
            _ if self.selection.tracks_heap => "allocations and calls",
            (true, _) => "instructions and calls",
            (false, true) => "calls and accesses",
            (false, false) => "calls",
        };
        let time = match self.sampling.perf_scope.filter(|_| analysis.perf_saw_code) {
            Some(PerfScope::UserAndKernel) => "",
            Some(PerfScope::UserOnly) => " and its time in the kernel cannot be sampled",
            None => " and its time cannot be sampled",
        };
        let gmon = if self.executable.writes_gmon() { " (it writes its own gmon.out)" } else { "" };
        let path = self.executable.path.display();
        Some(format!("{path} {reason}, so its {counts} cannot be counted{time}{gmon}; {remedy}"))
    }
}
