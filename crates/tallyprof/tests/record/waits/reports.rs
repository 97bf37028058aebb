//! What reports, comparisons and exports make of waits.

use super::{built, ms};
use crate::harness::{Folder, Report, USUAL, permissions};

#[test]
fn an_idle_pool_and_a_join_do_not_drown_a_contended_lock() {
    let folder = built("-O2");
    for setup in permissions() {
        let recording = folder.record(setup, "./prog pool");
        let waits = folder.view("waits");
        let (first, idle) = (&waits.rows()[0], waits.row("function", "awaits"));
        assert_eq!([&first["function"], &first["lock"]], ["updates", "table_lock"], "{waits}");
        assert!(idle["idle"] == true && ms(&idle["wait_ns"]) > 5.0 * ms(&first["wait_ns"]), "{waits}");
        recording.assert_times(|recording| {
            let summary = folder.run("tallyprof report");
            let leads = |text: &str| {
                text.lines()
                    .find(|it| it.contains(" in "))
                    .is_some_and(|it| it.contains("mostly waits") && it.contains("updates"))
            };
            (!leads(&summary) || !leads(&recording.stderr)).then_some(summary)
        });
    }
}

#[test]
fn a_parent_that_waits_for_its_child_comes_after_what_the_child_waits_for() {
    let folder = built("-O2");
    folder.record(USUAL, "sh -c 'x=$(./prog naps naps); ./prog naps; :'");
    assert_eq!(folder.view("waits").rows()[0]["function"], "naps");
    assert!(folder.run("tallyprof report").starts_with("The run mostly waits: "));
    assert_eq!(folder.view("waits --process sh").rows().iter().find(|row| row["function"] == "naps"), None);
}

#[test]
fn a_run_that_computes_says_nothing_of_waits() {
    let folder = built("-O2");
    let recording = folder.record(USUAL, "./prog first");
    let summary = folder.run("tallyprof report");
    assert!(
        !summary.contains("Waits") && !recording.stderr.replace("waits.c", "").contains("waits"),
        "{summary}"
    );
}

#[test]
#[ignore = "needs the crates tokio and rayon"]
fn the_summary_names_a_locks_user_first_in_tokio_and_rayon() {
    let folder = Folder::build("cd pools; cp Cargo.toml.in Cargo.toml");
    for (profile, debug) in [("dev", "2"), ("release", "0")] {
        let settings =
            format!("CARGO_TARGET_DIR=$PWD/target CARGO_PROFILE_{}_DEBUG={debug}", profile.to_uppercase());
        folder.run(&format!("cd pools; {settings} cargo build -q --bin pools --profile {profile}; cp target/*/pools ../prog; rm target/*/pools"));
        for way in ["tokio", "rayon"] {
            folder.record(USUAL, &format!("./prog {way}")).assert_times(|_| {
                let summary = folder.run("tallyprof report");
                let first = summary.lines().next().unwrap();
                (!first.contains("pools::deposit") || !first.contains("pools::ACCOUNTS")).then_some(summary)
            });
        }
    }
}

#[test]
fn a_gate_watches_waits_only_if_it_is_told_to() {
    let folder = built("-O2");
    folder.run("tallyprof compare -r 5 --save-old a --save-new b './prog naps' './prog naps naps'");
    let report = folder.json("tallyprof diff a b");
    let row = report.row("kind", "site");
    assert_eq!(
        [&row["name"], &row["metric"], &row["reason"], &row["verdict"]],
        ["naps", "wait_ns", "sleep", "worse"]
    );
    assert!((row["change"].as_f64().unwrap() - 1.0).abs() < 0.1, "{row}");
    assert!(report.row("metric", "self_wait_ns")["new"]["mean"].is_number());
    assert!(
        folder
            .exits("tallyprof diff a b --fail-above 20% --fail-on wait", 3)
            .stdout
            .contains("naps (sleep) +")
    );
    folder.exits("tallyprof diff a b --fail-above 20% --fail-on wall", 3);
    folder.exits("tallyprof diff a b --fail-above 20% --fail-on time --filter sleep", 0);
    folder.exits("tallyprof diff b a --fail-above 20% --fail-on wait", 0);
}

#[test]
fn exports_carry_waits() {
    let folder = built("-O2");
    let recording = folder.record(USUAL, "./prog naps first");
    let ns = &recording.function("naps").unwrap()["total_wait_ns"]["sum"];
    let folded = folder.run("tallyprof export --to folded --metric wait");
    let under_naps = folded.lines().filter(|line| line.contains(";main;naps;"));
    assert_eq!(
        *ns,
        under_naps.map(|line| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap()).sum::<u64>()
    );
    folder.run("tallyprof export --to pprof -o out.pb.gz");
    assert_eq!(*ns, folder.report("out.pb.gz").row("function", "naps")["total_wait_ns"]["sum"]);
    assert!(folder.run("tallyprof report --metric wall --format svg").contains("<title>naps ("));
}

#[test]
fn a_thread_that_never_ran_a_function_counts_as_0_in_its_imbalance() {
    let folder = built("-O2");
    folder.record(USUAL, "--calls ./prog crowds");
    // Four of the five threads call it once each.
    let threads = folder.view("threads --metric calls");
    assert_eq!(threads.row("function", "burn")["imbalance"], 0.25, "{threads}");
    assert_eq!(threads.row("function", "crowds")["imbalance"], 4.0);
}

#[test]
fn a_rank_that_is_blocked_is_the_slowest() {
    let folder = built("-O2");
    // The others do more work, and then wait for it.
    folder.run(
        "rank() { number=$1; shift; PMI_SIZE=3 PMI_RANK=$number tallyprof record --job j -o job/%r.tally sh -c \"$*\"; }
         rank 1 ./prog $(yes naps | head -12) | rank 0 './prog first; cat' | rank 2 './prog first; cat'",
    );
    assert_eq!(folder.report("job --view ranks")["slowest"], "rank 1");
}
