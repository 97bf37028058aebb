//! Graphs so wide and so deep that quadratic work would never end, and recursion would overflow.

use std::fmt::Write;

use super::by_hand::{arc, gmon, samples};
use crate::harness::Folder;

const FUNCTIONS: u64 = 400_000;

#[cfg(all(target_pointer_width = "64", target_endian = "little"))]
#[test]
fn a_gmon_file_with_a_wide_caller_a_deep_chain_and_a_long_cycle() {
    let mut code = String::from(".text\n.globl _start\n_start:\n");
    (0..=FUNCTIONS)
        .for_each(|n| writeln!(code, ".type f{n}, %function\nf{n}: .skip 4\n.size f{n}, 4").unwrap());
    let folder = Folder::with(&[("many.s", code.as_bytes())]);
    folder.run("cc -nostdlib -static -Wl,-Ttext=0x1000000 many.s -o prog");
    let at = |n: u64| 0x100_0000 + 4 * n;
    let write = |name, ends: &dyn Fn(u64) -> (u64, u64)| {
        let arcs = (1..=FUNCTIONS).map(ends).map(|(caller, callee)| arc(at(caller), at(callee), 1));
        folder.write(name, gmon(&arcs.chain([samples(at(FUNCTIONS), 300)]).collect::<Vec<_>>()));
    };
    write("wide", &|n| (0, n));
    write("deep", &|n| (n - 1, n));
    folder.write("back", gmon(&[arc(at(FUNCTIONS), at(1), 1)]));
    for files in ["wide", "deep", "deep back"] {
        let found = folder.run(&format!(
            "tallyprof gprof -b prog {files} | grep '^\\[' > entries; grep -c . entries; grep ' f0 ' entries"
        ));
        let words: Vec<_> = found.split_whitespace().collect();
        let entries = FUNCTIONS + files.split(' ').count() as u64;
        assert_eq!([words[0], words[2], words[4]], [&entries.to_string(), "100.0", "3.00"], "{files}");
    }
    let json = folder.report("deep --exe prog --view functions --function f0");
    assert_eq!(json["rows"][0]["total_ns"]["sum"], 3_000_000_000u64);
}

#[test]
fn a_deep_stack_and_a_wide_caller_pass_through_every_format() {
    let mut stacks = String::from("main");
    (0..FUNCTIONS).for_each(|n| write!(stacks, ";f{n}").unwrap());
    stacks += " 600000\n";
    (0..FUNCTIONS).for_each(|n| writeln!(stacks, "main;f{n} 1").unwrap());
    let folder = Folder::with(&[("stacks", stacks.as_bytes())]);
    folder.run("tallyprof merge stacks -o profile.tally; tallyprof export --to pprof -o pprof");
    let json = folder.report("profile.tally --view functions --function main");
    assert_eq!(json["rows"][0]["total_ns"]["sum"], 1_000_000);
    assert_eq!(
        folder.run("tallyprof export pprof --to folded | awk '{ sum += $NF } END { print sum / 1000 }'"),
        "1000\n"
    );
    assert_eq!(folder.run("tallyprof export --to callgrind | grep -c '^calls='"), "799999\n");
    assert_eq!(folder.run("tallyprof gprof -bq profile.tally | grep -c '^\\[.* f[0-9]'"), "400000\n");
}
