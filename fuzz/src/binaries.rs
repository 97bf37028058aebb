//! The readers of ELF, DWARF and other lists of symbols, and the planner of patches.

use std::mem::offset_of;
use std::path::Path;

use tallyprof_rewrite::{CounterNumbers, Counting, Plan};
use tallyprof_runtime::plan_layout::{CodeChange, PlanHead};
use tallyprof_symbols::{Binary, JitCode, KernelSymbols, Registers, StackCopy, Step};

const STACK_START: u64 = 4096;

const MOST_PLACES: usize = 40;

fn open(input: &[u8]) -> Option<Binary> {
    Binary::from_bytes(input.to_vec(), Path::new("input")).ok()
}

pub fn elf(input: &[u8]) {
    let Some(binary) = open(input) else { return };
    let entries = binary.entries();
    assert!(entries.is_sorted_by(|one, next| one < next));
    assert!(!binary.identity().is_empty());
    assert!(binary.callers_of_imports(&["mcount", "printf"]).is_sorted());
    _ = (binary.image(), binary.code_map(), binary.sections(), binary.address_of_offset(0x400));
    for variable in binary.variables().iter().take(MOST_PLACES) {
        _ = (
            binary.field_at(variable.addresses.start),
            binary.field_at(variable.addresses.end.wrapping_sub(1)),
        );
    }
    let within = |&entry: &u64| [0, 5, 33].map(|distance| entry.wrapping_add(distance));
    for address in entries.iter().take(MOST_PLACES).flat_map(within).chain([0, u64::MAX]) {
        assert!(!binary.function(binary.entry_at(address).unwrap_or(address)).name.is_empty());
        assert!(binary.frames_at(address)[0].inlined.is_none());
        _ = (
            binary.frame_layout(address),
            binary.pieces_of(address).first().map(|code| binary.lines_in(code)),
        );
        unwind(&binary, address, &StackCopy::new(STACK_START, &input[..input.len().min(512)]));
    }
}

pub fn jit(input: &[u8]) {
    let (mut code, kernel) = (JitCode::default(), KernelSymbols::parse(input.to_vec()));
    assert!(code.add_map(input, 1) <= input.len() && code.add_dump(input).unwrap_or(0) <= input.len());
    for address in input.as_chunks().0.iter().take(MOST_PLACES).map(|&word| u64::from_le_bytes(word)) {
        assert_eq!(code.find(address, 0).is_some(), code.find(address, u64::MAX).is_some());
        _ = kernel.find(address);
    }
}

fn unwind(binary: &Binary, address: u64, stack: &StackCopy<'_>) {
    let mut values = [STACK_START; 17];
    values[16] = address;
    let mut registers = Registers::new(tallyprof_symbols::Cpu::X86_64, |register| values[register]);
    if let Step::Outermost | Step::Stuck = binary.unwind(address, 0, &mut registers, stack) {
        assert_eq!((registers.pc(), registers.sp()), (address, STACK_START));
    }
}

/// A plan that overwrites a byte twice, or jumps past its trampolines, would wreck the program.
pub fn planner(input: &[u8]) {
    for counting in [
        Counting::Calls,
        Counting::Instructions { within: &[], accesses: true },
        Counting::Instructions { within: &["*".into()], accesses: false },
    ] {
        let bytes = Plan::make(open(input).as_ref(), counting, true, &CounterNumbers::new(1 << 28)).bytes;
        let Some((head, rest)) = bytes.split_at_checked(size_of::<PlanHead>()) else { continue };
        let word = |offset: usize| u64::from_le_bytes(*head[offset..].first_chunk().unwrap());
        let mut changed = Vec::new();
        for change in rest.chunks(size_of::<CodeChange>()).take(word(offset_of!(PlanHead, changes)) as usize)
        {
            let (place, length) =
                (u32::from_le_bytes(*change.first_chunk().unwrap()), change[offset_of!(CodeChange, bytes)]);
            let end = place + u32::from(length);
            changed.push(place..end);
            if let Some(&distance) = change[offset_of!(CodeChange, after)..][..length.into()].last_chunk() {
                let target = u64::from(end.wrapping_add(u32::from_le_bytes(distance)));
                assert!(
                    target < word(offset_of!(PlanHead, code_bytes)),
                    "a jump leads to {target:#x}, past the trampolines"
                );
            }
        }
        assert!(changed.is_sorted_by(|one, next| one.end <= next.start), "changes overlap: {changed:x?}");
    }
}
