//! Every function of an executable, against cachegrind.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::{WORKLOADS, by_address, hexadecimal};
use crate::harness::{Folder, USUAL};

/// Chasing would count instructions that a branch skips.
pub const CACHEGRIND: &str = "valgrind -q --tool=cachegrind --cache-sim=no --vex-guest-chase=no --demangle=no \
                          --show-below-main=yes --cachegrind-out-file=out";

/// Without the loader, which has names in common with programs.
pub fn by_function(output: &str) -> BTreeMap<&str, u64> {
    let (mut counts, mut file, mut function) = (BTreeMap::new(), "", "");
    for line in output.lines() {
        file = line.strip_prefix("fl=").unwrap_or(file);
        function = line.strip_prefix("fn=").unwrap_or(function);
        if line.starts_with(|it: char| it.is_ascii_digit()) && !file.contains("/elf/") {
            *counts.entry(function).or_default() += line.split(' ').nth(1).unwrap().parse::<u64>().unwrap();
        }
    }
    counts
}

/// Those with a size. Cachegrind has no name for other code, such as linkage stubs.
fn symbols(listing: &str) -> Vec<(&str, Range<u64>)> {
    let rows = listing.lines().map(|line| Vec::from_iter(line.split(' ')));
    let functions = rows.filter_map(|words| match words[..] {
        [start, size, "t" | "T" | "W", name] => {
            Some((name, hexadecimal(start)..hexadecimal(start) + hexadecimal(size)))
        }
        _ => None,
    });
    functions.collect()
}

#[track_caller]
fn assert_same(folder: &Folder, command: &str, least_functions: usize) {
    let theirs = folder.run(&format!("{CACHEGRIND} {command}"));
    assert_eq!(folder.record(USUAL, &format!("--instructions {command}")).stdout, theirs);
    let ours = BTreeMap::from_iter(
        by_address(folder)
            .into_iter()
            .filter(|((module, _), _)| module == "prog")
            .map(|((_, at), n)| (at, n)),
    );
    let (output, listing) = (folder.read("out"), folder.run("nm -S --defined-only prog"));
    let (theirs, symbols) = (by_function(&output), symbols(&listing));
    let repeats =
        folder.run(r"objdump -d prog | sed -nE 's/^ *([0-9a-f]+):.*\trep\w* (movs|stos|scas|cmps).*/\1/p'");
    let repeats = Vec::from_iter(repeats.lines().map(hexadecimal).filter(|it| ours.contains_key(it)));

    // Cachegrind picks one of a function's names, and adds up the functions that share a name.
    let mut ranges = BTreeMap::<_, BTreeSet<_>>::new();
    for (name, range) in &symbols {
        let mut aliases = symbols.iter().filter(|(_, other)| other == range).map(|(alias, _)| alias);
        let name = aliases.find(|alias| theirs.contains_key(*alias)).unwrap_or(name);
        ranges.entry(*name).or_default().insert((range.start, range.end));
    }
    let (mut equal, mut wrong) = (0, Vec::new());
    for (name, ranges) in ranges {
        let found: u64 = ranges.iter().flat_map(|&(start, end)| ours.range(start..end)).map(|(_, n)| n).sum();
        let right = theirs.get(name).copied().unwrap_or(0);
        let has_repeated =
            ranges.iter().any(|&(start, end)| repeats.iter().any(|it| (start..end).contains(it)));
        // It counts each round of a `rep`.
        let is_explained = has_repeated && found < right;
        equal += usize::from(found == right && right > 0);
        if found != right && !is_explained {
            wrong.push(format!("{name}: {found}, not {right}"));
        }
    }
    assert!(wrong.is_empty() && equal >= least_functions, "{equal} are equal, but {wrong:#?}");
}

#[test]
#[ignore = "needs valgrind and Lua's static library"]
fn lua() {
    let folder = Folder::build(&format!(
        "cc -O2 -no-pie -I/usr/include/lua5.4 '{WORKLOADS}/lua_main.c' same_addresses.c -l:liblua5.4.a -lm -ldl \
         -Wl,--wrap=main,--wrap=time,--wrap=clock,--wrap=realloc,--wrap=free -o prog"
    ));
    assert_same(&folder, "./prog 2", 150);
}

#[test]
#[ignore = "needs valgrind and SQLite's static library"]
fn sqlite() {
    let folder = Folder::build(&format!("cc -O2 '{WORKLOADS}/sqlite_main.c' -l:libsqlite3.a -lm -o prog"));
    assert_same(&folder, "./prog 5000", 400);
}

#[test]
#[ignore = "needs valgrind and g++"]
fn cpp_with_exceptions() {
    for level in ["0", "2"] {
        let folder = Folder::build(&format!("g++ -O{level} -static-libstdc++ shapes.cpp -o prog"));
        assert_same(&folder, "./prog", 20);
    }
}

#[test]
#[ignore = "needs valgrind"]
fn rust_with_panics() {
    for level in ["0", "3"] {
        let folder = Folder::build(&format!("rustc --edition 2024 -Copt-level={level} primes.rs -o prog"));
        assert_same(&folder, "./prog", 20);
    }
}
