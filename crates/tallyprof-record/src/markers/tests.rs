//! Marks at times that are chosen here, so that every figure is known.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tallyprof_profile::{Figures, Origin, RunBuilder};

use super::{Control, Sequencer};
use crate::mark_layout::{self as layout, Head};

fn words(text: &str) -> impl Iterator<Item = u64> {
    text.as_bytes()
        .chunks(8)
        .map(|chunk| chunk.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)))
}

/// A script is steps such as `1 100 +move`: thread, time, and a mark. `+` and `-` begin and end a phase,
/// `[` and `]` a cycle, `#` counts 5, `.` ends the thread, and `pause`, `resume` and `reset` are themselves.
fn play(script: &str) -> Figures {
    let (mut sequencer, mut controls) = (Sequencer::default(), Vec::new());
    for step in script.split(',') {
        let [thread, time, mark] = *step.split_whitespace().collect::<Vec<_>>() else { panic!("{step}") };
        let (key, time, (sign, name)) =
            ((1, thread.parse().unwrap()), time.parse().unwrap(), mark.split_at(1));
        match (mark, "+-[]#".find(sign)) {
            ("pause", _) => controls.push((Control::Pause, time)),
            ("resume", _) => controls.push((Control::Resume, time)),
            ("reset", _) => controls.push((Control::Reset, time)),
            (_, None) => sequencer.end_thread(key, time),
            (_, Some(position)) => {
                let head = Head::new(layout::PHASE_BEGIN + position as u32, name.len(), 0);
                sequencer.add(
                    key,
                    [head.0, time].into_iter().chain((sign == "#").then_some(5)).chain(words(name)),
                );
            }
        }
    }
    for (control, time) in controls {
        sequencer.advance(time, u64::MAX);
        sequencer.control(control, time);
    }
    let mut run = RunBuilder::default();
    sequencer.finish().add_to(&mut run);
    run.finish(Origin::Imported).into_figures()
}

/// Each phase's name and occurrences, and its total span, covered time, busy time and workers.
fn table(figures: &Figures) -> Vec<String> {
    let row = |(name, it): (&str, &tallyprof_profile::PhaseStats)| {
        let sums = [it.span_ns, it.covered_ns, it.busy_ns, it.workers].map(|summary| summary.sum());
        format!("{name} {} {sums:?}", it.occurrences())
    };
    figures.phases().map(row).collect()
}

#[track_caller]
fn check(script: &str, phases: &[&str], warnings: &[&str]) -> Figures {
    let figures = play(script);
    assert_eq!(table(&figures), phases);
    let found = figures.warnings();
    assert!(
        found.len() == warnings.len() && warnings.iter().all(|part| found.join("\n").contains(part)),
        "{found:?}"
    );
    figures
}

#[test]
fn two_workers_and_an_idle_one_arrive_in_any_order() {
    let threads = ["1 100 +move, 1 110 -move", "2 150 +move, 2 160 -move", "3 90 [compact, 3 200 ]compact"];
    for order in [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]] {
        let script = order.map(|thread| threads[thread]).join(",");
        check(&script, &["compact 1 [110, 20, 20, 2]", "compact/move 1 [60, 20, 20, 2]"], &[]);
    }
}

#[test]
fn a_gap_between_a_workers_visits_is_covered_and_recursion_is_busy_once() {
    let script = "1 0 [c, 1 10 +a, 1 12 +a, 1 14 +b, 1 15 -b, 1 18 -a, 1 20 -a, 1 50 +a, 1 55 -a, 1 60 ]c";
    check(script, &["c 1 [60, 45, 15, 1]", "c/a 1 [45, 45, 15, 1]", "c/b 1 [1, 1, 1, 1]"], &[]);
}

#[test]
fn outside_a_cycle_each_visit_is_an_occurrence() {
    check(
        "1 0 +a, 1 2 +b, 1 5 -b, 1 9 -a, 2 1 +a, 2 4 -a",
        &["a 2 [12, 12, 12, 2]", "b 1 [3, 3, 3, 1]"],
        &[],
    );
}

#[test]
fn a_visit_belongs_to_the_cycle_in_which_it_began() {
    let script = "1 0 [c, 1 20 ]c, 1 22 [c, 1 40 ]c, 2 10 +a, 2 25 -a, 2 30 +a, 2 32 -a";
    check(script, &["c 2 [38, 12, 12, 2]", "c/a 2 [17, 17, 17, 2]"], &[]);
}

#[test]
fn cycles_nest() {
    let script = "1 0 [gc, 1 10 [c, 1 30 ]c, 1 50 ]gc, 2 2 +m, 2 6 -m, 2 12 +a, 2 20 -a";
    let rows =
        ["gc 1 [50, 18, 12, 1]", "gc/c 1 [20, 8, 8, 1]", "gc/c/a 1 [8, 8, 8, 1]", "gc/m 1 [4, 4, 4, 1]"];
    check(script, &rows, &[]);
}

#[test]
fn rival_coordinators_keep_their_own_phases_and_only_a_third_thread_is_in_problem() {
    let script = "1 0 [x, 2 1 [y, 1 2 +a, 1 4 -a, 1 5 ]x, 2 9 ]y";
    check(script, &["x 1 [5, 2, 2, 1]", "x/a 1 [2, 2, 2, 1]", "y 1 [8, 0, 0, 0]"], &[]);
    assert!(play(&format!("{script}, 3 3 #n")).warnings()[0].contains("went to the latest, 'y'"));
}

#[test]
fn unbalanced_markers_leave_the_others_right() {
    let script = "1 0 +a, 1 1 -stray, 1 2 +lost, 1 9 -a, 1 10 [c, 1 20 [c, 1 25 ]c, 1 26 ]c";
    check(
        script,
        &["a 1 [9, 9, 9, 1]", "c 1 [5, 0, 0, 0]"],
        &["end of 'c', 'stray' had", "begin of 'c', 'lost' had"],
    );
}

#[test]
fn endless_begins_do_not_cost_the_phase_around_them() {
    let script = format!("1 0 +outer,{} 1 9 -outer", "1 1 +leak, 1 1 +a, 1 1 -a,".repeat(10_000));
    check(&script, &["a 10000 [0, 0, 0, 10000]", "outer 1 [9, 9, 9, 1]"], &["begin of 'leak' had"]);
}

#[test]
fn what_was_finished_in_an_unfinished_cycle_counts() {
    let script = "1 0 [c, 1 90 ., 2 10 +a, 2 20 -a, 2 21 #n, 2 90 ., 3 12 +a, 3 90 .";
    let figures = check(script, &["c/a 1 [10, 10, 10, 1]"], &["ended inside 'c', 'c/a'"]);
    let counters: Vec<_> =
        figures.counters().map(|(name, _, it)| (name, it.values.sum(), it.per_cycle.count())).collect();
    assert_eq!(counters, [("c/n", 5, 0)]);
}

#[test]
fn too_many_names_leave_the_known_ones_right() {
    let many: String = (0..5000).map(|number| format!("1 2 +n{number}, 1 3 -n{number},")).collect();
    let figures = play(&format!("1 0 +outer,{many} 1 4 #n, 1 9 -outer"));
    assert!(table(&figures).contains(&"outer 1 [9, 9, 9, 1]".to_owned()));
    assert_eq!((figures.phases().count(), figures.counters().count()), (4096, 1));
    assert!(matches!(figures.warnings(), [only] if only.starts_with("too many names")));
}

#[test]
fn the_clock_stands_still_during_a_pause() {
    let script = "1 0 +a, 1 10 pause, 1 11 +b, 1 12 #n, 1 13 -b, 1 15 +c, 1 30 resume, 1 33 -c, 1 35 -a";
    assert_eq!(check(script, &["a 1 [15, 15, 15, 1]", "c 1 [3, 3, 3, 1]"], &[]).counters().count(), 0);
}

#[test]
fn a_reset_restarts_what_is_open() {
    let script =
        "1 0 +x, 1 1 -x, 1 2 [c, 1 3 #n, 2 4 +a, 2 6 -a, 2 7 +a, 1 10 reset, 2 14 -a, 1 15 #n, 1 20 ]c";
    let figures = check(script, &["c 1 [10, 4, 4, 1]", "c/a 1 [4, 4, 4, 1]"], &[]);
    let (_, _, counter) = figures.counters().next().unwrap();
    assert_eq!((counter.values.sum(), counter.per_cycle.sum()), (5, 5));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_cycle_agrees_with_counting_every_nanosecond(
        workers in prop::collection::vec(prop::collection::btree_set(1..100u64, 2..9), 1..5),
    ) {
        let workers: Vec<Vec<u64>> = workers.iter().map(|times| times.iter().copied().take(times.len() / 2 * 2).collect()).collect();
        let steps = workers.iter().zip(2..).flat_map(|(times, thread)| {
            times.chunks(2).map(move |visit| format!("{thread} {} +a, {thread} {} -a", visit[0], visit[1]))
        });
        let figures = play(&format!("1 0 [c, 1 100 ]c,{}", Vec::from_iter(steps).join(",")));
        let covered: Vec<_> = (0..100).filter(|ns| workers.iter().any(|times| (times[0]..times[times.len() - 1]).contains(ns))).collect();
        let busy: usize = workers.iter().map(|times| (0..100).filter(|ns| times.partition_point(|time| time <= ns) % 2 == 1).count()).sum();
        let span = (covered[covered.len() - 1] + 1 - covered[0]) as usize;
        prop_assert_eq!(&table(&figures)[1], &format!("c/a 1 {:?}", [span, covered.len(), busy, workers.len()]));
    }

    #[test]
    fn no_order_of_marks_makes_workers_busier_than_their_span(
        steps in prop::collection::vec((1..4u32, prop::sample::select(&["+a", "-a", "+b", "-b", "[c", "]c", "[d", "]d", "#n", "pause", "resume", "reset"][..])), 1..60),
    ) {
        let script = Vec::from_iter(steps.iter().zip(0..).map(|((thread, mark), time)| format!("{thread} {time} {mark}")));
        for (name, stats) in play(&script.join(",")).phases() {
            prop_assert!(stats.covered_ns.sum() <= stats.span_ns.sum(), "{name}");
            prop_assert!(stats.most_worker_ns.get() <= stats.span_ns.max(), "{name}");
        }
    }

    #[test]
    fn damaged_logs_end_without_a_panic(words in prop::collection::vec(prop_oneof![0..9u64, any::<u64>(), (0..9u64).prop_map(|kind| kind | 1 << 32)], 0..40)) {
        let mut sequencer = Sequencer::default();
        sequencer.add((1, 1), words.iter().copied());
        sequencer.advance(5, 10);
        let mut run = RunBuilder::default();
        sequencer.finish().add_to(&mut run);
        let occurrences: u128 = run.finish(Origin::Imported).into_figures().phases().map(|(_, it)| it.occurrences()).sum();
        prop_assert!(occurrences <= words.len() as u128 / 5);
    }
}

#[test]
fn a_name_past_the_limit_does_not_take_the_end_of_another() {
    let filling = String::from_iter(
        (1..super::problems::MOST_ROWS).map(|name| format!("1 0 +n{name}, 1 0 -n{name}, ")),
    );
    let figures = play(&format!("1 0 +outer, 1 0 -outer, {filling} 1 10 +outer, 1 12 +new, 1 30 -outer"));
    assert!(table(&figures).contains(&"outer 2 [20, 20, 20, 2]".to_owned()));
}

#[test]
fn a_cycle_inside_a_phase_of_its_name_is_warned_of() {
    assert!(play("1 0 +gc, 1 1 [gc, 1 5 ]gc, 1 6 -gc").warnings().concat().contains("one row holds both"));
}
