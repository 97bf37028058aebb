//! `tallyprof diff`.

use std::path::{Path, PathBuf};
use std::slice;

use anyhow::{Result, bail, ensure};
use tallyprof_profile::{Fact, Figures, Profile};

use crate::inputs::InputArguments;
use crate::verdict::VerdictArguments;

const EXAMPLES: &str = "\
Times need several runs a side. Exact counts that differ show from one.

Examples:
  tallyprof diff before.tally after.tally
  tallyprof diff main/ branch/ --fail-above 1% --format markdown -o comment.md
  tallyprof diff before.tally after.tally --fail-above 0% --fail-on calls";

/// Show what changed between two profiles, and how sure that is
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// The profile from before the change, or a folder of them
    old: PathBuf,

    /// The profile from after it, or a folder of them
    new: PathBuf,

    #[command(flatten)]
    verdict: VerdictArguments,

    #[command(flatten)]
    inputs: InputArguments,
}

pub fn run(Arguments { old, new, verdict, inputs }: &Arguments) -> Result<u8> {
    let mut verdict = verdict.clone();
    verdict.inputs = Some([old.clone(), new.clone()]);
    verdict.check_output()?;
    let files = [inputs.files(slice::from_ref(old))?, inputs.files(slice::from_ref(new))?];
    let [before, after] = inputs.merge_sides([&files[0], &files[1]])?;
    verdict.report(&[checked(old, before, &verdict)?, checked(new, after, &verdict)?], None)
}

fn checked(path: &Path, profile: Profile, verdict: &VerdictArguments) -> Result<Figures> {
    let figures = verdict.figures(profile);
    let name = path.display();
    ensure!(figures.runs() > 0, "{name} holds no run; `tallyprof record -o FILE` writes a profile that does");
    // A program that crashes early looks fast, and would pass.
    let failure = figures.facts(Fact::Failure).next();
    if let Some((how, _)) = failure.filter(|_| verdict.is_gate() && !verdict.ignore_failure) {
        let remedy = "record it again, or add --ignore-failure";
        bail!("{name} holds a run that {how}, so --fail-above cannot judge it; {remedy}");
    }
    Ok(figures)
}
