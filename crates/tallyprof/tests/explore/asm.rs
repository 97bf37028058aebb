//! The `asm` view.

use serde_json::Value;

use crate::harness::{Folder, Report, USUAL};

fn address(row: &Value) -> u64 {
    u64::from_str_radix(&row["address"].as_str().unwrap()[2..], 16).unwrap()
}

#[test]
fn addresses_are_objdumps_and_costs_add_up_also_where_the_program_is_gone() {
    let folder = Folder::build("cc -O2 -g inlining.c -o prog");
    folder.record(USUAL, "--instructions ./prog spin");
    let dump = folder.run("objdump -d --no-show-raw-insn --disassemble=main prog; rm prog");
    let instruction = |line: &str| {
        let (address, text) = line.trim().split_once(":\t")?;
        Some((u64::from_str_radix(address, 16).ok()?, text.contains("call")))
    };
    let (rows, functions) = (folder.view("asm --function main"), folder.view("functions"));
    let shown = Vec::from_iter(
        rows.rows().iter().map(|row| (address(row), row["text"].as_str().unwrap().contains("call"))),
    );
    assert_eq!(shown, Vec::from_iter(dump.lines().filter_map(instruction)));
    for field in ["self_instructions", "self_ns"] {
        let sum: u64 = rows.rows().iter().map(|row| row[field].as_u64().unwrap()).sum();
        assert!(
            sum > 0 && functions.row("function", "main")[field]["sum"] == sum,
            "{field}: {sum} in {functions}"
        );
    }
}

#[test]
fn a_loop_has_its_counts_its_source_and_an_arrow() {
    let folder = Folder::build("cc -O1 -g -pthread explored.c -o prog");
    folder.record(USUAL, "--instructions ./prog");
    let counts = Vec::from_iter(
        folder.view("asm --function spin").rows().iter().map(|row| row["self_instructions"].clone()),
    );
    assert_eq!(counts, [3_000_000, 3_000_000, 3_000_000, 2]);
    let text = folder.run("tallyprof report --view asm --function spin");
    let line = |word: &str| {
        text.lines().find(|line| line.contains(word)).unwrap_or_else(|| panic!("{word} in {text}"))
    };
    assert!(
        line("__asm__").contains("explored.c:7") && line("  nop").contains('→') && line("jne").contains('╰'),
        "{text}"
    );
}

#[test]
fn a_call_through_a_slot_names_its_function() {
    let folder = Folder::build("cc -O1 -fno-plt sorting.c -o prog");
    folder.record(USUAL, "./prog");
    let text = folder.run("tallyprof report --view asm --function main");
    assert!(text.lines().any(|line| line.contains("call   *") && line.ends_with("(%rip) <qsort>")), "{text}");
}

#[test]
#[ignore = "needs qemu-user and gcc for aarch64"]
fn aarch64_code_reads_as_objdumps() {
    let folder = Folder::build("aarch64-linux-gnu-gcc -O1 -g -static counts.c -o prog");
    folder.record(USUAL, "--emulate ./prog");
    let dump = folder.run("aarch64-linux-gnu-objdump -d --no-show-raw-insn --disassemble=fib prog");
    // The address, the mnemonic, and where a call leads.
    let essence = |address: u64, text: &str| {
        let mnemonic = text.split_whitespace().next().unwrap().to_owned();
        (
            address,
            (mnemonic == "bl")
                .then(|| text.split_whitespace().nth(1).unwrap().trim_start_matches("0x").to_owned()),
            mnemonic,
        )
    };
    let instruction = |line: &str| {
        let (address, text) = line.trim().split_once(":\t")?;
        Some(essence(u64::from_str_radix(address, 16).ok()?, text))
    };
    let rows = folder.view("asm --function fib");
    let shown =
        Vec::from_iter(rows.rows().iter().map(|row| essence(address(row), row["text"].as_str().unwrap())));
    assert_eq!(shown, Vec::from_iter(dump.lines().filter_map(instruction)));
    assert_eq!(rows.rows()[0]["self_instructions"], 3193);
    let text =
        folder.run("tallyprof report --view asm --function main; tallyprof report --view asm --function fib");
    assert!(text.contains(" <fib>") && text.contains('→'), "{text}");
}
