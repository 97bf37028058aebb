//! Divides one range of code into the blocks that will be moved, or finds a reason to leave it alone.
//!
//! Once it is moved, its bytes in the module are free to be overwritten. So every way into it must be known: each
//! *entrance* gets a jump to its copy. What nothing is seen to reach may be data, and is kept as it is.

use std::ops::Range;

use iced_x86::{FlowControl, Instruction, Mnemonic, OpKind};
use rustc_hash::FxHashSet;
use tallyprof_runtime::plan_layout::calls;
use tallyprof_symbols::StartKind;

use super::blocks::{Block, Exit, Field};
use super::flag_effects;
use super::flags::Flags;
use super::jumps::SHORT_JUMP_BYTES;
use super::probe_sites::{Accesses, Divided};
use super::prologue::can_move;
use super::references::{self, CodeFacts, CrossReferences, Reference, ReferenceKind};
use super::system_calls::{self, Number};
use super::unmovable::{can_copy, computes_jump};
use crate::reason::SkipReason;

const SIGRETURN: u32 = 15;
/// How far back a short jump leads whose distance is the opcode of a long one.
const FARTHEST_PUN_BYTES: u64 = 21;

pub struct Body {
    /// Of its range.
    pub index: usize,
    /// Those that can be reached, in order.
    pub blocks: Vec<Block>,
    pub fields: Vec<Field>,
    pub unreached: Vec<Range<u64>>,
    pub accesses: Accesses,
}

/// What all bodies of a module are made with.
pub struct Splitter<'a> {
    pub xrefs: &'a CrossReferences<'a>,
    pub flags: &'a Flags<'a>,
    /// The addresses of the calls of `-pg` hooks, which the copies do without.
    pub hook_calls: FxHashSet<u64>,
    pub is_c_library: bool,
    pub is_static: bool,
    /// Whether counting depends on the functions on the stack.
    pub is_within: bool,
    /// The data that the program cannot write, if accesses are counted.
    pub constants: Option<&'a [Range<u64>]>,
    /// The ranges whose accesses need not be placed.
    pub in_allocator: FxHashSet<usize>,
}

/// What is known of each instruction of a range.
#[derive(Clone, Copy, Default)]
struct Marks {
    is_leader: bool,
    is_entrance: bool,
    /// Whether the program's own jumps may lead there through a register.
    is_case: bool,
    /// Whether some number equals its address.
    is_guessed: bool,
}

/// Reused from one range to the next.
#[derive(Default)]
pub struct Decoded {
    instructions: Vec<Instruction>,
    marks: Vec<Marks>,
}

impl Decoded {
    fn marks_at(&mut self, address: u64) -> Option<&mut Marks> {
        Some(&mut self.marks[self.instructions.binary_search_by_key(&address, Instruction::ip).ok()?])
    }
}

/// glibc takes a lock only if it has threads, by jumping over the prefix. The two are copied as they are.
fn skips_lock(jump: &Instruction, next: Option<&Instruction>) -> bool {
    jump.is_jcc_short()
        && jump.near_branch64() == jump.next_ip() + 1
        && next.is_some_and(Instruction::has_lock_prefix)
}

impl Splitter<'_> {
    /// `counts_calls` says whether its entry has work to do before its first block.
    pub fn split(&self, index: usize, counts_calls: bool, decoded: &mut Decoded) -> Result<Body, SkipReason> {
        let (own, facts) = (&self.xrefs.patchable.ranges[index].range, self.xrefs.facts[index]);
        if facts.is_undecodable {
            return Err(SkipReason::UnusualCode);
        }
        let fields = self.decode(own, decoded)?;
        self.mark_entrances(index, decoded)?;
        let (starts, mut blocks) = self.find_blocks(decoded)?;
        let is_reached = mark_reached(&mut blocks, &decoded.instructions, &starts);
        let cases = decoded.instructions.iter().zip(&decoded.marks).filter(|(_, marks)| marks.is_case);
        let by_cases = facts.jumps_indirectly
            && cases
                .into_iter()
                .any(|(case, _)| self.flags.are_live(case.ip(), flag_effects::ARITHMETIC, false));
        let mut unreached = Vec::new();
        // Backwards, since most blocks lead to later ones, and what is known of those saves a search.
        for at in (0..blocks.len()).rev() {
            let (instructions, is_guessed) =
                (&decoded.instructions[starts[at]..starts[at + 1]], decoded.marks[starts[at]].is_guessed);
            let (block, later) = blocks[at..].split_first_mut().expect("it is one of them");
            if is_reached[at] {
                block.is_entrance |= is_guessed;
                self.check(block, instructions, &decoded.instructions[..starts[at + 1]])?;
                self.place_counter(block, instructions, later, by_cases);
            } else if !instructions.iter().all(references::is_filler) {
                unreached.push(block.start..block.end());
                let may_be_case =
                    facts.jumps_indirectly && instructions.iter().any(|it| it.mnemonic() != Mnemonic::Ud2);
                if is_guessed {
                    return Err(SkipReason::AddressKept);
                } else if may_be_case || self.xrefs.patchable.unread_handlers.contains(&own.start) {
                    return Err(SkipReason::UnknownJump);
                }
            }
        }
        let is_function = self.xrefs.patchable.ranges[index].start != StartKind::Other;
        let divided = Divided {
            instructions: &decoded.instructions,
            starts: &starts,
            is_reached: &is_reached,
            is_function,
            by_cases,
            is_in_allocator: self.in_allocator.contains(&index),
        };
        let accesses =
            self.constants.map(|it| divided.accesses(&mut blocks, self.flags, it)).unwrap_or_default();
        let mut kept = 0;
        for at in (0..blocks.len()).filter(|&at| is_reached[at]) {
            let (mut block, last) = (blocks[at], &decoded.instructions[starts[at + 1] - 1]);
            let has_own_entry = counts_calls && block.start == own.start;
            self.place_exit(&mut block, blocks[..kept].last(), last, has_own_entry)?;
            blocks[kept] = block;
            kept += 1;
        }
        blocks.truncate(kept);
        make_way(&mut blocks, own.end);
        match facts.jumps_indirectly
            && computes_jump(&decoded.instructions, own, self.xrefs.patchable.has_fixed_addresses)
        {
            true => Err(SkipReason::UnknownJump),
            false => Ok(Body { index, blocks, fields, unreached, accesses }),
        }
    }

    /// Marks the leaders that follow from the range's own code.
    fn decode(&self, own: &Range<u64>, decoded: &mut Decoded) -> Result<Vec<Field>, SkipReason> {
        let (mut decoder, mut fields) = (references::decoder(self.xrefs.patchable, own.clone()), Vec::new());
        decoded.instructions.clear();
        while decoder.can_decode() {
            let instruction = decoder.decode();
            if instruction.is_ip_rel_memory_operand() {
                fields.push(Field::of(&instruction, &decoder.get_constant_offsets(&instruction)));
            }
            decoded.instructions.push(instruction);
        }
        decoded.marks.clear();
        decoded.marks.resize(decoded.instructions.len() + 1, Marks::default());
        decoded.marks[0].is_leader = true;
        for at in 0..decoded.instructions.len() {
            let instruction = &decoded.instructions[at];
            if instruction.flow_control() == FlowControl::Next
                || skips_lock(instruction, decoded.instructions.get(at + 1))
            {
                continue;
            }
            decoded.marks[at + 1].is_leader = true;
            let target =
                (instruction.op0_kind() == OpKind::NearBranch64).then(|| instruction.near_branch64());
            if let Some(target) = target.filter(|target| own.contains(target)) {
                // It reads its own address, or data that follows the call.
                if instruction.is_call_near() && target != own.start {
                    return Err(SkipReason::UnusualCode);
                }
                decoded.marks_at(target).ok_or(SkipReason::EnteredMidway)?.is_leader = true;
            }
        }
        Ok(fields)
    }

    fn mark_entrances(&self, index: usize, decoded: &mut Decoded) -> Result<(), SkipReason> {
        let (xrefs, range) = (self.xrefs, &self.xrefs.patchable.ranges[index]);
        let enter = |marks: &mut Marks| (marks.is_leader, marks.is_entrance) = (true, true);
        if range.is_known_code || self.is_fallen_into(index) {
            enter(&mut decoded.marks[0]);
        }
        // Stubs lie one after the other, and the loader's own pointers lead into each.
        let mut is_reached = true;
        for (instruction, marks) in
            decoded.instructions.iter().zip(&mut decoded.marks).filter(|_| range.is_linkage)
        {
            if is_reached || !references::is_filler(instruction) {
                (!is_reached).then(|| enter(marks));
                is_reached = references::goes_on(instruction);
            }
        }
        for reference in xrefs.references_in(range.range.clone()) {
            let is_own = range.range.contains(&reference.source);
            let is_direct = reference.is_direct_jump() || reference.kind == ReferenceKind::Call;
            let is_from_code = || {
                let source = xrefs.index_at(reference.source);
                source.is_some_and(|it| {
                    xrefs.patchable.ranges[it].is_known_code && !xrefs.facts[it].is_undecodable
                })
            };
            match (decoded.marks_at(reference.target), reference.kind) {
                _ if is_direct && is_own => {}
                (_, ReferenceKind::Data) if is_from_code() => return Err(SkipReason::HoldsData),
                (_, ReferenceKind::Data) => {}
                (Some(marks), _) if range.is_linkage || (is_direct && is_from_code()) => enter(marks),
                (_, ReferenceKind::Label) if !range.is_known_code => {}
                _ if !range.is_known_code => return Err(SkipReason::NotCalled),
                (Some(_), _) if reference.target == range.range.start => decoded.marks[0].is_case = true,
                (Some(marks), ReferenceKind::Guess) if !xrefs.facts[index].jumps_indirectly => {
                    (marks.is_leader, marks.is_guessed, marks.is_case) = (true, true, true)
                }
                (Some(_), ReferenceKind::Pointer) => return Err(SkipReason::AddressKept),
                (_, ReferenceKind::Address) if is_from_code() && !self.is_for_jump(reference, index) => {
                    return Err(SkipReason::AddressKept);
                }
                (Some(marks), _) => {
                    enter(marks);
                    marks.is_case |= !is_direct;
                }
                (None, ReferenceKind::Table | ReferenceKind::Case | ReferenceKind::Guess) => {}
                (None, ReferenceKind::Pointer | ReferenceKind::Label) => return Err(SkipReason::HoldsData),
                (None, _) if is_from_code() => return Err(SkipReason::EnteredMidway),
                (None, _) => {}
            }
        }
        Ok(())
    }

    /// A call at the end of a function never returns, as a rule. If it does, the padding after it is still there.
    fn is_fallen_into(&self, index: usize) -> bool {
        let Some(before) = index.checked_sub(1) else { return false };
        let (ranges, facts) = (&self.xrefs.patchable.ranges, &self.xrefs.facts);
        let is_open = ranges[before].range.end == ranges[index].range.start
            && ranges[before].is_known_code
            && !(facts[before].is_closed || facts[before].is_undecodable);
        let last =
            || references::decoder(self.xrefs.patchable, ranges[before].range.clone()).into_iter().last();
        is_open
            && !last()
                .is_some_and(|it| matches!(it.mnemonic(), Mnemonic::Call | Mnemonic::Hlt | Mnemonic::Int3))
    }

    /// Whether a label's address is taken by its own function, which has an indirect jump.
    fn is_for_jump(&self, reference: &Reference, index: usize) -> bool {
        let (ranges, facts) = (&self.xrefs.patchable.ranges, &self.xrefs.facts);
        self.xrefs.index_at(reference.source).is_some_and(|source| {
            let may_be_one = ranges[source].entry == ranges[index].entry
                || [source, index].iter().any(|&it| ranges[it].start == StartKind::Other);
            may_be_one && (facts[source].jumps_indirectly || facts[index].jumps_indirectly)
        })
    }

    /// Also returns the index of each block's first instruction, and then their number.
    fn find_blocks(
        &self,
        Decoded { instructions, marks }: &Decoded,
    ) -> Result<(Vec<usize>, Vec<Block>), SkipReason> {
        let leaders = (0..instructions.len()).filter(|&at| marks[at].is_leader);
        let starts = Vec::from_iter(leaders.chain([instructions.len()]));
        let block = |&[first, end]: &[usize; 2]| {
            if skips_lock(&instructions[end - 1], instructions.get(end)) {
                return Err(SkipReason::EnteredMidway);
            }
            let mut block =
                Block { is_entrance: marks[first].is_entrance, ..Block::of(&instructions[first..end]) };
            if block.calls() && self.hook_calls.contains(&block.exit_code().start) {
                block.exit = Exit::Falls;
            } else if let Exit::Call(callee) = block.exit
                && !self.is_within
                && self.facts_of(callee).is_some_and(|facts| facts.is_leaf())
            {
                block.exit = Exit::LeafCall(callee);
            }
            Ok(block)
        };
        let blocks = starts.array_windows().map(block).collect::<Result<_, _>>()?;
        Ok((starts, blocks))
    }

    fn facts_of(&self, entry: u64) -> Option<CodeFacts> {
        let index =
            self.xrefs.index_at(entry).filter(|&it| self.xrefs.patchable.ranges[it].range.start == entry)?;
        Some(self.xrefs.facts[index])
    }

    /// `so_far` is the range up to the end of the block.
    fn check(
        &self,
        block: &mut Block,
        instructions: &[Instruction],
        so_far: &[Instruction],
    ) -> Result<(), SkipReason> {
        match &mut block.exit {
            _ if !instructions.iter().all(can_copy) => return Err(SkipReason::UnusualCode),
            Exit::Call(callee) if self.facts_of(*callee).is_some_and(|facts| facts.takes_return_address) => {
                return Err(SkipReason::HoldsData);
            }
            Exit::SystemCall { .. }
                if system_calls::is_known_by_address(self.xrefs, &so_far[so_far.len() - 1]) =>
            {
                return Err(SkipReason::AddressKept);
            }
            Exit::SystemCall { is_watched } => match Number::of(instructions, |_| false) {
                Number::Known(SIGRETURN) => return Err(SkipReason::KnownByBytes),
                Number::Known(calls::EXECVE) if self.is_c_library => return Err(SkipReason::KnownByBytes),
                Number::Known(number) => {
                    let is_statics = self.is_static && calls::FOR_STATIC.contains(&number);
                    *is_watched = calls::FOR_BLOCKS.contains(&number)
                        || (is_statics && !system_calls::exits_without_stack(so_far))
                }
                _ => {}
            },
            _ => {}
        }
        Ok(())
    }

    /// At the first place where the flags are dead.
    fn place_counter(
        &self,
        block: &mut Block,
        instructions: &[Instruction],
        later: &[Block],
        by_cases: bool,
    ) {
        let changed = if self.is_within { flag_effects::ARITHMETIC } else { flag_effects::OF_INCREMENT };
        let exit = block.exit_code().start;
        let is_exit = |it: &&Instruction| it.ip() >= exit || it.flow_control() == FlowControl::IndirectBranch;
        let inner =
            &instructions[..instructions.len() - instructions.iter().rev().take_while(is_exit).count()];
        let first_dead = |mut live: u32| {
            let end = inner.last().map_or(block.start, Instruction::next_ip);
            // Nothing follows a trap or a halt for sure.
            let is_plain = inner.last().is_none_or(|it| it.flow_control() == FlowControl::Next);
            let mut found = (live == 0 && is_plain).then_some(end);
            for (at, instruction) in inner.iter().enumerate().rev() {
                live = (live & !flag_effects::always_set(instruction) | flag_effects::read_by(instruction))
                    & changed;
                let is_inside_jump = at > 0 && inner[at - 1].flow_control() != FlowControl::Next;
                found = (live == 0 && !is_inside_jump).then_some(instruction.ip()).or(found);
            }
            found
        };
        let after = inner.last().map_or(block.start, Instruction::next_ip);
        let starts_free = |address| {
            later.binary_search_by_key(&address, |it| it.start).is_ok_and(|at| later[at].starts_free)
        };
        let are_dead_after = || match block.exit {
            Exit::Call(callee) | Exit::LeafCall(callee) if !self.flags.are_always_returned => {
                !self.flags.are_expected_at(callee)
            }
            Exit::IndirectCall => true,
            Exit::Returns => !self.flags.are_returned(block.start),
            Exit::Falls if later.first().is_some_and(|next| next.starts_free) => true,
            Exit::Jump(target) if starts_free(target) => true,
            _ => !self.flags.are_live(after, changed, by_cases),
        };
        let place = first_dead(changed).or_else(|| are_dead_after().then(|| first_dead(0))?);
        (block.counter_at, block.keeps_flags) =
            (place.map_or(0, |it| (it - block.start) as u32), place.is_none());
        block.starts_free = place == Some(block.start);
    }

    /// A call stays in the module unless the jump at an entrance needs its bytes.
    fn place_exit(
        &self,
        block: &mut Block,
        before: Option<&Block>,
        last: &Instruction,
        has_own_entry: bool,
    ) -> Result<(), SkipReason> {
        let is_near =
            |it: &Block, end: u64| it.is_entrance && !it.stays_in_place && end - it.start < SHORT_JUMP_BYTES;
        if let Exit::Call(callee) = block.exit
            && block.is_entrance
            && !(has_own_entry
                || self.is_within
                || block.has_probes
                || before.is_some_and(|it| is_near(it, block.start)))
        {
            block.stays_in_place = !self.flags.are_expected_at(callee);
        }
        let exit = block.exit_code().start;
        let is_in_the_way = is_near(block, exit) || before.is_some_and(|it| is_near(it, exit));
        block.exits_in_place = block.calls() && !is_in_the_way;
        match block.exit == Exit::IndirectCall && !block.exits_in_place && !can_move(last) {
            true => Err(SkipReason::TooShort),
            false => Ok(()),
        }
    }
}

/// An entrance of one byte needs its springboard in one place, so calls that lie there are not kept in the module.
fn make_way(blocks: &mut [Block], end: u64) {
    for at in 0..blocks.len() {
        let is_followed = blocks.get(at + 1).map_or(blocks[at].end() == end, |next| next.is_entrance);
        if blocks[at].is_entrance && blocks[at].bytes == 1 && is_followed {
            let needed = blocks[at].start.saturating_sub(FARTHEST_PUN_BYTES);
            let near = blocks[..at].iter_mut().rev().take_while(|block| block.end() > needed);
            for block in near.filter(|block| matches!(block.exit, Exit::Call(_))) {
                (block.stays_in_place, block.exits_in_place) = (false, false);
            }
        }
    }
}

/// Also marks where calls return to as entrances.
fn mark_reached(blocks: &mut [Block], instructions: &[Instruction], starts: &[usize]) -> Vec<bool> {
    let mut is_reached = vec![false; blocks.len()];
    let mut left = Vec::from_iter((0..blocks.len()).filter(|&at| blocks[at].is_entrance));
    while let Some(at) = left.pop() {
        if std::mem::replace(&mut is_reached[at], true) {
            continue;
        }
        let block = blocks[at];
        if let Some(next) = blocks.get_mut(at + 1).filter(|_| block.goes_on()) {
            // `_start` ends so, after a call that never returns.
            next.is_entrance |= block.calls() && instructions[starts[at + 1]].mnemonic() != Mnemonic::Hlt;
            left.push(at + 1);
        }
        if let Exit::Jump(target) | Exit::Branch(target) = block.exit {
            left.extend(blocks.binary_search_by_key(&target, |block| block.start));
        }
    }
    is_reached
}
