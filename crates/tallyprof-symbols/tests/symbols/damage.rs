//! Files that are damaged, or that change while in use.

use std::fs::File;
use std::path::Path;

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use tallyprof_symbols::{Binary, Error, Registers, StackCopy, Step, demangle};

use crate::binaries::{assert_one_problem, name_at};
use crate::folder::Folder;

fn runner(cases: u32) -> TestRunner {
    TestRunner::new(Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })
}

fn ask_everything(binary: &Binary, addresses: &[u64]) {
    let entries = binary.entries();
    assert!(entries.is_sorted_by(|a, b| a < b));
    assert!(!binary.identity().is_empty());
    assert!(binary.callers_of_imports(&["printf"]).is_sorted());
    let stack = StackCopy::new(4096, &[7; 256]);
    for &address in addresses.iter().chain(&entries).chain(&[0, u64::MAX]) {
        assert!(!binary.function(binary.entry_at(address).unwrap_or(address)).name.is_empty());
        assert!(binary.frames_at(address)[0].inlined.is_none());
        let mut values = [4096; 17];
        values[16] = address;
        let mut registers = Registers::new(tallyprof_symbols::Cpu::X86_64, |register| values[register]);
        let step = binary.unwind(address, 0, &mut registers, &stack);
        let moved = (registers.pc(), registers.sp()) != (address, 4096);
        assert_eq!(moved, matches!(step, Step::Caller | Step::Interrupted));
    }
}

#[test]
fn cut_and_corrupted_files_give_well_formed_answers() {
    for flags in ["-g", "-gdwarf-4 -gz"] {
        // Without padding between segments, more of the damage lands on something that is read.
        let folder = Folder::shapes(&format!("cc {flags} -Wl,-z,noseparate-code,-z,norelro"));
        let intact = std::fs::read(folder.path("app")).unwrap();
        let addresses = ["in_inner", "in_left_cold"].map(|name| folder.address("app", name));
        let addresses = [&addresses[..], &[folder.address("app", "_init") + 48]].concat();
        let scribble = (any::<Index>(), 1..9usize, prop_oneof![Just(0), Just(255), any::<u8>()]);
        let damage = (prop::collection::vec(scribble, 1..24), prop::option::weighted(0.1, any::<Index>()));
        let outcome = runner(1500).run(&damage, |(scribbles, cut)| {
            let mut bytes = intact.clone();
            for (place, length, byte) in scribbles {
                bytes[place.index(intact.len() - length)..][..length].fill(byte);
            }
            bytes.truncate(cut.map_or(intact.len(), |cut| cut.index(intact.len())));
            if let Ok(binary) = Binary::from_bytes(bytes, Path::new("app")) {
                ask_everything(&binary, &addresses);
            }
            Ok(())
        });
        outcome.unwrap();
    }
}

#[test]
fn any_symbol_has_a_name() {
    let symbols = "(_Z|_ZN|_R|_RN|__|_QM|f)([A-Za-z0-9_.@$é]|_MOD_|_mp_|\\.llvm\\.|1a|S_){0,24}";
    let outcome = runner(5000).run(&symbols, |symbol| {
        prop_assert!(!demangle(&symbol).is_empty());
        Ok(())
    });
    outcome.unwrap();
}

#[test]
fn what_is_not_elf_is_told_from_what_is_missing() {
    let folder = Folder::build(r"mkfifo pipe; printf '\177ELF\2\1\1' > stump");
    let open = |name| Binary::open(&folder.path(name)).unwrap_err();
    assert!(matches!(open("shapes.c"), Error::NotElf { .. }));
    assert!(matches!(open("pipe"), Error::NotElf { .. }));
    assert!(matches!(open("stump"), Error::Damaged { .. }));
    assert!(matches!(open("absent"), Error::Io { .. }));
}

#[test]
fn damaged_dwarf_is_reported_and_symbols_still_serve() {
    let folder = Folder::shapes("cc -g");
    folder.run("objcopy --update-section .debug_abbrev=shapes.h app");
    let binary = folder.open("app");
    assert_eq!(name_at(&binary, folder.address("app", "in_inner")), "outer");
    assert_one_problem(&binary, "damage in its debugging information");
}

#[test]
fn a_file_overwritten_in_place_gives_a_problem_and_no_names() {
    let folder = Folder::shapes("cc -g");
    let main = folder.address("app", "main");
    folder.run("touch -t 200101010000 app; objcopy --redefine-sym main=niam app other");
    let binary = folder.open("app");
    folder.run("cat other > app");
    assert!(!binary.function(main).named);
    assert_one_problem(&binary, "changed while in use");
}

#[test]
fn a_deleted_file_is_still_read() {
    let folder = Folder::shapes("cc -g");
    let in_inner = folder.address("app", "in_inner");
    let file = File::open(folder.path("app")).unwrap();
    folder.run("rm app");
    folder.assert_full_frames(&Binary::from_file(file, &folder.path("app")).unwrap(), in_inner);
}
