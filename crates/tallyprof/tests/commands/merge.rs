//! `tallyprof merge` as a process.

use std::fs;
use std::io::Read;

use tallyprof_profile::metrics::{CALLS, CPU};
use tallyprof_profile::{
    Costs, Definition, Figures, Origin, Profile, RunBuilder, RunId, Spread, ThreadCosts,
};

use crate::harness::Folder;

/// A run or rank in which `work` takes `ns` and is called as many times.
fn profile(ns: u64, origin: Origin) -> Vec<u8> {
    let (mut run, mut thread) = (RunBuilder::default(), ThreadCosts::default());
    let module = run.module("prog", "build");
    run.measured_in(&CALLS, module, true);
    let [main, work] = ["main", "work"].map(|name| run.function(&Definition::physical(module, name)));
    run.count_pair(&mut thread, &CALLS, (main, work), ns);
    run.sample(&mut thread, &CPU, &[main.into(), work.into()], ns);
    run.end_thread(thread, "prog", "prog", 1);
    run.finish(origin).to_bytes()
}

/// Holds the runs `a`, `b` and `c`, of 10, 20 and 60 ns.
fn three_runs() -> Folder {
    let folder = Folder::new();
    for (name, ns) in [("a", 10), ("b", 20), ("c", 60)] {
        folder.write(name, profile(ns, Origin::Recorded(RunId(ns.into()))));
    }
    folder
}

impl Folder {
    fn bytes(&self, name: &str) -> Option<Vec<u8>> {
        fs::read(self.path(name)).ok()
    }

    fn figures(&self, name: &str) -> Figures {
        Profile::read(&self.path(name)).unwrap().into_figures()
    }

    #[track_caller]
    fn merge(&self, arguments: &str, status: i32, message: &str) {
        assert_eq!(self.outcome(&format!("tallyprof merge {arguments}")).says(status, message).stdout, "");
    }
}

/// `work` over runs, and over ranks.
fn work(figures: &Figures) -> (Costs<'_>, Costs<'_>) {
    let work = figures.functions().find(|function| function.name() == "work").unwrap();
    (figures.cpu().over_runs(work), figures.cpu().over_ranks(work))
}

#[test]
fn any_order_and_grouping_gives_the_same_runs() {
    let folder = three_runs();
    folder.merge(". -o all", 0, "wrote all: 3 runs from 3 files");
    folder.merge("c b -o part", 0, "2 runs");
    folder.merge("part a -o regrouped", 0, "3 runs from 2 files");
    assert_eq!(folder.bytes("all"), folder.bytes("regrouped"));
    assert_eq!(work(&folder.figures("all")).0.self_cost, Spread::of([10, 20, 60].into_iter().collect()));
}

#[test]
fn one_run_adds_ranks_that_are_named_by_their_paths() {
    let folder = three_runs();
    folder.merge("--one-run a ./c b -o job", 0, "wrote job: 1 run (3 ranks) from 3 files");
    let figures = folder.figures("job");
    let (over_runs, over_ranks) = work(&figures);
    assert_eq!(over_runs.self_cost, Spread::of([90].into_iter().collect()));
    assert_eq!(
        (over_ranks.self_cost, over_ranks.slowest),
        (Spread::of([10, 20, 60].into_iter().collect()), Some("./c"))
    );
}

#[test]
fn several_runs_cannot_become_a_rank() {
    let folder = three_runs();
    folder.merge("a b -o two", 0, "2 runs");
    folder.merge("--one-run c two -o job", 1, "cannot merge two: it holds 2 finished runs");
    assert_eq!(folder.bytes("job"), None);
}

#[test]
fn a_job_stays_open_until_its_last_rank_arrives() {
    let folder = three_runs();
    for rank in 0..3 {
        folder.write(&format!("rank{rank}"), profile(5, Origin::Rank { job: RunId(1), rank, size: 3 }));
    }
    folder.merge("rank0 rank2 -o job", 0, "lacks 1 of its 3 ranks (1)");
    folder.merge("job rank1 -o job", 0, "1 run (3 ranks)");
    let figures = folder.figures("job");
    assert_eq!(
        (work(&figures).0.self_cost, figures.warnings().len()),
        (Spread::of([15].into_iter().collect()), 0)
    );
}

#[test]
fn the_output_may_be_an_input_and_survives_a_failure() {
    let folder = three_runs();
    let before = folder.bytes("a");
    folder.merge("a b -o a", 0, "2 runs");
    assert_eq!((folder.figures("a").runs(), folder.bytes("a.old")), (2, before));

    let before = folder.bytes("a");
    folder.merge("a b -o a", 1, "cannot merge b: it repeats run");
    assert_eq!(folder.bytes("a"), before);
}

#[test]
fn the_output_is_checked_before_the_inputs() {
    let folder = three_runs();
    folder.merge("gone -o nowhere/out", 1, "cannot write nowhere/out");
    folder.merge("gone -o out", 1, "there is no gone");
    folder.merge("a b -o /dev/full", 1, "No space left");
    folder.merge("a b", 2, "--output <FILE>");
}

#[test]
fn a_bad_file_stops_the_merge_by_name_unless_it_keeps_going() {
    let folder = three_runs();
    folder.merge("a b c -o good", 0, "3 runs");
    folder.write("cut", &folder.bytes("a").unwrap()[..40]);
    folder.write("bad.gz", b"\x1f\x8b\x08 and no more");
    let files = "a cut b gone a c bad.gz";
    folder.merge(&format!("{files} -o out"), 1, "error: cut: the profile is cut short");
    assert_eq!(folder.bytes("out"), None);
    for listed in ["skipped: cut: the", "skipped: there is no gone", "skipped: cannot merge a: it repeats"] {
        folder.merge(&format!("{files} --keep-going -o out"), 0, listed);
    }
    assert_eq!(folder.bytes("out"), folder.bytes("good"));
    folder.merge(
        &format!("{files} -k --one-run -o out"),
        0,
        "1 run (3 ranks) from 3 files, without the 4 skipped",
    );
    folder.merge("-k cut gone -o none", 1, "every file was skipped");
    assert_eq!(folder.bytes("none"), None);
}

#[test]
fn a_bad_log_is_skipped_although_logs_are_read_together() {
    let folder = three_runs();
    folder.write(
        "gc.log",
        b"[0.004s][info][gc] Using G1\n[0.100s][info][gc] GC(0) Pause Full 9M->1M(20M) 2.000ms\n",
    );
    folder.write("bad.gz", b"\x1f\x8b\x08\0\0\0\0\0\0\0\xff\xff\xff\xff");
    folder.merge("--input-format hotspot a gc.log -o good", 0, "2 runs");
    folder.merge("--input-format hotspot -k bad.gz gc.log a -o out", 0, "skipped: bad.gz");
    assert_eq!(folder.bytes("out"), folder.bytes("good"));
}

#[test]
fn progress_is_drawn_only_on_a_terminal() {
    let folder = three_runs();
    let mut merge = folder.command("tallyprof");
    merge.args(["merge", "a", "b", "c", "-o", "all"]).env("TERM", "xterm");
    assert_eq!(merge.output().unwrap().stderr, b"tallyprof: wrote all: 3 runs from 3 files\n");

    let terminal = nix::pty::openpty(None, None).unwrap();
    assert!(merge.stderr(terminal.slave).status().unwrap().success());
    drop(merge);
    let mut drawn = Vec::new();
    // It ends with an error, once nobody holds the other side.
    let _ = fs::File::from(terminal.master).read_to_end(&mut drawn);
    let drawn = String::from_utf8_lossy(&drawn);
    assert!(drawn.contains(" 1/3, ") && drawn.ends_with("3 runs from 3 files\r\n"), "{drawn}");
}
