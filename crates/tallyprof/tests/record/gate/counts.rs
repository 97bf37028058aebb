//! What a gate on counts watches, and how many runs it takes.

use super::{blames, passes, row};
use crate::harness::{Folder, Report};

const GATE: &str = "compare --instructions --fail-above 1%";

fn pools() -> Folder {
    Folder::build(
        "cc -O2 -g -pthread contended.c -o old; cc -O2 -g -pthread -DROUNDS=10200 contended.c -o new",
    )
}

/// `small` has 0.3% of the instructions, and gets twice as many. `large` gets 2% more.
fn two_changes() -> Folder {
    let folder = Folder::build(":");
    let source = "#include \"spinner.h\"\nSPINNER(small) SPINNER(large) SPINNER(rest)\n\
                  int main(void) { small(SMALL); large(LARGE); rest(2000000); }";
    folder.write("p.c", source);
    folder.run(
        "cc p.c -DSMALL=10000 -DLARGE=1000000 -o old; cc p.c -DSMALL=20000 -DLARGE=1000000 -o small
         cc p.c -DSMALL=20000 -DLARGE=1020000 -o both",
    );
    folder
}

#[test]
fn counts_that_repeat_take_two_pairs_and_name_the_function_alone() {
    let folder = two_changes();
    let report = blames(&folder, &format!("{GATE} ./old ./both"), &["large"]);
    let large = row(&report, "function", "large", "self_instructions");
    assert_eq!([&large["old"]["max"], &large["new"]["min"], &report["old_runs"]], [3_000_002, 3_060_002, 2]);
    assert_eq!(passes(&folder, &format!("{GATE} ./old ./old"))["old_runs"], 2);
    passes(&folder, &format!("{GATE} ./both ./old"));
    passes(&folder, "compare --instructions --fail-above 2.1% ./old ./both");
}

#[test]
fn a_small_function_fails_only_a_limit_of_0_or_a_gate_that_names_it() {
    let folder = two_changes();
    passes(&folder, &format!("{GATE} --save-old a --save-new b ./old ./small"));
    blames(&folder, "diff a b --fail-above 0%", &["small"]);
    blames(&folder, "diff a b --fail-above 1% --filter small", &["small"]);
}

#[test]
fn a_filter_chooses_by_function_or_module_and_must_fit_something() {
    let folder = two_changes();
    blames(&folder, &format!("{GATE} --save-old a --save-new b --filter LARG ./old ./both"), &["large"]);
    blames(&folder, "diff a b --fail-above 1% --filter both", &["large"]);
    passes(&folder, "diff a b --fail-above 1% --filter rest");
    folder.says("tallyprof diff a b --fail-above 1% --filter larg3", 1, "larg3");
}

#[test]
fn the_lines_that_changed_are_named() {
    let folder = Folder::build(":");
    let source = |extra: &str| {
        format!(
            "volatile int sink;\nint main(void) {{\n{extra}for (int i = 0; i < 900000; i++) sink++;\n\
             for (int i = 0; i < 500000; i++) sink--;\n}}\n"
        )
    };
    folder.run("mkdir old new");
    folder.write("old/p.c", source(""));
    folder.write("new/p.c", source("\nfor (int i = 0; i < 100000; i++) sink ^= i;\n"));
    folder.run("cc -g old/p.c -o old/p; cc -g new/p.c -o new/p");
    let report = blames(&folder, &format!("{GATE} --save-old a --save-new b old/p new/p"), &["main"]);
    let [line] = &report["lines"].as_array().unwrap()[..] else { panic!("{}", report["lines"]) };
    assert_eq!([&line["line"], &line["old"]], [4, 0]);
    assert!(folder.outcome("tallyprof diff a b --fail-above 1%").stdout.contains("p.c:4"));
}

#[test]
fn a_pool_of_threads_never_fails_against_itself() {
    let folder = pools();
    for _ in 0..6 {
        let report = passes(&folder, "compare -r 1 --calls --fail-above 0% --fail-on calls ./old ./old");
        let differs = report.rows().iter().any(|row| row["metric"] == "calls" && row["change"] != 0.0);
        assert_eq!(report.warnings().contains("one run proves no change"), differs, "{report}");
        let is_exact = |row: &&serde_json::Value| row["name"] == "retry" && !row["low"].is_null();
        assert_eq!(report.rows().iter().find(is_exact), None);
    }
    passes(&folder, &format!("{GATE} --budget 5s ./old ./old"));
}

#[test]
fn a_change_in_a_pool_of_threads_is_found() {
    let report = blames(&pools(), &format!("{GATE} ./old ./new"), &["work"]);
    assert_eq!(row(&report, "function", "work", "self_instructions")["new"]["min"], 3000 * 30_602);
}

#[test]
fn counts_that_vary_take_more_runs() {
    let folder = Folder::build(":");
    // Each run takes the next of five amounts, and the new program 10% more of it.
    let source = r#"#include <stdio.h>
        #include "spinner.h"
        SPINNER(work)
        int main(int count, char **words) {
            FILE *log = fopen(words[0][2] == 'o' ? "old.log" : "new.log", "a");
            fputc('x', log);
            long turn = ftell(log) * (words[0][2] == 'o' ? 2 : 3) % 5;
            work((1000000 + 10000 * turn) * (words[0][2] == 'o' ? 100 : 110) / 100);
        }"#;
    folder.write("p.c", source);
    folder.run("cc p.c -o old; cp old new");
    let report = blames(&folder, &format!("{GATE} ./old ./new"), &["work"]);
    assert!((4..=16).contains(&report["old_runs"].as_u64().unwrap()), "{}", report["old_runs"]);
}

#[test]
fn a_watched_function_that_was_left_alone_is_named() {
    let folder = Folder::build(":");
    // One byte leaves no room for a jump, and an undefined opcode none for certainty.
    let source = r#"void tiny(void); void odd(void);
        __asm__(".text; .globl tiny, odd; .type tiny, @function; .type odd, @function; tiny: ret; .size tiny, 1;"
                "odd: xor %eax, %eax; jz 1f; .byte 0x0f, 0x04, 0x06, 0x07; 1: ret; .size odd, . - odd");
        int main(void) { for (int i = 0; i < CALLS; i++) tiny(), odd(); }"#;
    folder.write("p.c", source);
    folder.run("cc p.c -DCALLS=10 -o old; cc p.c -DCALLS=20 -o new");
    for (options, name) in [("--calls --fail-on calls", "tiny"), ("--instructions", "odd")] {
        let outcome =
            folder.outcome(&format!("tallyprof compare -r 1 {options} --fail-above 5% ./old ./new"));
        let warning = outcome.stderr.lines().find(|line| line.contains("not checked"));
        assert!(warning.is_some_and(|it| it.contains(name)), "{outcome}");
    }
}

#[test]
#[ignore = "needs qemu-user"]
fn emulated_counts_are_watched_with_no_option() {
    let folder = two_changes();
    folder.run("tallyprof record --emulate -o a ./old; tallyprof record --emulate -o b ./both");
    blames(&folder, "diff a b --fail-above 1%", &["large"]);
    blames(&folder, "diff a b --fail-above 1% --fail-on fetches", &["large"]);
    blames(&folder, "compare --emulate --fail-above 1% ./old ./both", &["large"]);
}
