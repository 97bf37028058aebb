//! From registers and a copy of the stack to the addresses of all the callers.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use tallyprof_launch::clock_ns;
use tallyprof_symbols::{Registers, StackCopy, Step};

use super::frame_pointer;
use super::link_register::Leaves;
use super::live_stack::{CallChecker, LiveStack};
use crate::event::Sample;
use crate::modules::code::Code;
use crate::modules::files::ModuleFile;
use crate::modules::generated::JitPlace;
use crate::modules::space::{ModuleAddress, Space};

/// Past so many levels, a round of recursion that makes no new call is left out, which changes no total.
const MOST_LEVELS: usize = 10_000;
/// More than a stack of 64 MiB can hold. Only signal frames that point at each other get this far.
const MOST_STEPS: usize = 4 << 20;
/// The live stack of an older sample is likely to have changed.
const FRESH_NS: u64 = 10_000_000;
const REMEMBERED_CHAINS: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum StackLevel {
    Module(ModuleAddress),
    /// The part of a trampoline that counts. The next level is the function that it counts.
    Counter,
    /// The next level was interrupted by a signal.
    Signal,
    Jit(JitPlace),
    Nowhere,
}

/// A frame from which to go on.
#[derive(Clone)]
struct Cursor {
    registers: Registers,
    /// The call, and not the instruction after it, which may be on another line or in another function.
    address: u64,
}

/// The outer part of a stack that was read from the live one.
struct Chain {
    levels: Vec<StackLevel>,
    /// The stack pointer of each frame, and its index among the levels.
    frames: Vec<(u64, usize)>,
}

impl Chain {
    /// Those of a frame of the same function, at the same place on the stack.
    fn callers_of(&self, stack_pointer: u64, level: StackLevel, code: &Code) -> Option<&[StackLevel]> {
        let function = |level| match level {
            StackLevel::Module(at) => Some((at.file, code.file(at)?.binary().ok()?.entry_at(at.address)?)),
            _ => None,
        };
        let &(_, index) = self.frames.iter().find(|&&(start, _)| start == stack_pointer)?;
        let (&found, callers) = self.levels.get(index..)?.split_first()?;
        (found == level || function(found).is_some_and(|it| Some(it) == function(level))).then_some(callers)
    }
}

/// What is known of one thread's stack beyond its samples' copies.
#[derive(Default)]
pub struct Callers {
    live: RefCell<LiveStack>,
    /// The latest first.
    chains: VecDeque<Chain>,
}

#[derive(Default)]
pub struct Unwinder {
    /// Innermost first.
    pub levels: Vec<StackLevel>,
    /// Whether the last sample needed its live stack.
    pub has_read_live: bool,
    frames: Vec<(u64, usize)>,
    recursion: Recursion,
    checker: CallChecker,
    leaves: Leaves,
}

/// Finds the rounds of recursion that can be left out.
#[derive(Default)]
struct Recursion {
    calls: FxHashSet<[StackLevel; 2]>,
    /// Where each level stands, among those since the last new call.
    positions: FxHashMap<StackLevel, usize>,
}

impl Recursion {
    /// Where the round starts that `next` would begin again.
    fn closed_by(&mut self, next: StackLevel, levels: &[StackLevel]) -> Option<usize> {
        let &callee = levels.last().filter(|_| levels.len() >= MOST_LEVELS)?;
        if self.calls.insert([callee, next]) {
            self.positions.clear();
        }
        let start = self.positions.get(&next).copied().filter(|&index| levels.get(index) == Some(&next));
        self.positions.insert(next, start.unwrap_or(levels.len()));
        start
    }
}

enum Walk {
    Whole,
    /// In a frame that is known, and listed last.
    Stuck(Box<Cursor>, usize),
    Lost,
}

impl Unwinder {
    /// Fills `levels`. Returns whether the outermost frame was reached.
    pub fn unwind(&mut self, sample: &Sample, space: &Space, code: &mut Code, callers: &mut Callers) -> bool {
        self.levels.clear();
        self.has_read_live = false;
        let Some(registers) = sample.registers.clone() else {
            self.levels.push(StackLevel::Nowhere);
            return false;
        };
        let copy = StackCopy::new(registers.sp(), &sample.stack);
        let start = Cursor { address: registers.pc(), registers };
        match self.walk(start, (sample, &copy), space, code) {
            Walk::Whole => true,
            Walk::Stuck(cursor, known) if !sample.has_lost_its_stack() => {
                let inner = self.levels.split_off(known);
                let is_whole = self.complete(sample, (*cursor, inner[0]), (space, code), callers);
                if !is_whole {
                    self.levels.truncate(known);
                    self.levels.extend(inner);
                }
                is_whole
            }
            _ => false,
        }
    }

    /// Takes the sample for one in the caller of the C library's function that made a system call.
    pub fn leave_system_call(&mut self, code: &Code) {
        let is_in = |level: &StackLevel, is_it: fn(&ModuleFile) -> bool| matches!(*level, StackLevel::Module(at) if code.file(at).is_some_and(is_it));
        let in_vdso = self.levels.iter().take_while(|it| is_in(it, ModuleFile::is_vdso)).count();
        let left = in_vdso
            + usize::from(self.levels.get(in_vdso).is_some_and(|it| is_in(it, ModuleFile::is_c_library)));
        if left < self.levels.len() {
            self.levels.drain(..left);
        }
    }

    /// Whether each level from `first` on can have been called by the next.
    pub fn has_possible_calls(&mut self, first: usize, code: &Code) -> bool {
        self.levels[first..].array_windows().all(|pair| match *pair {
            [StackLevel::Module(callee), StackLevel::Module(call)] => {
                self.checker.accepts(callee, call, code)
            }
            _ => true,
        })
    }

    /// Goes on beyond the copy: in the stack as it is now, or as it was when this frame was last seen.
    fn complete(
        &mut self,
        sample: &Sample,
        (from, level): (Cursor, StackLevel),
        (space, code): (&Space, &mut Code),
        callers: &mut Callers,
    ) -> bool {
        let (stack_pointer, known) = (from.registers.sp(), self.levels.len());
        let remembered = |chains: &VecDeque<Chain>, levels: &mut Vec<StackLevel>, code: &Code| {
            let outer = chains.iter().find_map(|chain| chain.callers_of(stack_pointer, level, code));
            outer
                .map(|outer| levels.splice(known.., [level].iter().chain(outer).copied()).for_each(drop))
                .is_some()
        };
        let oldest_ns = if sample.outer_stack.is_some() { 10 * FRESH_NS } else { FRESH_NS };
        if clock_ns().saturating_sub(sample.time_ns) > oldest_ns
            && remembered(&callers.chains, &mut self.levels, code)
        {
            self.has_read_live = true;
            return true;
        }
        callers.live.get_mut().renew(sample.task.tid, sample.time_ns);
        let read = |address| {
            let outer = sample.outer_stack.as_ref().and_then(|outer| outer.word(address));
            outer.or_else(|| callers.live.borrow_mut().word(address))
        };
        let start = sample.registers.as_ref().map_or(0, Registers::sp);
        let walk =
            self.walk(from, (sample, &StackCopy::new(start, &sample.stack).continued_by(&read)), space, code);
        self.has_read_live = callers.live.get_mut().was_read;
        if !matches!(walk, Walk::Whole) || !self.has_possible_calls(known, code) {
            return remembered(&callers.chains, &mut self.levels, code);
        }
        let frames = self.frames.iter().map(|&(start, index)| (start, index - known)).collect();
        let chain = Chain { levels: self.levels[known..].to_vec(), frames };
        callers.chains.retain(|old| old.frames.first().is_some_and(|first| first.0 != stack_pointer));
        callers.chains.truncate(REMEMBERED_CHAINS - 1);
        callers.chains.push_front(chain);
        true
    }

    fn walk(
        &mut self,
        mut cursor: Cursor,
        (sample, stack): (&Sample, &StackCopy<'_>),
        space: &Space,
        code: &mut Code,
    ) -> Walk {
        self.frames.clear();
        let (mut last, moment) = (None, (sample.task.pid, sample.time_ns));
        self.recursion = Recursion::default();
        for _ in 0..MOST_STEPS {
            let Cursor { registers, address } = &mut cursor;
            if last.is_none_or(|(last, _, _)| last != *address) {
                if let Some(origin) = space.trampolines.origin(*address) {
                    self.levels.extend(origin.is_counting.then_some(StackLevel::Counter));
                    *address = origin.address;
                    (origin.bytes_pushed > 0).then(|| registers.set_link(stack.word(registers.sp())));
                    registers.move_to(*address, registers.sp().wrapping_add(origin.bytes_pushed));
                }
                let again = || {
                    (!space.modules.is_empty())
                        .then(|| code.generated.mapped_again(moment, *address, space))?
                };
                let found = space.modules.find(*address).or_else(again);
                last = found.and_then(|(file, at)| Some((*address, file, code.locate(file, at)?)));
            }
            let level = match last {
                Some((_, _, at)) => StackLevel::Module(at),
                None if space.modules.is_empty() || space.modules.find(*address).is_some() => {
                    self.levels.push(StackLevel::Nowhere);
                    return Walk::Lost;
                }
                None => StackLevel::Jit(code.generated.place(moment, *address)),
            };
            if let Some(start) = self.recursion.closed_by(level, &self.levels) {
                self.levels.truncate(start);
                self.frames.truncate(self.frames.partition_point(|&(_, level)| level < start));
            }
            let known = self.levels.len();
            self.frames.push((registers.sp(), known));
            self.levels.push(level);
            // A runtime's own stubs keep the frames that the code it makes does.
            let has_table = |&(_, file, at): &(u64, &Arc<ModuleFile>, ModuleAddress)| {
                !code.generated.is_in(sample.task.pid)
                    || file.binary().is_ok_and(|it| it.has_unwinding_rule_at(at.address))
            };
            let Some((_, file, at)) = last.filter(has_table) else {
                if registers.frame_pointer().is_none() {
                    return Walk::Lost;
                }
                match registers.follow_frame_pointer(stack, |pc| space.modules.find(pc).is_some()) {
                    Step::Caller => *address = registers.pc().wrapping_sub(1),
                    _ => return Walk::Stuck(Box::new(cursor), known),
                }
                continue;
            };
            let bias = address.wrapping_sub(at.address);
            let unwind = |registers: &mut Registers| {
                file.binary().map(|it| it.unwind(at.address, bias, registers, stack))
            };
            let mut step = unwind(registers);
            if step == Ok(Step::Stuck) && known == 0 && registers.lacks_link() {
                let found = self.leaves.find_link(at, registers, stack, (space, code));
                registers.set_link(found);
                step = unwind(registers);
            }
            if step == Ok(Step::Stuck)
                && registers.frame_pointer().is_none()
                && let Some(found) =
                    frame_pointer::find(at, registers, stack, (space, code), &mut self.checker)
            {
                registers.set_frame_pointer(found);
                step = unwind(registers);
            }
            *address = match step {
                Ok(Step::Caller) => registers.pc().wrapping_sub(1),
                // What the timer's handler has interrupted is on another stack, and has moved on since.
                Ok(Step::Interrupted) if !file.is_runtime => {
                    self.levels.push(StackLevel::Signal);
                    registers.pc()
                }
                Ok(Step::Outermost) => return Walk::Whole,
                // The runtime's work is on a stack of its own, which the program's has left by now.
                Ok(Step::Stuck) if !file.is_runtime => return Walk::Stuck(Box::new(cursor), known),
                _ => return Walk::Lost,
            };
        }
        Walk::Lost
    }
}
