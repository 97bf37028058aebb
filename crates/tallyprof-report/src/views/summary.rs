//! What was run, and the top of each view that has data.

use tallyprof_profile::Fact;

use super::maker::Maker;
use super::members::Members;
use super::{about, counters, functions, lines, memory, notes, phases, runs, suggestions, tasks};
use crate::options::View;
use crate::page::{Block, Page, Suggestion};
use crate::query::Query;
use crate::table::{Cell, Column, Content, Dataset, Extra, Row, Table};
use crate::units::{Unit, counted};

const FUNCTION_ROWS: usize = 10;
const OTHER_ROWS: usize = 5;
const BRIEF_ROWS: usize = 5;

pub(super) const MAKER: Maker = Maker { dataset, page, ..functions::MAKER };

fn dataset<'a>(query: &Query<'a, '_>) -> Dataset<'a> {
    let figures = query.figures;
    let count = |count: u64| Extra::Cell(Cell::Total(count.into(), Unit::Count));
    let texts = |fact| {
        let row = |(text, ranks): (&'a str, u64)| {
            Row::new(vec![Cell::text(text), Cell::Total(ranks.into(), Unit::Count)])
        };
        let columns = vec![Column::new("text", Content::Text), Column::number("ranks")];
        Extra::Table(Table::new(columns, figures.facts(fact).map(row)))
    };
    let mut header = vec![
        ("ranks", count(figures.ranks())),
        (
            "threads",
            Extra::Cell(Cell::total(Some(figures.threads()).filter(|&threads| threads > 0), Unit::Count)),
        ),
        ("commands", texts(Fact::Command)),
        ("hosts", texts(Fact::Host)),
        ("cpus", texts(Fact::Cpu)),
        ("samplers", texts(Fact::Sampler)),
        ("labels", texts(Fact::Label)),
        ("metrics", Extra::Table(runs::fields().table(&runs::metrics(figures)))),
    ];
    header.extend(runs::marks_as_extras(query));
    Dataset { header, ..(functions::MAKER.dataset)(query) }
}

fn page<'a>(query: &Query<'a, '_>) -> Page<'a> {
    let figures = query.figures;
    let mut page = Page::default();
    let mut facts = about::facts(figures);
    facts.push((if figures.runs() > 1 { "per run" } else { "cost" }, runs::phrases(figures)));
    page.blocks.push(Block::Facts(facts));
    if !add_marks(&mut page, query) || query.metric.runs() > 0 || figures.functions().next().is_some() {
        functions::add_section(&mut page, query, FUNCTION_ROWS);
    }
    memory::add_sections(&mut page, query, OTHER_ROWS);
    if query.functions().next().is_none() {
        return page;
    }
    page.next
        .extend(figures.arcs().first().map(|_| suggestions::view(query, View::Graph, "callers and callees")));
    let lines = lines::shown_rows(query);
    if lines.iter().any(|line| line.file.is_some()) {
        lines::add_section(&mut page, query, &lines, OTHER_ROWS);
        page.next.extend(lines::source_suggestion(query, &lines));
    } else if !lines.is_empty() {
        page.note(super::annotated::NO_LINE_TABLE);
    }
    if query.chosen.is_none() && tasks::are_several(query) {
        tasks::add_section(&mut page, query, OTHER_ROWS);
        page.next.push(suggestions::view(query, View::Tasks, "all processes and threads"));
    }
    if figures.threads() > figures.ranks() {
        Members::Threads.add_section(&mut page, query, OTHER_ROWS);
        page.next.push(suggestions::view(query, View::Threads, "balance of threads"));
    }
    if figures.ranks() > figures.runs() {
        Members::Ranks.add_section(&mut page, query, OTHER_ROWS);
        page.next.push(suggestions::view(query, View::Ranks, "balance of ranks"));
    }
    if figures.runs() > 1 {
        page.next.push(suggestions::view(query, View::Runs, "medians and ranges"));
    }
    page
}

/// Returns whether there are any phases or counters.
fn add_marks<'a>(page: &mut Page<'a>, query: &Query<'a, '_>) -> bool {
    if !query.figures.is_whole() || query.chosen.is_some() {
        return false;
    }
    let (has_phases, has_counters) =
        (phases::add_section(page, query, FUNCTION_ROWS), counters::add_section(page, query, OTHER_ROWS));
    page.next.extend(has_phases.then(|| suggestions::view(query, View::Phases, "all phases")));
    page.next.extend(has_counters.then(|| suggestions::view(query, View::Counters, "all counters")));
    let busiest = query.figures.phases().max_by_key(|(_, stats)| stats.busy_ns.sum());
    if let Some((name, _)) = busiest.filter(|_| query.stack_metric.runs() > 0) {
        let command = suggestions::report(query) + &suggestions::option("phase", name);
        page.next.push(Suggestion { command, purpose: "the functions of one phase" });
    }
    has_phases || has_counters
}

pub(crate) fn brief<'a>(query: &Query<'a, '_>) -> Page<'a> {
    let mut page = Page { compact: true, ..Page::default() };
    let mut phrases = runs::phrases(query.figures);
    if query.figures.runs() > 1 {
        phrases.push(format!("mean of {}", counted(query.figures.runs(), "run")));
    }
    page.blocks.push(Block::Facts(vec![("", phrases)]));
    let mut rows = functions::sorted(query, ["self", "calls"]);
    rows.retain(|cost| cost.by_metric.iter().any(|[self_cost, _]| self_cost.is_some_and(|it| it.sum() > 0)));
    match rows.len().min(BRIEF_ROWS) {
        0 => page.say(notes::no_functions(query)),
        shown => page.blocks.push(Block::Table(functions::brief(query, &rows[..shown]))),
    }
    let marks = [(query.figures.phases().count(), "phase"), (query.figures.counters().count(), "counter")];
    let marks =
        marks.into_iter().filter(|&(count, _)| count > 0).map(|(count, noun)| counted(count as u64, noun));
    let marks: Vec<_> = marks.collect();
    if !marks.is_empty() {
        page.say(format!("The markers gave {}.", marks.join(" and ")));
    }
    page.next.push(Suggestion { command: suggestions::report(query), purpose: "" });
    page.next.extend(query.figures.objects().next().map(|_| suggestions::view(query, View::Objects, "")));
    page
}
