//! `tallyprof merge` as a process.

use std::fs;
use std::process::Command;

use tallyprof_profile::{Definition, Figures, Origin, Profile, RunBuilder, RunId, Spreads, ThreadTally};
use tempfile::TempDir;

/// A run or rank in which `work` takes `ns` and is called as many times.
fn profile(ns: u64, origin: Origin) -> Vec<u8> {
    let (mut run, mut thread) = (RunBuilder::default(), ThreadTally::default());
    let module = run.module("prog", "build");
    run.module_counted(module, true);
    let [main, work] = ["main", "work"].map(|name| run.function(&Definition::physical(module, name)));
    run.calls(&mut thread, main, work, ns);
    run.sample(&mut thread, &[main.into(), work.into()], ns);
    run.end_thread(thread, "prog", 1);
    run.finish(origin).to_bytes()
}

/// Holds the runs `a`, `b` and `c`, of 10, 20 and 60 ns.
struct Folder(TempDir);

impl Folder {
    fn new() -> Folder {
        let folder = Folder(tempfile::tempdir().unwrap());
        for (name, ns) in [("a", 10), ("b", 20), ("c", 60)] {
            folder.write(name, &profile(ns, Origin::Recorded(RunId(ns.into()))));
        }
        folder
    }

    fn write(&self, name: &str, bytes: &[u8]) {
        fs::write(self.0.path().join(name), bytes).unwrap();
    }

    fn bytes(&self, name: &str) -> Option<Vec<u8>> {
        fs::read(self.0.path().join(name)).ok()
    }

    fn figures(&self, name: &str) -> Figures {
        Profile::read(&self.0.path().join(name)).unwrap().into_figures()
    }

    #[track_caller]
    fn merge(&self, arguments: &str, status: i32, message: &str) {
        let mut command = Command::new(env!("CARGO_BIN_EXE_tallyprof"));
        let output = command.current_dir(&self.0).arg("merge").args(arguments.split(' ')).output().unwrap();
        let stderr = String::from_utf8(output.stderr).unwrap();
        assert_eq!((output.status.code(), output.stdout.len()), (Some(status), 0), "{stderr}");
        assert!(stderr.contains(message), "no {message:?} in {stderr}");
    }
}

/// `work` over runs, and over ranks.
fn work(figures: &Figures) -> (Spreads<'_>, Spreads<'_>) {
    let work = figures.functions().find(|function| function.name() == "work").unwrap();
    (work.over_runs(), work.over_ranks())
}

#[test]
fn any_order_and_grouping_gives_the_same_runs() {
    let folder = Folder::new();
    folder.merge(". -o all", 0, "wrote all: 3 runs from 3 files");
    folder.merge("c b -o part", 0, "2 runs");
    folder.merge("part a -o regrouped", 0, "3 runs from 2 files");
    assert_eq!(folder.bytes("all"), folder.bytes("regrouped"));
    assert_eq!(work(&folder.figures("all")).0.calls, Some([10, 20, 60].into_iter().collect()));
}

#[test]
fn one_run_adds_ranks_that_are_named_by_their_paths() {
    let folder = Folder::new();
    folder.merge("--one-run a ./c b -o job", 0, "wrote job: 1 run (3 ranks) from 3 files");
    let figures = folder.figures("job");
    let (over_runs, over_ranks) = work(&figures);
    assert_eq!(over_runs.self_ns, Some([90].into_iter().collect()));
    assert_eq!(
        (over_ranks.self_ns, over_ranks.slowest),
        (Some([10, 20, 60].into_iter().collect()), Some("./c"))
    );
}

#[test]
fn several_runs_cannot_become_a_rank() {
    let folder = Folder::new();
    folder.merge("a b -o two", 0, "2 runs");
    folder.merge("--one-run c two -o job", 1, "cannot merge two: it holds 2 finished runs");
    assert_eq!(folder.bytes("job"), None);
}

#[test]
fn a_job_stays_open_until_its_last_rank_arrives() {
    let folder = Folder::new();
    for rank in 0..3 {
        folder.write(&format!("rank{rank}"), &profile(5, Origin::Rank { job: RunId(1), rank, size: 3 }));
    }
    folder.merge("rank0 rank2 -o job", 0, "lacks 1 of its 3 ranks (1)");
    folder.merge("job rank1 -o job", 0, "1 run (3 ranks)");
    let figures = folder.figures("job");
    assert_eq!((work(&figures).0.calls, figures.warnings().len()), (Some([15].into_iter().collect()), 0));
}

#[test]
fn the_output_may_be_an_input_and_survives_a_failure() {
    let folder = Folder::new();
    let before = folder.bytes("a");
    folder.merge("a b -o a", 0, "2 runs");
    assert_eq!((folder.figures("a").runs(), folder.bytes("a.old")), (2, before));

    let before = folder.bytes("a");
    folder.merge("a b -o a", 1, "cannot merge b: it repeats run");
    assert_eq!(folder.bytes("a"), before);
}

#[test]
fn the_output_is_checked_before_the_inputs() {
    let folder = Folder::new();
    folder.merge("gone -o nowhere/out", 1, "cannot write nowhere/out");
    folder.merge("gone -o out", 1, "there is no gone");
    folder.merge("a b -o /dev/full", 1, "No space left");
    folder.merge("a b", 2, "--output <FILE>");
}
