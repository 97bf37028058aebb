//! The profiler's account of itself.

use std::cmp::Reverse;

use tallyprof_profile::{Figures, Function, Rule, Statistic};

use crate::fields::Fields;
use crate::query::{DEFAULT_ROWS, Maker, Query};
use crate::table::{Cell, Content, Emphasis, Page, Table};
use crate::units::{Unit, counted};

pub(super) const MAKER: Maker = Maker {
    keys: |_| fields().keys(),
    dataset: |query| fields().table(query.top(&rows(query))).into(),
    page,
};

struct Entry {
    name: &'static str,
    rule: Rule,
    value: Cell<'static>,
    meaning: &'static str,
}

fn fields<'a>() -> Fields<'a, 'a, Entry> {
    let mut fields = Fields::<Entry>::new();
    fields.text("name", |it| Some(it.name)).shown(0, "name");
    fields.text("merge", |it| Some(["sum", "max", "min"][it.rule as usize])).shown(2, "merge").spare(0);
    fields.add("value", Content::Number, |it| it.value.clone()).shown(1, "value");
    fields.show(3, "meaning", Content::Prose, |it| Cell::text(it.meaning));
    fields
}

/// A ratio of sums, so a merge weighs each run by its calls.
fn mean_probe(figures: &Figures) -> Entry {
    let amount = |statistic| figures.statistic(statistic).map(|amount| amount as f64);
    let mean = || {
        let hits = amount(Statistic::FirstProbeHits)?;
        let (probes, calls) =
            (hits + amount(Statistic::SearchProbes)?, hits + amount(Statistic::TableSearches)?);
        (calls > 0.0).then(|| probes / calls)
    };
    let value = Cell::real(mean(), Unit::Count);
    Entry { name: "mean_probe", rule: Rule::Sum, value, meaning: "Slots tried per call, on average" }
}

fn rows(query: &Query<'_, '_>) -> Vec<Entry> {
    let mut rows = Vec::new();
    for &statistic in Statistic::ALL {
        let name = statistic.name();
        let value = Cell::total(query.figures.statistic(statistic), Unit::of(name));
        rows.push(Entry { name, rule: statistic.rule(), value, meaning: statistic.meaning() });
        if statistic == Statistic::SearchProbes {
            rows.push(mean_probe(query.figures));
        }
    }
    rows.retain(|entry| query.wants(entry.name));
    fields().sorted(rows, query.sort)
}

fn page<'a>(page: &mut Page<'a>, query: &Query<'a, '_>) {
    let rows = rows(query);
    if rows.is_empty() {
        return page.say("No statistic matches --filter.");
    }
    let is_measured = |entry: &Entry| !matches!(entry.value, Cell::Unmeasured);
    if !rows.iter().any(is_measured) {
        page.note("None of these was measured. `tallyprof record` notes them; those about calls need --calls or -pg.");
    }
    let fields = fields();
    let layout = fields.layout(.., query.sort);
    let row = |entry: &Entry| {
        layout.row(entry).with(if is_measured(entry) { Emphasis::Plain } else { Emphasis::Faint })
    };
    let table =
        query.top_table(&rows, usize::MAX, |shown| Table::new(layout.columns.clone(), shown.iter().map(row)));
    page.section(format!("The profiler's account of {}", counted(query.figures.runs(), "run")), table);
    add_uncounted(page, query);
}

/// Those with the most time first.
fn add_uncounted<'a>(page: &mut Page<'a>, query: &Query<'a, '_>) {
    let mut rows = Vec::from_iter(
        query.figures.functions().filter(|it| it.why_uncounted().is_some() && !query.is_narrowed()),
    );
    rows.sort_by_cached_key(|&it| {
        (Reverse(query.figures.cpu().over_runs(it).self_cost.map(|it| it.sum())), it.name())
    });
    let mut fields = Fields::<Function<'a>>::new();
    fields.show(0, "function", Content::Text, |it| query.symbol("", *it));
    fields.show(1, "module", Content::Text, |it| Cell::known(it.module()));
    fields.show(2, "why", Content::Prose, |it| Cell::known(it.why_uncounted()));
    if !rows.is_empty() {
        let table = query.top_table(&rows, DEFAULT_ROWS, |shown| fields.layout(.., None).table(shown, 1));
        page.section("Functions whose instructions were not counted".to_owned(), table);
    }
}
