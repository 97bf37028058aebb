//! The kinds of thing that a diff compares.

mod functions;
mod marks;
mod per_call;
mod runs;
mod sites;
mod system;

pub(super) use self::functions::{FUNCTIONS, stripped_modules};
use super::changes::DiffOptions;
use super::figure::{Figure, Kind};
use super::sides::Sides;
use crate::error::Error;

/// In the order in which they are listed. `warnings` gets what has been set aside.
pub(super) fn figures<'a>(
    sides: &Sides<'a>,
    options: &DiffOptions,
    warnings: &mut Vec<String>,
) -> Result<Vec<(&'static Kind, Vec<Figure<'a>>)>, Error> {
    let (mut of_runs, mut of_functions) =
        (runs::figures(sides), functions::figures(sides, options.threshold, &options.fail_on));
    warnings.extend(system::excuse(sides, &mut of_runs, &mut of_functions));
    let mut of_groups = functions::of_groups(sides, &mut of_functions, options.threshold);
    let (mut of_calls, mut of_sites) = (Vec::new(), sites::figures(sides, options));
    match &options.per {
        Some(name) => {
            per_call::divide(sides, name, [&mut of_runs, &mut of_sites], [&mut of_functions, &mut of_groups])?
        }
        None => of_calls = per_call::where_calls_fell(sides, &of_functions, options.threshold),
    }
    Ok(vec![
        (&runs::KIND, of_runs),
        (&marks::PHASES, marks::phases(sides.figures)),
        (&marks::COUNTERS, marks::counters(sides.figures)),
        (&FUNCTIONS, of_functions),
        (&functions::GROUPS, of_groups),
        (&sites::KIND, of_sites),
        (&per_call::KIND, of_calls),
    ])
}
