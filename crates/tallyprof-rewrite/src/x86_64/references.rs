//! Decodes all of a module's code once, to learn every way that control arrives anywhere.

use std::ops::Range;

use iced_x86::{Decoder, DecoderOptions, FlowControl, Instruction, Mnemonic, OpKind, Register};
use rayon::prelude::*;
use tallyprof_symbols::{CodeRange, PatchableCode, StartKind};

/// Only the start of a function is ever moved, so jumps within the rest of it need not be kept.
pub const LONGEST_MOVE: u64 = 320;
const LONGEST_INSTRUCTION: u64 = 15;
const RANGES_PER_TASK: usize = 1024;
/// A table of differences between labels is tried against at most this many labels.
const BASE_LABELS: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReferenceKind {
    Call,
    Jump,
    Branch,
    /// An entry of what may be a jump table of the code at `source`.
    Table,
    /// An instruction computes the address.
    Address,
    /// Data or a symbol holds the address. There is no source.
    Pointer,
}

#[derive(Clone, Copy, Debug)]
pub struct Reference {
    pub target: u64,
    pub source: u64,
    pub kind: ReferenceKind,
}

impl Reference {
    pub fn is_direct_jump(&self) -> bool {
        matches!(self.kind, ReferenceKind::Jump | ReferenceKind::Branch)
    }
}

/// What one range of code does.
#[derive(Clone, Copy, Default)]
pub struct CodeFacts {
    pub is_undecodable: bool,
    pub is_padding: bool,
    /// Its last instruction, padding aside, cannot go on to the next.
    pub is_closed: bool,
    pub jumps_indirectly: bool,
    pub has_frame: bool,
    pub uses_red_zone: bool,
}

pub struct CrossReferences<'a> {
    pub patchable: &'a PatchableCode,
    /// For each range.
    pub facts: Vec<CodeFacts>,
    /// By target.
    pub references: Vec<Reference>,
    code: Range<u64>,
}

#[derive(Default)]
struct Findings {
    facts: Vec<CodeFacts>,
    references: Vec<Reference>,
    tables: Vec<JumpTable>,
}

/// Data that code with an indirect jump refers to.
struct JumpTable {
    start: u64,
    user: u64,
    /// If its entries are relative to a label, and not to its start.
    label: Option<u64>,
}

/// Decodes a range of a module's code.
pub fn decoder(patchable: &PatchableCode, range: Range<u64>) -> Decoder<'_> {
    let bytes = patchable.bytes_from(range.start);
    let bytes = &bytes[..bytes.len().min((range.end - range.start) as usize)];
    Decoder::with_ip(64, bytes, range.start, DecoderOptions::NONE)
}

pub fn is_filler(instruction: &Instruction) -> bool {
    matches!(instruction.mnemonic(), Mnemonic::Nop | Mnemonic::Int3)
}

pub fn goes_on(instruction: &Instruction) -> bool {
    use FlowControl::{Exception, IndirectBranch, Return, UnconditionalBranch};
    !matches!(instruction.flow_control(), UnconditionalBranch | IndirectBranch | Return | Exception)
}

impl<'a> CrossReferences<'a> {
    pub fn of(patchable: &'a PatchableCode) -> CrossReferences<'a> {
        let ends = patchable.ranges.first().zip(patchable.ranges.last());
        let code = ends.map_or(0..0, |(first, last)| first.range.start..last.range.end);
        let mut xrefs = CrossReferences { patchable, facts: Vec::new(), references: Vec::new(), code };
        let parts: Vec<_> =
            patchable.ranges.par_chunks(RANGES_PER_TASK).map(|part| xrefs.scan_all(part)).collect();
        let mut tables = Vec::new();
        xrefs.references.reserve(parts.iter().map(|part| part.references.len()).sum::<usize>() * 2);
        for part in parts {
            xrefs.facts.extend(part.facts);
            xrefs.references.extend(part.references);
            tables.extend(part.tables);
        }
        xrefs.read_tables(tables);
        xrefs.add_pointers();
        xrefs.references.par_sort_unstable_by_key(|reference| reference.target);
        xrefs
    }

    pub fn references_in(&self, range: Range<u64>) -> &[Reference] {
        let rest =
            &self.references[self.references.partition_point(|reference| reference.target < range.start)..];
        &rest[..rest.iter().take_while(|reference| reference.target < range.end).count()]
    }

    pub fn index_at(&self, address: u64) -> Option<usize> {
        let code_ranges = &self.patchable.ranges;
        let index = code_ranges.partition_point(|code_range| code_range.range.end <= address);
        code_ranges.get(index).filter(|code_range| code_range.range.contains(&address)).map(|_| index)
    }

    pub fn entry_at(&self, address: u64) -> Option<u64> {
        self.patchable.ranges[self.index_at(address)?].entry
    }

    pub fn instruction_at(&self, address: u64) -> Instruction {
        decoder(self.patchable, address..address + LONGEST_INSTRUCTION).decode()
    }

    fn scan_all(&self, code_ranges: &[CodeRange]) -> Findings {
        let (mut found, mut addresses) = (Findings::default(), Vec::new());
        found.references.reserve(code_ranges.len() * 16);
        for code_range in code_ranges {
            addresses.clear();
            let facts = self.scan(code_range, &mut found.references, &mut addresses);
            if facts.jumps_indirectly {
                self.list_tables(code_range, &addresses, &mut found.tables);
            }
            found.facts.push(facts);
        }
        found
    }

    /// `addresses` gets those that the code computes.
    fn scan(
        &self,
        code_range: &CodeRange,
        references: &mut Vec<Reference>,
        addresses: &mut Vec<u64>,
    ) -> CodeFacts {
        let mut facts = CodeFacts { is_padding: true, ..CodeFacts::default() };
        let (mut decoder, mut instruction) =
            (decoder(self.patchable, code_range.range.clone()), Instruction::new());
        while decoder.can_decode() {
            decoder.decode_out(&mut instruction);
            if is_filler(&instruction) {
                continue;
            }
            facts.note(&instruction);
            let Some((target, kind)) = target_of(&instruction, &code_range.range) else { continue };
            if kind == ReferenceKind::Address {
                addresses.push(target);
            }
            let is_far_inside =
                code_range.range.contains(&target) && target - code_range.range.start >= LONGEST_MOVE;
            if self.code.contains(&target) && !is_far_inside {
                references.push(Reference { target, source: instruction.ip(), kind });
            }
        }
        facts
    }

    fn list_tables(&self, code_range: &CodeRange, addresses: &[u64], tables: &mut Vec<JumpTable>) {
        let is_label =
            |address: &u64| code_range.range.contains(address) && *address != code_range.range.start;
        let labels: Vec<_> = addresses.iter().copied().filter(is_label).take(BASE_LABELS).map(Some).collect();
        for &start in addresses {
            let table = |&label| JumpTable { start, user: code_range.range.start, label };
            tables.extend([None].iter().chain(&labels).map(table));
        }
    }

    /// A table is taken to go on while its entries lead to code, up to the next table.
    fn read_tables(&mut self, mut tables: Vec<JumpTable>) {
        tables.sort_unstable_by_key(|table| (table.start, table.user, table.label));
        tables.dedup_by_key(|table| (table.start, table.user, table.label));
        let (patchable, code) = (self.patchable, self.code.clone());
        for &JumpTable { start, user, label } in &tables {
            let next = tables.get(tables.partition_point(|table| table.start <= start));
            let most = next.map_or(usize::MAX, |next| ((next.start - start) / 4) as usize);
            // Small numbers would all lead to code, if they were added to an address in the code.
            let reach = match (label.is_some() || code.contains(&start), self.index_at(user)) {
                (true, Some(index)) => patchable.ranges[index].range.clone(),
                _ => code.start..code.end + 1,
            };
            let entries = patchable.bytes_from(start).as_chunks().0.iter().take(most);
            let targets =
                entries.map(|&it| label.unwrap_or(start).wrapping_add_signed(i32::from_le_bytes(it).into()));
            let reference = |target| Reference { target, source: user, kind: ReferenceKind::Table };
            self.references.extend(targets.take_while(|target| reach.contains(target)).map(reference));
        }
    }

    /// Whether it could be the stripped cold part of a function that dispatches through a table.
    fn may_be_case(&self, address: u64) -> bool {
        self.index_at(address).is_some_and(|index| {
            let CodeFacts { has_frame, jumps_indirectly, uses_red_zone, .. } = self.facts[index];
            self.patchable.ranges[index].start == StartKind::Nameless
                && !has_frame
                && (jumps_indirectly || uses_red_zone)
        })
    }

    /// A pointer next to one into the middle of a function is in that function's jump table.
    fn add_pointers(&mut self) {
        let patchable = self.patchable;
        for run in patchable.pointers.chunk_by(|(slot, _), (next, _)| slot.wrapping_add(8) == *next) {
            let entered = |&(_, target): &(u64, u64)| self.entry_at(target).filter(|&entry| entry != target);
            let mut users: Vec<u64> = run.iter().filter_map(entered).collect();
            users.sort_unstable();
            for &(_, target) in run {
                let user = match users.binary_search(&target) {
                    Ok(_) => Some(target),
                    Err(_) => users.first().copied().filter(|_| self.may_be_case(target)),
                };
                let kind = if user.is_some() { ReferenceKind::Table } else { ReferenceKind::Pointer };
                self.references.push(Reference { target, source: user.unwrap_or(0), kind });
            }
        }
        let labels = patchable.labels.iter().map(|&target| Reference {
            target,
            source: 0,
            kind: ReferenceKind::Pointer,
        });
        self.references.extend(labels);
    }
}

impl CodeFacts {
    fn note(&mut self, instruction: &Instruction) {
        self.is_padding = false;
        self.is_undecodable |= instruction.is_invalid();
        self.is_closed = !instruction.is_invalid() && !goes_on(instruction);
        self.jumps_indirectly |= instruction.flow_control() == FlowControl::IndirectBranch
            && !instruction.is_ip_rel_memory_operand();
        self.has_frame |= matches!(instruction.mnemonic(), Mnemonic::Push | Mnemonic::Call);
        self.uses_red_zone |= instruction.memory_base() == Register::RSP
            && instruction.memory_displacement64().cast_signed() < 0;
    }
}

/// The address that an instruction goes to or computes.
fn target_of(instruction: &Instruction, own_code: &Range<u64>) -> Option<(u64, ReferenceKind)> {
    if instruction.op0_kind() == OpKind::NearBranch64 {
        let kind = match instruction.flow_control() {
            FlowControl::Call => ReferenceKind::Call,
            FlowControl::UnconditionalBranch => ReferenceKind::Jump,
            _ => ReferenceKind::Branch,
        };
        return Some((instruction.near_branch64(), kind));
    }
    let address = match (instruction.mnemonic(), instruction.op1_kind()) {
        (Mnemonic::Lea, _) => {
            instruction.is_ip_rel_memory_operand().then(|| instruction.ip_rel_memory_address())
        }
        (Mnemonic::Mov, OpKind::Immediate32 | OpKind::Immediate32to64 | OpKind::Immediate64) => {
            Some(instruction.immediate(1)).filter(|value| own_code.contains(value))
        }
        _ => None,
    };
    Some((address?, ReferenceKind::Address))
}
