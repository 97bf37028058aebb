//! Linkage stubs, imports and their callers.

use crate::binaries::{SHAPES, hex, name_at, names};
use crate::folder::Folder;

const LAYOUTS: [&str; 4] = ["", "-no-pie -fno-pie", "-Wl,-z,now", "-fcf-protection -Wl,-z,ibtplt"];
const HOOKS: [&str; 2] = ["mcount", "__fentry__"];

#[test]
fn stubs_are_named_as_objdump_names_them() {
    for flags in LAYOUTS {
        let folder = Folder::shapes(&format!("cc {flags}"));
        let binary = folder.open("app");
        let listing = folder.run("objdump -d app");
        let stubs: Vec<_> = listing.lines().filter(|line| line.ends_with("@plt>:")).collect();
        assert!(stubs.len() >= 2);
        for line in stubs {
            let (address, name) = line.trim_end_matches(">:").split_once(" <").unwrap();
            assert_eq!(name_at(&binary, hex(address) + 5), name, "{flags}");
            assert!(!binary.entries().contains(&hex(address)));
        }
    }
}

#[test]
fn the_stub_that_leads_to_the_loader_has_a_name_too() {
    for flags in LAYOUTS {
        let binary = Folder::shapes(&format!("cc {flags}")).open("app");
        let table = binary.sections().into_iter().find(|it| it.name == ".plt").unwrap();
        assert_eq!(name_at(&binary, table.addresses.start + 6), "_dl_runtime_resolve@plt", "{flags}");
    }
}

#[test]
fn a_static_programs_stubs_are_named_by_their_resolvers() {
    let folder = Folder::shapes("cc -static");
    let listing = folder.run("objdump -d --no-show-raw-insn --disassemble=main app");
    let last_call = listing.rsplit("call ").next().unwrap().split_whitespace().next().unwrap();
    let binary = folder.open("app");
    assert_eq!(name_at(&binary, hex(last_call)), "strlen@plt");
    assert_eq!(binary.interpreter(), None);
}

fn assert_hooked_functions(compiler: &str, flags: &str) {
    let folder = Folder::build("");
    let others = SHAPES.replace("left/util.c", "hooked.o");
    folder.run(&format!(
        "{compiler} {flags} -pg -c left/util.c -o hooked.o; {compiler} {flags} {others} -o app"
    ));
    let binary = folder.open("app");
    assert_eq!(names(&binary, binary.callers_of_imports(&HOOKS)), ["left", "twin"], "{flags}");
    let is_static = flags == "-static";
    assert_eq!((binary.imports_any(&HOOKS), binary.defines_any(&HOOKS)), (!is_static, is_static));
    assert!(!binary.imports_any(&["mcoun", "main"]));
}

#[test]
fn callers_of_mcount_are_the_functions_compiled_with_pg() {
    for flags in LAYOUTS.into_iter().chain(["-mfentry", "-static"]) {
        assert_hooked_functions("cc", flags);
    }
}

#[test]
#[ignore = "needs clang and lld"]
fn callers_are_found_through_llds_stubs() {
    for flags in ["", "-fcf-protection -Wl,-z,force-ibt"] {
        assert_hooked_functions("clang -fuse-ld=lld", flags);
    }
}
