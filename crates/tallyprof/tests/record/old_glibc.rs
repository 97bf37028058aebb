//! The core tests again, with their programs built for and run with older releases of glibc.

use std::process::Command;

use crate::harness::{Folder, SYSROOT, USUAL};

const CORE_TESTS: [&str; 9] = [
    "record::harm::",
    "record::cases::cc::",
    "record::children::a_child_without",
    "record::calls::a_library_that_starts",
    "record::calls::libraries_are_patched",
    "record::calls::threads_children",
    "record::hooks::calls_before_and_after",
    "record::hooks::a_library_keeps",
    "record::sampling::system_calls",
];

/// `.ci/run` installs them where any user can read them.
fn assert_core_tests_pass(release: &str) {
    let roots = std::env::var("TALLYPROF_TEST_GLIBCS").expect("TALLYPROF_TEST_GLIBCS names their folder");
    let mut tests = Command::new(std::env::current_exe().unwrap());
    tests.env(SYSROOT, format!("{roots}/{release}")).env("GLIBC_RELEASE", release);
    let output = tests.arg("old_glibc::programs_run_with").args(CORE_TESTS).output().unwrap();
    let said = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success(), "{said}");
    assert!(CORE_TESTS.iter().all(|test| said.contains(&format!("test {test}"))), "{said}");
}

#[test]
fn programs_run_with_the_glibc_that_is_meant() {
    let folder = Folder::build("cc glibc_release.c -o prog");
    let systems = || folder.run("getconf GNU_LIBC_VERSION").replace("glibc", "");
    let meant = std::env::var("GLIBC_RELEASE").unwrap_or_else(|_| systems());
    let recording = folder.record(USUAL, "--calls ./prog");
    assert_eq!(recording.stdout.trim(), meant.trim());
    recording.assert_calls(&[("main", 1)]);
}

#[test]
#[ignore = "needs conda-forge's glibc 2.28"]
fn release_2_28() {
    assert_core_tests_pass("2.28");
}

#[test]
#[ignore = "needs conda-forge's glibc 2.34"]
fn release_2_34() {
    assert_core_tests_pass("2.34");
}
