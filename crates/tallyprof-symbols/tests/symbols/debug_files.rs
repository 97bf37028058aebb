//! Debugging information that is compressed, or kept outside the binary.

use crate::workshop::{SHAPES, Workshop, assert_one_problem, name_at};

const SPLIT_OFF: &str = "objcopy --only-keep-debug app app.debug; strip app";

/// A stripped `app` with its `app.debug`, and the address of the inlined code.
fn stripped(flags: &str) -> (Workshop, u64) {
    let workshop = Workshop::shapes(&format!("cc -g {flags}"));
    let in_inner = workshop.address("app", "in_inner");
    workshop.run(SPLIT_OFF);
    (workshop, in_inner)
}

#[test]
fn a_debug_file_is_found_by_build_id() {
    let (workshop, in_inner) = stripped("-Wl,--build-id=0xabcdef01");
    workshop.run("mkdir -p store/.build-id/ab; mv app.debug store/.build-id/ab/cdef01.debug");
    assert!(name_at(&workshop.open("app"), in_inner).starts_with("app+0x"));
    workshop
        .assert_full_frames(&workshop.open("app").with_debug_folders(vec![workshop.path("store")]), in_inner);
}

#[test]
fn a_debug_link_is_followed_to_each_place() {
    let (workshop, in_inner) = stripped("-Wl,--build-id=none");
    workshop.run("objcopy --add-gnu-debuglink=app.debug app; mv app.debug kept");
    for folder in [".", ".debug", "store", "store/$(pwd -P)"] {
        workshop.run(&format!("mkdir -p {folder}; cp kept {folder}/app.debug"));
        let binary = workshop.open("app").with_debug_folders(vec![workshop.path("store")]);
        workshop.assert_full_frames(&binary, in_inner);
        workshop.run(&format!("rm {folder}/app.debug"));
    }
}

#[test]
fn a_debug_file_of_another_build_is_refused() {
    for flags in ["-Wl,--build-id=none", "-Wl,--build-id=sha1"] {
        let (workshop, in_inner) = stripped(flags);
        workshop
            .run(&format!("objcopy --add-gnu-debuglink=app.debug app; cc -g {flags} {SHAPES} -o app.debug"));
        let binary = workshop.open("app");
        assert!(name_at(&binary, in_inner).starts_with("app+0x"));
        assert_one_problem(&binary, "does not match");
    }
}

fn assert_compression_is_read(codec: &str) {
    let workshop = Workshop::shapes("cc -g");
    workshop.run(&format!("objcopy --compress-debug-sections={codec} app small"));
    let size = |name| workshop.path(name).metadata().unwrap().len();
    assert!(size("small") < size("app"));
    workshop.assert_full_frames(&workshop.open("small"), workshop.address("app", "in_inner"));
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
        let workshop = Workshop::shapes(&format!("cc -gdwarf-{version} -gsplit-dwarf"));
        let in_inner = workshop.address("app", "in_inner");
        workshop.assert_full_frames(&workshop.open("app"), in_inner);

        workshop.run("mkdir store; mv *.dwo store");
        let binary = workshop.open("app").with_debug_folders(vec![workshop.path("store")]);
        workshop.assert_full_frames(&binary, in_inner);

        let binary = workshop.open("app");
        assert_eq!(binary.frames_at(in_inner).len(), 1);
        assert_eq!(binary.function(binary.entry_at(in_inner).unwrap()).path, None);
        assert_one_problem(&binary, "shapes.dwo");
    }
}

#[test]
#[ignore = "needs dwp"]
fn a_dwp_package_is_read() {
    let workshop = Workshop::shapes("cc -gdwarf-4 -gsplit-dwarf");
    workshop.run("dwp -o app.dwp *.dwo; rm *.dwo");
    workshop.assert_full_frames(&workshop.open("app"), workshop.address("app", "in_inner"));
}

#[test]
#[ignore = "needs dwz"]
fn a_dwz_supplement_is_read_or_missed_aloud() {
    for flags in ["", "--dwarf-5"] {
        let workshop = Workshop::shapes("cc -g");
        let in_inner = workshop.address("app", "in_inner");
        workshop.run(&format!("cp app twin; dwz {flags} -m common.debug app twin"));
        workshop.assert_full_frames(&workshop.open("app"), in_inner);

        workshop.run("rm common.debug");
        let binary = workshop.open("app");
        assert_eq!(name_at(&binary, in_inner), "outer");
        assert_one_problem(&binary, "common.debug");
    }
}
