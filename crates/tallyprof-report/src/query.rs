//! The options applied to one profile: which rows are wanted, and how many.

use std::cell::OnceCell;
use std::cmp::Reverse;
use std::rc::Rc;

use itertools::Itertools;
use tallyprof_profile::{BaseUnit, Costs, Detail, Figures, Function, Kind, MetricFigures, Spread};

use crate::error::Error;
use crate::fields::Key;
use crate::naming::Naming;
use crate::options::{Format, Options, View};
use crate::selection::chosen_metric;
use crate::shorten;
use crate::table::{Cell, Dataset, Page, Table};
use crate::units::{Mean, grouped};

/// Rows of text when `--top` is not given.
pub(crate) const DEFAULT_ROWS: usize = 25;
const CANDIDATES: usize = 10;
const CANDIDATE_COLUMNS: usize = 160;
const LEAST_PART: u128 = 20;

pub(crate) struct Query<'a, 'o> {
    pub figures: &'a Figures,
    pub options: &'o Options,
    /// All that the profile declares.
    pub metrics: Vec<MetricFigures<'a>>,
    /// The one that text sorts by and shows shares of.
    pub metric: MetricFigures<'a>,
    /// The same for pairs. It is CPU time if `metric` has no stacks and was not asked for.
    pub stack_metric: MetricFigures<'a>,
    /// The same for lines and threads.
    pub line_metric: MetricFigures<'a>,
    pub sort: Option<&'o str>,
    /// The exact name of the chosen function. Several functions may have it.
    pub chosen: Option<&'a str>,
    lowercase_filter: Option<String>,
    pub naming: Rc<OnceCell<Naming<'a>>>,
}

impl<'a, 'o> Query<'a, 'o> {
    pub fn new(figures: &'a Figures, options: &'o Options) -> Result<Self, Error> {
        options.check()?;
        let mut metric = chosen_metric(figures, options.metric.as_deref())?;
        // A page and a flame graph are built around stacks.
        if metric.detail == Detail::Lines
            && options.metric.is_none()
            && matches!(options.format, Format::Html | Format::Svg)
        {
            metric = Some(figures.main_stack_metric()).filter(MetricFigures::is_measured).unwrap_or(metric);
        }
        let mut query = Query {
            sort: options.sort.as_deref(),
            lowercase_filter: options.filter.as_deref().map(str::to_lowercase),
            ..Query::of_all(figures, options, metric)
        };
        query.chosen = options.function.as_deref().map(|name| query.choose(name)).transpose()?;
        Ok(query)
    }

    /// Wants every row, in the usual order.
    pub fn of_all(figures: &'a Figures, options: &'o Options, metric: MetricFigures<'a>) -> Self {
        let stack_metric =
            if options.metric.is_some() || metric.detail == Detail::Stacks { metric } else { figures.cpu() };
        let line_metric = if metric.has_lines() { metric } else { stack_metric };
        let (metrics, naming) = (figures.metrics(), Rc::default());
        let (sort, chosen, lowercase_filter) = (None, None, None);
        Query {
            figures,
            options,
            metrics,
            metric,
            stack_metric,
            line_metric,
            sort,
            chosen,
            lowercase_filter,
            naming,
        }
    }

    /// The same for the same figures, whose names need not be told apart again.
    pub fn with<'p>(&self, options: &'p Options, metric: MetricFigures<'a>) -> Query<'a, 'p> {
        Query { naming: Rc::clone(&self.naming), ..Query::of_all(self.figures, options, metric) }
    }

    /// In [`Query::metrics`].
    pub fn position(&self, metric: MetricFigures<'_>) -> usize {
        self.metrics.iter().take_while(|other| other.name != metric.name).count()
    }

    /// The measured metrics besides [`Query::metric`].
    pub fn others(&self) -> impl Iterator<Item = MetricFigures<'a>> {
        self.metrics.iter().copied().filter(|it| it.is_measured() && it.name != self.metric.name)
    }

    /// Whether only some profiles have its fields.
    pub fn is_extra(&self, metric: MetricFigures<'_>) -> bool {
        [self.figures.cpu(), self.figures.calls()].iter().all(|usual| usual.name != metric.name)
    }

    /// Whether it is a time that is neither CPU time nor [`Query::metric`].
    pub fn is_off_cpu(&self, metric: MetricFigures<'_>) -> bool {
        metric.unit == BaseUnit::Nanoseconds && self.is_extra(metric) && metric.name != self.metric.name
    }

    /// Whether it is such a time, and would show next to nothing, or the CPU time again; or is a peak of nothing.
    pub fn adds_little(&self, metric: MetricFigures<'_>) -> bool {
        let (sum, cpu) = (metric.sum(), self.figures.cpu().sum());
        let news = if metric.is_on_request { sum.min(sum.abs_diff(cpu)) } else { sum };
        (self.is_off_cpu(metric) && news.saturating_mul(LEAST_PART) <= cpu) || (metric.is_peak && sum == 0)
    }

    /// The functions that have a name, or else have it before their parameters, or else as a part, with or without brackets.
    pub fn matching(&self, name: &str) -> Vec<Function<'a>> {
        let part = name.to_lowercase();
        let (plain, word) =
            (shorten::plain(name), part.rsplit("::").next().and_then(|it| it.split(['(', '<']).next()));
        let has_plain = |full: &str| {
            let is_likely = word.is_some_and(|word| full.to_lowercase().contains(word));
            is_likely
                && shorten::plain(full).zip(plain.as_ref()).is_some_and(|(full, plain)| full.contains(plain))
        };
        let rules: [&dyn Fn(&str) -> bool; 4] = [
            &|full| full == name,
            &|full| full.strip_prefix(name).is_some_and(|rest| rest.starts_with('(')),
            &|full| full.to_lowercase().contains(&part),
            &has_plain,
        ];
        let found = |rule: &&dyn Fn(&str) -> bool| {
            Vec::from_iter(self.figures.functions().filter(|it| rule(it.name())))
        };
        rules.iter().map(found).find(|found| !found.is_empty()).unwrap_or_default()
    }

    /// The one function name that `name` stands for.
    pub fn choose(&self, name: &str) -> Result<&'a str, Error> {
        let found = self.matching(name);
        let names = self.names_by_cost(found.iter().copied());
        let first_few = |names: &[&str]| {
            names.iter().take(CANDIDATES).map(|name| shorten::name(name, CANDIDATE_COLUMNS)).collect()
        };
        let name = name.to_owned();
        match names[..] {
            [only] => Ok(only),
            [] if !found.is_empty() => Err(Error::OnlyInlined { name }),
            [] => {
                let candidates = first_few(&self.names_by_cost(self.figures.functions()));
                Err(Error::NoSuchFunction { name, candidates })
            }
            _ => Err(Error::AmbiguousFunction { name, count: names.len(), candidates: first_few(&names) }),
        }
    }

    /// Own code is often inlined into a library's, so it has rows wherever it is.
    pub fn has_inlines(&self) -> bool {
        self.options.inlines || self.figures.has_only_own_code()
    }

    pub fn has_row(&self, function: Function<'_>) -> bool {
        self.has_inlines()
            || function.kind() != Kind::Inlined
            || [View::Heap, View::Waits, View::Asm].contains(&self.options.view)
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

    /// Inlined code is either its host's or its own, so that self costs always add up to the whole.
    pub fn self_cost(&self, costs: &Costs<'_>) -> Option<Spread> {
        if self.has_inlines() { costs.leaf_cost } else { costs.self_cost }
    }

    /// Of those that have a row.
    fn names_by_cost(&self, functions: impl Iterator<Item = Function<'a>>) -> Vec<&'a str> {
        let sorted = functions.filter(|&it| self.has_row(it)).sorted_by_cached_key(|&function| {
            let (costs, calls) = (self.metric.over_runs(function), self.figures.calls().over_runs(function));
            let sums = [costs.self_cost, costs.total_cost, calls.self_cost].map(|it| it.map(|it| it.sum()));
            (Reverse(sums), function.name())
        });
        sorted.map(|function| function.name()).unique().collect()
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
        Table { footer: (!left_out.is_empty()).then(|| more(left_out.len())), ..draw(shown) }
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

/// A total over all runs of what was spent in or under `function`, as a mean of the runs that measured that.
///
/// A job of which only some ranks measured it is in the total but is not such a run. There is no
/// true mean then.
pub(crate) fn per_run(metric: MetricFigures<'_>, function: Function<'_>, total: u128) -> Option<Mean> {
    let [runs, ranks] =
        [metric.over_runs(function), metric.over_ranks(function)].map(|it| it.total_cost.or(it.leaf_cost));
    Mean::new(total, runs?.count()).filter(|_| runs.map(|it| it.sum()) == ranks.map(|it| it.sum()))
}

/// How a view answers a query.
pub(crate) struct Maker {
    pub keys: fn(&Query<'_, '_>) -> Vec<Key>,
    pub dataset: for<'a> fn(&Query<'a, '_>) -> Dataset<'a>,
    pub page: for<'a> fn(&mut Page<'a>, &Query<'a, '_>),
}
