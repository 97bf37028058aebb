//! Restricts a profile to the phase that the user means.

use tallyprof_profile::Figures;

use crate::error::Error;
use crate::options::View;
use crate::views;

const NAMED_AT_MOST: usize = 10;

/// Keeps the time that was sampled in one phase, for `view`. `name` is the phase's row, such as
/// `compact/move`, or an end of it that no other row has, such as `move`.
///
/// # Errors
/// If the view does not show sampled time, none was sampled, or the name is not that of one phase.
pub fn restrict_to_phase(figures: Figures, name: &str, view: View) -> Result<Figures, Error> {
    if !views::maker(view).has_functions {
        return Err(Error::NoSamplesInView { view: view.name() });
    }
    let all = figures.phase_names();
    let ends_so = |row: &&str| row.strip_suffix(name).is_some_and(|start| start.ends_with('/'));
    let found: Vec<_> = match all.get(name) {
        Some(&exact) => vec![exact],
        None => all.iter().copied().filter(ends_so).collect(),
    };
    let first_few = |rows: &[&str]| rows.iter().take(NAMED_AT_MOST).map(|&row| row.to_owned()).collect();
    let (name, all) = (name.to_owned(), Vec::from_iter(all));
    match found[..] {
        [] => Err(Error::NoSuchPhase { name, phases: first_few(&all) }),
        [_] if figures.timed_runs() == 0 => Err(Error::PhaseNotSampled),
        [only] => {
            let only = only.to_owned();
            Ok(figures.in_phase(&only))
        }
        _ => Err(Error::AmbiguousPhase { name, phases: first_few(&found) }),
    }
}
