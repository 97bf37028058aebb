//! What was run, and the top of each view that has data.

use itertools::Itertools;
use tallyprof_profile::{Detail, Fact};

use super::members::Members;
use super::waits::{self, Prominence};
use super::{about, counters, functions, heap, lines, memory, notes, phases, runs, suggestions, tasks};
use crate::fields::Fields;
use crate::options::View;
use crate::query::{Maker, Query};
use crate::table::{Block, Cell, Dataset, Page, Suggestion};
use crate::units::{Unit, counted};

const FUNCTION_ROWS: usize = 10;
const OTHER_ROWS: usize = 5;
const BRIEF_ROWS: usize = 5;
const BRIEF_WAITS: usize = 3;

pub(super) const MAKER: Maker = Maker { dataset, page, ..functions::MAKER };

fn dataset<'a>(query: &Query<'a, '_>) -> Dataset<'a> {
    let figures = query.figures;
    let mut fields = Fields::<(&'a str, u64)>::new();
    fields.text("text", |it| Some(it.0));
    fields.total("ranks", Unit::Count, |it| Some(it.1));
    let texts = |fact| Cell::list(fields.table(&figures.facts(fact).collect_vec()));
    let mut header = vec![
        ("ranks", Cell::count(figures.ranks())),
        ("threads", Cell::total(Some(figures.threads()).filter(|&threads| threads > 0), Unit::Count)),
        ("commands", texts(Fact::Command)),
        ("hosts", texts(Fact::Host)),
        ("cpus", texts(Fact::Cpu)),
        ("samplers", texts(Fact::Sampler)),
        ("labels", texts(Fact::Label)),
        ("metrics", Cell::list(runs::fields().table(&runs::metrics(figures)))),
    ];
    header.extend(runs::marks_as_extras(query));
    Dataset { header, ..(functions::MAKER.dataset)(query) }
}

fn page<'a>(page: &mut Page<'a>, query: &Query<'a, '_>) {
    let figures = query.figures;
    let mut facts = about::facts(figures);
    facts.push((if figures.runs() > 1 { "per run" } else { "cost" }, runs::phrases(figures)));
    let prominence = lead_with_waits(page, query);
    page.blocks.push(Block::Facts(facts));
    page.next.extend((prominence > Prominence::None).then(|| waits::suggestion(query)));
    if prominence == Prominence::Most {
        waits::add_section(page, query, OTHER_ROWS);
    }
    if heap::has_data(query) {
        heap::add_section(page, query, FUNCTION_ROWS);
        page.next.push(heap::suggestion(query));
    }
    if !add_marks(page, query) || query.metric.runs() > 0 || figures.functions().next().is_some() {
        functions::add_section(page, query, FUNCTION_ROWS);
    }
    if prominence == Prominence::Part {
        waits::add_section(page, query, OTHER_ROWS);
    }
    memory::add_sections(page, query, OTHER_ROWS);
    if query.functions().next().is_none() {
        return;
    }
    page.next
        .extend(figures.arcs().first().map(|_| suggestions::view(query, View::Graph, "callers and callees")));
    let lines = lines::shown_rows(query);
    if lines.iter().any(|line| line.file.is_some()) {
        lines::add_section(page, query, &lines, OTHER_ROWS);
        page.next.extend(lines::source_suggestion(query, &lines));
    } else if !lines.is_empty() {
        page.note(super::annotated::NO_LINE_TABLE);
    }
    if query.chosen.is_none() && tasks::are_several(query) {
        tasks::add_section(page, query, OTHER_ROWS);
        page.next.push(suggestions::view(query, View::Tasks, "all processes and threads"));
    }
    if figures.threads() > figures.ranks() {
        Members::Threads.add_section(page, query, OTHER_ROWS);
        page.next.push(suggestions::view(query, View::Threads, "balance of threads"));
    }
    if figures.ranks() > figures.runs() {
        Members::Ranks.add_section(page, query, OTHER_ROWS);
        page.next.push(suggestions::view(query, View::Ranks, "balance of ranks"));
    }
    if figures.runs() > 1 {
        page.next.push(suggestions::view(query, View::Runs, "medians and ranges"));
    }
}

fn lead_with_waits(page: &mut Page<'_>, query: &Query<'_, '_>) -> Prominence {
    let prominence = waits::prominence(query);
    if prominence == Prominence::Most && !query.is_narrowed() {
        page.blocks.extend(waits::headline(query).map(Block::Sentence));
    }
    prominence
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
    if let Some((name, _)) = busiest.filter(|_| query.line_metric.runs() > 0) {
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
    let prominence = lead_with_waits(&mut page, query);
    page.blocks.push(Block::Facts(vec![("", phrases)]));
    page.blocks.extend((prominence == Prominence::Most).then(|| waits::brief(query, BRIEF_WAITS)));
    let heap = heap::brief(query, BRIEF_ROWS);
    let shows_heap = heap.is_some();
    page.blocks.extend(heap);
    let mut rows = functions::sorted(query, ["self", "calls"]);
    rows.retain(|cost| {
        let mut costs =
            query.metrics.iter().zip(&cost.by_metric).filter(|(metric, _)| !query.is_off_cpu(**metric));
        costs.any(|(_, [self_cost, _])| self_cost.is_some_and(|it| it.sum() > 0))
    });
    match rows.len().min(BRIEF_ROWS) {
        // The times are those of a run that was slowed by tracking its heap.
        _ if shows_heap && query.metric.detail == Detail::Stacks && !query.figures.calls().is_measured() => {}
        0 => page.say(notes::no_functions(query)),
        shown => page.blocks.push(Block::Table(functions::brief(query, &rows[..shown]))),
    }
    let marks = [(query.figures.phases().count(), "phase"), (query.figures.counters().count(), "counter")];
    let marks =
        marks.iter().filter(|it| it.0 > 0).map(|&(count, noun)| counted(count as u64, noun)).join(" and ");
    if !marks.is_empty() {
        page.say(format!("The markers gave {marks}."));
    }
    page.next.push(Suggestion { command: suggestions::report(query), purpose: "" });
    page.next.extend((prominence > Prominence::None).then(|| suggestions::view(query, View::Waits, "")));
    page.next.extend(shows_heap.then(|| suggestions::view(query, View::Heap, "")));
    page.next.extend(query.figures.objects().next().map(|_| suggestions::view(query, View::Objects, "")));
    page
}
