//! Decides which runs count, and makes their profile.

use std::collections::BTreeMap;

use tallyprof_profile::{Fact, Origin, Profile, RunBuilder};
use tallyprof_stats::{Merge, Summary};

use super::counter::Plan;
use super::meter::Measurement;
use super::outliers;
use crate::describe::{self, Setting};
use crate::sys::usage::AMOUNTS;
use crate::{Error, failed_to};

const SURVIVORS: &str = "the program left processes running, so the figures, events aside, lack their CPU time and \
                         memory, and they may disturb later runs; make it wait for them";
const UNFOLLOWED: &str = "the events are not counted, since their counters missed most of the CPU time, as when a \
                          program is setuid or setgid; measure it as the user that it needs";

/// The runs of one command.
///
/// A run that failed counts only if none succeeded, or if [`keep_failed`](super::Options::keep_failed)
/// is set. One that was interrupted counts only if it is the first. The profile's warnings tell both.
#[derive(Debug)]
pub struct Series {
    setting: Setting,
    plan: Plan,
    keeps_failed: bool,
    runs: Vec<Measurement>,
    successful_wall_ns: Summary,
    failed_wall_ns: Summary,
    was_warmed_up: bool,
    warnings: Vec<String>,
}

impl Series {
    pub(super) fn new(setting: Setting, plan: Plan, keeps_failed: bool) -> Series {
        Series {
            setting,
            warnings: plan.warnings.clone(),
            plan,
            keeps_failed,
            runs: Vec::new(),
            successful_wall_ns: Summary::default(),
            failed_wall_ns: Summary::default(),
            was_warmed_up: false,
        }
    }

    /// Notes a run whose figures are not wanted.
    pub fn add_warmup(&mut self, run: &Measurement) {
        self.was_warmed_up = true;
        if let (Some(how), None) = (describe::failure(run.status, None), run.interrupted_by) {
            self.warn(format!("in a warm-up run the program {how}"));
        }
    }

    /// Adds a run. Returns false if it was interrupted, and so is not wanted.
    pub fn add(&mut self, run: Measurement) -> bool {
        if run.interrupted_by.is_some() && !self.runs.is_empty() {
            return false;
        }
        match run.status.success() {
            true => self.successful_wall_ns.record(run.wall_ns),
            false => self.failed_wall_ns.record(run.wall_ns),
        }
        self.runs.push(run);
        true
    }

    /// Stores a doubt about the whole series. Saying the same twice changes nothing.
    pub fn warn(&mut self, warning: String) {
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    /// The wall times of the runs that count so far.
    pub fn wall_ns(&self) -> Summary {
        let mut wall_ns = self.successful_wall_ns;
        if self.counts_failed() {
            wall_ns.merge(&self.failed_wall_ns);
        }
        wall_ns
    }

    fn counts_failed(&self) -> bool {
        self.keeps_failed || self.successful_wall_ns.count() == 0
    }

    /// The profile of the runs that count, or `None` if there are none.
    ///
    /// # Errors
    /// If the system has no random numbers for the runs' IDs.
    pub fn profile(&self) -> Result<Option<Profile>, Error> {
        let (kept, left_out): (Vec<_>, Vec<_>) =
            self.runs.iter().partition(|run| self.counts_failed() || run.status.success());
        let wall_ns: Vec<_> = kept.iter().map(|run| run.wall_ns).collect();
        let mut warnings = self.warnings.clone();
        warnings.extend(failures(&left_out, self.runs.len()));
        warnings.extend(outliers::warnings(&wall_ns, self.was_warmed_up));
        warnings.extend(self.partial_counts(&kept));

        let mut profile = Profile::default();
        for run in &kept {
            let mut builder = self.describe(run);
            warnings.iter().for_each(|warning| builder.fact(Fact::Warning, warning));
            let merged = profile.merge(&builder.finish(Origin::Recorded(describe::new_run_id()?)));
            merged.map_err(std::io::Error::other).map_err(failed_to("make a run ID"))?;
        }
        Ok((!kept.is_empty()).then_some(profile))
    }

    fn describe(&self, run: &Measurement) -> RunBuilder {
        let mut builder = RunBuilder::default();
        self.setting.describe(&mut builder, run.started);
        run.markers.clone().add_to(&mut builder);
        builder.metric("wall_ns", run.wall_ns);
        builder.metric("max_rss_bytes", run.usage.max_rss_bytes);
        AMOUNTS.iter().zip(run.usage.amounts).for_each(|(name, amount)| builder.metric(name, amount));
        for (event, reading) in self.plan.countable.iter().zip(&run.readings) {
            let has_followed = reading.has_followed(run.usage.cpu_ns());
            if !has_followed {
                builder.fact(Fact::Warning, UNFOLLOWED);
            }
            match reading.estimate().filter(|_| has_followed) {
                Some(count) => builder.metric(&event.to_string(), count),
                None => builder.fact(Fact::Uncounted, &event.to_string()),
            }
        }
        self.plan.unsupported.iter().for_each(|event| builder.fact(Fact::Unsupported, &event.to_string()));
        if let Some(how) = describe::failure(run.status, run.interrupted_by) {
            builder.fact(Fact::Failure, &how);
        }
        if run.has_survivors {
            builder.fact(Fact::Warning, SURVIVORS);
        }
        builder
    }

    fn partial_counts(&self, runs: &[&Measurement]) -> impl Iterator<Item = String> {
        self.plan.countable.iter().enumerate().filter_map(|(position, event)| {
            let least =
                runs.iter().filter_map(|run| run.readings[position].partial_share()).reduce(f64::min)?;
            Some(format!(
                "{event} is an estimate, scaled up from as little as {}% of a run; \
                 for an exact count, ask for fewer events at once",
                (least * 1000.0).floor() / 10.0
            ))
        })
    }
}

fn failures(left_out: &[&Measurement], runs: usize) -> impl Iterator<Item = String> {
    let mut counts = BTreeMap::<String, usize>::new();
    for how in left_out.iter().filter_map(|run| describe::failure(run.status, None)) {
        *counts.entry(how).or_default() += 1;
    }
    counts.into_iter().map(move |(how, count)| {
        format!(
            "in {count} of {runs} runs the program {how}; their figures are left out, \
             and --keep-failed would include them"
        )
    })
}

#[cfg(test)]
mod tests {
    use std::os::unix::process::ExitStatusExt;
    use std::process::ExitStatus;
    use std::time::SystemTime;

    use super::*;
    use crate::program::Program;
    use crate::stat::counter::Reading;
    use crate::stat::tree::Usage;

    fn run_that_counted(readings: [(u64, u64); 2]) -> Measurement {
        Measurement {
            status: ExitStatus::from_raw(0),
            interrupted_by: None,
            started: SystemTime::UNIX_EPOCH,
            wall_ns: 1000,
            usage: Usage::default(),
            has_survivors: false,
            markers: Default::default(),
            readings: readings
                .map(|(count, running_ns)| Reading { count, enabled_ns: 1000, running_ns })
                .into(),
        }
    }

    fn figures_of(runs: impl IntoIterator<Item = Measurement>) -> tallyprof_profile::Figures {
        let countable = ["cycles", "branches"].map(|name| name.parse().unwrap()).into();
        let setting = Setting::new(&Program::find(&["/bin/sh".into()]).unwrap(), &[]);
        let mut series = Series::new(setting, Plan { countable, ..Plan::default() }, false);
        assert!(runs.into_iter().all(|run| series.add(run)));
        series.profile().unwrap().unwrap().into_figures()
    }

    #[test]
    fn counters_that_the_kernel_dropped_give_no_figure() {
        let usage = Usage { amounts: [5_000_000, 0, 0, 0, 0, 0], ..Usage::default() };
        let figures = figures_of([Measurement { usage, ..run_that_counted([(0, 1000); 2]) }]);
        assert!(figures.metrics().all(|metric| metric.name != "cycles"));
        assert_eq!(figures.warnings(), [UNFOLLOWED]);
    }

    #[test]
    fn events_that_took_turns_are_scaled_and_flagged() {
        let figures = figures_of([[(100, 250), (0, 0)], [(300, 500), (0, 0)]].map(run_that_counted));
        let values = |name| figures.metrics().find(|metric| metric.name == name).map(|metric| metric.values);
        assert_eq!((values("cycles"), values("branches")), (Some(vec![400, 600]), None));
        assert_eq!(Vec::from_iter(figures.facts(Fact::Uncounted)), [("branches", 2)]);
        let start = "cycles is an estimate, scaled up from as little as 25% of a run";
        assert!(matches!(figures.warnings(), [only] if only.starts_with(start)), "{:?}", figures.warnings());
    }
}
