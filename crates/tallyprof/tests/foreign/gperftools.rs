//! The CPU and heap profiles of gperftools.

use super::by_hand::{FIB, LEAF, MAIN, words};
use super::consumers::pprof_top;
use super::producers::costs;
use super::support::FIXED_CASE;
use crate::harness::Folder;

const MAPS: &str = "00400000-00401000 r--p 00000000 00:00 1 /gone/prog\n00401000-00402000 r-xp 00001000 00:00 1   /gone/prog\n";

fn with_program(contents: &[u8]) -> Folder {
    let folder = Folder::of_case(FIXED_CASE);
    folder.write("file", contents);
    folder
}

#[test]
fn cpu_profiles_of_each_word_size_and_byte_order_are_read() {
    // A return address may be the first byte of the next function.
    let values = [0, 3, 0, 10_000, 0, 5, 2, LEAF, MAIN + 1, 2, 3, FIB, FIB + 9, MAIN + 1, 0, 1, 0];
    let encoded = |encode: fn(u64) -> Vec<u8>| values.into_iter().flat_map(encode).collect();
    for bytes in [
        words(&values),
        encoded(|it| it.to_be_bytes().into()),
        encoded(|it| (it as u32).to_le_bytes().into()),
        encoded(|it| (it as u32).to_be_bytes().into()),
    ] {
        let found = costs(&with_program(&[&bytes, MAPS.as_bytes()].concat()), "file --exe prog", "ns");
        assert_eq!(
            [found["leaf"], found["fib"], found["main"]],
            [(50_000_000, 50_000_000), (20_000_000, 20_000_000), (0, 70_000_000)]
        );
        with_program(&bytes).says("tallyprof report file", 1, "lacks its list of mappings");
        with_program(&bytes[..bytes.len() / 2]).says("tallyprof report file", 1, "cut short");
    }
}

fn heap(kind: &str) -> String {
    let stack = format!("{:#x} {:#x}", LEAF + 1, MAIN + 1);
    format!(
        "heap profile: 2: 2000 [ 5: 5000] @ {kind}\n 2: 2000 [ 5: 5000] @ {stack}\n\nMAPPED_LIBRARIES:\n{MAPS}"
    )
}

#[test]
fn heap_profiles_are_read_and_samples_scaled() {
    let leaf =
        |text: &str, metric| costs(&with_program(text.as_bytes()), "file --exe prog", metric)["leaf"].0;
    let saved = format!("\u{feff}{}", heap("heapprofile").replace('\n', "\r\n"));
    assert_eq!(["alloc_objects", "alloc_space", "inuse_space"].map(|it| leaf(&saved, it)), [5, 5000, 2000]);
    // Each block of 1,000 bytes had a chance of 1 - 1/e.
    assert_eq!(leaf(&heap("heap_v2/1000"), "inuse_space"), 3163);
    with_program(heap("growth").as_bytes()).says("tallyprof report file", 1, "of the kind 'growth'");
}

#[test]
#[ignore = "needs gperftools and Go"]
fn what_gperftools_writes_has_the_figures_of_pprof_and_of_the_source() {
    let source = b"#include <stdlib.h>
        void *volatile last;
        void keep(void) { for (int i = 0; i < 300; i++) last = malloc(1000); }
        void drop(void) { for (int i = 0; i < 70; i++) free(last = malloc(50)); }
        void spin(void) { for (volatile long i = 0; i < 300000000; i++) {} }
        int main(int count, char **words) { keep(); drop(); if (count > 1) spin(); }";
    let folder = Folder::with(&[("p.c", source)]);
    folder.run(
        "cc -g p.c -o p -Wl,--no-as-needed -ltcmalloc_and_profiler; HEAPPROFILE=heap ./p; CPUPROFILE=cpu ./p spin",
    );
    let (ours, theirs) = (costs(&folder, "cpu", "ns"), pprof_top(&folder, "-noinlines -unit=ns p cpu"));
    assert!(ours["spin"].0 > 0 && ours["spin"] == theirs["spin"], "{ours:?} {theirs:?}");
    assert!(ours["main"].1 >= ours["spin"].1);
    let total = |metric, function| costs(&folder, "heap.0001.heap", metric).get(function).map(|it| it.1);
    assert_eq!([total("inuse_space", "keep"), total("inuse_space", "drop")], [Some(300_000), None]);
    assert_eq!([total("alloc_objects", "drop"), total("alloc_space", "drop")], [Some(70), Some(3500)]);
}
