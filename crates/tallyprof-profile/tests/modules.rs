//! Modules that share a file name: builds of one program, or different programs.

mod support;

use support::merged;
use tallyprof_profile::metrics::CALLS;
use tallyprof_profile::{Definition, Origin, Profile, RunBuilder, RunId, ThreadCosts};

/// A path, a build, and the function that its `main` calls so many times.
type Program = (&'static str, &'static str, &'static str, u64);

fn run(programs: &[Program], origin: Origin) -> Profile {
    let (mut run, mut thread) = (RunBuilder::default(), ThreadCosts::default());
    for &(path, build, callee, calls) in programs {
        let module = run.module(path, build);
        run.measured_in(&CALLS, module, true);
        let [main, callee] = ["main", callee].map(|name| run.function(&Definition::physical(module, name)));
        run.count(&mut thread, &CALLS, main, 1);
        run.count_pair(&mut thread, &CALLS, (main, callee), calls);
    }
    run.end_thread(thread, "prog", "prog", 1);
    run.finish(origin)
}

/// Module, function, runs and calls.
fn rows(profiles: &[Profile]) -> Vec<String> {
    let bytes = merged(profiles).to_bytes();
    assert_eq!(bytes, merged(profiles.iter().rev()).to_bytes());
    let figures = Profile::from_bytes(&bytes).unwrap().into_figures();
    let row = |function: tallyprof_profile::Function<'_>| {
        let calls = figures.calls().over_runs(function).self_cost.unwrap();
        format!("{} {} {} {}", function.module().unwrap(), function.name(), calls.count(), calls.sum())
    };
    figures.functions().map(row).collect()
}

fn rows_of(runs: &[&[Program]]) -> Vec<String> {
    rows(&Vec::from_iter(runs.iter().map(|programs| run(programs, Origin::Imported))))
}

const LEFT: Program = ("/w/left/bin/prog", "aaaa", "work", 3);
const RIGHT: Program = ("/w/right/bin/prog", "bbbb", "work", 40);

#[test]
fn programs_of_one_name_in_one_run_get_the_folders_that_tell_them_apart() {
    let apart = [
        "left/bin/prog main 2 2",
        "left/bin/prog work 2 6",
        "right/bin/prog main 1 1",
        "right/bin/prog work 1 40",
    ];
    assert_eq!(rows_of(&[&[LEFT, RIGHT], &[LEFT]]), apart);
    let rebuilt = [("/ci/left/bin/prog", "cccc", "work", 5), ("/ci/right/bin/prog", "dddd", "work", 60)];
    let joined = [
        "left/bin/prog main 2 2",
        "left/bin/prog work 2 8",
        "right/bin/prog main 2 2",
        "right/bin/prog work 2 100",
    ];
    assert_eq!(rows_of(&[&[LEFT, RIGHT], &rebuilt]), joined);
}

#[test]
fn programs_that_replace_each_other_in_one_run_get_their_builds() {
    let rows = rows_of(&[&[LEFT, (LEFT.0, "bbbb", "work", 40)]]);
    assert_eq!(
        rows,
        ["prog [aaaa] main 1 1", "prog [aaaa] work 1 3", "prog [bbbb] main 1 1", "prog [bbbb] work 1 40"]
    );
}

#[test]
fn programs_that_change_places_are_not_taken_for_each_other() {
    let rows = rows_of(&[&[LEFT, RIGHT], &[(RIGHT.0, "aaaa", "work", 3), (LEFT.0, "bbbb", "work", 40)]]);
    assert_eq!([&rows[1], &rows[3]], ["left/bin/prog [aaaa] work 2 6", "left/bin/prog [bbbb] work 2 80"]);
}

#[test]
fn in_separate_runs_a_rebuild_is_joined_and_another_program_is_not() {
    assert_eq!(rows_of(&[&[LEFT], &[RIGHT]]), ["prog main 2 2", "prog work 2 43"]);
    let rows = rows_of(&[&[LEFT], &[(RIGHT.0, "bbbb", "other", 40)]]);
    assert_eq!(
        rows,
        ["prog [aaaa] main 1 1", "prog [aaaa] work 1 3", "prog [bbbb] main 1 1", "prog [bbbb] other 1 40"]
    );
}

#[test]
fn builds_in_the_ranks_of_a_job_add_up_for_as_long_as_its_totals_are_kept() {
    let jobs = |count: u128| {
        let rank = |job, rank: u32| {
            run(&[[LEFT, RIGHT][rank as usize]], Origin::Rank { job: RunId(job), rank, size: 2 })
        };
        rows(&Vec::from_iter((0..count).flat_map(|job| [rank(job, 0), rank(job, 1)])))
    };
    assert_eq!(jobs(2), ["prog main 2 4", "prog work 2 86"]);
    assert_eq!([&jobs(101)[1], &jobs(101)[3]], ["prog [aaaa] work 101 303", "prog [bbbb] work 101 4040"]);
}
