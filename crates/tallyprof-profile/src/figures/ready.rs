//! Readies a profile for reading.

use super::warnings;
use super::whole::{Figures, Selection};
use crate::metric::metrics::{CALLS, CPU};
use crate::profile::Profile;

impl Profile {
    /// Readies the profile for reading. A job that still lacks ranks becomes a run, with a warning.
    pub fn into_figures(mut self) -> Figures {
        let mut missing = Vec::new();
        for (id, job) in std::mem::take(&mut self.open_jobs) {
            missing.extend(warnings::missing_ranks(id, job.size, &self.accounted_ranks(id, &job)));
            self.add_run(job.totals);
        }
        for metric in [&CALLS, &CPU] {
            self.names.declare(metric);
        }
        self.forget_addresses_of_stacks();
        self.complete_own_costs();
        let profile = self.with_modules_joined().with_builds_joined().canonical();
        let mut figures = Figures::new(profile, Selection::default(), missing);
        figures.warnings.extend(warnings::about(&figures));
        figures
    }
}
