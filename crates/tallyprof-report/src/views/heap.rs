//! One row per line of own code that allocates.

use std::collections::BTreeMap;

use tallyprof_profile::metrics::{
    ALLOCATED, ALLOCATIONS, LEAKED, MAPPED, PEAK, PEAK_HEAP, STILL_MAPPED, TEMPORARY,
};
use tallyprof_profile::{Metric, MetricFigures, SiteFigures};

use super::{annotated, notes, suggestions};
use crate::fields::Fields;
use crate::options::View;
use crate::query::{DEFAULT_ROWS, Maker, Query};
use crate::table::{Block, Cell, Content, Dataset, Page, Suggestion, Table};
use crate::units::{Mean, Unit};

pub(super) const MAKER: Maker = Maker { keys: |query| Listing::Blocks.fields(query).keys(), dataset, page };

const STEPS: usize = 16;
/// Fewer show no course.
const FEWEST_STEPS: usize = 4;
const BAR_COLUMNS: u128 = 40;

#[derive(Clone, Copy, PartialEq)]
enum Listing {
    Blocks,
    Mappings,
}

struct Row<'a> {
    site: SiteFigures<'a>,
    /// For each metric of its listing.
    by_metric: Vec<Vec<SiteFigures<'a>>>,
    /// The allocations of up to each power of two, and of more than the one before.
    sizes: BTreeMap<u8, u128>,
}

fn measured<'a>(query: &Query<'a, '_>, metric: &Metric) -> Option<MetricFigures<'a>> {
    query.figures.metric(metric).filter(MetricFigures::is_measured)
}

pub(crate) fn has_data(query: &Query<'_, '_>) -> bool {
    measured(query, &ALLOCATIONS).is_some_and(|it| it.sum() == 0 || it.sites().next().is_some())
}

fn bounds(class: u8) -> [u128; 2] {
    [(1 << class) / 2 + u128::from(class > 0), 1 << class]
}

fn bar(amount: u128, most: u128) -> Cell<'static> {
    Cell::text("█".repeat((amount * BAR_COLUMNS).div_ceil(most.max(1)) as usize))
}

fn size_fields<'a>(query: &Query<'a, '_>, most: u128) -> Fields<'a, 'a, (u8, u128)> {
    let (mut fields, runs) =
        (Fields::<(u8, u128)>::new(), measured(query, &ALLOCATIONS).map_or(0, |it| it.runs()));
    fields.total("least_bytes", Unit::Bytes, |it| Some(bounds(it.0)[0]));
    fields.total("most_bytes", Unit::Bytes, |it| Some(bounds(it.0)[1])).shown(0, "up to");
    let count = fields.total("allocations", Unit::Count, |it| Some(it.1)).shown(1, "allocations");
    count.drawn(move |it| Cell::mean(Mean::new(it.1, runs), Unit::Count));
    fields.show(2, "", Content::Text, move |it| bar(it.1, most));
    fields
}

fn step_fields<'a>(step_ns: u64, most: u64) -> Fields<'a, 'a, (u64, u64)> {
    let mut fields = Fields::<(u64, u64)>::new();
    fields.total("start_ns", Unit::Nanoseconds, move |it| Some(it.0 * step_ns)).shown(0, "from");
    fields.total("bytes", Unit::Bytes, |it| Some(it.1)).shown(1, "most");
    fields.show(2, "", Content::Text, move |it| bar(it.1.into(), most.into()));
    fields
}

impl Listing {
    fn metrics(self) -> Vec<&'static Metric> {
        match self {
            Listing::Blocks => vec![&ALLOCATIONS, &ALLOCATED, &PEAK, &LEAKED, &TEMPORARY],
            Listing::Mappings => vec![&MAPPED, &STILL_MAPPED],
        }
    }

    /// Without `--metric`, the peak answers most questions.
    fn order(self, query: &Query<'_, '_>) -> &'static Metric {
        let chosen = self.metrics().into_iter().find(|it| it.name == query.metric.name);
        chosen.unwrap_or(if self == Listing::Blocks { &PEAK } else { &MAPPED })
    }

    fn fields<'q, 'a>(self, query: &'q Query<'a, '_>) -> Fields<'q, 'a, Row<'a>> {
        let mut fields = Fields::<Row<'a>>::new();
        let name = fields.text("function", |it| Some(it.site.function.name()));
        name.short("name").shown(4, "function").drawn(|it| query.symbol("", it.site.function));
        let file = fields.add("file", Content::Path, |it| Cell::known(it.site.file)).shown(3, "line");
        file.drawn(|it| annotated::location(query, it.site.file, it.site.line));
        fields.total("line", Unit::Ordinal, |it| it.site.line);
        for (at, declared) in self.metrics().into_iter().enumerate() {
            let metric = measured(query, declared);
            let field = fields.spread(&declared.name, declared.unit.into(), move |it| {
                metric?.over_runs_at(&it.by_metric[at])
            });
            field.short((declared == self.order(query)).then_some("self")).shown(0, &declared.label);
            (declared.name == TEMPORARY.name).then(|| field.spare(0));
        }
        if self == Listing::Blocks {
            let all =
                |it: &Row<'a>| Cell::list(size_fields(query, 0).table(&Vec::from_iter(it.sizes.clone())));
            let usual = |it: &Row<'a>| {
                let class = it.sizes.iter().max_by_key(|&(_, count)| count).map(|(&class, _)| class);
                class.map_or(Cell::Blank, |class| Cell::Total(bounds(class)[1], Unit::Bytes))
            };
            fields.add("sizes", Content::Number, all).shown(1, "mostly up to").drawn(usual).spare(1);
        }
        fields.text("module", |it| it.site.function.module());
        fields
    }

    fn rows<'a>(self, query: &Query<'a, '_>) -> Vec<Row<'a>> {
        let (mut rows, metrics) = (BTreeMap::new(), self.metrics());
        for (at, metric) in metrics.iter().enumerate().filter_map(|(at, it)| Some((at, measured(query, it)?)))
        {
            let sizes = metric.sizes();
            for site in metric.sites().filter(|it| query.wants(it.function.name())) {
                let new = || Row { site, by_metric: vec![Vec::new(); metrics.len()], sizes: BTreeMap::new() };
                let row = rows.entry((site.function.id(), site.file, site.line)).or_insert_with(new);
                row.by_metric[at].push(site);
                sizes.at(&site).for_each(|(class, count)| *row.sizes.entry(class).or_default() += count);
            }
        }
        let keys =
            query.sort.into_iter().chain(["self", &ALLOCATED.name, &ALLOCATIONS.name, "function", "line"]);
        self.fields(query).sorted(rows.into_values().collect(), keys)
    }

    fn table<'a>(self, query: &Query<'a, '_>, shown: &[Row<'a>]) -> Table<'a> {
        self.fields(query).layout(.., query.sort).table(shown, query.figures.runs())
    }
}

fn dataset<'a>(query: &Query<'a, '_>) -> Dataset<'a> {
    let [blocks, mappings] =
        [Listing::Blocks, Listing::Mappings].map(|it| it.fields(query).table(query.top(&it.rows(query))));
    let sizes = query.figures.heap_sizes();
    let steps =
        step_fields(sizes.step_ns(), 0).table(&Vec::from_iter((0..).zip(sizes.bytes().iter().copied())));
    Dataset {
        header: vec![("mappings", Cell::list(mappings)), ("over_time", Cell::list(steps))],
        table: blocks,
    }
}

pub(super) fn brief<'a>(query: &Query<'a, '_>, most_rows: usize) -> Option<Block<'a>> {
    let rows = Listing::Blocks.rows(query);
    (!rows.is_empty()).then(|| Block::Table(Listing::Blocks.table(query, &rows[..rows.len().min(most_rows)])))
}

pub(super) fn add_section<'a>(page: &mut Page<'a>, query: &Query<'a, '_>, default_rows: usize) {
    let rows = Listing::Blocks.rows(query);
    if rows.is_empty() {
        return page.say(if query.is_narrowed() {
            "No function that allocated matches."
        } else {
            "Nothing was allocated."
        });
    }
    let table = query.top_table(&rows, default_rows, |shown| {
        page.note("Allocations are put down to the nearest line of your own code. peak was live when the heap was largest, and leaked at the end.");
        notes::placeholders(page, shown.iter().map(|row| row.site.function));
        Listing::Blocks.table(query, shown)
    });
    let largest =
        query.figures.run_metrics().find(|it| it.metric.name == PEAK_HEAP.name).map(|it| it.summary.sum());
    if measured(query, &PEAK).is_some_and(|peak| Some(peak.sum()) > largest) {
        page.note("Each process has its own peak, and they are added up here; the run's peak heap is that of the largest.");
    }
    if measured(query, &PEAK).is_none() {
        page.note("peak and leaked are known by process, not by thread.");
    }
    page.section(notes::per_run(&format!("Heap by {}", Listing::Blocks.order(query).label), query), table);
}

pub(super) fn suggestion(query: &Query<'_, '_>) -> Option<Suggestion> {
    suggestions::view(query, View::Heap, "all allocation sites")
}

fn add_sizes<'a>(page: &mut Page<'a>, query: &Query<'a, '_>) {
    let mut sums = BTreeMap::<u8, u128>::new();
    Listing::Blocks
        .rows(query)
        .into_iter()
        .flat_map(|row| row.sizes)
        .for_each(|it| *sums.entry(it.0).or_default() += it.1);
    if let Some(&most) = sums.values().max() {
        let table = size_fields(query, most).layout(.., None).table(&Vec::from_iter(sums), 0);
        page.section(notes::per_run(if query.is_narrowed() { "Their sizes" } else { "Sizes" }, query), table);
    }
}

fn add_course<'a>(page: &mut Page<'a>, query: &Query<'a, '_>) {
    let sizes = query.figures.heap_sizes().in_at_most(STEPS);
    if let Some(&most) =
        sizes.bytes().iter().max().filter(|_| sizes.bytes().len() >= FEWEST_STEPS && !query.is_narrowed())
    {
        let drawn = step_fields(sizes.step_ns(), most)
            .layout(.., None)
            .table(&Vec::from_iter((0..).zip(sizes.bytes().iter().copied())), 0);
        page.section(
            if query.figures.ranks() > 1 { "The largest heap over time" } else { "Heap over time" },
            drawn,
        );
    }
}

fn page<'a>(page: &mut Page<'a>, query: &Query<'a, '_>) {
    if !has_data(query) {
        return page.say(match measured(query, &ALLOCATIONS) {
            _ if query.figures.only_phase().is_some() => "The heap is not known by phase.",
            Some(_) => "The profile does not tell the sites of its allocations; --metric allocations shows their functions.",
            None => "The heap was not measured; `tallyprof record` measures it with --heap.",
        });
    }
    add_section(page, query, DEFAULT_ROWS);
    let mappings = Listing::Mappings.rows(query);
    if !mappings.is_empty() {
        let table = query.top_table(&mappings, DEFAULT_ROWS, |shown| Listing::Mappings.table(query, shown));
        page.section(notes::per_run("Anonymous mappings, apart from the heap", query), table);
    }
    add_sizes(page, query);
    add_course(page, query);
    if query.options.metric.is_none() {
        for (view, metric, purpose) in
            [(View::Heap, &LEAKED, "what was never freed"), (View::Graph, &PEAK, "who holds the peak")]
        {
            let next =
                suggestions::view(query, view, purpose).and_then(|it| it.with("metric", &metric.label));
            page.next.extend(next.filter(|_| measured(query, metric).is_some_and(|it| it.sum() > 0)));
        }
    }
}
