//! The names that each language's compiler leads to.

use tallyprof_symbols::{Binary, Function};

use crate::binaries::name_at;
use crate::folder::Folder;

fn find(binary: &Binary, name: &str) -> (u64, Function) {
    let mut functions = binary.entries().into_iter().map(|entry| (entry, binary.function(entry)));
    functions.find(|(_, function)| function.name == name).unwrap_or_else(|| panic!("no {name}"))
}

fn inlined_at(binary: &Binary, address: u64) -> Vec<String> {
    binary.frames_at(address).into_iter().filter_map(|frame| Some(frame.inlined?.name)).collect()
}

#[test]
fn rust_names_have_no_hashes() {
    let folder = Folder::build("");
    for flags in ["", "-Csymbol-mangling-version=v0", "-Csplit-debuginfo=packed"] {
        folder.run(&format!("rustc -g -O {flags} names.rs -o app"));
        let binary = folder.open("app");
        let (entry, run) = find(&binary, "names::engine::run");
        assert_eq!(run.file_key, "names.rs");
        let mut code = (entry..).take_while(|&address| binary.entry_at(address) == Some(entry));
        assert!(
            code.any(|address| inlined_at(&binary, address).starts_with(&["names::engine::spark".into()])),
            "{flags}"
        );
        assert_eq!(binary.problems(), [""; 0]);
    }
}

#[test]
#[ignore = "needs g++ and clang"]
fn cpp_names_are_qualified() {
    let folder = Folder::build("");
    // g++ gives no linkage name to a function that is local to its file.
    for (compiler, hidden) in [("g++", "geometry::hidden"), ("clang++", "geometry::hidden()")] {
        folder.run(&format!("{compiler} -g -O1 names.cpp -o app"));
        let binary = folder.open("app");
        let in_touch = folder.address("app", "in_touch");
        assert_eq!(name_at(&binary, in_touch), "geometry::Grid::area(int) const");
        assert_eq!(inlined_at(&binary, in_touch), ["geometry::Grid::touch(int) const"]);
        assert_eq!(inlined_at(&binary, folder.address("app", "in_hidden")), [hidden]);
    }
}

#[test]
#[ignore = "needs gfortran"]
fn fortran_procedures_and_openmp_bodies_have_their_file() {
    let folder = Folder::build("gfortran -g -fopenmp names.f90 -o app");
    let binary = folder.open("app");
    for name in ["grid::refine", "grid::refine._omp_fn.0", "solve_", "MAIN__"] {
        assert_eq!(find(&binary, name).1.file_key, "names.f90");
    }
}
