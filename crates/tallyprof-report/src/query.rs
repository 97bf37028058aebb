//! The options applied to one profile: which rows are wanted, and how many.

use std::cell::OnceCell;
use std::cmp::Reverse;

use rustc_hash::FxHashSet;
use tallyprof_profile::{Figures, Function, Kind, Spreads};
use tallyprof_stats::Summary;

use crate::error::Error;
use crate::mean::Mean;
use crate::naming::Naming;
use crate::options::Options;
use crate::table::{Cell, Table};
use crate::units::grouped;

const CANDIDATES: usize = 10;

pub(crate) struct Query<'a, 'o> {
    pub figures: &'a Figures,
    pub options: &'o Options,
    /// The full name of the field to sort by.
    pub sort: Option<&'static str>,
    /// The exact name of the chosen function. Several functions may have it.
    pub chosen: Option<&'a str>,
    lowercase_filter: Option<String>,
    naming: OnceCell<Naming<'a>>,
    sampled_ns: OnceCell<u128>,
}

impl<'a, 'o> Query<'a, 'o> {
    pub fn new(figures: &'a Figures, options: &'o Options) -> Result<Self, Error> {
        options.check()?;
        let mut query = Query {
            sort: options.sort_field()?,
            lowercase_filter: options.filter.as_deref().map(str::to_lowercase),
            ..Query::of_all(figures, options)
        };
        query.chosen = options.function.as_deref().map(|name| query.choose(name)).transpose()?;
        Ok(query)
    }

    /// Wants every row, in the usual order.
    pub fn of_all(figures: &'a Figures, options: &'o Options) -> Self {
        let (naming, sampled_ns) = Default::default();
        Query { figures, options, sort: None, chosen: None, lowercase_filter: None, naming, sampled_ns }
    }

    /// The one function name that `name` stands for.
    pub fn choose(&self, name: &str) -> Result<&'a str, Error> {
        let part = name.to_lowercase();
        let mut found: Vec<_> = self.figures.functions().filter(|function| function.name() == name).collect();
        if found.is_empty() {
            found.extend(
                self.figures.functions().filter(|function| function.name().to_lowercase().contains(&part)),
            );
        }
        let names = names_by_cost(found.iter().copied().filter(|&function| self.has_row(function)));
        let first_few = |names: &[&str]| names.iter().take(CANDIDATES).map(|&name| name.to_owned()).collect();
        let name = name.to_owned();
        match names[..] {
            [only] => Ok(only),
            [] if !found.is_empty() => Err(Error::OnlyInlined { name }),
            [] => {
                let all = names_by_cost(self.figures.functions().filter(|&function| self.has_row(function)));
                Err(Error::NoSuchFunction { name, candidates: first_few(&all) })
            }
            _ => Err(Error::AmbiguousFunction { name, count: names.len(), candidates: first_few(&names) }),
        }
    }

    pub fn has_row(&self, function: Function<'_>) -> bool {
        self.options.inlines || function.kind() != Kind::Inlined
    }

    pub fn is_narrowed(&self) -> bool {
        self.chosen.is_some() || self.lowercase_filter.is_some()
    }

    pub fn wants(&self, name: &str) -> bool {
        self.chosen.is_none_or(|chosen| chosen == name)
            && self.lowercase_filter.as_ref().is_none_or(|part| name.to_lowercase().contains(part))
    }

    pub fn functions(&self) -> impl Iterator<Item = Function<'a>> {
        self.figures.functions().filter(|&function| self.has_row(function) && self.wants(function.name()))
    }

    /// Inlined code is either its host's or its own, so that self times always add up to the whole.
    pub fn self_ns(&self, spreads: &Spreads<'_>) -> Option<Summary> {
        if self.options.inlines { spreads.own_ns } else { spreads.self_ns }
    }

    /// The self time of all functions, over all runs.
    pub fn sampled_ns(&self) -> u128 {
        *self.sampled_ns.get_or_init(|| {
            let own = self.figures.functions().filter_map(|function| function.over_runs().own_ns);
            own.map(|summary| summary.sum()).fold(0, u128::saturating_add)
        })
    }

    pub fn naming(&self) -> &Naming<'a> {
        self.naming.get_or_init(|| Naming::new(self.figures))
    }

    pub fn symbol(&self, lead: &'static str, function: Function<'a>) -> Cell<'a> {
        Cell::Symbol(Box::new(self.naming().symbol(lead, function)))
    }

    /// The most rows to show in text that has `default` rows unless told.
    pub fn limit(&self, default: usize) -> usize {
        row_limit(self.options.top, default)
    }

    /// The rows for a program.
    pub fn top<'r, R>(&self, rows: &'r [R]) -> &'r [R] {
        &rows[..rows.len().min(self.limit(usize::MAX))]
    }

    /// The table for people that `draw` makes of the first rows. It says how many are left out.
    pub fn top_table<R>(
        &self,
        rows: &[R],
        default: usize,
        draw: impl FnOnce(&[R]) -> Table<'a>,
    ) -> Table<'a> {
        let (shown, left_out) = rows.split_at(rows.len().min(self.limit(default)));
        let mut table = draw(shown);
        table.footer = (!left_out.is_empty()).then(|| more(left_out.len()));
        // The column that explains the order must not be the one to make room.
        let sorted_by = self.sort.map(|name| name.trim_end_matches("_ns"));
        table
            .columns
            .iter_mut()
            .filter(|column| Some(column.name) == sorted_by)
            .for_each(|column| column.spare = None);
        table
    }
}

/// What `--top` allows, where `default` rows are shown without it.
pub(crate) fn row_limit(top: Option<usize>, default: usize) -> usize {
    match top {
        None => default,
        Some(0) => usize::MAX,
        Some(top) => top,
    }
}

pub(crate) fn more(left_out: usize) -> String {
    format!("… {} more; --top 0 shows all", grouped(left_out as u64))
}

/// A total over all runs, as a mean of the runs that measured `figure` of `function`.
///
/// A job of which only some ranks measured it is in the total but is not such a run. There is no
/// true mean then.
pub(crate) fn per_run(
    total: u128,
    function: Function<'_>,
    figure: fn(Spreads<'_>) -> Option<Summary>,
) -> Option<Mean> {
    let (runs, ranks) = (figure(function.over_runs())?, figure(function.over_ranks())?);
    Mean::new(total, runs.count()).filter(|_| runs.sum() == ranks.sum())
}

/// [`per_run`], for time spent in or under `function`.
pub(crate) fn time_per_run(ns: u128, function: Function<'_>) -> Option<Mean> {
    per_run(ns, function, |spreads| spreads.total_ns.or(spreads.own_ns))
}

fn names_by_cost<'a>(functions: impl Iterator<Item = Function<'a>>) -> Vec<&'a str> {
    let mut functions: Vec<_> = functions.collect();
    functions.sort_by_cached_key(|function| {
        let spreads = function.over_runs();
        let costs =
            [spreads.self_ns, spreads.total_ns, spreads.calls].map(|cost| cost.map(|cost| cost.sum()));
        (Reverse(costs), function.name())
    });
    let mut seen = FxHashSet::default();
    functions.iter().map(Function::name).filter(|&name| seen.insert(name)).collect()
}
