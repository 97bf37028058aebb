//! Programs that state the count of each instruction, as `annotated.s` describes.

use std::collections::BTreeMap;

use super::{by_address, hexadecimal, own};
use crate::harness::{Folder, Recording, Report, USUAL};

struct Stated {
    function: String,
    line: u64,
    count: u64,
}

fn stated(source: &str) -> Vec<Stated> {
    let (mut function, mut all) = ("", Vec::new());
    for (line, text) in (1..).zip(source.lines()) {
        // A cold part belongs to its function.
        function = text.strip_prefix("function ").unwrap_or(function).trim_end_matches(".cold");
        if let Some((_, count)) = text.split_once(" # ") {
            all.push(Stated { function: function.to_owned(), line, count: count.parse().unwrap() });
        }
    }
    assert!(!all.is_empty());
    all
}

/// The address of each line's instruction, by the assembler's line table.
fn addresses(folder: &Folder, file: &str) -> BTreeMap<u64, u64> {
    let table = folder.run("objdump --dwarf=decodedline whole");
    let row = |text: &str| match Vec::from_iter(text.split_whitespace())[..] {
        [name, line, address, ..] if name == file => Some((line.parse().ok()?, hexadecimal(address))),
        _ => None,
    };
    table.lines().filter_map(row).collect()
}

#[track_caller]
fn assert_by_address(folder: &Folder, file: &str) {
    let (addresses, found) = (addresses(folder, file), by_address(folder));
    let is_wrong =
        |it: &&Stated| found.get(&("prog".to_owned(), addresses[&it.line])).copied().unwrap_or(0) != it.count;
    let stated = stated(&folder.read(file));
    let wrong = Vec::from_iter(stated.iter().filter(is_wrong).map(|it| (&it.function, it.line)));
    assert!(wrong.is_empty(), "wrong at the addresses of {wrong:?}");
}

#[track_caller]
fn assert_as_stated(file: &str, flags: &str) -> (Folder, Recording) {
    let folder = Folder::build(&format!("cc -g {flags} {file} -o whole; cp whole prog; ./prog"));
    let recording = folder.record(USUAL, "--instructions ./prog");
    let (functions, lines) = (folder.view("functions"), folder.view("lines"));
    let stated = stated(&folder.read(file));
    for Stated { function, line, count } in &stated {
        let total = stated.iter().filter(|it| it.function == *function).map(|it| it.count).sum();
        let why = recording.function(function).map(|row| &row["why_uncounted"]);
        assert_eq!(own(&functions, function), Some(total), "{function} with {flags}: {why:?}");
        let row = lines.rows().iter().find(|row| row["function"] == **function && row["line"] == *line);
        let found = row.and_then(|row| row["self_instructions"].as_u64());
        assert_eq!(found, (total > 0).then_some(*count), "{file}:{line} with {flags}");
    }
    assert_by_address(&folder, file);
    (folder, recording)
}

#[test]
fn hard_code_has_the_counts_of_its_source_by_function_line_and_address() {
    for position in ["-pie", "-no-pie"] {
        let (_, recording) = assert_as_stated("blocks.s", position);
        recording.assert_calls(&[("nested_loops", 1), ("compares", 3), ("tiny_a", 5), ("tail_called", 7)]);
    }
}

#[test]
fn absolute_tables_and_labels() {
    assert_as_stated("blocks_absolute.s", "-no-pie");
}

#[test]
fn absolute_label_differences() {
    assert_as_stated("blocks_differences.s", "-no-pie");
}

#[test]
#[ignore = "needs a CPU with AVX-512"]
fn avx_512() {
    assert!(is_x86_feature_detected!("avx512f"));
    assert_as_stated("blocks_wide.s", "-pie");
}

#[test]
fn stripped_code_has_the_same_counts() {
    for (file, position) in [("blocks.s", "-pie"), ("blocks.s", "-no-pie"), ("blocks_absolute.s", "-no-pie")]
    {
        let folder = Folder::build(&format!("cc -g {position} {file} -o whole; strip whole -o prog"));
        folder.record(USUAL, "--instructions ./prog");
        assert_by_address(&folder, file);
    }
}

#[test]
fn doubtful_functions_are_left_alone_with_a_reason_and_still_work() {
    for position in ["-pie", "-no-pie"] {
        let (folder, _) = assert_as_stated("blocks_doubtful.s", position);
        let functions = folder.view("functions");
        for (name, reason) in [
            ("holds_data", "data"),
            ("data_after_call", "data"),
            ("unknown_instruction", "unknown"),
            ("into_unrolled", "jump"),
        ] {
            let row = functions.row("function", name);
            assert!(row["self_instructions"].is_null(), "{row}");
            assert!(row["why_uncounted"].as_str().is_some_and(|why| why.contains(reason)), "{row}");
        }
        assert!(functions.row("function", "main")["why_uncounted"].is_null());
    }
}

#[test]
fn a_linkage_stub_is_counted_under_its_own_name() {
    let folder = Folder::build(
        r"printf 'void spin(long); int main(void) { for (int i = 0; i < 50; i++) spin(100); }' > caller.c
          echo 'SPINNER(spin)' | cc -include spinner.h -shared -xc - -o libspin.so
          cc -fplt -fcf-protection=none -Wl,-z,now caller.c ./libspin.so -o prog",
    );
    let recording = folder.record(USUAL, "--instructions ./prog");
    // Bound at the start, a stub is one jump.
    assert_eq!(own(&folder.view("functions"), "spin@plt"), Some(50));
    super::assert_spins(&folder, &recording, 50);
}
