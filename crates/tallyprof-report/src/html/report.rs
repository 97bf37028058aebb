//! Chooses the parts of a profile's page: every view that has data.

use serde::Serialize;
use tallyprof_profile::{Figures, Kind, Statistic};

use super::costs::{Costs, Details};
use super::heat::{Objects, Regions};
use super::listings::Listings;
use super::phases::Phases;
use super::{Blocks, Document, Head, Names, Plot, ROWS, Runs, Stacks, Text};
use crate::mean::Mean;
use crate::options::{Options, View};
use crate::page::{Block, Page};
use crate::precision::{relative_margin, sampling_period_ns};
use crate::query::Query;
use crate::roster::Roster;
use crate::table::Emphasis;
use crate::units::Unit;
use crate::views::memory::heat;
use crate::views::{self, about, notes, runs};

const HIGHLIGHTED: [View; 3] = [View::Objects, View::Sharing, View::Counters];
const HIGHLIGHT_ROWS: usize = 6;
const TILES: usize = 4;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Overview {
    tiles: Vec<Tile>,
    /// Estimated, for a phase.
    samples: Option<u128>,
    is_of_phase: bool,
    /// What to say if there is nothing to lead with.
    absence: &'static str,
    /// The top of other views, by name.
    highlights: Vec<(&'static str, Blocks)>,
}

#[derive(Serialize)]
struct Tile {
    label: Text,
    value: String,
    /// Of the 95% interval.
    margin: Option<String>,
}

/// The options that narrow other formats only choose where the page opens.
pub(crate) fn report(asked: &Query<'_, '_>) -> Document {
    let figures = asked.figures;
    let whole = Options {
        filter: None,
        function: None,
        object: None,
        inlines: false,
        top: asked.options.top.or(Some(ROWS)),
        ..asked.options.clone()
    };
    let query = Query::of_all(figures, &whole);
    let mut document = Document::new(&about::title(figures, &whole.inputs));
    document.add_view("overview", &overview(figures, &whole));
    add_functions(&mut document, &query);
    let chosen =
        asked.options.object.as_deref().and_then(|name| heat::choose(asked, name).ok()).unwrap_or_default();
    for &view in View::ALL.iter().filter(|&&view| has_data(figures, view)) {
        let tables = || Blocks::of(&page(&query, view));
        match view {
            View::Memory => Regions::new(&query).iter().for_each(|it| document.add_view(view.name(), it)),
            View::Objects => document.add_view(view.name(), &Objects::new(&query, &chosen, tables())),
            View::Phases => document.add_view(view.name(), &Phases::new(&query, tables())),
            View::Runs => document.add_view(view.name(), &Runs { plots: plots(figures), tables: tables() }),
            _ => document.add_view(view.name(), &tables()),
        }
    }
    let mut facts = about::facts(figures);
    facts.extend(figures.only_phase().map(|phase| ("only the phase", vec![phase.to_owned()])));
    let mut head = Head::new(&facts, figures.warnings());
    head.start = start(asked);
    head.start.extend(chosen.first().map(|object| ("object", object.name.to_string().into())));
    document.finish(head)
}

/// Says so if the view that was asked for has no tab.
pub(crate) fn doubt(document: &Document, view: View) -> Option<String> {
    let tab = match view {
        View::Summary => "overview",
        View::Graph => View::Functions.name(),
        other => other.name(),
    };
    let name = view.name();
    (!document.has_view(tab))
        .then(|| format!("the {name} view has no data, so the page opens on its overview"))
}

/// Of the views besides those of functions. Under `--phase`, those of whole runs would mislead.
fn has_data(figures: &Figures, view: View) -> bool {
    let (has_functions, is_whole) = (figures.functions().next().is_some(), figures.only_phase().is_none());
    match view {
        View::Summary | View::Functions | View::Graph => false,
        View::Lines => figures.lines().any(|line| line.file.is_some() && line.self_ns > 0),
        View::Threads => has_functions && figures.threads() > figures.ranks(),
        View::Ranks => has_functions && figures.ranks() > figures.runs(),
        View::Runs => is_whole && figures.metrics().next().is_some(),
        View::Memory => figures.regions().next().is_some(),
        View::Objects => figures.objects().next().is_some(),
        View::Sharing => figures.contended_lines().next().is_some(),
        View::Phases => is_whole && figures.phases().next().is_some(),
        View::Counters => is_whole && figures.counters().next().is_some(),
        View::Recorder => Statistic::ALL.iter().any(|&statistic| figures.statistic(statistic).is_some()),
    }
}

fn page<'a>(query: &Query<'a, '_>, view: View) -> Page<'a> {
    let mut page = (views::maker(view).page)(query);
    for block in &mut page.blocks {
        if let (Block::Table(table), View::Recorder) = (block, view) {
            table.rows.retain(|row| row.emphasis != Emphasis::Faint);
        }
    }
    page
}

fn add_functions(document: &mut Document, query: &Query<'_, '_>) {
    let figures = query.figures;
    if figures.functions().next().is_none() {
        return;
    }
    let roster = Roster::new(query);
    let frames = roster.frames(query.naming());
    document.add("names", &Names::new(&frames));
    let tree = roster.call_tree(query);
    let has_stacks = !tree.is_empty();
    if has_stacks {
        document.add_view("flame", &Stacks::new(tree, frames.len(), None).noting(&[figures]));
    }
    document.add_view("functions", &Costs::new(query, &roster));
    document.add("details", &Details::new(query, &roster));
    if frames.iter().any(|frame| frame.kind == Kind::Inlined) {
        let options = Options { inlines: true, ..query.options.clone() };
        let query = Query::of_all(figures, &options);
        if has_stacks {
            document.add(
                "flame-inlined",
                &Stacks::new(roster.call_tree(&query), frames.len(), None).noting(&[figures]),
            );
        }
        document.add("functions-inlined", &Costs::new(&query, &roster));
        document.add("details-inlined", &Details::new(&query, &roster));
    }
    let listings = Listings::new(query, &roster);
    document.source_files = listings.quoted_files();
    document.add("listings", &listings);
}

fn overview(figures: &Figures, whole: &Options) -> Overview {
    let options = Options { top: Some(HIGHLIGHT_ROWS), ..whole.clone() };
    let query = Query::of_all(figures, &options);
    let highlight = |view: View| {
        let mut page = page(&query, view);
        // A heading and its table. The view's tab has the rest.
        page.blocks.truncate(2);
        if let Some(Block::Table(table)) = page.blocks.last_mut() {
            table.footer = None;
        }
        (view.name(), Blocks::of(&page))
    };
    let tile = |metric: &runs::Metric<'_>| {
        Some(Tile {
            label: runs::label(metric.name).trim_end_matches("_ns").into(),
            value: Unit::of(metric.name).mean(Mean::of(&metric.summary)?),
            margin: relative_margin(&metric.summary).map(|margin| Unit::Share.real(margin)),
        })
    };
    let metrics = if has_data(figures, View::Runs) { runs::metrics(figures) } else { Vec::new() };
    let is_of_phase = figures.only_phase().is_some();
    Overview {
        tiles: metrics.iter().filter_map(tile).take(TILES).collect(),
        samples: figures.statistic(Statistic::Samples).map(|all| {
            let period_ns = sampling_period_ns(figures).filter(|_| is_of_phase);
            period_ns.map_or(all, |period_ns| (query.sampled_ns() as f64 / period_ns).round() as u128)
        }),
        is_of_phase,
        absence: notes::no_functions(&query),
        highlights: HIGHLIGHTED.into_iter().filter(|&view| has_data(figures, view)).map(highlight).collect(),
    }
}

fn plots(figures: &Figures) -> Vec<Plot> {
    let plot = |metric: &runs::Metric<'_>| {
        Plot::new(
            metric.name,
            [("", metric.summary, metric.values.iter().map(|&value| value as f64).collect())],
        )
    };
    runs::metrics(figures).iter().filter_map(plot).collect()
}

fn start(asked: &Query<'_, '_>) -> Vec<(&'static str, Text)> {
    let Options { view, filter, inlines, .. } = asked.options;
    let chosen = asked.chosen.and_then(|_| asked.functions().next());
    let is_narrowed = chosen.is_some() || (filter.is_some() && *view == View::Summary);
    let view = match view {
        _ if is_narrowed => View::Functions,
        View::Graph => View::Functions,
        other => *other,
    };
    let settings = [
        ("view", (view != View::Summary).then(|| view.name().into())),
        ("function", chosen.map(|function| asked.naming().symbol("", function).to_string().into())),
        ("filter", filter.as_ref().map(Text::from)),
        ("inlines", inlines.then(|| "1".into())),
    ];
    settings.into_iter().filter_map(|(key, value)| Some((key, value?))).collect()
}
