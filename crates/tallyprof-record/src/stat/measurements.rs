//! Decides which runs count, and makes their profile.

use std::collections::BTreeMap;

use tallyprof_launch::{CommandFacts, Error, Run, failed_to, new_run_id};
use tallyprof_profile::metrics::WALL;
use tallyprof_profile::{Fact, Origin, Profile, RunBuilder};
use tallyprof_stats::{Merge, Summary};

use super::counter::EventSupport;
use super::meter::{Measurement, Meter};
use super::outliers;

const UNFOLLOWED: &str = "the events are not counted, since their counters missed most of the CPU time, as when a \
                          program is setuid or setgid; measure it as the user that it needs";

/// The runs of one command.
///
/// A run that failed counts only if none succeeded, or on request. The profile's warnings tell of it.
#[derive(Debug, Default)]
pub struct Measurements {
    facts: CommandFacts,
    support: EventSupport,
    keeps_failed: bool,
    runs: Vec<Run<Measurement>>,
    successful_wall_ns: Summary,
    failed_wall_ns: Summary,
    was_warmed_up: bool,
    warnings: Vec<String>,
}

impl Measurements {
    /// For the runs of `meter`. With `keeps_failed`, failed ones count even when others succeeded.
    pub fn new(meter: &Meter, facts: CommandFacts, keeps_failed: bool) -> Measurements {
        Measurements::of_events(meter.support.clone(), facts, keeps_failed)
    }

    fn of_events(support: EventSupport, facts: CommandFacts, keeps_failed: bool) -> Measurements {
        let warnings = support.warnings.clone();
        Measurements { facts, warnings, support, keeps_failed, ..Measurements::default() }
    }

    /// Notes a run whose figures are not wanted.
    pub fn add_warmup(&mut self, run: &Measurement) {
        self.was_warmed_up = true;
        if let Some(how) = &run.failure {
            self.warn(format!("in a warm-up run the program {how}"));
        }
    }

    /// Adds a run that was measured.
    pub fn add(&mut self, run: Run<Measurement>) {
        match run.status.success() {
            true => self.successful_wall_ns.record(run.output.wall_ns),
            false => self.failed_wall_ns.record(run.output.wall_ns),
        }
        self.runs.push(run);
    }

    /// Stores a warning about the whole series. Saying the same twice changes nothing.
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
        let [kept, left_out] =
            [kept, left_out].map(|runs| Vec::from_iter(runs.iter().map(|run| &run.output)));
        let wall_ns: Vec<_> = kept.iter().map(|run| run.wall_ns).collect();
        let mut warnings = self.warnings.clone();
        warnings.extend(failures(&left_out, self.runs.len()));
        warnings.extend(outliers::warnings(&wall_ns, self.was_warmed_up));
        warnings.extend(self.partial_counts(&kept));

        let mut profile = Profile::default();
        for run in &kept {
            let mut builder = self.describe(run);
            warnings.iter().for_each(|warning| builder.fact(Fact::Warning, warning));
            let merged = profile.merge(&builder.finish(Origin::Recorded(new_run_id()?)));
            merged.map_err(std::io::Error::other).map_err(failed_to("make a run ID"))?;
        }
        Ok((!kept.is_empty()).then_some(profile))
    }

    fn describe(&self, run: &Measurement) -> RunBuilder {
        let mut builder = RunBuilder::default();
        self.facts.add_to(&mut builder, run.started);
        run.notes.clone().add_to(&mut builder);
        builder.run_metric(&WALL, run.wall_ns);
        run.usage.metrics().for_each(|(metric, amount)| builder.run_metric(&metric, amount));
        for (event, reading) in self.support.countable.iter().zip(&run.readings) {
            let has_followed = reading.has_followed(run.usage.cpu_ns().iter().sum());
            if !has_followed {
                builder.fact(Fact::Warning, UNFOLLOWED);
            }
            match reading.estimate().filter(|_| has_followed) {
                Some(count) => builder.run_metric(&event.metric(), count),
                None => builder.fact(Fact::Uncounted, &event.to_string()),
            }
        }
        self.support.unsupported.iter().for_each(|event| builder.fact(Fact::Unsupported, &event.to_string()));
        run.failure.iter().for_each(|how| builder.fact(Fact::Failure, how));
        builder
    }

    fn partial_counts(&self, runs: &[&Measurement]) -> impl Iterator<Item = String> {
        self.support.countable.iter().enumerate().filter_map(|(position, event)| {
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
    for how in left_out.iter().filter_map(|run| run.failure.clone()) {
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
    use std::process::ExitStatus;
    use std::time::SystemTime;

    use tallyprof_launch::ResourceUsage;

    use super::*;
    use crate::stat::counter::Reading;

    fn run_that_counted(readings: [(u64, u64); 2]) -> Measurement {
        Measurement {
            failure: None,
            started: SystemTime::UNIX_EPOCH,
            wall_ns: 1000,
            usage: ResourceUsage::default(),
            notes: Default::default(),
            readings: readings
                .map(|(count, running_ns)| Reading { count, enabled_ns: 1000, running_ns })
                .into(),
        }
    }

    fn figures_of(runs: impl IntoIterator<Item = Measurement>) -> tallyprof_profile::Figures {
        let countable = ["cycles", "branches"].map(|name| name.parse().unwrap()).into();
        let support = EventSupport { countable, ..EventSupport::default() };
        let mut series = Measurements::of_events(support, CommandFacts::new(&["/bin/sh".into()], &[]), false);
        runs.into_iter().for_each(|output| series.add(Run { output, status: ExitStatus::default() }));
        series.profile().unwrap().unwrap().into_figures()
    }

    #[test]
    fn counters_that_the_kernel_dropped_give_no_figure() {
        let usage = ResourceUsage { amounts: [5_000_000, 0, 0, 0, 0, 0], ..ResourceUsage::default() };
        let figures = figures_of([Measurement { usage, ..run_that_counted([(0, 1000); 2]) }]);
        assert!(figures.run_metrics().all(|it| it.metric.name != "cycles"));
        assert_eq!(figures.warnings(), [UNFOLLOWED]);
    }

    #[test]
    fn events_that_took_turns_are_scaled_and_flagged() {
        let figures = figures_of([[(100, 250), (0, 0)], [(300, 500), (0, 0)]].map(run_that_counted));
        let values =
            |name| figures.run_metrics().find(|it| it.metric.name == name).map(|metric| metric.values);
        assert_eq!((values("cycles"), values("branches")), (Some(vec![400, 600]), None));
        assert_eq!(Vec::from_iter(figures.facts(Fact::Uncounted)), [("branches", 2)]);
        let start = "cycles is an estimate, scaled up from as little as 25% of a run";
        assert!(matches!(figures.warnings(), [only] if only.starts_with(start)), "{:?}", figures.warnings());
    }
}
