//! Programs that were not written for the tests behave as they do alone, and nearly all that they run is counted.

use std::collections::BTreeMap;

use super::{by_address, file_name, hexadecimal};
use crate::harness::{Folder, USUAL};

/// Valgrind hides these, so without this libc would choose other string functions.
const SAME_CPU: &str = "export GLIBC_TUNABLES=glibc.cpu.hwcaps=-AVX512F,-AVX512VL,-AVX512BW,-AVX512DQ,-AVX512CD,-RTM,-Prefer_No_VZEROUPPER";
/// Unlike cachegrind, it gives the module and the address, which stripped code has in place of a name.
const CALLGRIND: &str = "valgrind -q --tool=callgrind --trace-children=yes --dump-instr=yes --dump-line=no \
                         --compress-pos=no --compress-strings=no --skip-plt=no --callgrind-out-file=out.%p";

/// Without the loader, Valgrind's own library, and what it finds in no module's text.
fn callgrind_by_address(output: &str) -> Vec<((String, u64), u64)> {
    let (mut counts, mut module, mut lines) = (Vec::new(), String::new(), output.lines());
    while let Some(line) = lines.next() {
        if let Some(path) = line.strip_prefix("ob=") {
            module = file_name(path);
        } else if line.starts_with("calls=") {
            lines.next();
        } else if let Some((address, count)) = line.strip_prefix("0x").and_then(|it| it.split_once(' '))
            && !["ld-linux", "vgpreload", "???"].iter().any(|it| module.starts_with(it))
        {
            counts.push(((module.clone(), hexadecimal(address)), count.trim().parse().unwrap()));
        }
    }
    counts
}

#[track_caller]
fn assert_unchanged_and_counted(folder: &Folder, command: &str) {
    let alone = folder.run(command);
    assert!(!alone.is_empty());
    for option in ["--instructions", "--accesses"] {
        assert_eq!(folder.record(USUAL, &format!("{option} {command}")).stdout, alone, "{option}");
    }

    folder.run(&format!("{SAME_CPU}; tallyprof record --instructions {command}; {CALLGRIND} {command}"));
    let (ours, theirs) = (by_address(folder), callgrind_by_address(&folder.run("cat out.*")));
    let mut missed = BTreeMap::<_, u64>::new();
    for ((module, _), count) in theirs.iter().filter(|(place, _)| !ours.contains_key(place)) {
        *missed.entry(module).or_default() += count;
    }
    let all: u64 = theirs.iter().map(|(_, count)| count).sum();
    assert!(all > 1_000_000 && missed.values().sum::<u64>() * 200 <= all, "of {all}, missed {missed:?}");
}

#[test]
#[ignore = "needs valgrind"]
fn the_c_compiler_and_its_children() {
    assert_unchanged_and_counted(&Folder::build(""), "cc -O2 -S plugin.c -DWORK=first -o -");
}

#[test]
#[ignore = "needs valgrind"]
fn cargo() {
    let (cargo, manifest) = (env!("CARGO"), env!("CARGO_MANIFEST_PATH"));
    let command =
        format!("'{cargo}' metadata --offline --no-deps --format-version 1 --manifest-path '{manifest}'");
    assert_unchanged_and_counted(&Folder::build(""), &command);
}

#[test]
#[ignore = "needs valgrind and Debian's python3"]
fn python() {
    let script = "import difflib, json; a = open(\"counts.c\").read()[:600]; \
                  print(json.dumps(list(difflib.ndiff(a.split(), a.upper().split()))))";
    assert_unchanged_and_counted(&Folder::build(""), &format!("/usr/bin/python3 -c '{script}'"));
}

#[test]
#[ignore = "needs valgrind and git"]
fn git() {
    let folder = Folder::build("git init -q; git add '*.c'");
    assert_unchanged_and_counted(&folder, "git diff --cached --stat --patch");
}

#[test]
#[ignore = "needs valgrind and gdb"]
fn gdb() {
    // The unknown name makes gdb throw an exception.
    let command = "gdb -nx -batch -ex 'print nothing' -ex 'disassemble /s fib' prog";
    assert_unchanged_and_counted(&Folder::build("cc -g counts.c -o prog"), command);
}
