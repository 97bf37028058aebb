//! gmon.out files as runs of a profile.

use std::collections::BTreeMap;
use std::fs;

use super::by_hand::{LEAF, gmon, samples};
use super::support::{FIXED_CASE, cases, corpus, flat_rows};
use crate::harness::{Folder, Outcome, Report};

const MS: u64 = 1_000_000;

/// As gprof and the sources name it.
fn plain(name: &str) -> String {
    name.replace(".isra.0", "").replace(".constprop.0", "").replace("rod::", "__rod_MOD_")
}

#[test]
fn every_arc_of_the_corpus_is_the_one_that_its_source_implies() {
    for case in cases() {
        let source = match &*case {
            "x86_64-cxx" => "shapes.arcs",
            "x86_64-fortran" => "heat.arcs",
            _ => "calls.arcs",
        };
        let runs = if case.ends_with("sum3") { 3 } else { 1 };
        let listed = fs::read_to_string(corpus("src", source)).unwrap();
        let pairs = listed.lines().filter_map(|line| line.rsplit_once('\t'));
        let expected: BTreeMap<_, _> =
            pairs.map(|(ends, calls)| (ends.to_owned(), runs * calls.parse::<u64>().unwrap())).collect();
        let graph = Folder::of_case(&case).report("gmon.out --exe prog --view graph");
        let found = graph.rows().iter().map(|row| {
            let ends = ["caller", "callee"].map(|end| plain(row[end].as_str().unwrap()));
            (ends.join("\t"), row["calls"].as_u64().unwrap())
        });
        assert_eq!(found.collect::<BTreeMap<_, _>>(), expected, "{case}");
        assert_eq!(graph["warnings"].as_array().unwrap().len(), 1, "{case}");
    }
}

#[test]
fn every_time_of_the_corpus_is_gnus() {
    for case in cases().iter().filter(|case| !case.ends_with("O2")) {
        let folder = Folder::of_case(case);
        let ours: BTreeMap<_, _> = folder
            .functions("gmon.out --exe prog")
            .into_iter()
            .map(|(name, row)| (plain(&name), row))
            .collect();
        let theirs = flat_rows(&folder.read("flat.txt"));
        for row in &theirs {
            assert_eq!(
                ours[&row.name].self_ns,
                Some((row.seconds * 1e3).round() as u64 * MS),
                "{case}: {row:?}"
            );
        }
        let all: u64 = ours.values().filter_map(|row| row.self_ns).sum();
        assert!(ours["main"].total_ns.unwrap().abs_diff(all) <= 2, "{case}");
        assert_eq!(ours["main"].calls, None, "its caller is in the C library");
    }
}

#[test]
fn many_files_are_many_runs() {
    let folder = Folder::of_case("x86_64-sum3");
    folder.run("mkdir runs; mv run?.gmon runs; cp gmon.out runs/gmon.sum");
    assert_eq!(
        folder.functions("runs --exe prog")["fib"].self_ns,
        folder.functions("gmon.out --exe prog")["fib"].self_ns
    );
    let json = folder.report("runs --exe prog --view functions --function fib");
    let calls = &json["rows"][0]["calls"];
    assert_eq!((&calls["n"], &calls["min"], &calls["stddev"]), (&3.into(), &1973.into(), &0.0.into()));

    let diff = folder.json("tallyprof diff runs gmon.out --exe prog");
    let row = diff.rows().iter().find(|row| row["name"] == "fib" && row["metric"] == "calls");
    assert_eq!(row.unwrap()["change"], 2.0);
    folder.says("tallyprof merge --one-run runs --exe prog -o job", 0, "1 run (3 ranks)");
}

#[test]
fn files_read_together_give_the_bytes_of_files_read_apart() {
    let folder = Folder::of_case("x86_64-sum3");
    folder.write("timed.gmon", gmon(&[samples(0x1300, 7)]));
    folder.run("mkdir all; for n in 1 2 3 4 5; do for f in *.gmon; do cp $f all/$n$f; done; done");
    folder.run(
        "tallyprof merge all --exe prog -o together; for f in all/*; do tallyprof merge $f --exe prog -o $f.tally; done",
    );
    folder.run("tallyprof merge all/*.tally -o apart; cmp together apart");
}

#[test]
fn its_share_of_a_profile_with_stacks_is_named() {
    let folder = Folder::of_case(FIXED_CASE);
    folder.write("board", gmon(&[samples(LEAF, 3)]));
    folder.write("stacks", b"main;leaf 9\n");
    let inputs = "board stacks --exe prog --folded-unit 10ms";
    let warning = "25.0% of the time is from files without stacks";
    folder.says(&format!("tallyprof export {inputs} --to folded"), 0, warning);
    folder.run(&format!("tallyprof report {inputs} -o flame.svg"));
    assert!(folder.read("flame.svg").contains(warning));
}

#[test]
fn a_file_without_calls_leaves_them_unmeasured() {
    let folder = Folder::of_case(FIXED_CASE);
    folder.write("board", gmon(&[samples(LEAF, 3)]));
    let leaf = folder.functions("board --exe prog")["leaf"];
    assert_eq!((leaf.calls, leaf.self_ns), (None, Some(30 * MS)));
    folder.says("tallyprof report board", 1, "--exe");
}

#[test]
fn no_file_of_the_corpus_passes_for_another_programs() {
    let (folder, cases) = (Folder::new(), cases());
    let program = |case: &str| fs::read(corpus(case, "prog")).unwrap();
    for (file, other) in cases.iter().flat_map(|file| cases.iter().map(move |other| (file, other))) {
        if program(file) != program(other) {
            let command = format!(
                "tallyprof gprof \"$TESTS\"/foreign/corpus/{other}/prog \"$TESTS\"/foreign/corpus/{file}/gmon.out 2>&1 >/dev/null || true"
            );
            let said = folder.run(&command);
            assert!(said.contains("give the very build that wrote it"), "{file} as {other}: {said}");
        }
    }
    let mixed = |file: &str| {
        format!(
            "tallyprof report \"$TESTS\"/foreign/corpus/{file}/gmon.out --exe \"$TESTS\"/foreign/corpus/x86_64-pie-O0/prog"
        )
    };
    folder.says(
        &mixed("powerpc"),
        1,
        "a 32-bit big-endian program wrote it, but prog is 64-bit little-endian",
    );
    folder.says(&mixed("x86_64-pie-O2"), 1, "it does not fit prog");
}

#[test]
fn run_time_addresses_of_an_old_pie_file_are_moved_back() {
    let folder = Folder::of_case("x86_64-pie-O0");
    let mut bytes = fs::read(folder.path("gmon.out")).unwrap();
    let bins = u32::from_le_bytes(bytes[37..41].try_into().unwrap()) as usize;
    for record in [20].into_iter().chain((61 + 2 * bins..bytes.len()).step_by(21)) {
        for word in bytes[record + 1..record + 17].as_chunks_mut().0 {
            *word = (u64::from_le_bytes(*word) + 0x5555_5555_4000).to_le_bytes();
        }
    }
    folder.write("old", &bytes);
    let Outcome { stdout: flat, stderr: warning, .. } = folder.exits("tallyprof gprof -bp prog old", 0);
    assert!(flat == folder.read("flat.txt") && warning.contains("run-time addresses"), "{flat}{warning}");
    folder.write("part", gmon(&[samples(0x5555_5555_5300, 1)]));
    folder.says("tallyprof gprof prog part", 1, "run-time addresses");
}

/// gprof spreads the bins evenly, which here would put the loop in the padding before it.
#[cfg(all(target_arch = "x86_64", target_env = "gnu"))]
#[test]
fn samples_at_the_start_of_a_function_in_a_large_program_stay_there() {
    let code = ".text\n.globl before, spin\n.type before, @function\n.type spin, @function\n.p2align 4\n\
                before: .skip 2000000, 0xc3\n.size before, . - before\n\
                spin: dec %edi\njnz spin\nret\n.size spin, . - spin\n.skip 7\n.section .note.GNU-stack\n";
    let main = "void spin(unsigned); int main(void) { spin(1000000000); }";
    let folder = Folder::with(&[("spin.s", code.as_bytes()), ("main.c", main.as_bytes())]);
    folder.run("cc -pg main.c spin.s -o prog; ./prog");
    let rows = folder.functions("gmon.out --exe prog");
    assert!(rows["spin"].self_ns > Some(0) && !rows.contains_key("before"), "{rows:?}");
}
