//! What `diff` and `compare` share: their options, their report and the status of a regression.

use std::path::PathBuf;

use anyhow::{Result, bail};
use tallyprof_profile::metrics::CPU;
use tallyprof_profile::{Figures, Profile};
use tallyprof_report::{Diff, DiffOptions, Error, Format};

use crate::output::OutputArguments;
use crate::terminal;

const REGRESSION: u8 = 3;

#[derive(Clone, clap::Args)]
pub struct VerdictArguments {
    /// Exit with status 3 if a watched figure's whole interval is above PERCENT, which also sets --threshold
    #[arg(long, value_name = "PERCENT", value_parser = fraction, allow_hyphen_values = true)]
    fail_above: Option<f64>,

    /// What --fail-above watches, such as self_ns, wall_ns, calls or max_rss_bytes; `time` is every time, and `auto` is
    /// instructions if they were counted, and else `time`
    #[arg(long, value_name = "METRIC,...", value_delimiter = ',', default_value = "auto")]
    #[arg(requires = "fail_above")]
    fail_on: Vec<String>,

    /// Let --fail-above watch only the functions whose name or module contains TEXT
    #[arg(long, value_name = "TEXT", requires = "fail_above")]
    filter: Option<String>,

    /// Judge costs for each call of FUNCTION, as for a benchmark that runs for a fixed time; calls must be counted
    #[arg(long, value_name = "FUNCTION")]
    pub per: Option<String>,

    /// Give the cost of library code, inlined or not, to the nearest frame of your own code
    #[arg(long)]
    own: bool,

    /// Call a change `same` if its whole interval is within PERCENT [default: 5%]
    #[arg(long, value_name = "PERCENT", value_parser = fraction, allow_hyphen_values = true)]
    #[arg(conflicts_with = "fail_above")]
    threshold: Option<f64>,

    /// Judge even if the program failed or was killed, with a warning
    #[arg(long)]
    pub ignore_failure: bool,

    #[command(flatten)]
    pub output: OutputArguments,

    /// Show the first N functions of each table; 0 shows all [default: 12 in text, all in JSON and CSV]
    #[arg(long, value_name = "N")]
    top: Option<usize>,

    /// What `diff` read.
    #[arg(skip)]
    pub inputs: Option<[PathBuf; 2]>,

    /// Less than all, when `compare` looks at its runs several times.
    #[arg(skip = 1.0)]
    pub share_of_risk: f64,
}

fn fraction(text: &str) -> Result<f64> {
    match text.strip_suffix('%').unwrap_or(text).trim().parse::<f64>() {
        // 0.05 could be meant as a fraction or as a percentage.
        Ok(percent) if 0.0 < percent && percent < 1.0 && !text.ends_with('%') => {
            bail!("give a percentage with its sign, such as {percent}% or 5%")
        }
        Ok(percent) if percent >= 0.0 && percent.is_finite() => Ok(percent.abs() / 100.0),
        _ => bail!("give a percentage of 0 or more, such as 5% or 2.5%"),
    }
}

impl VerdictArguments {
    pub fn figures(&self, profile: Profile) -> Figures {
        let figures = profile.into_figures();
        if self.own { figures.in_own_code() } else { figures }
    }

    pub fn is_gate(&self) -> bool {
        self.fail_above.is_some()
    }

    pub fn may_gate_time(&self) -> bool {
        self.is_gate()
            && self
                .fail_on
                .iter()
                .any(|it| ["auto", "time", &CPU.total_field].contains(&it.as_str()) || CPU.is_called(it))
    }

    pub fn gates_only_time(&self) -> bool {
        self.is_gate() && self.fail_on == ["time"]
    }

    pub fn check_output(&self) -> Result<()> {
        self.output.check()?;
        self.output.probe()
    }

    pub fn diff<'a>(&self, [old, new]: &'a [Figures; 2]) -> Result<Diff<'a>, Error> {
        let mut options = DiffOptions::default();
        options.threshold = self.fail_above.or(self.threshold).unwrap_or(options.threshold);
        options.fail_on = self.fail_on.iter().filter(|_| self.is_gate()).cloned().collect();
        options.inputs.clone_from(&self.inputs);
        (options.filter, options.per, options.share_of_risk) =
            (self.filter.clone(), self.per.clone(), self.share_of_risk);
        // Their warnings may tell why the sides have too little in common.
        Diff::new(old, new, &options).inspect_err(|_| {
            [old, new].into_iter().for_each(|side| terminal::print_warnings(side.warnings()))
        })
    }

    /// Writes the report, and returns the exit status.
    pub fn report(&self, sides: &[Figures; 2], warnings: impl IntoIterator<Item = String>) -> Result<u8> {
        let mut diff = self.diff(sides)?;
        warnings.into_iter().for_each(|warning| diff.warn(warning));
        let report = diff.report(self.output.format(), self.top);
        let written = self.output.write(&report);
        [diff.warnings(), report.warnings()].into_iter().for_each(terminal::print_warnings);
        written?;
        let Some(regression) = diff.regression() else { return Ok(0) };
        // A job's log should say why it failed, wherever the report went.
        if self.output.path().is_some() || self.output.format() != Format::Text {
            terminal::print_note(regression);
        }
        Ok(REGRESSION)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentages_are_read_with_or_without_their_sign() {
        let mut random = fastrand::Rng::with_seed(1);
        for percent in std::iter::repeat_with(|| 1.0 + 300.0 * random.f64()).take(200) {
            assert_eq!(fraction(&format!("{percent}%")).unwrap(), percent / 100.0);
            assert_eq!(fraction(&percent.to_string()).unwrap(), percent / 100.0);
        }
        assert_eq!(["0", "0.5%"].map(|text| fraction(text).unwrap()), [0.0, 0.005]);
    }

    #[test]
    fn what_is_unclear_or_no_percentage_is_refused() {
        for text in ["0.05", "-5%", "", "%", "five", "5%%", "inf", "NaN%", "2,5%"] {
            assert!(fraction(text).is_err(), "{text}");
        }
    }
}
