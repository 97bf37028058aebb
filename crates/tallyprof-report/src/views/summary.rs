//! What was run, and the top of each view that has data.

use itertools::Itertools;
use tallyprof_profile::own_code::JIT_MODULE;
use tallyprof_profile::{Detail, Fact, Function, Kind, Placeholder};

use super::members::Members;
use super::own::OwnCode;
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
const BRIEF_OWN_ROWS: usize = 3;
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
    page.next.extend((prominence > Prominence::None).then(|| waits::suggestion(query)).flatten());
    if prominence == Prominence::Most {
        waits::add_section(page, query, OTHER_ROWS);
    }
    if heap::has_data(query) {
        heap::add_section(page, query, FUNCTION_ROWS);
        page.next.extend(heap::suggestion(query));
    }
    let own = OwnCode::of(query);
    if own.is_buried {
        own.add_functions(page, query, OTHER_ROWS);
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
    let lines = lines::shown_rows(query);
    if own.is_buried && own.lines.iter().any(|line| line.file.is_some()) {
        own.add_lines(page, query, OTHER_ROWS);
    } else if lines.iter().any(|line| line.file.is_some()) {
        lines::add_section(page, query, &lines, OTHER_ROWS);
    } else if !lines.is_empty() && figures.modules().all(|(name, _)| name != JIT_MODULE) {
        page.note(super::annotated::NO_LINE_TABLE);
    }
    page.next.extend(source_suggestion(query, &own).or_else(|| lines::source_suggestion(query, &lines)));
    page.next.extend(suggestions_for_hottest(query, &own));
    if query.chosen.is_none() && tasks::are_several(query) {
        tasks::add_section(page, query, OTHER_ROWS);
        page.next.extend(suggestions::view(query, View::Tasks, "all processes and threads"));
    }
    if figures.threads() > figures.ranks() {
        Members::Threads.add_section(page, query, OTHER_ROWS);
        page.next.extend(suggestions::view(query, View::Threads, "balance of threads"));
    }
    if figures.ranks() > figures.runs() {
        Members::Ranks.add_section(page, query, OTHER_ROWS);
        page.next.extend(suggestions::view(query, View::Ranks, "balance of ranks"));
    }
    if figures.runs() > 1 {
        page.next.extend(suggestions::view(query, View::Runs, "medians and ranges"));
    }
}

fn source_suggestion(query: &Query<'_, '_>, own: &OwnCode<'_>) -> Option<Suggestion> {
    suggestions::source(
        query,
        own.functions.iter().filter_map(|it| Some((it.function, it.file?))),
        own.is_buried,
    )
}

/// Who calls the hottest function, and what its instructions cost.
fn suggestions_for_hottest(query: &Query<'_, '_>, own: &OwnCode<'_>) -> impl Iterator<Item = Suggestion> {
    let cost = |function| query.self_cost(&query.metric.over_runs(function)).map_or(0, |it| it.sum());
    // Beside much that has no name, the costliest function that has one says nothing.
    let unnamed: u128 =
        query.functions().filter(|it| it.name() == Placeholder::Unknown.name()).map(cost).sum();
    let named = || query.functions().filter(|it| it.kind() != Kind::Placeholder && cost(*it) > unnamed / 4);
    let of_own =
        own.functions.first().filter(|it| own.is_buried && it.cost > unnamed / 4).map(|it| it.function);
    let has_pairs = |function: &Function<'_>| {
        query.figures.arcs().iter().any(|arc| [arc.caller.id(), arc.callee.id()].contains(&function.id()))
    };
    let centre = of_own.or_else(|| named().max_by_key(|&it| cost(it))).filter(has_pairs);
    let graph = centre.and_then(|it| {
        suggestions::about(query, (View::Graph, "its callers and callees"), it, own.is_buried)
    });
    let with_code = named()
        .filter(|it| it.has_code())
        .max_by_key(|&it| (it.is_own(), cost(it)))
        .filter(|_| query.metric.has_lines());
    graph
        .into_iter()
        .chain(with_code.and_then(|it| suggestions::about(query, (View::Asm, "its instructions"), it, false)))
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
    page.next.extend(has_phases.then(|| suggestions::view(query, View::Phases, "all phases")).flatten());
    page.next
        .extend(has_counters.then(|| suggestions::view(query, View::Counters, "all counters")).flatten());
    let busiest = query.figures.phases().max_by_key(|(_, stats)| stats.busy_ns.sum());
    if let Some((name, _)) = busiest.filter(|_| query.line_metric.runs() > 0) {
        page.next.extend(
            suggestions::report(query, "the functions of one phase").and_then(|it| it.with("phase", name)),
        );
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
    let own = OwnCode::of(query);
    let is_about_time = !shows_heap && prominence != Prominence::Most;
    if let Some(hottest) = own.lines.first().filter(|_| is_about_time) {
        match (own.is_buried, hottest.file) {
            (true, _) => page.blocks.push(Block::Table(own.brief(query, BRIEF_OWN_ROWS))),
            (false, Some(file)) => {
                let share = Unit::Share.real(hottest.cost as f64 / query.line_metric.sum() as f64);
                page.say(format!(
                    "The hottest line of own code is {}, with {share}.",
                    query.naming().location(file, hottest.line)
                ));
            }
            (false, None) => {}
        }
    }
    notes::missing_names(&mut page, query, rows.iter().take(BRIEF_ROWS).map(|cost| cost.function));
    let marks = [(query.figures.phases().count(), "phase"), (query.figures.counters().count(), "counter")];
    let marks =
        marks.iter().filter(|it| it.0 > 0).map(|&(count, noun)| counted(count as u64, noun)).join(" and ");
    if !marks.is_empty() {
        page.say(format!("The markers gave {marks}."));
    }
    page.next.extend(suggestions::report(query, ""));
    page.next.extend(source_suggestion(query, &own).filter(|_| is_about_time));
    page.next
        .extend((prominence > Prominence::None).then(|| suggestions::view(query, View::Waits, "")).flatten());
    page.next.extend(shows_heap.then(|| suggestions::view(query, View::Heap, "")).flatten());
    page.next
        .extend(query.figures.objects().next().and_then(|_| suggestions::view(query, View::Objects, "")));
    page
}
