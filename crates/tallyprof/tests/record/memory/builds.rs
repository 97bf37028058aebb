//! The ways in which people build programs.

use super::counts::assert_rust;
use super::{INSTRUMENT, Objects, build};
use crate::harness::{Folder, USUAL};

const LIBRARY_COUNTS: [(&str, u64, u64, &str); 2] =
    [("library_count", 10, 0, "2"), ("use_library", 0, 10, "4")];
const CALLER: &str = "echo 'void use_library(void); int main(void) { use_library(); return 0; }' > caller.c";

#[test]
fn a_library_counts_whether_it_is_linked_or_loaded_by_a_plain_program() {
    let folder = Folder::build(&format!(
        "{INSTRUMENT} cc -O2 -fPIC -c data_library.c; {INSTRUMENT} cc -shared -Wl,-z,defs data_library.o -o libdata.so
         cc -DHOST data_library.c -ldl -o host; {CALLER}
         {INSTRUMENT} cc -std=c89 -pedantic-errors caller.c ./libdata.so -o linked; ./host; ./linked"
    ));
    Objects::record(&folder, "./linked").assert(1, &LIBRARY_COUNTS);
    Objects::record(&folder, "./host").assert(2, &LIBRARY_COUNTS);
    Objects::record(&folder, "sh -c './host; ./linked'").assert(3, &LIBRARY_COUNTS);
}

#[test]
#[ignore = "needs make, cmake, clang and lld"]
fn make_and_cmake() {
    let folder = Folder::build(&format!(
        r#"{CALLER}
        printf 'caller: caller.o data_library.o\n' > Makefile; make CC="{INSTRUMENT} gcc" CFLAGS='-O2 -MD'
        printf 'again: caller.o data_library.o\n\t$(CC) -Wl,--dependency-file=link.d caller.o data_library.o -o again\n-include link.d\n' > again.mk
        make -f again.mk CC="{INSTRUMENT} gcc"; grep -q caller.o link.d; make -q -f again.mk
        printf 'cmake_minimum_required(VERSION 3.16)\nproject(p C)\nadd_library(data SHARED data_library.c)
            add_executable(prog caller.c)\ntarget_link_libraries(prog data)\n' > CMakeLists.txt
        for cc in gcc clang; do CC="{INSTRUMENT} $cc" LDFLAGS=-fuse-ld=lld cmake -B by-$cc; cmake --build by-$cc; done"#
    ));
    for program in ["./caller", "by-gcc/prog", "by-clang/prog"] {
        Objects::record(&folder, program).assert(1, &LIBRARY_COUNTS);
    }
}

#[test]
fn cargo_keeps_instrumented_builds_apart_and_the_users_flags_in_force() {
    let folder = Folder::build(
        r#"mkdir src .cargo; cp data_counts.rs src/main.rs
        printf '[package]\nname = "demo"\nedition = "2024"\n[workspace]\n' > Cargo.toml
        printf '[build]\nrustflags = ["--cfg=mine"]\ntarget-dir = "out"\n' > .cargo/config.toml
        printf '/// ```\n/// demo::clear(&mut 1);\n/// ```\n#[inline(never)] pub fn clear(it: &mut u8) { *it = 0 }' > src/lib.rs
        echo 'fn main() { assert!(std::env::var_os("CARGO_CFG_MINE").is_some()) }' > build.rs"#,
    );
    let cargo = |wrapper: &str| {
        folder.run(&format!("unset RUSTFLAGS CARGO_ENCODED_RUSTFLAGS CARGO_TARGET_DIR; {wrapper} cargo build --release --offline"))
    };
    cargo("");
    cargo(INSTRUMENT);
    assert_rust(&Objects::record(&folder, "out/release/demo"), "demo");
    assert!(
        folder.run(&format!("unset RUSTFLAGS; {INSTRUMENT} cargo test --doc --offline")).contains("1 passed")
    );
    cargo("");
    assert!(Objects::record(&folder, "out/release/demo").rows.is_empty());
}

#[test]
fn a_rust_that_is_too_old_gets_an_error_with_the_least_version() {
    let folder = Folder::build(
        r#"printf '#!/bin/sh\necho "rustc 1.75.0"; echo "LLVM version: 17.0.6"' > rustc; chmod +x rustc"#,
    );
    let outcome = folder.outcome(&format!("{INSTRUMENT} ./rustc data_counts.rs"));
    outcome.says(1, "rustc 1.75.0 has LLVM 17").says(1, "Rust 1.78 or");
}

#[test]
#[ignore = "needs Rust 1.85 in target/rust-1.85"]
fn an_older_rust_counts_as_well() {
    let bin = concat!(env!("CARGO_MANIFEST_DIR"), "/../../target/rust-1.85/bin");
    let folder = Folder::build(&format!(
        r#"mkdir src; cp data_counts.rs src/main.rs
        printf '[package]\nname = "demo"\nedition = "2024"\n[workspace]\n' > Cargo.toml
        RUSTC='{bin}/rustc' RUSTFLAGS=-Ctarget-cpu=native {INSTRUMENT} '{bin}/cargo' build --release --offline --target-dir out"#
    ));
    assert_rust(&Objects::record(&folder, "out/release/demo"), "demo");
}

#[test]
fn a_build_that_cannot_count_says_so() {
    let folder = Folder::build(&format!("cc -c only_main.c; {INSTRUMENT} cc only_main.o -o prog"));
    folder.record(USUAL, "./prog").assert_warns("no access to memory was seen");
    build("cc -static -pthread data_counts.c").record(USUAL, "./prog").assert_warns("accesses");
    for (command, message) in [
        ("ls", "ls is not gcc"),
        ("no-such-cc a.c", "cannot run no-such-cc"),
        ("cc -fsanitize=undefined,address only_main.c", "cannot be combined"),
    ] {
        folder.says(&format!("{INSTRUMENT} {command}"), 1, message);
    }
}
