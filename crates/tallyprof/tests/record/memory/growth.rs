//! One block that grows in many small steps.

use super::{Objects, build};
use crate::harness::Folder;

/// Checks the counts, and returns the CPU time.
fn grow(folder: &Folder, how: &str, sites: u32, mebibytes: u32) -> u64 {
    let objects = Objects::record(folder, &format!("./prog {how} {sites} {mebibytes}"));
    let printed: Vec<u64> = objects.stdout.split_whitespace().map(|it| it.parse().unwrap()).collect();
    let [first, second, microseconds] = printed[..] else { panic!("{}", objects.how) };
    objects.assert(1, &[("first", first + (first + second) / 64, first, "1")]);
    if sites > 1 {
        objects.assert(second, &[("second", 1, 1, "1")]);
    }
    microseconds
}

/// Eight times the size would take 64 times as long if each step took time for the whole block.
#[test]
fn time_is_linear_and_each_site_has_its_counts() {
    let folder = build("cc -O1 data_growth.c");
    for (how, sites) in ["heap", "mapped", "mremap"].into_iter().flat_map(|how| [(how, 1), (how, 2)]) {
        let is_linear = |_| grow(&folder, how, sites, 32) < 20 * grow(&folder, how, sites, 4);
        // On a busy machine, remapping sometimes takes four times as long.
        assert!((0..6).any(is_linear), "{how} from {sites} sites");
    }
}
