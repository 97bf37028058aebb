//! Which function an address belongs to, and how it is named and keyed.

use tallyprof_symbols::{Binary, SourceFrame};

use crate::binaries::{SHAPES, hex, name_at, names};
use crate::folder::Folder;

fn assert_full_frames(compiler: &str) {
    let folder = Folder::shapes(compiler);
    folder.assert_full_frames(&folder.open("app"), folder.address("app", "in_inner"));
}

#[test]
fn inlined_frames_have_names_files_and_lines() {
    for flags in ["-gdwarf-3", "-gdwarf-4", "-gdwarf-5", "-g -gdwarf64", "-g -flto", "-g -no-pie", "-g -gz"] {
        assert_full_frames(&format!("cc {flags}"));
    }
}

#[test]
#[ignore = "needs clang and lld"]
fn clang_and_lld_give_the_same_frames() {
    for flags in ["-gdwarf-4", "-gdwarf-5", "-g -gsplit-dwarf", "-g -ffunction-sections -Wl,--gc-sections"] {
        assert_full_frames(&format!("clang -fuse-ld=lld {flags}"));
    }
}

#[test]
fn cold_parts_go_to_the_twin_in_their_own_file() {
    let folder = Folder::shapes("cc -g");
    let binary = folder.open("app");
    assert_eq!(folder.run("nm app").matches(" twin.cold").count(), 2);
    for side in ["left", "right"] {
        let twin =
            binary.function(binary.entry_at(folder.address("app", &format!("in_{side}_cold"))).unwrap());
        assert_eq!((twin.name.as_str(), twin.file_key), ("twin", format!("{side}/util.c")));
        assert_eq!(binary.function(folder.address("app", side)).file_key, "util.c");
    }
    let mut all = names(&binary, binary.entries());
    all.retain(|name| !name.starts_with('_') && !name.ends_with("_clones") && name != "frame_dummy");
    assert_eq!(all, ["complain", "left", "main", "outer", "public_name", "right", "twin", "twin"]);
}

#[test]
fn link_time_optimisation_keeps_names_and_keys() {
    let folder = Folder::shapes("cc -g -flto -flto-partition=max");
    assert!(folder.run("nm app").contains("twin.lto_priv."));
    let binary = folder.open("app");
    let twin = binary.function(binary.entry_at(folder.address("app", "in_right_cold")).unwrap());
    assert_eq!([twin.name, twin.file_key], ["twin", "right/util.c"]);
}

#[test]
fn without_dwarf_only_local_functions_have_a_file() {
    let folder = Folder::shapes("cc");
    let binary = folder.open("app");
    assert_eq!(binary.function(folder.address("app", "twin")).path.as_deref(), Some("util.c"));
    let main = binary.function(folder.address("app", "main"));
    assert_eq!((main.path, main.file_key.as_str()), (None, ""));
    assert_eq!(binary.frames_at(folder.address("app", "in_inner")), [SourceFrame::default()]);
}

#[test]
fn stripped_code_is_not_given_to_an_exported_neighbour() {
    let folder = Folder::shapes("cc -shared -fPIC");
    folder.run("strip app -o lib.so");
    let binary = folder.open("lib.so");
    let twin = folder.address("app", "twin");
    assert_eq!(name_at(&binary, twin + 1), format!("lib.so+{twin:#x}"));
    assert!(!binary.function(twin).named);
    assert!(binary.entries().contains(&twin));
    assert_eq!(name_at(&binary, folder.address("app", "left") + 1), "left");
}

#[test]
fn symbols_without_sizes_stop_at_unwinding_entries() {
    let folder = Folder::build("cc labels.s -o app");
    let (binary, main) = (folder.open("app"), folder.address("app", "main"));
    let nameless = format!("app+{:#x}", main + 7);
    let found: Vec<_> = (main..main + 9).map(|address| name_at(&binary, address)).collect();
    assert_eq!(found, ["main", "main", "?", "?", "bare", "bare", "bare", &nameless, &nameless]);
    let entries = binary.entries().into_iter().filter(|entry| (main..main + 11).contains(entry));
    assert_eq!(entries.map(|entry| entry - main).collect::<Vec<_>>(), [0, 4, 7, 10]);
}

#[test]
fn discarded_code_does_not_claim_addresses() {
    let folder = Folder::build("");
    // Its records say that it starts at 0, and it is long enough to cover all the live code.
    folder.run(r#"echo 'void unused(void) { __asm__(".skip 65536"); }' > unused.c"#);
    folder.run(&format!("cc -g -O2 -ffunction-sections -Wl,--gc-sections unused.c {SHAPES} -o app"));
    let binary = folder.open("app");
    folder.assert_full_frames(&binary, folder.address("app", "in_inner"));
    assert_eq!(binary.frames_at(folder.address("app", "_start")), [SourceFrame::default()]);
}

#[test]
fn the_c_library_goes_by_its_public_names() {
    let folder = Folder::build("");
    let path = folder.run("cc -print-file-name=libc.so.6");
    let binary = Binary::open(path.trim().as_ref()).unwrap();
    let listing = folder.run(&format!("nm -D {path}"));
    for name in ["malloc", "free", "read", "clock_gettime", "puts", "raise", "open", "pthread_mutex_lock"] {
        let line = listing.lines().find(|line| line.contains(&format!(" {name}@@"))).unwrap();
        assert_eq!(name_at(&binary, hex(&line[..16]) + 1), name);
    }
}

#[test]
fn identity_is_the_build_id_or_follows_the_code() {
    let folder = Folder::shapes("cc -Wl,--build-id=0x0123abcd");
    assert_eq!(folder.open("app").identity(), "0123abcd");
    folder.run(&format!(
        "for n in 1 2; do cc -O$n -Wl,--build-id=none {SHAPES} -o app$n; done; strip app1 -o bare"
    ));
    assert_eq!(folder.open("app1").build_id(), None);
    assert_eq!(folder.open("app1").identity(), folder.open("bare").identity());
    assert_ne!(folder.open("app1").identity(), folder.open("app2").identity());
}

#[test]
fn offsets_of_code_become_addresses() {
    let folder = Folder::shapes("cc -no-pie");
    let listing = folder.run("objdump -dF app");
    let offset = listing.split("<main> (File Offset: 0x").nth(1).unwrap().split(')').next().unwrap();
    let binary = folder.open("app");
    assert_eq!(binary.address_of_offset(hex(offset)), Some(folder.address("app", "main")));
    assert_eq!(binary.address_of_offset(u64::MAX), None);
    assert!(binary.is_x86_64());
    assert!(folder.run("readelf -l app").contains(&format!(": {}]", binary.interpreter().unwrap())));
}

#[test]
#[ignore = "needs clang and lld"]
fn other_classes_and_byte_orders_are_read() {
    let folder = Folder::build("mkdir include; echo 'int printf(const char *, ...);' > include/stdio.h");
    folder.run("echo '__SIZE_TYPE__ strlen(const char *);' > include/string.h");
    for target in ["i686-linux-gnu", "powerpc-linux-gnu", "aarch64_be-linux-gnu", "thumbv7-linux-gnueabi"] {
        let flags = "-g -gz -O2 -nostdinc -Iinclude -nostdlib -shared -fPIC -fuse-ld=lld";
        folder.run(&format!("clang --target={target} {flags} {SHAPES} -o app"));
        let binary = folder.open("app");
        assert!(!binary.is_x86_64());
        folder.assert_full_frames(&binary, folder.address("app", "in_inner"));
    }
}
