//! The merge of some of the files.

use std::path::PathBuf;

use tallyprof_profile::Profile;

use crate::error::{Error, Fault};

const ADMITTED: &str = "every profile was checked against all the others";

#[derive(Default)]
pub struct PartialMerge {
    runs: Option<Profile>,
    /// When making one run: the ranks that know their job, and so join by themselves, and the first one's index.
    launched: Option<(usize, Profile)>,
}

impl PartialMerge {
    pub fn add(&mut self, profile: Profile, as_rank: bool) {
        match &mut self.runs {
            None => self.runs = Some(profile),
            Some(runs) if as_rank => runs.add_rank(&profile).expect(ADMITTED),
            Some(runs) => runs.merge(&profile).expect(ADMITTED),
        }
    }

    pub fn add_launched(&mut self, index: usize, profile: Profile) {
        let (first, job) = self.launched.get_or_insert_with(|| (index, Profile::default()));
        *first = index.min(*first);
        job.merge(&profile).expect(ADMITTED);
    }

    pub fn join(&mut self, other: PartialMerge, as_ranks: bool) {
        other.runs.into_iter().for_each(|runs| self.add(runs, as_ranks));
        other.launched.into_iter().for_each(|(index, job)| self.add_launched(index, job));
    }

    pub fn finish(self, paths: &[PathBuf]) -> Result<Profile, Error> {
        let Some((index, job)) = self.launched else { return Ok(self.runs.unwrap_or_default()) };
        let whole = match self.runs {
            Some(mut run) => run.add_rank(&job).map(|()| run),
            None => job.check_one_job().map(|()| job),
        };
        whole.map_err(|cause| Fault::Merge(cause).in_file(&paths[index]))
    }
}
