//! Counts that follow from the source, under each compiler.

use super::{Objects, build, heat, rows};
use crate::harness::{Folder, USUAL, samplers};

fn counts_follow_from_c(compiler: &str) {
    for flags in ["-O0", "-O2 -no-pie -Wl,--gc-sections", "-O3 -march=native"] {
        let folder = build(&format!("{compiler} {flags} -Wall -Werror -pthread data_counts.c"));
        for threads in [1, 4] {
            let objects = Objects::record(&folder, &format!("./prog {}", threads - 1));
            let expected = [
                ("left", 0, 1000, "1"),
                ("right", 2000, 0, "1"),
                ("half", 2000, 1000, "2"),
                ("whole", 0, 1000, "8"),
                ("packed", 0, 1000, "4"),
                ("source", 1000, 1000, "other"),
                ("copy", 0, 1000, "other"),
                ("make_ints (data_counts.c:20)", 0, 2000, "4"),
                ("make_longs (data_counts.c:24)", 1000, 0, "8"),
                ("work (data_counts.c:49)", 0, 1, "1"),
            ];
            objects.assert(threads, &expected);
            assert_eq!(
                objects.sums("source", ["bytes_read", "bytes_written"]),
                [24_000 * threads, 12_000 * threads]
            );
            assert_eq!(objects.sums("make_ints", ["allocations"]), [1000 * threads]);
            let kinds = ["left", "make_ints", "work"].map(|name| objects.get(name)["kind"].as_str().unwrap());
            assert_eq!(kinds, ["global", "heap", "mapping"]);
            assert!(objects.get("table")["reads"].is_null() && objects.get("table")["bytes"] == 16);
        }
        assert_eq!(heat(&folder, "rows"), ["32 [2].key 0 4000", "56 [3].value 4000 0"]);
        assert_eq!(heat(&folder, "packed"), ["1 odd 0 4000"]);
        assert_eq!(heat(&folder, "make_ints"), ["4 - 0 4000", "60 - 0 4000"]);
    }
}

fn bytes_add_up(compiler: &str) {
    let objects = Objects::record(&build(&format!("{compiler} -O3 -march=native data_vectors.c")), "./prog");
    assert!(!objects.how.contains("vectors of more"), "{}", objects.how);
    let expected = [
        ("summand", 16_384, 0),
        ("sum", 16_384, 16_384),
        ("cleared", 0, 16_384),
        ("mask", 16_384, 16_384),
        ("masked", 0, 8192),
        ("large_from", 4000, 0),
        ("large_to", 0, 4000),
        ("small_from", 24, 0),
        ("small_to", 0, 24),
        ("text_from", 40, 0),
        ("text_to", 0, 40),
        ("moved", 33, 33),
        ("number_from", 4, 0),
        ("number_to", 0, 4),
    ];
    for (name, read, written) in expected {
        assert_eq!(objects.sums(name, ["bytes_read", "bytes_written"]), [read, written], "{name}");
    }
}

fn atomics_are_done_and_counted(compiler: &str) {
    let folder = build(&format!("{compiler} -O2 -pthread data_atomics.c"));
    let plain = folder.run(&format!("{compiler} -O2 -pthread data_atomics.c -o plain && ./plain"));
    let objects = Objects::record(&folder, "./prog");
    assert_eq!([&folder.run("./prog"), &objects.stdout], [&plain; 2]);
    let both =
        [("one", 200_001, 200_000, "1"), ("two", 200_001, 200_000, "2"), ("four", 200_001, 200_000, "4")];
    objects.assert(1, &both);
    objects.assert(1, &[("swapped", 2, 2, "4"), ("bits", 5, 4, "4")]);
    // A failed exchange only reads.
    let [reads, writes] = objects.sums("eight", ["reads", "writes"]);
    assert!(reads > 400_000 && writes == 200_000, "{reads} {writes}");
}

fn fields_are_named(compiler: &str) {
    let folder = build(&format!("{compiler} data_fields.c"));
    let objects = Objects::record(&folder, "./prog");
    assert_eq!(heat(&folder, "records"), ["40 [1].whole 0 1", "60 [1].nested[2].pair[1] 0 1"]);
    assert_eq!(heat(&folder, "grid"), ["52 [2][3] 0 1"]);
    assert_eq!([&objects.get("[stack]")["kind"], &objects.get("kept")["file"]], ["stack", "data_fields.c"]);
    objects.assert(1, &[("[stack]", 0, 1, "1")]);
}

#[test]
fn c_under_the_default_compiler() {
    fields_are_named("cc");
    counts_follow_from_c("cc");
    bytes_add_up("cc");
    atomics_are_done_and_counted("cc");
}

#[test]
#[ignore = "needs clang"]
fn c_under_clang() {
    let folder = build("clang -O2 data_intrinsics.c");
    folder.record(USUAL, "./prog").assert_warns("as in copy_wide");
    let to = rows(&folder, "objects").into_iter().find(|it| it["object"] == "to").unwrap();
    assert!(to["writes"].is_null() && to["writes_seen"] == 0, "{to}");
    fields_are_named("clang -gsplit-dwarf");
    counts_follow_from_c("clang");
    bytes_add_up("clang");
    atomics_are_done_and_counted("clang");
}

#[test]
#[ignore = "needs g++ and clang++"]
fn cpp() {
    for command in ["g++ -O0", "g++ -O2", "clang++ -O0", "clang++ -O2"] {
        let folder = build(&format!("{command} -pthread data_counts.cpp"));
        Objects::record(&folder, "./prog").assert(2, &[("by_new", 0, 100, "4"), ("by_vector", 0, 100, "8")]);
        let fields = ["4 [0].y 0 100", "8 [0].score 100 100", "20 [1].y 0 100", "24 [1].score 100 100"];
        assert_eq!(heat(&folder, "game::players"), fields, "{command}");
    }
}

#[test]
#[ignore = "needs gfortran"]
fn fortran() {
    for level in ["-O0", "-O3 -march=native"] {
        let folder = build(&format!("gfortran {level} -Werror -fopenmp data_counts.f90"));
        Objects::record(&folder, "./prog").assert(2, &[("cells::heat (data_counts.f90:10)", 100, 1, "4")]);
        assert_eq!(heat(&folder, "cells::plate"), ["16 (3,1) 0 100", "48 (3,2) 0 100"]);
    }
}

pub fn assert_rust(objects: &Objects, name: &str) {
    assert_eq!(objects.stdout, "2000\n");
    objects.assert(
        1,
        &[(&format!("{name}::HITS"), 2001, 2000, "8"), (&format!("{name}::make_vector"), 0, 2000, "4")],
    );
    assert_eq!(objects.sums(&format!("{name}::WIDE"), ["bytes_read", "bytes_written"]), [16_384; 2]);
}

#[test]
fn rust() {
    for flags in ["", "-O -Ctarget-cpu=native", "-O -Clto"] {
        let folder = build(&format!("rustc --edition 2024 {flags} data_counts.rs"));
        assert_rust(&Objects::record(&folder, "./prog"), "data_counts");
        let fields =
            ["0 [0].small 1000 0", "8 [0].large 0 1000", "16 [1].small 1000 0", "24 [1].large 0 1000"];
        assert_eq!(heat(&folder, "PAIRS"), fields, "{flags}");
    }
}

#[test]
fn reused_addresses_go_to_their_owners() {
    let folder = build("cc -O1 -pthread data_churn.c");
    for threads in [0, 3] {
        let objects = Objects::record(&folder, &format!("./prog {threads}"));
        assert_eq!(objects.stdout.lines().count(), 6);
        for line in objects.stdout.lines() {
            let site = line.split(' ').next().unwrap();
            let [a, b, c, d] = objects.sums(site, ["reads", "writes", "bytes_read", "bytes_written"]);
            assert_eq!(format!("{site} {a} {b} {c} {d}"), line, "with {threads} more threads");
        }
        // Whatever was moved from an address to an object is still in its region.
        let total = |view, pick: fn(&serde_json::Value) -> Option<u64>| {
            rows(&folder, view).iter().filter_map(pick).sum::<u64>()
        };
        assert_eq!(
            total("memory", |row| row["writes_seen"].as_u64()),
            total("objects", |row| row["writes_seen"].as_u64())
        );
    }
}

#[test]
fn runs_merge_in_spite_of_address_randomisation() {
    let folder = build("cc -O2 -pthread data_counts.c");
    let buckets = |runs: u64| {
        let rows = rows(&folder, "memory");
        let per_run = |row: &serde_json::Value, field| row[field].as_u64().unwrap() as f64 / runs as f64;
        let line = |it| {
            format!(
                "{} {} {} {}",
                per_run(it, "reads_seen"),
                per_run(it, "writes_seen"),
                it["region"],
                it["address"]
            )
        };
        rows.iter().map(line).collect::<Vec<_>>()
    };
    Objects::record(&folder, "./prog 1");
    let once = buckets(1);
    for region in ["\"prog\"", "[heap]", "[thread heaps]", "[stack]", "mapping from work"] {
        assert!(once.iter().any(|bucket| bucket.contains(region)), "no {region} in {once:?}");
    }
    for setup in samplers() {
        folder.record(setup, "-r 3 ./prog 1");
        let apart_from_arguments =
            |all: &[String]| all.iter().filter(|it| !it.contains("[arguments")).cloned().collect::<Vec<_>>();
        assert_eq!(apart_from_arguments(&buckets(3)), apart_from_arguments(&once), "{setup:?}");
        let left = rows(&folder, "objects --filter left").remove(0);
        assert_eq!([&left["writes"]["n"], &left["writes"]["min"], &left["writes"]["max"]], [3, 2000, 2000]);
    }
}

#[test]
fn statics_of_files_with_one_name_stay_apart() {
    let folder = Folder::build(
        "for n in 1 2; do mkdir $n; echo \"static volatile int count; void f$n(void) { for (int i = 0; i < $n; i++) count = 0; }\" > $n/u.c; done
         echo 'void f1(void), f2(void); int main(void) { f1(); f2(); }' > m.c; tallyprof instrument cc m.c 1/u.c 2/u.c -o prog",
    );
    folder.record(USUAL, "./prog");
    let found: Vec<_> = rows(&folder, "objects --filter count")
        .iter()
        .map(|it| format!("{} {}", it["object"], it["writes"]["sum"]))
        .collect();
    assert_eq!(found, ["\"count #2\" 2", "\"count\" 1"]);
}
