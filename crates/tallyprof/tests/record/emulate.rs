//! `record --emulate`. Most of these need QEMU and cross compilers.

use serde_json::Value;

use crate::harness::{Folder, Report, Setup, USUAL};

const COMPILERS: [&str; 5] = [
    "cc",
    "aarch64-linux-gnu-gcc",
    "arm-linux-gnueabihf-gcc",
    "powerpc-linux-gnu-gcc",
    "riscv64-linux-gnu-gcc",
];
const EMULATE: Setup = Setup { options: "--emulate", ..USUAL };

/// Those with a system call convention of their own too.
fn all_compilers() -> impl Iterator<Item = &'static str> {
    COMPILERS.into_iter().chain(["i686-linux-gnu-gcc", "mips-linux-gnu-gcc", "s390x-linux-gnu-gcc"])
}

fn row<'a>(view: &'a Value, name: &str) -> Option<&'a Value> {
    view.rows().iter().find(|row| row["object"] == name || row["function"] == name)
}

/// An object or a function without a row has none.
fn sums<const N: usize>(view: &Value, name: &str, fields: [&str; N]) -> [u64; N] {
    fields.map(|field| row(view, name).map_or(0, |row| row[field]["sum"].as_u64().unwrap()))
}

fn assert_counts_of_the_source(folder: &Folder, how: &str) {
    let (objects, functions) = (folder.view("objects"), folder.view("functions"));
    for (name, reads, writes, width) in [
        ("bytes", 50, 100, 1),
        ("halves", 25, 50, 2),
        ("words", 800_010, 25, 4),
        ("doubles", 0, 10, 8),
        ("left", 0, 7, 1),
        ("right", 3, 0, 1),
        ("record", 0, 3, 4),
        ("constants", 25, 0, 4),
        ("untouched", 0, 0, 0),
        ("by_threads", 800_000, 800_000, 4),
    ] {
        let found = sums(&objects, name, ["reads", "writes", "bytes_read", "bytes_written"]);
        assert_eq!(found, [reads, writes, reads * width, writes * width], "{name} with {how}");
    }
    // A function may also save registers, and load addresses.
    let [reads, writes] = sums(&functions, "work", ["reads", "writes"]);
    assert!((1_600_000..1_600_100).contains(&reads) && (800_000..800_100).contains(&writes), "{how}");
    assert!(folder.view("objects --object record").to_string().contains("\"value\""), "{how}");
    for (name, kind) in [("[stack]", "stack"), ("[thread stacks]", "stack"), ("[heap]", "heap")] {
        assert_eq!(row(&objects, name).map(|row| &row["kind"]), Some(&kind.into()), "{name} with {how}");
    }
    assert_eq!((row(&objects, "[other]"), row(&functions, "[unknown]")), (None, None), "{how}");
}

#[test]
#[ignore = "needs qemu-user and cross compilers"]
fn every_cpu_gives_the_counts_of_the_source_static_dynamic_and_position_independent() {
    for compiler in COMPILERS {
        for linking in ["-static", "-fno-pie -no-pie", "-fPIE -pie"] {
            let how = format!("{compiler} -O1 -g -pthread {linking} emulated.c -o program");
            let folder = Folder::build(&how);
            let recording = folder.record(EMULATE, "./program");
            assert_eq!(recording.statistic("threads"), Some(9), "{how}");
            assert_counts_of_the_source(&folder, &how);
        }
    }
}

#[test]
#[ignore = "needs qemu-user and cross compilers"]
fn fetches_are_exact_across_the_ends_of_pages() {
    for compiler in all_compilers() {
        let folder = Folder::build(&format!("{compiler} -O1 -static emulated_straight.c -o program"));
        folder.record(EMULATE, "./program");
        let functions = folder.view("functions");
        let [[straight], [empty]] = ["straight", "empty"].map(|name| sums(&functions, name, ["fetches"]));
        // On MIPS, only the empty function needs a filler for the delay slot of its return.
        let spared = if compiler.starts_with("mips") { 10 } else { 0 };
        assert_eq!(straight, 200_000 + empty - spared, "{compiler}");
    }
}

#[test]
#[ignore = "needs qemu-user and cross compilers"]
fn bulk_accesses_are_all_counted_or_warned_of_and_atomics_read_and_write() {
    for compiler in all_compilers() {
        let folder = Folder::build(&format!("{compiler} -O1 -pthread emulated_bulk.c -o program"));
        let (recording, objects) = (folder.record(EMULATE, "./program"), folder.view("objects"));
        let moved = [("cleared", "bytes_written"), ("copy", "bytes_written"), ("source", "bytes_read")];
        if moved.iter().any(|&(name, field)| sums(&objects, name, [field])[0] < 1 << 16) {
            recording.assert_warns("does not report the accesses");
        }
        assert_eq!(sums(&objects, "copy", ["reads"]), [0], "{compiler}");
        let [reads, writes] = sums(&objects, "counter", ["reads", "writes"]);
        assert!([2000, 4000].contains(&reads) && writes == 2000, "{compiler}: {reads}, {writes}");
    }
}

#[test]
#[ignore = "needs qemu-user and cross compilers"]
fn an_address_that_is_used_again_goes_to_its_new_owner() {
    for compiler in all_compilers() {
        let library =
            |name| format!("{compiler} -O1 -shared -fPIC -DNAME={name} emulated_library.c -o {name}.so");
        let (first, second) = (library("first"), library("second"));
        let folder =
            Folder::build(&format!("{first}; {second}; {compiler} -O1 emulated_mappings.c -o program -ldl"));
        folder.record(EMULATE, "./program");
        let objects = folder.view("objects");
        let counts = ["first", "second", "[file emulated_library.c]"]
            .map(|it| sums(&objects, it, ["reads", "writes"]));
        assert_eq!(counts, [[0, 15], [0, 22], [33, 0]], "{compiler}");
        assert!(sums(&objects, "[anonymous]", ["reads"])[0] >= 100_000, "{compiler}");
        assert_eq!(folder.view("functions --function touch").rows().len(), 2, "{compiler}");
    }
}

#[test]
#[ignore = "needs qemu-user and cross compilers"]
fn counts_take_in_children_and_survive_any_ending() {
    for compiler in all_compilers() {
        let folder = Folder::build(&format!("{compiler} -O1 emulated_endings.c -o program"));
        for (ending, status) in [("return", 0), ("kill", 137), ("exec", 7)] {
            let recording = folder.record_ending(EMULATE, &format!("./program {ending}"), status);
            assert_eq!(
                sums(&folder.view("objects"), "total", ["writes"]),
                [2_000_001],
                "{compiler}: {recording}"
            );
            assert_eq!(
                recording.warnings().contains("called exec"),
                ending == "exec",
                "{compiler}: {recording}"
            );
            assert_eq!(recording.statistic("processes"), Some(2));
        }
    }
}

#[test]
#[ignore = "needs qemu-user"]
fn the_program_behaves_as_alone_runs_merge_and_no_time_is_shown() {
    let folder = Folder::build("cc -O1 -pthread emulated.c -o bin/program");
    let script = "tallyprof record --emulate -r 2 --label a=b -- program -h 'x, y'";
    let recording = folder.record_script(script, true);
    assert_eq!((recording.status, recording.stdout.as_str()), (Some(2), &*"program\n-h\nx, y\n".repeat(2)));
    let fill = recording.function("fill").unwrap();
    assert_eq!((fill["writes"]["n"].as_u64(), fill["writes"]["mean"].as_f64()), (Some(2), Some(100.0)));
    assert!(fill["self_ns"].is_null() && fill["calls"].is_null() && fill["self_cycles"].is_null());
    assert!(!folder.view("runs").to_string().contains("_ns"));
    assert_eq!(recording.summary["commands"][0]["text"], "program -h 'x, y'");
    assert_eq!(folder.run("tallyprof record --emulate ls /proc/self/fd"), folder.run("ls /proc/self/fd"));
}

#[test]
#[ignore = "needs qemu-user"]
fn counts_are_exact_around_every_carry_and_at_any_alignment() {
    let folder = Folder::build("cc -O1 emulated_counts.c -o program");
    // With little room, the first thread counts as any other does.
    for limit in ["", "ulimit -f 100000;"] {
        let recording = folder.record_script(&format!("{limit} tallyprof record --emulate ./program"), false);
        assert_eq!((recording.status, &*recording.warnings()), (Some(0), "[]"));
        let (objects, functions) = (folder.view("objects"), folder.view("functions"));
        for times in [127, 128, 129, 255, 256, 16383, 16384, 32768, 2_097_152, 4_194_431] {
            assert_eq!(sums(&objects, &format!("written_{times}"), ["reads", "writes"]), [0, times]);
            assert_eq!(sums(&functions, &format!("write_{times}"), ["writes"]), [times]);
        }
        assert_eq!(sums(&objects, "swept", ["writes", "bytes_written"]), [900 * 4096, 900 * 4096 * 8]);
    }
}

#[test]
#[ignore = "needs qemu-user"]
fn a_lack_of_room_is_said() {
    let folder = Folder::build("cc -O1 -pthread emulated.c -o program");
    let recording = folder.record_script("ulimit -f 2048; tallyprof record --emulate ./program", false);
    assert_eq!(recording.status, Some(0));
    recording.assert_warns("counts are too low");
}

#[test]
fn the_newest_plugin_interface_is_served() {
    let folder = Folder::build("cc -rdynamic -falign-functions=64 -O2 fake_qemu.c -o qemu-x86_64 -ldl");
    let recording = folder.record_script("PATH=. bin/tallyprof record --emulate ./qemu-x86_64", false);
    assert_eq!(sums(&recording.summary, "pretend", ["fetches", "reads", "writes"]), [10, 0, 5]);
    assert_eq!(sums(&folder.view("objects"), "target", ["reads", "bytes_written"]), [0, 20]);
    assert_eq!(recording.warnings(), "[]");
}

#[test]
fn what_cannot_be_emulated_is_refused_with_a_remedy() {
    let folder = Folder::build(
        r#"mkdir none new static; cc -rdynamic -DVERSION=8 fake_qemu.c -o new/qemu-x86_64 -ldl
        printf '#!/bin/sh\necho "qemu: unknown option" >&2' > static/qemu-x86_64; chmod +x static/*
        cp new/qemu-x86_64 avr; printf '\123' | dd of=avr bs=1 seek=18 conv=notrunc"#,
    );
    for (path, command, words) in [
        ("none", "/bin/true", "needs qemu-x86_64, which is not in PATH; install the package qemu-user"),
        ("new", "/bin/true", "interface that is too new"),
        ("static", "/bin/true", "built without plugins"),
        ("static", "/bin/true", "--enable-plugins"),
        ("new", "static/qemu-x86_64", "a script's interpreter"),
        ("new", "./avr", "ELF machine 83"),
        ("new", "--calls /bin/true", "cannot be used with"),
    ] {
        folder.says(&format!("PATH={path} bin/tallyprof record --emulate {command}"), 125, words);
        assert!(!folder.path("profile.tally").exists());
    }
}
