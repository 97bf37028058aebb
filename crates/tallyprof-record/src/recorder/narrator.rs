//! Has each run of a command say what ran, how it was sampled, and what could not be had.

use tallyprof_profile::{Fact, RunId};

use crate::Options;
use crate::analyse::Analysis;
use crate::collect::perf::Reach;
use crate::describe::Setting;
use crate::patch::Choice;
use crate::periods::{Cut, Period};
use crate::program::Program;
use crate::sampling::Sampling;

const NO_RUNTIME: (&str, &str) =
    ("did not load the profiler's runtime", "check that it starts, and that it has no file capabilities");

pub struct Narrator<'a> {
    /// Not shared, since its symbols are read on demand, and on the analyser's thread.
    pub program: &'a mut Program,
    pub warnings: Vec<String>,
    options: &'a Options,
    choice: &'a Choice,
    setting: Setting,
    sampling: Sampling,
    id: RunId,
}

impl<'a> Narrator<'a> {
    pub fn new(
        program: &'a mut Program,
        options: &'a Options,
        choice: &'a Choice,
        sampling: Sampling,
        id: RunId,
    ) -> Self {
        let (setting, warnings) =
            (Setting::new(program, &options.labels), Vec::from_iter(program.static_markers()));
        Narrator { program, warnings, options, choice, setting, sampling, id }
    }

    pub fn finish(&mut self, mut analysis: Analysis, cut: Cut, is_last: bool) -> Period {
        let is_timed = match self.sampling.perf_reach {
            Some(_) => analysis.perf_saw_code,
            None => analysis.runtime_entered_command,
        };
        if is_timed || analysis.is_timed {
            analysis.run.timed();
            self.sampling.describe(self.options, &mut analysis.run);
        }
        let never_loaded = self.choice.never_loaded().map(|library| {
            format!(
                "--calls-in {} matches no library that was loaded and can be patched; see ldd",
                library.display()
            )
        });
        for text in never_loaded.chain(self.no_runtime(&analysis, is_last)).chain(self.warnings.clone()) {
            analysis.run.fact(Fact::Warning, &text);
        }
        self.setting.describe(&mut analysis.run, cut.started);
        cut.into_period(analysis, self.id)
    }

    /// Names what could not be had without the runtime. Before the end, that may just be slow to start.
    fn no_runtime(&self, analysis: &Analysis, is_last: bool) -> Option<String> {
        if analysis.runtime_entered_command {
            return None;
        }
        let (reason, remedy) = self.program.why_no_runtime().or(is_last.then_some(NO_RUNTIME))?;
        let counts = if self.program.is_instrumented() { "calls and accesses" } else { "calls" };
        let time = match self.sampling.perf_reach.filter(|_| analysis.perf_saw_code) {
            Some(Reach::UserAndKernel) => "",
            Some(Reach::UserOnly) => " and its time in the kernel cannot be sampled",
            None => " and its time cannot be sampled",
        };
        let gmon = if self.program.writes_gmon() { " (it writes its own gmon.out)" } else { "" };
        let path = self.program.path.display();
        Some(format!("{path} {reason}, so its {counts} cannot be counted{time}{gmon}; {remedy}"))
    }
}
