//! x86-64: linkage stubs, call instructions and the entries of functions.

use std::ops::Range;

use gimli::{CfaRule, RegisterRule, X86_64};
use object::elf;
use rustc_hash::FxHashMap;

use crate::elf::{Elf, Relocation};
use crate::frame_tables::FrameTables;
use crate::range_map::RangeMap;

pub(crate) const ENDBR64: &[u8] = &[0xf3, 0x0f, 0x1e, 0xfa];

/// The address that the 32-bit displacement at the start of `operand` refers to, if it ends its
/// instruction and lies at `address`.
fn displaced(operand: &[u8], address: u64) -> Option<u64> {
    let displacement = i32::from_le_bytes(*operand.first_chunk()?);
    Some(address.wrapping_add(4).wrapping_add_signed(displacement.into()))
}

const LONGEST_CALL: u64 = 6;

/// The addresses of `call target` and `call *slot(%rip)`, in no order and perhaps repeated.
///
/// Bytes are matched without decoding: other code would have to spell both the opcode and the
/// exact distance to a target by chance.
pub(crate) fn call_sites(binary: &Elf, targets: &[u64], slots: &[u64]) -> Vec<u64> {
    let mut sites = Vec::new();
    for segment in binary.code_segments() {
        for (distance, code) in binary.source.chunks(segment.offset, segment.size, LONGEST_CALL) {
            for index in memchr::memchr2_iter(0xe8, 0xff, &code) {
                let site = segment.address.wrapping_add(distance + index as u64);
                let (operand, opcode_size, wanted) = match &code[index..] {
                    [0xe8, operand @ ..] => (operand, 1, targets),
                    [0xff, 0x15, operand @ ..] => (operand, 2, slots),
                    _ => continue,
                };
                if displaced(operand, site.wrapping_add(opcode_size)).is_some_and(|to| wanted.contains(&to)) {
                    sites.push(site);
                }
            }
        }
    }
    sites
}

/// Tells most cold parts from functions in stripped code: they start in the midst of a frame.
pub(crate) fn starts_like_a_function(frames: &FrameTables, start: u64) -> bool {
    let has_no_caller =
        || frames.ask_at(start, |rules| rules.register(X86_64::RA) == Some(RegisterRule::Undefined));
    is_as_after_a_call(frames, start) == Some(true) || has_no_caller() == Some(true)
}

/// Whether the return address is on top of the stack. `None` where no table says.
pub(crate) fn is_as_after_a_call(frames: &FrameTables, address: u64) -> Option<bool> {
    frames.ask_at(address, |rules| {
        *rules.cfa() == CfaRule::RegisterAndOffset { register: X86_64::RSP, offset: 8 }
            && rules.register(X86_64::RA) == Some(RegisterRule::Offset(-8))
    })
}

const SECTIONS: [&str; 5] = [".plt", ".plt.sec", ".plt.got", ".plt.bnd", ".iplt"];
const BND_PREFIX: &[u8] = &[0xf2];

/// The stubs of the procedure linkage table, as GNU ld, gold and lld lay them out.
#[derive(Default)]
pub(crate) struct Plt(RangeMap<Stub>);

#[derive(Default)]
pub(crate) struct Stub {
    pub target: Option<SlotTarget>,
    /// `None` for code of an unknown shape.
    pushes: Option<Pushes>,
}

/// The words that lie on top of the return address.
#[derive(Clone, Copy)]
struct Pushes {
    on_entry: u8,
    /// The offset from which there is one more.
    one_more_from: u64,
}

/// What the loader puts into a slot of the global offset table.
#[derive(Clone, Copy)]
pub(crate) enum SlotTarget {
    /// The dynamic symbol of this index.
    Symbol(usize),
    /// The choice of the resolver at this address.
    Indirect(u64),
}

impl Plt {
    pub fn read(binary: &Elf) -> Plt {
        if !binary.is_x86_64() {
            return Plt::default();
        }
        let slots = slot_targets(binary);
        let lazy = binary.relocations(&[".rela.plt"]);
        let mut stubs = Vec::new();
        for name in SECTIONS {
            let (Some(section), Some(code)) = (binary.section(name), binary.section_bytes(name)) else {
                continue;
            };
            let mut offset = 0;
            while offset < code.len() {
                let start = section.address.saturating_add(offset as u64);
                let (size, stub) = decode(&code[offset..], start, &slots, &lazy);
                stubs.push((start..start.saturating_add(size as u64).min(section.addresses().end), stub));
                offset += size;
            }
        }
        Plt(RangeMap::new(stubs))
    }

    /// Answers without reading the stubs.
    pub fn holds(binary: &Elf, address: u64) -> bool {
        let Some(code) = binary.code_around(address).filter(|_| binary.is_x86_64()) else { return false };
        let mut sections = binary.headers.sections.iter();
        sections.any(|it| it.address == code.start && SECTIONS.contains(&&*it.name) && it.size > 0)
    }

    pub fn stub_at(&self, address: u64) -> Option<&(Range<u64>, Stub)> {
        self.0.holding(address).next()
    }

    pub fn stubs(&self) -> &[(Range<u64>, Stub)] {
        self.0.items()
    }

    /// How many words lie on top of the return address at `address`.
    pub fn words_pushed(&self, address: u64) -> Option<u8> {
        let (range, stub) = self.stub_at(address)?;
        let pushes = stub.pushes?;
        Some(pushes.on_entry + u8::from(address - range.start >= pushes.one_more_from))
    }
}

pub(crate) fn slot_targets(binary: &Elf) -> FxHashMap<u64, SlotTarget> {
    let relocations = binary.relocations(&[".rela.plt", ".rela.dyn", ".rela.iplt"]);
    relocations.iter().filter_map(|relocation| Some((relocation.slot, target(relocation)?))).collect()
}

fn target(relocation: &Relocation) -> Option<SlotTarget> {
    match relocation.kind {
        elf::R_X86_64_JUMP_SLOT | elf::R_X86_64_GLOB_DAT => Some(SlotTarget::Symbol(relocation.symbol)),
        elf::R_X86_64_IRELATIVE => Some(SlotTarget::Indirect(relocation.addend.cast_unsigned())),
        _ => None,
    }
}

/// The size and meaning of the stub at the start of `code`.
fn decode(
    code: &[u8],
    address: u64,
    slots: &FxHashMap<u64, SlotTarget>,
    lazy: &[Relocation],
) -> (usize, Stub) {
    let body = code.strip_prefix(ENDBR64).unwrap_or(code);
    let body = body.strip_prefix(BND_PREFIX).unwrap_or(body);
    let prefixes = (code.len() - body.len()) as u64;
    let stub =
        |target, on_entry, one_more_from| Stub { target, pushes: Some(Pushes { on_entry, one_more_from }) };
    match body {
        // jmp *slot(%rip), then either padding or the way to the lazy binder: push $index; jmp
        [0xff, 0x25, operand @ ..] => {
            let slot = displaced(operand, address.wrapping_add(prefixes + 2));
            let target = slot.and_then(|slot| slots.get(&slot).copied());
            match operand.get(4..) {
                Some([0x68, ..]) => (16, stub(target, 0, prefixes + 11)),
                Some([0x66, 0x90, ..] | [0x90, ..]) if prefixes < 2 => (8, stub(target, 0, u64::MAX)),
                _ => (16, stub(target, 0, u64::MAX)),
            }
        }
        // push $index; jmp: the lazy half of a stub whose other half is in .plt.sec
        &[0x68, a, b, c, d, ..] => {
            let relocation = lazy.get(u32::from_le_bytes([a, b, c, d]) as usize);
            (16, stub(relocation.and_then(target), 0, prefixes + 5))
        }
        // push link_map(%rip); jmp *binder(%rip): shared by all stubs, which have pushed their index
        [0xff, 0x35, ..] if prefixes == 0 => (16, stub(None, 1, 6)),
        _ => (16, Stub::default()),
    }
}
