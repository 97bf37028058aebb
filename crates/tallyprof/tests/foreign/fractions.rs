//! Folded stacks whose counts are not whole.

use proptest::prelude::*;

use crate::harness::{Folder, Report, seeded};

const FRACTIONS: &[u8] = b"main;a 0.4\nmain;a 0.4\nmain;a 0.4\nmain;b 0.6\n";

/// The total time of `a`, `b` and `main`.
fn times(folder: &Folder, arguments: &str) -> [u64; 3] {
    let rows = folder.functions(arguments);
    ["a", "b", "main"].map(|name| rows.get(name).map_or(0, |row| row.total_ns.unwrap()))
}

#[test]
fn fractions_keep_their_shares() {
    let folder = Folder::with(&[("f", FRACTIONS), ("powers", b"main;a 1.2e-02\nmain;b 6E-3\n")]);
    assert_eq!(times(&folder, "f"), [1_200_000, 600_000, 1_800_000]);
    assert_eq!(times(&folder, "f --folded-unit 1us"), [1200, 600, 1800]);
    assert_eq!(times(&folder, "powers"), [12_000, 6000, 18_000]);
    folder.says("tallyprof report f", 0, "is taken for 1 ms");
    folder.says("tallyprof report f --folded-unit 1ns", 1, "give a larger --folded-unit");
}

#[test]
fn parts_of_a_nanosecond_add_up() {
    let folder = Folder::with(&[("f", &FRACTIONS.repeat(1000))]);
    assert_eq!(times(&folder, "f --folded-unit 1ns"), [1200, 600, 1800]);
}

#[test]
fn files_with_and_without_fractions_get_one_unit() {
    let folder = Folder::with(&[("f", FRACTIONS), ("whole", b"main;a 1\nmain;b 3\n")]);
    assert_eq!(times(&folder, "whole f"), [2_200_000, 3_600_000, 5_800_000]);
    let diff = folder.json("tallyprof diff whole f");
    let row = diff.rows().iter().find(|row| row["name"] == "b").unwrap();
    assert_eq!([&row["old"]["sum"], &row["new"]["sum"]], [3_000_000, 600_000]);
    folder.run("tallyprof merge whole -o stored");
    for command in
        ["tallyprof report stored f", "tallyprof diff stored f", "cat whole | tallyprof report f /dev/stdin"]
    {
        folder.says(command, 1, "with one --folded-unit");
    }
}

proptest! {
    #![proptest_config(seeded(16))]

    /// The first fraction may come after any number of whole counts.
    #[test]
    fn every_view_is_that_of_the_same_counts_in_thousandths(
        lines in prop::collection::vec(("main(;[ab]){1,3}", prop_oneof![1..5000u64, Just(2000), Just(7000)]), 0..12),
    ) {
        let file = |count: fn(u64) -> String| -> String {
            let all = lines.iter().map(|(stack, it)| (stack.as_str(), *it)).chain([("main;a", 500)]);
            all.map(|(stack, it)| format!("{stack} {}\n", count(it))).collect()
        };
        let (real, whole) = (file(|it| (it as f64 / 1e3).to_string()), file(|it| it.to_string()));
        let folder = Folder::with(&[("real", real.as_bytes()), ("whole", whole.as_bytes())]);
        for command in ["report --format csv --view functions", "report --format csv --view graph", "export --to folded"] {
            let expected = folder.run(&format!("tallyprof {command} whole --folded-unit 1us"));
            prop_assert_eq!(folder.run(&format!("tallyprof {command} real")), expected);
        }
    }
}
