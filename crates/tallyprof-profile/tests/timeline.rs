//! A timeline keeps its totals within its bounds, and sites their spreads.

use tallyprof_profile::metrics::{CPU, WAIT};
use tallyprof_profile::{Definition, Frame, Life, Origin, Profile, RunBuilder, Site, Spread, ThreadCosts};

const MS: u64 = 1_000_000;

fn frames(run: &mut RunBuilder) -> [Frame; 4] {
    let module = run.module("prog", "build");
    ["a", "b", "c", "d"].map(|name| run.function(&Definition::physical(module, name)).into())
}

#[test]
fn a_long_run_keeps_its_total_its_shares_and_their_order() {
    const SAMPLES: u64 = 1_500_000;
    let mut run = RunBuilder::default();
    run.keep_timeline(0);
    let [a, b, c, d] = frames(&mut run);
    for sample in 0..SAMPLES {
        // `a` has every third sample of the first half, and `d` those of the second.
        let frame = [if sample < SAMPLES / 2 { a } else { d }, b, c][sample as usize % 3];
        run.place_in_time(sample % 2, &CPU, &[frame], sample * MS..(sample + 1) * MS, MS);
    }
    (0..2).for_each(|track| run.end_track(track, Life { end_ns: SAMPLES * MS, ..Life::default() }));
    let bytes = run.finish(Origin::Imported).to_bytes();
    let figures = Profile::from_bytes(&bytes).unwrap().into_figures();
    let (nodes, spans) = (figures.stack_nodes(), Vec::from_iter(figures.tracks().flat_map(|it| it.spans())));
    assert!(
        (50_000..=200_000).contains(&spans.len()) && bytes.len() < 3 << 20,
        "{} {}",
        spans.len(),
        bytes.len()
    );
    assert_eq!(spans.iter().map(|span| span.amount).sum::<u64>(), SAMPLES * MS);
    let of = |name| spans.iter().filter(|span| nodes[span.stack].1.name() == name).collect::<Vec<_>>();
    let share = |name| of(name).iter().map(|span| span.amount).sum::<u64>() as f64 / (SAMPLES * MS) as f64;
    assert!((share("a") - 1.0 / 6.0).abs() < 0.01 && (share("b") - 1.0 / 3.0).abs() < 0.01, "{}", share("a"));
    assert!(of("a").iter().all(|span| span.start_ns < SAMPLES / 2 * MS));
}

#[test]
fn of_very_many_threads_the_longest_keep_their_tracks() {
    let mut run = RunBuilder::default();
    run.keep_timeline(0);
    let [a, ..] = frames(&mut run);
    for tid in 1..=20_000 {
        let (start_ns, length_ns) = (u64::from(tid) * MS, if tid % 100 == 0 { 50 * MS } else { MS });
        run.place_in_time(1, &CPU, &[a], start_ns..start_ns + MS, MS);
        run.end_track(1, Life { start_ns, end_ns: start_ns + length_ns, pid: tid, tid, ..Life::default() });
    }
    let figures = run.finish(Origin::Imported).into_figures();
    assert!(figures.tracks().count() <= 5000);
    assert_eq!(figures.tracks().filter(|it| it.life().end_ns - it.life().start_ns == 50 * MS).count(), 200);
    assert_eq!(figures.tracks().flat_map(|it| it.spans()).map(|it| it.amount).sum::<u64>(), 20_000 * MS);
}

#[test]
fn a_site_counts_as_0_in_the_runs_without_it_however_many_those_are() {
    for runs in [4, 104] {
        let mut profile = Profile::default();
        for number in 0..runs {
            let (mut run, mut thread) = (RunBuilder::default(), ThreadCosts::default());
            let [a, ..] = frames(&mut run);
            run.measured(&WAIT);
            for line in [1, 2] {
                let site = Site {
                    function: a.function,
                    file: None,
                    line,
                    reason: "io".into(),
                    object: String::new(),
                    is_idle: false,
                };
                run.sample(&mut thread, &WAIT, &[a], number % 2 * 10);
                run.put_down_to(&mut thread, (&WAIT, None), &site, number % 2 * 10);
            }
            run.end_thread(thread, "prog", "prog", 1);
            profile.merge(&run.finish(Origin::Imported)).unwrap();
        }
        let figures = profile.into_figures();
        let wait = figures.metric(&WAIT).unwrap();
        let sites = Vec::from_iter(wait.sites());
        let parts = |it: Spread| (it.count(), it.mean(), it.summary().and_then(|it| it.max()));
        assert_eq!(wait.over_runs_at(&sites[..1]).map(parts), Some((runs, 5.0, Some(10))));
        assert_eq!(wait.over_runs_at(&sites).map(parts), Some((runs, 10.0, (runs <= 100).then_some(20))));
    }
}
