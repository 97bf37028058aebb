//! Programs in C++, Fortran and Rust.

use crate::harness::{Folder, USUAL};

#[test]
#[ignore = "needs g++ and clang++"]
fn cpp() {
    for compiler in ["g++", "clang++"] {
        let recording = Folder::build(&format!("{compiler} -pg shapes.cpp -o prog")).record(USUAL, "./prog");
        assert_eq!(recording.stdout, "4000 10 40\n");
        recording.assert_calls(&[("geometry::Square::area() const", 1000), ("fail(int)", 40)]);
    }
}

#[test]
#[ignore = "needs gfortran"]
fn fortran() {
    let recording = Folder::build("gfortran -pg grid.f90 -o prog").record(USUAL, "./prog");
    assert_eq!(recording.stdout, "100\n");
    recording.assert_calls(&[("grid::relax", 300)]);
}

#[test]
fn rust() {
    let recording = Folder::build("rustc --edition 2024 -g primes.rs -o prog").record(USUAL, "./prog");
    assert_eq!(recording.stdout, "17984 5\n");
    assert!(recording.ms("primes::is_prime", "total_ns") > recording.ms("primes::main", "total_ns") / 2.0);
}
