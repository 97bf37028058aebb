//! A period of a recording, and what is known of it apart from the analysis.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use tallyprof_launch::procfs::CpuNs;
use tallyprof_profile::metrics::{MAX_RSS, SYSTEM, USER, WALL};
use tallyprof_profile::{Fact, ModuleId, Origin, Profile, RunBuilder, RunId, Statistic};
use tallyprof_symbolize::{keep_hot_code, machine_code};

use crate::markers::MarkerResults;
use crate::modules::files::ModuleFile;

/// A part of a recording, as a run of its own.
#[derive(Debug)]
#[non_exhaustive]
pub struct Period {
    /// What the program did in it.
    pub profile: Profile,
    /// Counted from 1.
    pub number: u64,
    /// When it began.
    pub started: SystemTime,
}

/// What the collector has to say of a run.
#[derive(Clone, Debug, Default)]
pub struct Notes {
    pub account: Vec<(Statistic, u64)>,
    pub warnings: Vec<&'static str>,
    /// `None` if the runtime never started, so that no marker could be seen.
    pub marks: Option<MarkerResults>,
}

impl Notes {
    pub fn add_to(self, run: &mut RunBuilder) {
        self.marks.iter().for_each(|marks| marks.add_to(run));
        self.account.into_iter().for_each(|(statistic, value)| run.account(statistic, value));
        self.warnings.into_iter().for_each(|text| run.fact(Fact::Warning, text));
    }
}

/// What a program used in a period, as far as that is known.
#[derive(Clone, Copy, Default)]
pub struct PeriodUsage {
    pub user_ns: Option<u64>,
    pub system_ns: Option<u64>,
    /// Both together.
    pub cpu_ns: Option<u64>,
    pub max_rss_bytes: Option<u64>,
}

impl PeriodUsage {
    pub fn of(time: Option<CpuNs>, max_rss_bytes: Option<u64>) -> PeriodUsage {
        let [user_ns, system_ns] = [0, 1].map(|kind| time.map(|time| time[kind]));
        PeriodUsage { user_ns, system_ns, cpu_ns: time.map(|time| time.iter().sum()), max_rss_bytes }
    }
}

/// All that is known of a period without the analyser.
pub struct PeriodEnd {
    pub number: u64,
    pub started: SystemTime,
    pub wall: Duration,
    pub used: PeriodUsage,
    pub notes: Notes,
}

impl PeriodEnd {
    /// `id` is the recording's, which is that of its first period.
    pub fn into_period(
        self,
        mut run: RunBuilder,
        files: &[(ModuleId, Arc<ModuleFile>)],
        id: RunId,
    ) -> Period {
        let PeriodEnd { number, started, wall, used, notes } = self;
        let wall_ns = wall.as_nanos() as u64;
        notes.add_to(&mut run);
        run.run_metric(&WALL, wall_ns);
        let metrics = [(&USER, used.user_ns), (&SYSTEM, used.system_ns), (&MAX_RSS, used.max_rss_bytes)];
        for (metric, value) in metrics {
            value.into_iter().for_each(|value| run.run_metric(metric, value));
        }
        if let Some(cpu_ns) = used.cpu_ns {
            run.account(Statistic::IdleNs, wall_ns.saturating_sub(cpu_ns));
            run.account(Statistic::CpuNs, cpu_ns);
        }
        let id = RunId(id.0.wrapping_add(u128::from(number - 1)));
        let mut profile = run.finish(Origin::Recorded(id));
        keep_hot_code(&mut profile, |module, function| {
            let (_, file) = files.iter().find(|(id, _)| *id == module.id)?;
            machine_code(&*file.binary().ok()?, function)
        });
        Period { profile, number, started }
    }
}
