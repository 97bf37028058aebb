//! Writes a file for each period. What cannot be written is kept for the next.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Result, ensure};
use tallyprof_profile::{Destination, Profile};
use tallyprof_record::Period;

use crate::job::Rank;
use crate::saving::Claim;
use crate::{output_name, saving, terminal};

pub struct PeriodFiles<'a> {
    output: &'a Path,
    rank: Option<&'a Rank>,
    unwritten: Profile,
    /// Those of the last file, which are not printed again.
    warnings: Vec<String>,
}

/// The time keeps the files of two recordings apart, and the number shows that none is missing.
fn file_name(output: &Path, started: SystemTime, number: u64) -> PathBuf {
    let time = humantime::format_rfc3339_seconds(started).to_string().replace(['-', ':'], "");
    output_name::with_mark(output, &format!("{time}-{number:06}"))
}

impl<'a> PeriodFiles<'a> {
    pub fn check(output: &'a Path, rank: Option<&'a Rank>) -> Result<Self> {
        ensure!(
            !output_name::is_no_file(output),
            "--every adds to the name of a file, and {} is none; give one, as in -o profiles/api.tally",
            output.display()
        );
        saving::destination(&file_name(output, SystemTime::now(), 1))?;
        Ok(PeriodFiles { output, rank, unwritten: Profile::default(), warnings: Vec::new() })
    }

    pub fn write(&mut self, period: Period) {
        if let Err(error) = self.try_write(period) {
            terminal::print_warning(format_args!(
                "{error:#}. The period is kept, for the next file to hold too"
            ));
        }
    }

    pub fn finish(mut self, mut last: Period) -> Result<()> {
        self.rank.iter().for_each(|rank| rank.end_periods(&mut last.profile, last.number - 1));
        self.try_write(last).map_err(|error| saving::rescue(&self.unwritten, error))
    }

    fn try_write(&mut self, Period { mut profile, number, started, .. }: Period) -> Result<()> {
        self.rank.iter().try_for_each(|rank| rank.enlist(&mut profile, number - 1))?;
        self.unwritten.merge(&profile)?;
        let claim = Claim::if_vacant(&file_name(self.output, started, number));
        let path = claim.write(|path| Ok(Destination::check(path)?.write(&self.unwritten)?))?;
        let written = std::mem::take(&mut self.unwritten);
        // There may be thousands of ranks, and each one's warnings are in its file.
        if self.rank.is_none() {
            terminal::print_note(format_args!("wrote {}", path.display()));
            let warnings = written.into_figures().warnings().to_vec();
            for warning in warnings.iter().filter(|warning| !self.warnings.contains(warning)) {
                terminal::print_warning(warning);
            }
            self.warnings = warnings;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn the_time_and_the_number_go_before_the_extension() {
        let name = |output: &str| {
            file_name(output.as_ref(), SystemTime::UNIX_EPOCH + Duration::from_secs(86_461), 7)
        };
        assert_eq!(name("a.b/api.3.tally"), Path::new("a.b/api.3.19700102T000101Z-000007.tally"));
        assert_eq!(name("a.b/api"), Path::new("a.b/api.19700102T000101Z-000007"));
    }
}
