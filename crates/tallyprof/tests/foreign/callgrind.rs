//! The output of callgrind and cachegrind.

use crate::harness::{Folder, Report};

const FILE: &str = "# callgrind format
desc: Trigger: Program termination
cmd: ./prog 1
positions: instr line
events: Ir Dr

ob=(1) /bin/prog
fl=(1) /src/a.c
fn=(1) main
0x10 10 5 1
fi=(2) /src/b.h
+2 +10 7
cfi=(1)
cfn=(2) walk
calls=3 0x40 30
* * 900 90
fe=(1)
jump=1 +4 +1
* -10
+1 * 2

fn=(2)
0x40 30 600 60
cfn=(3) walk'2
calls=4 * *
* * 300 30
fn=(3)
* +1 300 30

totals: 914 91
";

fn lines(folder: &Folder, file: &str) -> Vec<(String, u64, u64)> {
    let report = folder.report(&format!("{file} --view lines"));
    let line = |row: &serde_json::Value| {
        Some((row["file"].as_str()?.to_owned(), row["line"].as_u64()?, row["self_instructions"].as_u64()?))
    };
    let mut lines: Vec<_> = report.rows().iter().filter_map(line).collect();
    lines.sort();
    lines
}

fn sums(folder: &Folder, file: &str, function: &str) -> [Option<u64>; 3] {
    let report = folder.report(&format!("{file} --view functions"));
    ["calls", "self_instructions", "self_callgrind_dr"]
        .map(|it| report.row("function", function)[it]["sum"].as_u64())
}

#[test]
fn names_positions_and_calls_are_followed_however_the_file_was_saved() {
    for (mark, end) in [("", "\n"), ("\u{feff}", "\r\n"), ("", "\r")] {
        let folder = Folder::with(&[("out", format!("{mark}{}", FILE.replace('\n', end)).as_bytes())]);
        folder.run("tallyprof merge out -o out.tally");
        assert_eq!(sums(&folder, "out.tally", "main"), [0, 14, 1].map(Some));
        assert_eq!(sums(&folder, "out.tally", "walk"), [7, 900, 90].map(Some));
        let right = [("/src/a.c", 10, 7), ("/src/a.c", 30, 600), ("/src/a.c", 31, 300), ("/src/b.h", 20, 7)];
        assert_eq!(lines(&folder, "out"), right.map(|(file, line, count)| (file.to_owned(), line, count)));
    }
}

#[test]
fn a_stored_baseline_gates() {
    let folder =
        Folder::with(&[("old", FILE.as_bytes()), ("new", FILE.replace("600 60", "700 60").as_bytes())]);
    folder.run("tallyprof diff old old --fail-above 1%");
    assert!(
        folder
            .exits("tallyprof diff old new --fail-above 1%", 3)
            .stdout
            .contains("walk (self_instructions) +11%")
    );
}

#[test]
fn damage_is_named_by_its_line() {
    for (old, new, status, message) in [
        ("fn=(3)\n*", "fn=(9)\n*", 1, "line 27"),
        ("600 60", "600 60 6", 1, "at most one for each event"),
        ("* -10", "* -30", 1, "a position is missing"),
        ("600 60", "18446744073709551615", 1, "more than 2^64"),
        ("totals: 914 91", "", 0, "cut short"),
    ] {
        Folder::with(&[("out", FILE.replace(old, new).as_bytes())]).says(
            "tallyprof report out",
            status,
            message,
        );
    }
}

#[test]
#[ignore = "needs Valgrind"]
fn both_tools_give_their_own_totals_and_the_same_lines() {
    let source = b"int fib(int n) {\n if (n < 2)\n  return n;\n return fib(n - 1) + fib(n - 2);\n}\nint main(void) { return fib(20) != 6765; }\n";
    let folder = Folder::with(&[("fib.c", source)]);
    folder.run(
        "cc -g fib.c -o fib; valgrind -q --tool=cachegrind --cache-sim=yes --cachegrind-out-file=cachegrind ./fib
        valgrind -q --tool=callgrind --cache-sim=yes --dump-instr=yes --collect-jumps=yes --callgrind-out-file=callgrind ./fib",
    );
    for (file, key) in [("cachegrind", "summary:"), ("callgrind", "totals:")] {
        let text = folder.read(file);
        let totals = text.lines().find_map(|line| line.strip_prefix(key)).unwrap();
        let events = text.lines().find_map(|line| line.strip_prefix("events:")).unwrap();
        for (event, total) in events.split_whitespace().zip(totals.split_whitespace()) {
            let metric =
                format!("callgrind_{}", event.to_lowercase()).replace("callgrind_ir", "instructions");
            let report = folder.report(&format!("{file} --view functions"));
            let sum: u64 =
                report.rows().iter().map(|row| row[format!("self_{metric}")]["sum"].as_u64().unwrap()).sum();
            assert_eq!(sum.to_string(), total, "{event} of {file}");
        }
    }
    // fib(20) makes 2 fib(21) - 1 calls.
    assert_eq!(
        [sums(&folder, "callgrind", "fib")[0], sums(&folder, "cachegrind", "fib")[0]],
        [Some(21_891), None]
    );
    let [by_cachegrind, by_callgrind] =
        ["cachegrind", "callgrind"].map(|file| lines(&folder, &format!("{file} --filter fib")));
    assert!(by_cachegrind.len() >= 4 && by_cachegrind == by_callgrind, "{by_cachegrind:?} {by_callgrind:?}");
}
