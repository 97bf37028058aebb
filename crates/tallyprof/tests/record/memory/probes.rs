//! Assembly whose accesses follow from its source, and which checks that its registers survive the probes.

use super::{Objects, assert_totals_agree, rows};
use crate::harness::{Folder, Report};

const CALLS: u64 = 70_000;
const SOURCE: &str = include_str!("../../programs/probed.s");

/// Each function that has a global, with that and its figures.
fn expected() -> impl Iterator<Item = (&'static str, &'static str, [u64; 4])> {
    SOURCE.split("\nfunction ").skip(1).filter_map(|text| {
        let (function, rest) = text.split_once('\n')?;
        let mut words = rest.lines().next()?.split_once('#')?.1.split_whitespace();
        Some((function, words.next()?, [(); 4].map(|()| words.next().unwrap().parse().unwrap())))
    })
}

fn assert_counts(is_wanted: impl Fn(&str) -> bool) {
    let wanted = Vec::from_iter(expected().filter(|it| is_wanted(it.0)));
    let names = Vec::from_iter(wanted.iter().map(|it| it.0)).join(" ");
    assert!(!wanted.is_empty());
    for flags in ["-pie", "-no-pie"] {
        let folder =
            Folder::build(&format!("cc -rdynamic {flags} probed.c probed.s -ldl -o prog; ./prog {names}"));
        let objects = Objects::record(&folder, &format!("--accesses ./prog {names}"));
        for (_, global, figures) in &wanted {
            let found = objects.sums(global, ["reads", "writes", "bytes_read", "bytes_written"]);
            assert_eq!(found, figures.map(|it| it * CALLS), "{global} in {}", objects.how);
        }
        assert_totals_agree(&folder, &objects.how);
    }
}

#[test]
fn every_form_of_access_counts_as_the_source_says() {
    assert_counts(|function| !function.starts_with("avx"));
}

#[test]
#[ignore = "needs a CPU with AVX2"]
fn avx2_masks_and_gathers_count_by_element() {
    assert_counts(|function| function.starts_with("avx2"));
}

#[test]
#[ignore = "needs a CPU with AVX-512"]
fn avx_512_masks_and_scatters_count_by_element() {
    assert_counts(|function| function.starts_with("avx512"));
}

#[test]
fn functions_have_their_frames_pushes_and_fetches() {
    let folder = Folder::build("cc -rdynamic probed.c probed.s -ldl -o prog");
    let objects = Objects::record(&folder, "--accesses ./prog full_red_zone through_pointers");
    objects.assert(CALLS, &[("frame of full_red_zone", 6, 6, "8")]);
    assert_eq!(objects.get("frame of full_red_zone")["bytes"], 136);
    let functions = folder.view("functions");
    let figures =
        |name| ["reads", "writes"].map(|it| functions.row("function", name)[it]["sum"].as_u64().unwrap());
    assert_eq!(
        [figures("full_red_zone"), figures("through_pointers")],
        [[9, 7], [3, 4]].map(|it| it.map(|it| it * CALLS))
    );
    let fetches: u64 =
        rows(&folder, "memory --group-bits 30").iter().map(|row| row["fetches"].as_u64().unwrap()).sum();
    assert_eq!(folder.view("runs").row("metric", "executed_instructions")["value"]["sum"], fetches);
}

#[test]
fn hooks_of_the_first_version_still_count() {
    Objects::record(&Folder::build("cc first_hooks.s -o prog"), "./prog")
        .assert(300_000, &[("written", 0, 1, "8")]);
}
