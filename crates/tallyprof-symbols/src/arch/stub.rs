//! One stub of a procedure linkage table, and what it leads to.

use object::elf;
use rustc_hash::FxHashMap;

use crate::elf::{Elf, Relocation};

#[derive(Default)]
pub(crate) struct Stub {
    pub target: Option<SlotTarget>,
    /// `None` for code of an unknown shape.
    pub pushes: Option<Pushes>,
}

/// The words that lie on top of the return address.
#[derive(Clone, Copy)]
pub(crate) struct Pushes {
    pub on_entry: u8,
    pub more: u8,
    /// The offset from which those are there too.
    pub more_from: u64,
}

/// What the loader puts into a slot of the global offset table.
#[derive(Clone, Copy)]
pub(crate) enum SlotTarget {
    /// The dynamic symbol of this index.
    Symbol(usize),
    /// The choice of the resolver at this address.
    Indirect(u64),
    /// The loader's function that binds a stub at its first call.
    Binder,
}

pub(crate) fn slot_targets(binary: &Elf) -> FxHashMap<u64, SlotTarget> {
    let relocations = binary.relocations(&[".rela.plt", ".rela.dyn", ".rela.iplt"]);
    relocations.iter().filter_map(|relocation| Some((relocation.slot, target(relocation)?))).collect()
}

pub(crate) fn target(relocation: &Relocation) -> Option<SlotTarget> {
    match relocation.kind {
        elf::R_X86_64_JUMP_SLOT
        | elf::R_X86_64_GLOB_DAT
        | elf::R_AARCH64_JUMP_SLOT
        | elf::R_AARCH64_GLOB_DAT => Some(SlotTarget::Symbol(relocation.symbol)),
        elf::R_X86_64_IRELATIVE | elf::R_AARCH64_IRELATIVE => {
            Some(SlotTarget::Indirect(relocation.addend.cast_unsigned()))
        }
        _ => None,
    }
}
