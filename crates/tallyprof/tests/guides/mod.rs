//! The commands of each worked page run, and what the page concludes from them is true.

mod links;
mod readme;
mod session;

use serde_json::Value;

use self::session::Session;

#[track_caller]
fn row(rows: &[Value], field: &str, name: &str) -> Value {
    rows.iter().find(|row| row[field] == name).unwrap_or_else(|| panic!("no {name} in {rows:?}")).clone()
}

/// Of a total or a spread.
fn sum(value: &Value) -> f64 {
    value.as_f64().or(value["sum"].as_f64()).unwrap()
}

/// The calls of `equal` in `words.c`. Each of the 50 rounds finds the nth word of a chain with n of them,
/// but the first round only passes the n - 1 before it.
fn comparisons(buckets: u32) -> u64 {
    let mut chains = vec![0; buckets as usize];
    for word in 0..20_000u64 {
        let letters = (0..8).map(|place| u32::from(b'a') + (word / 26u64.pow(place) % 26) as u32);
        let hash = letters.fold(0u32, |sum, letter| sum.wrapping_mul(31).wrapping_add(letter));
        chains[(hash % buckets) as usize] += 1;
    }
    chains.iter().map(|length| 50 * length * (length + 1) / 2 - length).sum()
}

fn with_commas(number: u64) -> String {
    if number < 1000 {
        number.to_string()
    } else {
        format!("{},{:03}", with_commas(number / 1000), number % 1000)
    }
}

#[test]
fn find_the_hot_spot() {
    let session = Session::of("hot-spot.md");
    session.assert_shown_and_printed(&format!("{}  equal", with_commas(comparisons(64))));
    session.assert_shown_and_printed("33      while (entry");
    let functions = session.rows("--view functions");
    let total = |name| sum(&row(&functions, "function", name)["total_ns"]);
    assert!(total("find") > 0.7 * total("main"));
}

#[test]
fn gate_ci() {
    let session = Session::of("gate-ci.md");
    session.assert_shown_and_printed(&[512, 499].map(|it| with_commas(comparisons(it))).join("  "));
    assert_eq!(session.printed.matches("exit status 3\n").count(), 3, "{}", session.printed);
    assert!(session.run("cat verdict.md").contains("Regression above 1%"));
    session.run("tallyprof compare --instructions --fail-above 0% ./old ./old");
}

#[test]
fn find_false_sharing() {
    let session = Session::of("false-sharing.md");
    let lines = session.rows("--view sharing");
    assert_eq!((lines.len(), &row(&lines, "object", "tills")["kind"]), (1, &"false".into()));
    assert_eq!(sum(&row(&session.rows("--view objects"), "object", "tills")["writes"]), 1e7);
    session.assert_shown_and_printed("tills+8 ([1].sold): 8 B, written by 1 thread in sell (tickets.c:18)");
    assert_eq!(session.rows("padded.tally --view sharing").len(), 0);
}

#[test]
fn time_a_collector() {
    let session = Session::of("collector.md");
    let (phases, functions) = (session.rows("--view phases"), session.rows("--view functions"));
    let mark = row(&phases, "phase", "gc/mark");
    assert_eq!((&mark["occurrences"], &mark["workers"]["min"]), (&10.into(), &2.into()));
    assert!(sum(&mark["imbalance"]) > 0.5, "{mark}");
    // In CPU time, which a busy machine does not stretch.
    let time = |name| sum(&row(&functions, "function", name)["self_ns"]);
    assert!(time("mark") > time("sweep"));
    session.assert_shown_and_printed(&with_commas(10 * ((2 << 21) - (1 << 20) - (1 << 14))));
}

#[test]
fn come_from_gprof() {
    let session = Session::of("from-gprof.md");
    session.assert_shown_and_printed("990/1000        check_headers");
    let share_of_headers = |profile: &str| {
        let functions = session.rows(&format!("{profile} --view functions"));
        let total = |name| sum(&row(&functions, "function", name)["total_ns"]);
        total("check_headers") / total("checksum")
    };
    assert!((share_of_headers("gmon.out --exe checksums") - 0.99).abs() < 0.001);
    assert!(share_of_headers("profile.tally") < 0.1 && share_of_headers("plain.tally") < 0.1);
}

#[test]
#[ignore = "needs Open MPI"]
fn profile_an_mpi_job() {
    let session = Session::of("mpi.md");
    // Body i meets the i before it, and rank r has the bodies from 2,000 r on.
    let pairs = |rank: u64| (2000 * rank..2000 * (rank + 1)).sum::<u64>();
    let pull = |files: &str| row(&session.rows(&format!("{files} --view ranks")), "function", "pull");
    let (blocks, dealt) = (pull("blocks"), pull("dealt"));
    assert_eq!([&blocks["calls"]["min"], &blocks["calls"]["max"]], [pairs(0), pairs(3)]);
    assert_eq!((&dealt["calls"]["n"], &dealt["calls"]["sum"]), (&4.into(), &blocks["calls"]["sum"]));
    assert!(sum(&dealt["calls"]["max"]) < 1.001 * sum(&dealt["calls"]["mean"]));
    // By the clock, it depends on who else has the CPUs.
    session.assert_shown_and_printed("The slowest is rank ");
    assert_eq!(blocks["slowest"], "rank 3", "{blocks}");
    session.assert_shown_and_printed("lacks 1 of its 4 ranks (2)");
    assert_eq!(
        row(&session.rows("dealt blocks.tally --view functions"), "function", "pull")["calls"]["n"],
        2
    );
}

#[test]
fn find_a_leak() {
    let session = Session::of("leak.md");
    let verdict = session.printed.lines().find(|line| line.contains("Regression above")).unwrap();
    assert!(verdict.contains("parse") && !verdict.contains("render"), "{verdict}");
    let rows = session.rows("fixed.tally --view heap");
    assert_eq!(
        ["parse", "render"].map(|it| sum(&row(&rows, "function", it)["leaked_bytes"])),
        [0.0, 64.0 * 4096.0]
    );
}
