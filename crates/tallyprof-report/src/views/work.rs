//! The columns of the functions view that traces and emulators fill.

use tallyprof_profile::{Figures, Function, Work};

use super::functions::Cost;
use crate::fields::Field;
use crate::query::Query;
use crate::table::{Cell, Column, Content};
use crate::units::Unit;

/// What stands in for self time where there is none, the first choice first.
const SELF_COSTS: [Work; 2] = [Work::SelfCycles, Work::Fetches];

fn cell(function: Function<'_>, work: Work) -> Cell<'static> {
    Cell::spread(function.work(work), Unit::Count)
}

pub(super) fn fields<'a>(are_columns: bool) -> impl Iterator<Item = Field<'a, Cost<'a>>> {
    let values: [fn(&Cost<'a>) -> Cell<'a>; 5] = [
        |cost| cell(cost.function, Work::ALL[0]),
        |cost| cell(cost.function, Work::ALL[1]),
        |cost| cell(cost.function, Work::ALL[2]),
        |cost| cell(cost.function, Work::ALL[3]),
        |cost| cell(cost.function, Work::ALL[4]),
    ];
    let field = move |(work, value): (Work, _)| {
        Field::new(work.name(), Content::Spread, value).column_if(are_columns)
    };
    Work::ALL.into_iter().zip(values).map(field)
}

pub(super) fn was_counted(figures: &Figures) -> bool {
    Work::ALL.into_iter().any(|work| figures.work_runs(work) > 0)
}

/// The names of the fields that order functions which have no time.
pub(super) fn order() -> impl Iterator<Item = &'static str> {
    SELF_COSTS.into_iter().map(Work::name)
}

pub(super) fn columns() -> impl Iterator<Item = Column> {
    Work::ALL.into_iter().map(|work| match Column::new(work.name(), Content::Spread) {
        column if SELF_COSTS.contains(&work) => column,
        column => column.spare(3),
    })
}

pub(super) fn cells<'a>(function: Function<'a>) -> impl Iterator<Item = Cell<'a>> {
    Work::ALL.into_iter().map(move |work| cell(function, work))
}

/// What shares are of in a profile without time, and its sum over all functions.
pub(crate) fn whole(query: &Query<'_, '_>) -> Option<(Work, u128)> {
    let figures = query.figures;
    let work =
        SELF_COSTS.into_iter().find(|&work| figures.timed_runs() == 0 && figures.work_runs(work) > 0)?;
    let sums = figures.functions().filter_map(|function| function.work(work)).map(|summary| summary.sum());
    Some((work, sums.fold(0, u128::saturating_add)))
}

/// Says what the shares are of, in place of the advice to sample time.
pub(super) fn note(query: &Query<'_, '_>) -> Option<&'static str> {
    Some(match whole(query)?.0 {
        Work::SelfCycles => "Shares are of the simulated CPU's cycles, which are no time.",
        _ => "Shares are of fetches: instructions run. Reads and writes are those that a function made.",
    })
}
