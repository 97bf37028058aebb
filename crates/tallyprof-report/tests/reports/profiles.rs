//! The profiles that the tests read.

use tallyprof_profile::metrics::{CALLS, CPU, MAX_RSS, WALL};
use tallyprof_profile::{
    Definition, Fact, Figures, Frame, FunctionId, Origin, Placeholder, Profile, RunBuilder, ThreadCosts,
};

pub const MS: u64 = 1_000_000;

pub fn merged(runs: impl IntoIterator<Item = Profile>) -> Figures {
    let mut profile = Profile::default();
    runs.into_iter().for_each(|run| profile.merge(&run).unwrap());
    profile.into_figures()
}

/// A run of one thread, in which `fill` is given a function for each of `names`.
pub fn run_of(
    names: &[&str],
    counted: bool,
    fill: impl FnOnce(&mut RunBuilder, &mut ThreadCosts, &[FunctionId]),
) -> Profile {
    let (mut run, mut thread) = (RunBuilder::default(), ThreadCosts::default());
    let module = run.module("prog", "build");
    run.measured_in(&CALLS, module, counted);
    let functions: Vec<_> =
        names.iter().map(|name| run.function(&Definition::physical(module, name))).collect();
    fill(&mut run, &mut thread, &functions);
    run.end_thread(thread, "prog", "prog", 1);
    run.finish(Origin::Imported)
}

/// 100 ms and 1,003 calls, each times `scale`, of a program whose sources are in `folder`:
///
/// ```text
/// main          prog.c:3    10 ms
///   work        prog.c:20   40 ms    3 calls, from prog.c:4
///     square    util.h:2    25 ms    inlined at prog.c:21
///       leaf    prog.c:30    5 ms    1,000 calls, from util.h:3
///     memcpy                15 ms    in libc, from prog.c:40
///     overhead               5 ms    from prog.c:20
/// ```
pub fn program(folder: &str, scale: u64, counted: bool) -> Profile {
    let (mut run, mut thread) = (RunBuilder::default(), ThreadCosts::default());
    let (prog, libc) = (run.module("prog", "build"), run.module("libc.so.6", "build"));
    run.measured_in(&CALLS, prog, counted);
    let (source, header) = (format!("{folder}/prog.c"), format!("{folder}/util.h"));
    let [main, work, leaf] = ["main", "work", "leaf"]
        .map(|name| run.function(&Definition::physical(prog, name).in_file(&source, "prog.c")));
    let square = run.function(&Definition::inlined(prog, "square").in_file(&header, "util.h"));
    let memcpy = run.function(&Definition::physical(libc, "memcpy"));
    let overhead = run.placeholder(Placeholder::Overhead);
    let (source, header) = (run.file(&source), run.file(&header));
    let at = |function, line| Frame {
        address: 0,
        function,
        file: Some(if function == square { header } else { source }),
        line,
    };
    let samples: [(&[Frame], u64); 6] = [
        (&[at(main, 3)], 10),
        (&[at(main, 4), at(work, 20)], 40),
        (&[at(main, 4), at(work, 21), at(square, 2)], 25),
        (&[at(main, 4), at(work, 21), at(square, 3), at(leaf, 30)], 5),
        (&[at(main, 4), at(work, 40), memcpy.into()], 15),
        (&[at(main, 4), at(work, 20), overhead.into()], 5),
    ];
    samples.iter().for_each(|(frames, ms)| run.sample(&mut thread, &CPU, frames, ms * scale * MS));
    run.count_pair(&mut thread, &CALLS, (main, work), 3 * scale);
    run.count_pair(&mut thread, &CALLS, (work, leaf), 1000 * scale);
    run.end_thread(thread, "prog", "prog", 1);
    for (fact, text) in [(Fact::Command, "./prog --fast"), (Fact::Host, "box"), (Fact::Sampler, "perf")] {
        run.fact(fact, text);
    }
    run.fact(Fact::Label, &format!("scale={scale}"));
    run.run_metric(&WALL, 120 * scale * MS);
    run.run_metric(&MAX_RSS, 3 << 20);
    run.finish(Origin::Imported)
}

pub fn one_run() -> Figures {
    program("/gone/src", 1, true).into_figures()
}

/// Scales 1, 2 and 3, of which the last counted no calls.
pub fn three_runs() -> Figures {
    merged([1, 2, 3].map(|scale| program("/gone/src", scale, scale < 3)))
}
