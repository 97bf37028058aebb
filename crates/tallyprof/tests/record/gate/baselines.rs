//! A stored profile gives the same verdict elsewhere.

use super::{blamed, blames, passes, row, verdict};
use crate::harness::{Folder, Report};

/// From a deeper folder, with 40 kB more of environment.
fn elsewhere(folder: &Folder, options: &str, program: &str, output: &str) {
    folder.run(&format!(
        "mkdir -p a/much/longer/path; cp {program} a/much/longer/path/prog; cd a/much/longer/path
         for n in $(seq 400); do export SETTING_$n=$(printf %090d $n); done
         tallyprof record {options} -o ../../../../{output} $PWD/prog"
    ));
}

fn programs() -> Folder {
    Folder::build("cc -O2 environment.c -o prog; cc -O2 -DLENGTH=4800 environment.c -o longer")
}

fn folder_and_environment_change_no_verdict(options: &str) {
    let folder = programs();
    folder.run(&format!("tallyprof record {options} -o baseline ./prog"));
    elsewhere(&folder, options, "prog", "same");
    elsewhere(&folder, options, "longer", "worse");
    for limit in ["0%", "1%"] {
        passes(&folder, &format!("diff baseline same --fail-above {limit}"));
        passes(&folder, &format!("diff same baseline --fail-above {limit}"));
    }
    // What the program asks of the same C library is its doing.
    let report = verdict(&folder, "diff baseline worse --fail-above 1%");
    assert!(
        matches!(blamed(&report)[..], [name] if name.contains("strlen") || name.contains("libc")),
        "{report}"
    );
}

#[test]
fn in_another_folder_and_environment() {
    folder_and_environment_change_no_verdict("--instructions");
}

#[test]
#[ignore = "needs qemu-user"]
fn emulated_in_another_folder_and_environment() {
    folder_and_environment_change_no_verdict("--emulate");
}

#[test]
fn other_routines_of_the_c_library_are_not_the_programs_fault() {
    let folder = programs();
    folder.run(
        "sed 's/work(100000)/work(105000)/' environment.c > more.c; cc -O2 more.c -o more
         tallyprof record --instructions -o baseline ./prog
         export GLIBC_TUNABLES=glibc.cpu.hwcaps=-AVX2,-AVX512VL,-AVX512BW,-AVX2_Usable
         tallyprof record --instructions -o same ./prog; tallyprof record --instructions -o worse ./more",
    );
    let report = passes(&folder, "diff baseline same --fail-above 1%");
    assert!(
        report.warnings().contains("C library or its choice of routines differs"),
        "{}",
        report.warnings()
    );
    assert_eq!(row(&report, "run", "without_system_libraries", "executed_instructions")["change"], 0.0);
    blames(&folder, "diff baseline worse --fail-above 1%", &["work"]);
}
