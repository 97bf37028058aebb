//! Every language, with every allocator.

use super::{KINDS, LEAKED_BY_KINDS, assert_leaks_only, assert_sites, built, sum};
use crate::harness::{Folder, USUAL};

const SHARED: [&str; 3] = ["-ljemalloc", "-ltcmalloc_minimal", "-lmimalloc -DABORTS=1"];
const LINKED_IN: [&str; 2] = ["-l:libjemalloc_pic.a -lstdc++ -lm", "-l:libtcmalloc_minimal.a -lstdc++ -lm"];

fn assert_no_mappings(folder: &Folder) {
    let heap = folder.view("heap");
    assert_eq!(heap["mappings"].as_array().unwrap().len(), 0, "{}", heap["mappings"]);
}

fn assert_cpp(flags: &str, options: &str) {
    let folder =
        Folder::build(&format!("g++ -std=c++17 -g -pthread heap.cpp -o prog -Wl,--no-as-needed {flags}"));
    folder.record(USUAL, &format!("--heap {options} ./prog"));
    let expected = [
        ("leaks", [1, 4, 4, 4]),
        ("forms", [4, 1536, 0, 0]),
        ("pushes", [11, 8188, 6144, 0]),
        ("afterwards", [1, 48, 0, 0]),
    ];
    assert_sites(&folder, &expected);
    assert_leaks_only(&folder, 4);
    assert_no_mappings(&folder);
    let folded = folder.run("tallyprof export --to folded --metric allocations");
    assert!(
        folded.lines().all(|line| !line.rsplit(';').next().unwrap().contains("operator new")),
        "{folded}"
    );
}

fn assert_rust(folder: &Folder) {
    folder.record(USUAL, "--heap ./prog");
    let expected = [
        ("leaks", [1, 800, 800, 800]),
        ("pushes", [11, 65_504, 32_768, 0]),
        ("zeros", [1, 1000, 0, 0]),
        ("aligns", [1, 256, 0, 0]),
    ];
    assert_sites(folder, &expected);
    assert_leaks_only(folder, 800);
    assert_no_mappings(folder);
}

#[test]
#[ignore = "needs g++"]
fn cpp() {
    ["-O0", "-O2", "-O2 -static-libstdc++"].into_iter().for_each(|flags| assert_cpp(flags, ""));
}

#[test]
#[ignore = "needs g++, jemalloc, tcmalloc and mimalloc"]
fn cpp_with_other_allocators() {
    SHARED.iter().chain(&LINKED_IN).for_each(|library| assert_cpp(&format!("-O2 {library}"), ""));
    assert_cpp("-O2 -ljemalloc", "--instructions");
    assert_cpp(&format!("-O2 {}", LINKED_IN[0]), "--calls");
}

#[test]
#[ignore = "needs jemalloc, tcmalloc and mimalloc"]
fn c_with_other_allocators() {
    let folder = built("-O2");
    for library in SHARED.iter().chain(&LINKED_IN) {
        folder.run(&format!("cc -g -O2 -pthread heap.c -o prog -Wl,--no-as-needed {library} -ldl"));
        folder.record(USUAL, "--heap ./prog kinds");
        assert_sites(&folder, &KINDS);
        assert_leaks_only(&folder, LEAKED_BY_KINDS);
        folder.record(USUAL, "--heap ./prog threads");
        assert_sites(&folder, &[("fills", [80_000, 3_200_000, 3_200_000, 0])]);
        assert_no_mappings(&folder);
    }
}

#[test]
#[ignore = "needs g++, jemalloc and tcmalloc"]
fn objects_are_those_of_any_operator_new() {
    for library in &SHARED[..2] {
        let folder =
            Folder::build(&format!("tallyprof instrument g++ -std=c++17 -g -O2 heap.cpp -o prog {library}"));
        let recording = folder.record(USUAL, "sh -c ./prog");
        assert!(!recording.warnings().contains("operator new"), "{recording}");
        assert_eq!(folder.figure("objects", "pushes", "allocations/sum"), Some(11));
    }
}

#[test]
#[ignore = "needs gfortran and jemalloc"]
fn fortran() {
    for library in ["", SHARED[0]] {
        let folder = Folder::build(&format!("gfortran -g heap.f90 -o prog {library}"));
        folder.record(USUAL, "--heap ./prog");
        // The library keeps 40 bytes for `random_number`.
        assert_sites(&folder, &[("fills", [11, 800_040, 80_040, 0]), ("leaks", [1, 400, 400, 400])]);
        assert_leaks_only(&folder, 400);
    }
}

#[test]
fn rust() {
    for flags in ["-g", "-g -O"] {
        assert_rust(&Folder::build(&format!("rustc {flags} global_allocator/main.rs -o prog")));
    }
    let folder = Folder::build("rustc -O global_allocator/main.rs -o prog");
    folder.record(USUAL, "--heap ./prog");
    assert_eq!(sum(&folder.view("heap"), "pushes", "allocations"), 11);
    folder.record(USUAL, "--heap ./prog with-a-backtrace");
    assert_leaks_only(&folder, 800);
}

#[test]
#[ignore = "needs make, and the crates tikv-jemallocator and mimalloc"]
fn rust_with_a_global_allocator() {
    let folder = Folder::build("cd global_allocator; cp Cargo.toml.in Cargo.toml");
    for feature in ["mimalloc", "jemalloc"] {
        folder.run(&format!(
            "cd global_allocator; CARGO_TARGET_DIR=$PWD/target cargo build -q --release --features {feature}; cp target/release/prog .."
        ));
        assert_rust(&folder);
    }
}
