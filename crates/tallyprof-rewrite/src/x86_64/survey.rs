//! Decodes all of a module's code once, to learn every way that control arrives anywhere.

use std::ops::Range;

use iced_x86::{Decoder, DecoderOptions, FlowControl, Instruction, Mnemonic, OpKind, Register};
use rayon::prelude::*;
use tallyprof_symbols::{Anatomy, Start, Stretch};

/// Only the start of a function is ever moved, so jumps within the rest of it need not be kept.
pub const LONGEST_MOVE: u64 = 320;
const LONGEST_INSTRUCTION: u64 = 15;
const STRETCHES_PER_TASK: usize = 1024;
/// A table of differences between labels is tried against at most this many labels.
const BASE_LABELS: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Means {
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
pub struct Arrival {
    pub target: u64,
    pub source: u64,
    pub means: Means,
}

impl Arrival {
    pub fn is_direct_jump(&self) -> bool {
        matches!(self.means, Means::Jump | Means::Branch)
    }
}

/// What one stretch of code does.
#[derive(Clone, Copy, Default)]
pub struct Traits {
    pub is_undecodable: bool,
    pub is_padding: bool,
    /// Its last instruction, padding aside, cannot go on to the next.
    pub is_closed: bool,
    pub jumps_indirectly: bool,
    pub has_frame: bool,
    pub uses_red_zone: bool,
}

pub struct Survey<'a> {
    pub anatomy: &'a Anatomy,
    /// For each stretch.
    pub traits: Vec<Traits>,
    /// By target.
    pub arrivals: Vec<Arrival>,
    code: Range<u64>,
}

#[derive(Default)]
struct Findings {
    traits: Vec<Traits>,
    arrivals: Vec<Arrival>,
    tables: Vec<Table>,
}

/// Data that code with an indirect jump refers to.
struct Table {
    start: u64,
    user: u64,
    /// If its entries are relative to a label, and not to its start.
    label: Option<u64>,
}

/// Decodes a range of a module's code.
pub fn decoder(anatomy: &Anatomy, range: Range<u64>) -> Decoder<'_> {
    let bytes = anatomy.bytes_from(range.start);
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

impl<'a> Survey<'a> {
    pub fn of(anatomy: &'a Anatomy) -> Survey<'a> {
        let ends = anatomy.stretches.first().zip(anatomy.stretches.last());
        let code = ends.map_or(0..0, |(first, last)| first.range.start..last.range.end);
        let mut survey = Survey { anatomy, traits: Vec::new(), arrivals: Vec::new(), code };
        let parts: Vec<_> =
            anatomy.stretches.par_chunks(STRETCHES_PER_TASK).map(|part| survey.scan_all(part)).collect();
        let mut tables = Vec::new();
        survey.arrivals.reserve(parts.iter().map(|part| part.arrivals.len()).sum::<usize>() * 2);
        for part in parts {
            survey.traits.extend(part.traits);
            survey.arrivals.extend(part.arrivals);
            tables.extend(part.tables);
        }
        survey.read_tables(tables);
        survey.add_pointers();
        survey.arrivals.par_sort_unstable_by_key(|arrival| arrival.target);
        survey
    }

    pub fn arrivals_in(&self, range: Range<u64>) -> &[Arrival] {
        let rest = &self.arrivals[self.arrivals.partition_point(|arrival| arrival.target < range.start)..];
        &rest[..rest.iter().take_while(|arrival| arrival.target < range.end).count()]
    }

    pub fn index_at(&self, address: u64) -> Option<usize> {
        let stretches = &self.anatomy.stretches;
        let index = stretches.partition_point(|stretch| stretch.range.end <= address);
        stretches.get(index).filter(|stretch| stretch.range.contains(&address)).map(|_| index)
    }

    pub fn entry_at(&self, address: u64) -> Option<u64> {
        self.anatomy.stretches[self.index_at(address)?].entry
    }

    pub fn instruction_at(&self, address: u64) -> Instruction {
        decoder(self.anatomy, address..address + LONGEST_INSTRUCTION).decode()
    }

    fn scan_all(&self, stretches: &[Stretch]) -> Findings {
        let (mut found, mut addresses) = (Findings::default(), Vec::new());
        found.arrivals.reserve(stretches.len() * 16);
        for stretch in stretches {
            addresses.clear();
            let traits = self.scan(stretch, &mut found.arrivals, &mut addresses);
            if traits.jumps_indirectly {
                self.list_tables(stretch, &addresses, &mut found.tables);
            }
            found.traits.push(traits);
        }
        found
    }

    /// `addresses` gets those that the code computes.
    fn scan(&self, stretch: &Stretch, arrivals: &mut Vec<Arrival>, addresses: &mut Vec<u64>) -> Traits {
        let mut traits = Traits { is_padding: true, ..Traits::default() };
        let (mut decoder, mut instruction) =
            (decoder(self.anatomy, stretch.range.clone()), Instruction::new());
        while decoder.can_decode() {
            decoder.decode_out(&mut instruction);
            if is_filler(&instruction) {
                continue;
            }
            traits.note(&instruction);
            let Some((target, means)) = reference(&instruction, &stretch.range) else { continue };
            if means == Means::Address {
                addresses.push(target);
            }
            let is_far_inside =
                stretch.range.contains(&target) && target - stretch.range.start >= LONGEST_MOVE;
            if self.code.contains(&target) && !is_far_inside {
                arrivals.push(Arrival { target, source: instruction.ip(), means });
            }
        }
        traits
    }

    fn list_tables(&self, stretch: &Stretch, addresses: &[u64], tables: &mut Vec<Table>) {
        let is_label = |address: &u64| stretch.range.contains(address) && *address != stretch.range.start;
        let labels: Vec<_> = addresses.iter().copied().filter(is_label).take(BASE_LABELS).map(Some).collect();
        for &start in addresses {
            let table = |&label| Table { start, user: stretch.range.start, label };
            tables.extend([None].iter().chain(&labels).map(table));
        }
    }

    /// A table is taken to go on while its entries lead to code, up to the next table.
    fn read_tables(&mut self, mut tables: Vec<Table>) {
        tables.sort_unstable_by_key(|table| (table.start, table.user, table.label));
        tables.dedup_by_key(|table| (table.start, table.user, table.label));
        let (anatomy, code) = (self.anatomy, self.code.clone());
        for &Table { start, user, label } in &tables {
            let next = tables.get(tables.partition_point(|table| table.start <= start));
            let most = next.map_or(usize::MAX, |next| ((next.start - start) / 4) as usize);
            // Small numbers would all lead to code, if they were added to an address in the code.
            let reach = match (label.is_some() || code.contains(&start), self.index_at(user)) {
                (true, Some(index)) => anatomy.stretches[index].range.clone(),
                _ => code.start..code.end + 1,
            };
            let entries = anatomy.bytes_from(start).as_chunks().0.iter().take(most);
            let targets =
                entries.map(|&it| label.unwrap_or(start).wrapping_add_signed(i32::from_le_bytes(it).into()));
            let arrival = |target| Arrival { target, source: user, means: Means::Table };
            self.arrivals.extend(targets.take_while(|target| reach.contains(target)).map(arrival));
        }
    }

    /// Whether it could be the stripped cold part of a function that dispatches through a table.
    fn may_be_case(&self, address: u64) -> bool {
        self.index_at(address).is_some_and(|index| {
            let Traits { has_frame, jumps_indirectly, uses_red_zone, .. } = self.traits[index];
            self.anatomy.stretches[index].start == Start::Nameless
                && !has_frame
                && (jumps_indirectly || uses_red_zone)
        })
    }

    /// A pointer next to one into the middle of a function is in that function's jump table.
    fn add_pointers(&mut self) {
        let anatomy = self.anatomy;
        for run in anatomy.pointers.chunk_by(|(slot, _), (next, _)| slot.wrapping_add(8) == *next) {
            let entered = |&(_, target): &(u64, u64)| self.entry_at(target).filter(|&entry| entry != target);
            let mut users: Vec<u64> = run.iter().filter_map(entered).collect();
            users.sort_unstable();
            for &(_, target) in run {
                let user = match users.binary_search(&target) {
                    Ok(_) => Some(target),
                    Err(_) => users.first().copied().filter(|_| self.may_be_case(target)),
                };
                let means = if user.is_some() { Means::Table } else { Means::Pointer };
                self.arrivals.push(Arrival { target, source: user.unwrap_or(0), means });
            }
        }
        let labels =
            anatomy.labels.iter().map(|&target| Arrival { target, source: 0, means: Means::Pointer });
        self.arrivals.extend(labels);
    }
}

impl Traits {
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
fn reference(instruction: &Instruction, own_code: &Range<u64>) -> Option<(u64, Means)> {
    if instruction.op0_kind() == OpKind::NearBranch64 {
        let means = match instruction.flow_control() {
            FlowControl::Call => Means::Call,
            FlowControl::UnconditionalBranch => Means::Jump,
            _ => Means::Branch,
        };
        return Some((instruction.near_branch64(), means));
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
    Some((address?, Means::Address))
}
