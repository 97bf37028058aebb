//! Decodes all of a module's code once, to learn every way that control arrives anywhere.

use std::ops::Range;

use iced_x86::{Code, Decoder, DecoderOptions, FlowControl, Instruction, Mnemonic, OpKind, Register};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use tallyprof_runtime::plan_layout::{SETS_FS, USES_GS};
use tallyprof_symbols::{CodeRange, PatchableCode, StartKind};

use super::flag_effects::ReturnedFlags;
use super::jump_tables::{self, InstructionStarts, JumpTable};

/// No longer prologue is moved, so a function's own jumps to the rest of it need not be kept.
pub const LONGEST_MOVE: u64 = 320;
const LONGEST_INSTRUCTION: u64 = 15;
const RANGES_PER_TASK: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReferenceKind {
    Call,
    Jump,
    Branch,
    /// An entry of what may be a jump table of the code at `source`.
    Table,
    /// An instruction computes the address.
    Address,
    /// An instruction reads or writes the bytes there.
    Data,
    /// Data holds the address. There is no source.
    Pointer,
    /// The same, in a jump table.
    Case,
    /// A number in data or in an instruction, which may be no address at all.
    Guess,
    /// A symbol or a landing pad is there. There is no source.
    Label,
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
    pub returns: bool,
    /// It leads to other code than its own, or may look at its return address.
    may_show_caller: bool,
    /// It starts by taking or changing its return address, as if data followed each call of it.
    pub takes_return_address: bool,
    /// The plan's traits for the segment bases that it reads or sets.
    pub segment_traits: u8,
}

pub struct CrossReferences<'a> {
    pub patchable: &'a PatchableCode,
    /// For each range.
    pub facts: Vec<CodeFacts>,
    /// By target.
    pub references: Vec<Reference>,
    /// Each function after whose call the flags are read. `None` for a call through a pointer.
    pub returning_flags: Vec<Option<u64>>,
    code: Range<u64>,
}

#[derive(Default)]
struct Findings {
    facts: Vec<CodeFacts>,
    references: Vec<Reference>,
    tables: Vec<JumpTable>,
    starts: InstructionStarts,
    returning_flags: Vec<Option<u64>>,
}

/// Decodes a range of a module's code.
pub fn decoder(patchable: &PatchableCode, range: Range<u64>) -> Decoder<'_> {
    let bytes = patchable.bytes_from(range.start);
    let bytes = &bytes[..bytes.len().min((range.end - range.start) as usize)];
    Decoder::with_ip(64, bytes, range.start, DecoderOptions::NONE)
}

/// The address of each instruction of `code`, which lies at `address`.
pub fn instruction_starts(code: &[u8], address: u64) -> impl Iterator<Item = u64> {
    Decoder::with_ip(64, code, address, DecoderOptions::NONE).into_iter().map(|instruction| instruction.ip())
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
        let (facts, references, returning_flags) = Default::default();
        let mut xrefs = CrossReferences { patchable, facts, references, returning_flags, code };
        let parts: Vec<_> =
            patchable.ranges.par_chunks(RANGES_PER_TASK).map(|part| xrefs.scan_all(part)).collect();
        let (mut tables, mut starts) = (Vec::new(), InstructionStarts::from(xrefs.code.start));
        xrefs.references.reserve(parts.iter().map(|part| part.references.len()).sum::<usize>() * 2);
        for part in parts {
            xrefs.facts.extend(part.facts);
            xrefs.references.extend(part.references);
            xrefs.returning_flags.extend(part.returning_flags);
            tables.extend(part.tables);
            starts.add_all(&part.starts);
        }
        let (in_tables, in_data) = (xrefs.read_tables(tables, &starts), xrefs.read_pointers());
        xrefs.references.extend(in_tables.into_iter().chain(in_data));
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

    /// These ranges, and all that they lead to by direct calls and jumps.
    pub fn reached_from(&self, mut found: FxHashSet<usize>) -> FxHashSet<usize> {
        let mut left = Vec::from_iter(found.iter().copied());
        while let Some(index) = left.pop() {
            let code = decoder(self.patchable, self.patchable.ranges[index].range.clone()).into_iter();
            let direct = code.filter(|instruction| instruction.op0_kind() == OpKind::NearBranch64);
            left.extend(
                direct.filter_map(|it| self.index_at(it.near_branch64())).filter(|&it| found.insert(it)),
            );
        }
        found
    }

    /// The ranges of the chosen ones of the `exported` functions, and those that nothing but these leads to.
    pub fn only_reached_from(&self, exported: &FxHashMap<u64, bool>) -> FxHashSet<usize> {
        let range = |index: usize| self.patchable.ranges[index].range.clone();
        let chosen = exported
            .iter()
            .filter(|(_, is_chosen)| **is_chosen)
            .filter_map(|(&entry, _)| self.index_at(entry));
        let mut found = self.reached_from(chosen.collect());
        loop {
            let is_from_others = |it: &Reference| {
                it.kind != ReferenceKind::Label
                    && self.index_at(it.source).is_none_or(|source| !found.contains(&source))
            };
            let is_shared = |&index: &usize| match exported.get(&range(index).start) {
                Some(is_chosen) => !is_chosen,
                None => self.references_in(range(index)).iter().any(is_from_others),
            };
            let shared = FxHashSet::from_iter(found.iter().copied().filter(is_shared));
            if shared.is_empty() {
                return found;
            }
            found.retain(|index| !shared.contains(index));
        }
    }

    fn scan_all(&self, code_ranges: &[CodeRange]) -> Findings {
        let starts = InstructionStarts::from(code_ranges.first().map_or(0, |first| first.range.start));
        let (mut found, mut addresses) = (Findings { starts, ..Findings::default() }, Vec::new());
        found.references.reserve(code_ranges.len() * 16);
        for code_range in code_ranges {
            addresses.clear();
            let facts = self.scan(code_range, &mut found, &mut addresses);
            jump_tables::list(&code_range.range, facts.jumps_indirectly, &addresses, &mut found.tables);
            found.facts.push(facts);
        }
        found
    }

    /// `addresses` gets those that the code computes.
    fn scan(&self, code_range: &CodeRange, found: &mut Findings, addresses: &mut Vec<u64>) -> CodeFacts {
        let (own, mut facts) = (&code_range.range, CodeFacts { is_padding: true, ..CodeFacts::default() });
        let (mut decoder, mut instruction) = (decoder(self.patchable, own.clone()), Instruction::new());
        let mut flags = ReturnedFlags::default();
        while decoder.can_decode() {
            decoder.decode_out(&mut instruction);
            found.starts.add(instruction.ip());
            if is_filler(&instruction) {
                continue;
            }
            facts.note(&instruction);
            flags.follow(&instruction);
            let is_direct = instruction.op0_kind() == OpKind::NearBranch64;
            facts.may_show_caller |= is_direct && !own.contains(&instruction.near_branch64());
            let Some((target, mut kind)) = self.target_of(&instruction, own) else { continue };
            let is_indexed = instruction.memory_index_scale() == 4 && !instruction.is_ip_rel_memory_operand();
            if kind == ReferenceKind::Address || is_indexed {
                addresses.push(target);
            }
            let is_own_far_jump = matches!(kind, ReferenceKind::Jump | ReferenceKind::Branch)
                && own.contains(&target)
                && target - own.start >= LONGEST_MOVE;
            if self.code.contains(&target) && !is_own_far_jump {
                if kind == ReferenceKind::Address && self.is_dereferenced(&instruction, own.end) {
                    kind = ReferenceKind::Data;
                }
                found.references.push(Reference { target, source: instruction.ip(), kind });
            }
        }
        found.starts.add(own.end);
        if code_range.is_known_code && !facts.is_undecodable {
            found.returning_flags.extend(flags.callees(|| self::decoder(self.patchable, own.clone())));
        } else {
            facts.segment_traits = 0;
        }
        facts
    }

    /// The address that an instruction goes to, computes or reads.
    fn target_of(&self, instruction: &Instruction, own_code: &Range<u64>) -> Option<(u64, ReferenceKind)> {
        if instruction.op0_kind() == OpKind::NearBranch64 {
            let kind = match instruction.flow_control() {
                FlowControl::Call => ReferenceKind::Call,
                FlowControl::UnconditionalBranch => ReferenceKind::Jump,
                _ => ReferenceKind::Branch,
            };
            return Some((instruction.near_branch64(), kind));
        }
        let is_lea = instruction.mnemonic() == Mnemonic::Lea;
        if instruction.is_ip_rel_memory_operand() {
            let kind = if is_lea { ReferenceKind::Address } else { ReferenceKind::Data };
            return Some((instruction.ip_rel_memory_address(), kind));
        }
        if !self.patchable.has_fixed_addresses {
            return None;
        }
        let is_wide = |operand| {
            use OpKind::{Immediate32, Immediate32to64, Immediate64};
            matches!(instruction.op_kind(operand), Immediate32 | Immediate32to64 | Immediate64)
        };
        let number = match instruction.mnemonic() {
            Mnemonic::Mov | Mnemonic::Add if is_wide(1) => instruction.immediate(1),
            Mnemonic::Push if is_wide(0) => instruction.immediate(0),
            _ if is_lea => instruction.memory_displacement64(),
            _ => return Some((instruction.memory_displacement64(), ReferenceKind::Data)),
        };
        Some((number, if own_code.contains(&number) { ReferenceKind::Address } else { ReferenceKind::Guess }))
    }

    /// Whether the address that an instruction puts in a register is soon read through.
    fn is_dereferenced(&self, computation: &Instruction, end: u64) -> bool {
        const LOOKAHEAD: usize = 16;
        let register = computation.op0_register().full_register();
        let following = decoder(self.patchable, computation.next_ip()..end).into_iter().take(LOOKAHEAD);
        for next in following.filter(|next| register != Register::None && !is_filler(next)) {
            if [next.memory_base(), next.memory_index()].contains(&register)
                && next.mnemonic() != Mnemonic::Lea
            {
                return true;
            }
            let is_kept = next.op0_register().full_register() != register
                || matches!(next.mnemonic(), Mnemonic::Add | Mnemonic::Sub | Mnemonic::Cmp);
            if !is_kept || !matches!(next.flow_control(), FlowControl::Next | FlowControl::ConditionalBranch)
            {
                break;
            }
        }
        false
    }

    fn read_tables(&self, mut tables: Vec<JumpTable>, starts: &InstructionStarts) -> Vec<Reference> {
        let is_undecodable = |address| self.index_at(address).is_some_and(|it| self.facts[it].is_undecodable);
        let is_code =
            |address| starts.has(address) || (self.code.contains(&address) && is_undecodable(address));
        let bytes_of = |table: &JumpTable| self.patchable.bytes_from(table.start);
        tables.retain(|table| table.targets(bytes_of(table), u64::MAX, is_code).next().is_some());
        tables.sort_unstable();
        tables.dedup();
        let read = |table: &JumpTable| {
            let next = tables.get(tables.partition_point(|other| other.start <= table.start));
            let targets = table.targets(bytes_of(table), next.map_or(u64::MAX, |next| next.start), is_code);
            Vec::from_iter(targets.map(|target| Reference {
                target,
                source: table.user.0,
                kind: ReferenceKind::Table,
            }))
        };
        tables.iter().flat_map(read).collect()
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
    fn read_pointers(&self) -> Vec<Reference> {
        let (patchable, mut references) = (self.patchable, Vec::new());
        for run in patchable.pointers.chunk_by(|(slot, _), (next, _)| slot.wrapping_add(8) == *next) {
            let entered = |&(_, target): &(u64, u64)| self.entry_at(target).filter(|&entry| entry != target);
            let mut users: Vec<u64> = run.iter().filter_map(entered).collect();
            users.sort_unstable();
            let jumps =
                |address| self.index_at(address).is_some_and(|index| self.facts[index].jumps_indirectly);
            let is_table = users.iter().any(|&user| jumps(user))
                || (!users.is_empty() && run.iter().any(|it| jumps(it.1)));
            for &(slot, target) in run {
                let user = match users.binary_search(&target) {
                    Ok(_) => Some(target),
                    Err(_) => users.first().copied().filter(|_| self.may_be_case(target)),
                };
                let kind = match user {
                    Some(_) => ReferenceKind::Table,
                    None if is_table => ReferenceKind::Case,
                    None if patchable.is_guess(slot) => ReferenceKind::Guess,
                    None => ReferenceKind::Pointer,
                };
                references.push(Reference { target, source: user.unwrap_or(0), kind });
            }
        }
        let labels = patchable.labels.iter().chain(&patchable.landing_pads);
        references.extend(labels.map(|&target| Reference { target, source: 0, kind: ReferenceKind::Label }));
        references
    }
}

impl CodeFacts {
    pub fn is_leaf(&self) -> bool {
        self.is_closed && !(self.may_show_caller || self.is_undecodable || self.takes_return_address)
    }

    fn note(&mut self, instruction: &Instruction) {
        const VFORK: u32 = 58;
        let (mnemonic, flow) = (instruction.mnemonic(), instruction.flow_control());
        let is_on_stack = instruction.memory_base() == Register::RSP;
        let displacement = instruction.memory_displacement64().cast_signed();
        if std::mem::take(&mut self.is_padding) {
            let changes_top =
                is_on_stack && displacement == 0 && matches!(mnemonic, Mnemonic::Xchg | Mnemonic::Add);
            self.takes_return_address = mnemonic == Mnemonic::Pop || changes_top;
        }
        // `vfork` keeps it in a register, as the child writes over the stack.
        if instruction.code() == Code::Mov_r32_imm32
            && (instruction.op0_register(), instruction.immediate32()) == (Register::EAX, VFORK)
        {
            self.may_show_caller |= std::mem::take(&mut self.takes_return_address);
        }
        self.is_undecodable |= instruction.is_invalid();
        self.is_closed = !instruction.is_invalid() && !goes_on(instruction);
        self.jumps_indirectly |=
            flow == FlowControl::IndirectBranch && !instruction.is_ip_rel_memory_operand();
        self.has_frame |= matches!(mnemonic, Mnemonic::Push | Mnemonic::Call);
        self.uses_red_zone |= is_on_stack && displacement < 0;
        let names_stack = [instruction.op0_register(), instruction.op1_register()].contains(&Register::RSP);
        self.may_show_caller |= names_stack
            || (is_on_stack && (displacement >= 0 || instruction.memory_index() != Register::None))
            || !matches!(
                flow,
                FlowControl::Next
                    | FlowControl::ConditionalBranch
                    | FlowControl::UnconditionalBranch
                    | FlowControl::Return
            )
            || mnemonic == Mnemonic::Enter;
        self.returns |= flow == FlowControl::Return;
        self.segment_traits |= match (mnemonic, instruction.op0_register()) {
            (Mnemonic::Wrgsbase | Mnemonic::Rdgsbase, _) | (Mnemonic::Mov | Mnemonic::Pop, Register::GS) => {
                USES_GS
            }
            (Mnemonic::Wrfsbase, _) | (Mnemonic::Mov | Mnemonic::Pop, Register::FS) => SETS_FS,
            _ => 0,
        } as u8;
    }
}
