//! Debugging information that is compressed, or kept outside the binary.

use crate::binaries::{SHAPES, assert_one_problem, name_at};
use crate::folder::Folder;

const SPLIT_OFF: &str = "objcopy --only-keep-debug app app.debug; strip app";

/// A stripped `app` with its `app.debug`, and the address of the inlined code.
fn stripped(flags: &str) -> (Folder, u64) {
    let folder = Folder::shapes(&format!("cc -g {flags}"));
    let in_inner = folder.address("app", "in_inner");
    folder.run(SPLIT_OFF);
    (folder, in_inner)
}

#[test]
fn a_debug_file_is_found_by_build_id() {
    let (folder, in_inner) = stripped("-Wl,--build-id=0xabcdef01");
    folder.run("mkdir -p store/.build-id/ab; mv app.debug store/.build-id/ab/cdef01.debug");
    assert!(name_at(&folder.open("app"), in_inner).starts_with("app+0x"));
    folder.assert_full_frames(&folder.open("app").with_debug_folders(vec![folder.path("store")]), in_inner);
}

#[test]
fn a_debug_link_is_followed_to_each_place() {
    let (folder, in_inner) = stripped("-Wl,--build-id=none");
    folder.run("objcopy --add-gnu-debuglink=app.debug app; mv app.debug kept");
    for place in [".", ".debug", "store", "store/$(pwd -P)"] {
        folder.run(&format!("mkdir -p {place}; cp kept {place}/app.debug"));
        let binary = folder.open("app").with_debug_folders(vec![folder.path("store")]);
        folder.assert_full_frames(&binary, in_inner);
        folder.run(&format!("rm {place}/app.debug"));
    }
}

#[test]
fn a_debug_file_of_another_build_is_refused() {
    for flags in ["-Wl,--build-id=none", "-Wl,--build-id=sha1"] {
        let (folder, in_inner) = stripped(flags);
        folder
            .run(&format!("objcopy --add-gnu-debuglink=app.debug app; cc -g {flags} {SHAPES} -o app.debug"));
        let binary = folder.open("app");
        assert!(name_at(&binary, in_inner).starts_with("app+0x"));
        assert_one_problem(&binary, "does not match");
    }
}

#[test]
#[ignore = "needs xz"]
fn embedded_symbols_name_a_stripped_program() {
    let (folder, in_inner) = stripped("");
    folder.run(
        "objcopy --strip-debug app.debug symbols; xz symbols; objcopy --add-section .gnu_debugdata=symbols.xz app named
        head -c 200 symbols.xz >cut; objcopy --add-section .gnu_debugdata=cut app damaged",
    );
    let named = name_at(&folder.open("named"), in_inner);
    folder.run("objcopy --add-gnu-debuglink=app.debug app");
    assert!(!named.contains("+0x") && named == name_at(&folder.open("app"), in_inner), "{named}");
    let damaged = folder.open("damaged");
    assert!(name_at(&damaged, in_inner).starts_with("damaged+0x"));
    assert_one_problem(&damaged, ".gnu_debugdata");
}

fn assert_compression_is_read(codec: &str) {
    let folder = Folder::shapes("cc -g");
    folder.run(&format!("objcopy --compress-debug-sections={codec} app small"));
    let size = |name| folder.path(name).metadata().unwrap().len();
    assert!(size("small") < size("app"));
    folder.assert_full_frames(&folder.open("small"), folder.address("app", "in_inner"));
}

#[test]
fn zlib_sections_are_read() {
    assert_compression_is_read("zlib-gabi");
    assert_compression_is_read("zlib-gnu");
}

#[test]
#[ignore = "needs binutils with zstd"]
fn zstd_sections_are_read() {
    assert_compression_is_read("zstd");
}

#[test]
fn dwo_files_are_found_or_missed_aloud() {
    for version in [4, 5] {
        let folder = Folder::shapes(&format!("cc -gdwarf-{version} -gsplit-dwarf"));
        let in_inner = folder.address("app", "in_inner");
        folder.assert_full_frames(&folder.open("app"), in_inner);

        folder.run("mkdir store; mv *.dwo store");
        let binary = folder.open("app").with_debug_folders(vec![folder.path("store")]);
        folder.assert_full_frames(&binary, in_inner);

        let binary = folder.open("app");
        assert_eq!(binary.frames_at(in_inner).len(), 1);
        assert_eq!(binary.function(binary.entry_at(in_inner).unwrap()).path, None);
        assert_one_problem(&binary, "shapes.dwo");
    }
}

#[test]
#[ignore = "needs dwp"]
fn a_dwp_package_is_read() {
    let folder = Folder::shapes("cc -gdwarf-4 -gsplit-dwarf");
    folder.run("dwp -o app.dwp *.dwo; rm *.dwo");
    folder.assert_full_frames(&folder.open("app"), folder.address("app", "in_inner"));
}

#[test]
#[ignore = "needs dwz"]
fn a_dwz_supplement_is_read_or_missed_aloud() {
    for flags in ["", "--dwarf-5"] {
        let folder = Folder::shapes("cc -g");
        let in_inner = folder.address("app", "in_inner");
        folder.run(&format!("cp app twin; dwz {flags} -m common.debug app twin"));
        folder.assert_full_frames(&folder.open("app"), in_inner);

        folder.run("rm common.debug");
        let binary = folder.open("app");
        assert_eq!(name_at(&binary, in_inner), "outer");
        assert_one_problem(&binary, "common.debug");
    }
}
