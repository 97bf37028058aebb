//! Chooses the parts of a profile's page: every view that has data.

use itertools::Itertools;
use serde::Serialize;
use tallyprof_profile::metrics::WAIT;
use tallyprof_profile::{Figures, Kind, MetricFigures, Statistic};

use super::costs::{Details, FunctionCosts};
use super::heat::{Objects, Regions};
use super::listings::Listings;
use super::plots::Phases;
use super::timeline::Timeline;
use super::{Blocks, Document, Names, Plot, ROWS, Runs, Stacks, Text, assembly};
use crate::call_tree::FunctionIndex;
use crate::options::{Options, View};
use crate::query::Query;
use crate::selection::restrictions;
use crate::table::{Block, Emphasis, Page};
use crate::units::Mean;
use crate::views::memory::heat;
use crate::views::own::OwnCode;
use crate::views::waits::{self, Prominence};
use crate::views::{self, about, notes, runs, tasks};

const HIGHLIGHTED: [View; 5] = [View::Heap, View::Waits, View::Objects, View::Sharing, View::Counters];
const HIGHLIGHT_ROWS: usize = 6;
const TILES: usize = 4;
/// Each has parts of its own. The table of functions has them all.
const MOST_METRICS: usize = 8;
const BY_METRIC: [View; 4] = [View::Lines, View::Threads, View::Ranks, View::Tasks];

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Overview {
    tiles: Vec<Tile>,
    /// Of CPU time. Estimated, for a part of the profile.
    samples: Option<u128>,
    /// `phase`, `thread` or `process`, if the figures are of only that.
    part: Option<&'static str>,
    /// Where the run waits, if that is most of what it does.
    waiting: Option<Text>,
    /// What to say if there is nothing to lead with.
    absence: &'static str,
    /// The costliest own functions, if the other tables bury them under library code.
    own: Option<Blocks>,
    /// The top of other views, by name.
    highlights: Vec<(&'static str, Blocks)>,
}

#[derive(Serialize)]
struct Tile {
    label: Text,
    value: String,
    /// The mean's, with 95% confidence.
    interval: Option<String>,
}

/// The options that narrow other formats only choose where the page opens.
pub(crate) fn report(asked: &Query<'_, '_>) -> Document {
    let figures = asked.figures;
    let whole = Options {
        filter: None,
        function: None,
        object: None,
        inlines: false,
        view: View::Summary,
        top: asked.options.top.or(Some(ROWS)),
        ..asked.options.clone()
    };
    let query = Query::of_all(figures, &whole, asked.metric);
    let mut facts = about::facts(figures);
    let only = restrictions(figures, &whole).into_iter().map(|(noun, name)| format!("{noun} {name}"));
    facts
        .push(("only the", only.chain(figures.has_only_own_code().then(|| "own code".to_owned())).collect()));
    let mut document = Document::new(&about::title(figures, &whole.inputs), &facts, figures.warnings());
    let others = query.others().filter(|it| it.has_lines() && !query.adds_little(*it));
    let others = others.sorted_by_key(|it| (it.is_on_request, !it.is_of_execution())).take(MOST_METRICS - 1);
    let metrics: Vec<_> = [asked.metric].into_iter().chain(others).collect();
    let own = has_library_code(&query).then(|| figures.clone().in_own_code());
    add_functions(&mut document, &query, own.as_ref(), &metrics);
    if let Some((own, metric)) = own.as_ref().and_then(|own| Some((own, own.metric(&asked.metric)?))) {
        document.is_own_code = true;
        add_functions(&mut document, &Query::of_all(own, &whole, metric), None, &metrics);
        document.is_own_code = false;
    }
    document.add_metric(&asked.metric);
    let chosen: Vec<_> =
        asked.options.object.as_deref().and_then(|name| heat::choose(asked, name).ok()).unwrap_or_default();
    for &view in View::ALL.iter().filter(|&&view| !BY_METRIC.contains(&view) && has_data(&query, view)) {
        let tables = || Blocks::of(&page(&query, view));
        match view {
            View::Memory => Regions::new(&query).iter().for_each(|it| document.add_view(view.name(), it)),
            View::Objects => document.add_view(view.name(), &Objects::new(&query, &chosen, tables())),
            View::Phases => document.add_view(view.name(), &Phases::new(&query, tables())),
            View::Runs => document.add_view(view.name(), &Runs { plots: plots(figures), tables: tables() }),
            _ => document.add_view(view.name(), &tables()),
        }
    }
    document.head.start = start(asked);
    document
        .head
        .start
        .extend(heat::sources(&query, chosen).first().map(|it| ("object", Text::from(&it.name))));
    document
}

/// Says so if the view that was asked for has no tab.
pub(crate) fn warning(document: &Document, view: View) -> Option<String> {
    let tab = match view {
        View::Summary => "overview",
        View::Graph => View::Functions.name(),
        other => other.name(),
    };
    let name = view.name();
    (!document.has_view(tab))
        .then(|| format!("the {name} view has no data, so the page opens on its overview"))
}

/// Of the views besides those of functions. For a part of the profile, those of whole runs would mislead.
pub(crate) fn has_data(query: &Query<'_, '_>, view: View) -> bool {
    let figures = query.figures;
    let (has_functions, is_whole) = (figures.functions().next().is_some(), figures.is_whole());
    match view {
        View::Summary | View::Functions | View::Graph | View::Asm => false,
        View::Lines => query.line_metric.lines().any(|line| line.file.is_some() && line.self_cost > 0),
        View::Threads => has_functions && figures.threads() > figures.ranks(),
        View::Ranks => has_functions && figures.ranks() > figures.runs(),
        View::Waits => {
            figures.metric(&WAIT).is_some_and(|it| it.sites().next().is_some() && !query.adds_little(it))
        }
        View::Heap => views::heap::has_data(query),
        View::Tasks => tasks::are_several(query),
        View::Runs => is_whole && figures.run_metrics().next().is_some(),
        View::Memory => figures.regions().next().is_some(),
        View::Objects => figures.objects().next().is_some(),
        View::Sharing => figures.contended_lines().next().is_some(),
        View::Phases => is_whole && figures.phases().next().is_some(),
        View::Counters => is_whole && figures.counters().next().is_some(),
        View::Recorder => Statistic::ALL.iter().any(|&statistic| figures.statistic(statistic).is_some()),
    }
}

fn page<'a>(query: &Query<'a, '_>, view: View) -> Page<'a> {
    let mut page = Page::default();
    (views::maker(view).page)(&mut page, query);
    for block in &mut page.blocks {
        if let (Block::Table(table), View::Recorder) = (block, view) {
            table.rows.retain(|row| row.emphasis != Emphasis::Faint);
        }
    }
    page
}

/// Whether own code would show anything else.
fn has_library_code(query: &Query<'_, '_>) -> bool {
    let has_some =
        |line: tallyprof_profile::Line<'_>| line.function.is_own() && line.own_cost > line.self_cost;
    !query.figures.has_only_own_code() && query.metrics.iter().flat_map(|it| it.lines()).any(has_some)
}

/// The parts that name functions by number, for each of `metrics`. `own` is the same figures in own code.
fn add_functions(
    document: &mut Document,
    query: &Query<'_, '_>,
    own: Option<&Figures>,
    metrics: &[MetricFigures<'_>],
) {
    let (figures, index) = (query.figures, FunctionIndex::new(query.figures));
    document.add_metric(&query.metric);
    document.add("names", &Names::new(&index.labels(query.naming())));
    for (position, metric) in metrics.iter().filter_map(|it| figures.metric(it)).enumerate() {
        let query = query.with(query.options, metric);
        document.add_metric(&metric);
        document.add_view("overview", &overview(&query, own));
        add_costs(document, &query, &index);
        if position == 0 {
            Timeline::new(figures, &index)
                .iter()
                .for_each(|timeline| document.add_view("timeline", timeline));
        }
    }
}

fn add_costs<'a>(document: &mut Document, query: &Query<'a, '_>, index: &FunctionIndex<'a>) {
    let (figures, metric) = (query.figures, query.metric);
    if figures.functions().next().is_none() {
        return;
    }
    let with_inlines = Options { inlines: true, ..query.options.clone() };
    let inlined = query.with(&with_inlines, metric);
    let has_inlined =
        !query.has_inlines() && figures.functions().any(|function| function.kind() == Kind::Inlined);
    let stacks = |query: &Query<'a, '_>| {
        Stacks::new(index.call_tree(query), &metric, index.len(), None).noting([metric].into_iter())
    };
    if metric.has_stacks() {
        document.add_view("flame", &stacks(query));
        has_inlined.then(|| document.add("flame-inlined", &stacks(&inlined)));
    }
    document.add_view("functions", &FunctionCosts::new(query, index));
    document.add("details", &Details::new(query, index));
    if has_inlined {
        document.add("functions-inlined", &FunctionCosts::new(&inlined, index));
        document.add("details-inlined", &Details::new(&inlined, index));
    }
    let listings = Listings::new(query, index);
    document.source_files = document.source_files.max(listings.quoted_files());
    document.add("listings", &listings);
    if !query.options.no_source {
        document.add("assembly", &assembly::of(query, index));
    }
    for view in BY_METRIC.into_iter().filter(|&view| has_data(query, view)) {
        document.add_view(view.name(), &Blocks::of(&page(query, view)));
    }
}

/// From the figures in own code, so that the names are those that its links need.
fn own_functions(query: &Query<'_, '_>, own: &Figures) -> Option<Blocks> {
    let in_own = Query::of_all(
        own,
        query.options,
        own.metric(&query.metric).filter(|_| OwnCode::of(query).is_buried)?,
    );
    let mut page = Page::default();
    OwnCode::of(&in_own).add_functions(&mut page, &in_own, HIGHLIGHT_ROWS);
    Some(highlight(page))
}

/// A heading and its table. A tab has the rest.
fn highlight(mut page: Page<'_>) -> Blocks {
    page.blocks.truncate(2);
    if let Some(Block::Table(table)) = page.blocks.last_mut() {
        table.footer = None;
    }
    Blocks::of(&page)
}

fn overview(whole: &Query<'_, '_>, own: Option<&Figures>) -> Overview {
    let (figures, options) = (whole.figures, Options { top: Some(HIGHLIGHT_ROWS), ..whole.options.clone() });
    let query = whole.with(&options, whole.metric);
    let tile = |metric: &runs::RunFigure<'_>| {
        Some(Tile {
            label: runs::label(metric.name).trim_end_matches("_ns").into(),
            value: metric.unit.mean(Mean::of(metric.summary)?),
            interval: runs::interval(metric.summary, metric.unit),
        })
    };
    let metrics = if has_data(&query, View::Runs) { runs::metrics(figures) } else { Vec::new() };
    let prominence = waits::prominence(&query);
    let is_highlighted =
        |&view: &View| has_data(&query, view) && (view != View::Waits || prominence > Prominence::None);
    Overview {
        waiting: waits::headline(&query)
            .filter(|_| prominence == Prominence::Most && !query.is_extra(query.metric))
            .map(Text::from),
        tiles: metrics.iter().filter_map(tile).take(TILES).collect(),
        samples: figures.statistic(Statistic::Samples).filter(|_| !query.is_extra(query.metric)).map(|all| {
            let period = query.metric.period().filter(|_| !figures.is_whole());
            period.map_or(all, |period| (query.metric.sum() as f64 / period).round() as u128)
        }),
        part: restrictions(figures, &options).last().map(|&(noun, _)| noun),
        absence: notes::no_functions(&query),
        own: own.and_then(|own| own_functions(&query, own)),
        highlights: HIGHLIGHTED
            .into_iter()
            .filter(is_highlighted)
            .map(|view| (view.name(), highlight(page(&query, view))))
            .collect(),
    }
}

fn plots(figures: &Figures) -> Vec<Plot> {
    let plot = |metric: &runs::RunFigure<'_>| {
        let values = metric.values.iter().map(|&value| value as f64).collect();
        Plot::new(metric.name, metric.unit, [("", metric.summary, values)])
    };
    runs::metrics(figures).iter().filter_map(plot).collect()
}

fn start(asked: &Query<'_, '_>) -> Vec<(&'static str, Text)> {
    let Options { view, filter, inlines, .. } = asked.options;
    let chosen = asked.chosen.and_then(|_| asked.functions().next());
    let is_narrowed = chosen.is_some() || (filter.is_some() && *view == View::Summary);
    let view = if is_narrowed || *view == View::Graph { View::Functions } else { *view };
    let settings = [
        ("view", (view != View::Summary).then(|| view.name().into())),
        ("function", chosen.map(|function| asked.naming().symbol("", function).to_string().into())),
        ("filter", filter.as_ref().map(Text::from)),
        ("inlines", inlines.then(|| "1".into())),
    ];
    settings.into_iter().filter_map(|(key, value)| Some((key, value?))).collect()
}
