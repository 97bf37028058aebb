//! A module's plan, and what the recorder needs to know of it afterwards.

use std::ops::{Deref, Range};

use rustc_hash::FxHashSet;
use tallyprof_runtime::layout::HOOK_PATCH;
use tallyprof_runtime::plan_layout::{self, COUNTS_BLOCKS, COUNTS_CALL, OriginEntry, Springboard};
use tallyprof_symbols::{Binary, Cpu};

use crate::accesses::MemoryAccess;
use crate::counters::{COUNTER_BYTES, Counted, CounterNumbers};
use crate::hooks::{hooked_functions, memory_hooks};
use crate::module::{Extent, Module, Outcome};
use crate::reason::SkipReason;
use crate::writer::{Callee, PlanWriter};
use crate::{aarch64, allocators, refusals, within, x86_64};

/// What a module is to count.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Counting<'a> {
    /// The calls of functions that were built with `-pg`.
    Hooks,
    /// The calls of all functions.
    Calls,
    /// Those, and basic blocks. With any patterns, only while a function that fits one is on the stack.
    Instructions {
        /// As `--within` takes them.
        within: &'a [String],
        /// Whether accesses to memory are counted too.
        accesses: bool,
    },
}

/// The changes to one module's code, and its trampolines.
#[derive(Default)]
pub struct Plan {
    /// For the runtime. Empty if there is nothing to change.
    pub bytes: Vec<u8>,
    /// Why the whole module is left alone.
    pub refusal: Option<&'static str>,
    /// One for each function whose calls are not counted.
    pub left_alone: Vec<SkipReason>,
    /// The entry of each function whose instructions are not counted, and why. Sorted.
    pub uncounted: Vec<(u64, SkipReason)>,
    /// The entries of the functions that open a total, each with the index of a pattern that fits it. Sorted.
    pub within: Vec<(u64, usize)>,
    /// The size of all trampolines.
    pub trampoline_bytes: u64,
    /// Whether it counts basic blocks.
    pub counts_blocks: bool,
    /// Whether it counts accesses too.
    pub counts_accesses: bool,
    /// Whether allocations are tracked, and the module has an allocator of its own.
    pub holds_an_allocator: bool,
    /// Whether all functions of that lead to the tracker.
    pub reaches_allocator: bool,
    /// Whether they cannot be found, as it is a static program without symbols.
    pub hides_allocator: bool,
    origin: u64,
    /// The code whose blocks are counted. Sorted.
    moved: Vec<Range<u64>>,
    /// Sorted.
    accesses: Vec<MemoryAccess>,
    /// Sorted by ID.
    callees: Vec<Callee>,
    first_counter: u32,
    counters: Vec<Counted>,
    origins: Vec<OriginEntry>,
    springboards: Vec<Springboard>,
}

/// The place in a module that a place in its trampolines stands for.
#[derive(Clone, Copy)]
pub struct Origin {
    /// In the module.
    pub address: u64,
    /// By the trampoline, beyond what the module's code would have.
    pub bytes_pushed: u64,
    /// Whether it is counting a call.
    pub is_counting: bool,
}

/// Only the loader writes the tables of addresses.
fn constants(binary: &Binary) -> Vec<Range<u64>> {
    let sections = binary.sections().into_iter();
    sections.filter(|it| it.is_constant || it.name.starts_with(".got")).map(|it| it.addresses).collect()
}

impl Plan {
    /// `binary` is None if the file cannot be read. It may be a lock's guard, which is dropped early.
    /// The work is shared out by `rayon`, unless only hooks count and the module has none.
    pub fn make(
        binary: Option<impl Deref<Target = Binary>>,
        counting: Counting<'_>,
        tracks_allocations: bool,
        numbers: &CounterNumbers,
    ) -> Plan {
        let allocators =
            binary.as_deref().filter(|_| tracks_allocations).map(allocators::find).unwrap_or_default();
        let hides_allocator = tracks_allocations
            && binary.as_deref().is_some_and(|it| it.is_static_program() && it.is_stripped());
        let holds_an_allocator = !allocators.is_empty() || hides_allocator;
        let refused = |refusal| Plan {
            refusal: (counting != Counting::Hooks).then_some(refusal),
            holds_an_allocator,
            ..Plan::default()
        };
        let Some(binary) = binary else { return refused(refusals::UNREADABLE) };
        let is_aarch64 = binary.cpu() == Some(Cpu::Aarch64);
        let hook_calls = if is_aarch64 { Vec::new() } else { x86_64::hook_calls(&binary) };
        let is_static = binary.is_static_program();
        if counting == Counting::Hooks && hook_calls.is_empty() && !holds_an_allocator && !is_static {
            return Plan::default();
        }
        let mut code = match refusals::code_if_safe(&binary) {
            Err(refusal) if counting != Counting::Hooks => return refused(refusal),
            code => code.ok(),
        };
        let (moves, patterns) = match counting {
            Counting::Hooks => (Extent::ToHook, &[][..]),
            Counting::Calls => (Extent::Prologue, &[][..]),
            Counting::Instructions { within, .. } => (Extent::Whole, within),
        };
        code.iter_mut().filter(|_| moves == Extent::Whole).for_each(|code| code.read_landing_pads(&binary));
        let mut within = within::find(&binary, patterns);
        let counts_accesses = matches!(counting, Counting::Instructions { accesses: true, .. });
        let is_c_library = binary.is_c_library();
        let dlopen =
            || binary.function_symbols().into_iter().find(|(_, name)| name == "dlopen").map(|it| it.0);
        let module = Module {
            constants: counts_accesses.then(|| constants(&binary)),
            moves,
            hooked: hooked_functions(&binary),
            // They stay idle beside probes, but for doing the program's atomic operations.
            memory_hooks: if counts_accesses { FxHashSet::default() } else { memory_hooks(&binary) },
            within: (!patterns.is_empty()).then(|| within.iter().map(|&(entry, _)| entry).collect()),
            may_change: binary.has_section("__patchable_function_entries")
                || binary.imports_any(&["mprotect"])
                || is_static,
            is_c_library,
            is_static,
            dlopen: (is_c_library && binary.defines_any(&["_dl_debug_addr"])).then(dlopen).flatten(),
            exported: if is_c_library && counts_accesses {
                allocators::of_c_library(&binary)
            } else {
                Default::default()
            },
            allocators,
        };
        drop(binary);
        let first_code = code.as_ref().and_then(|it| it.ranges.first()).map(|it| it.range.start);
        let Some(origin) = first_code.or(hook_calls.iter().map(|call| call.entry).min()) else {
            return Plan { holds_an_allocator, ..Plan::default() };
        };
        let origin = if is_aarch64 { aarch64::page_of(origin) } else { origin };
        let mut out = PlanWriter::new(origin);
        let outcome = match code.as_ref().filter(|_| is_aarch64) {
            Some(code) => aarch64::rewrite(&mut out, &module, code),
            None => x86_64::rewrite(&mut out, &module, code.as_ref(), &hook_calls, numbers),
        };
        let (Outcome { left_alone, uncounted, moved, accesses, reaches_allocator }, bytes) =
            match outcome.and_then(|it| Ok((it, out.finish()?))) {
                Ok(planned) => planned,
                Err(refusal) => return refused(refusal),
            };
        let (trampoline_bytes, counts_blocks) = (out.offset().into(), out.traits & COUNTS_BLOCKS != 0);
        let PlanWriter { springboards, callees, origins, first_counter, counters, .. } = out;
        let total_of =
            |counted: &Counted| if let Counted::Total(entry) = *counted { Some(entry) } else { None };
        let totals: FxHashSet<_> =
            counters.iter().filter(|_| !within.is_empty()).filter_map(total_of).collect();
        within.retain(|(entry, _)| totals.contains(entry));
        Plan {
            bytes,
            refusal: None,
            left_alone,
            uncounted,
            within,
            trampoline_bytes,
            counts_blocks,
            counts_accesses,
            holds_an_allocator,
            reaches_allocator: reaches_allocator && !hides_allocator,
            hides_allocator,
            origin,
            moved,
            accesses,
            callees,
            first_counter,
            counters,
            origins,
            springboards,
        }
    }

    /// The functions whose calls are counted only where this plan was carried out.
    pub fn patched_entries(&self) -> impl Iterator<Item = u64> {
        self.callees.iter().filter(|callee| callee.hook == HOOK_PATCH).map(|callee| callee.entry)
    }

    /// The lowest ID by which a trampoline counts its function.
    pub fn first_callee(&self) -> Option<u64> {
        self.callees.first().map(|callee| callee.id)
    }

    /// The function that is counted by this ID.
    pub fn entry_of_callee(&self, id: u64) -> Option<u64> {
        Some(self.callees[self.callees.binary_search_by_key(&id, |callee| callee.id).ok()?].entry)
    }

    /// The place of its first counter in an array, if it has any.
    pub fn first_counter(&self) -> Option<u32> {
        (!self.counters.is_empty()).then_some(self.first_counter)
    }

    /// What the counter at this place of an array counts.
    pub fn counted(&self, place: u32) -> Option<&Counted> {
        self.counters.get((place.checked_sub(self.first_counter)? / COUNTER_BYTES) as usize)
    }

    /// The unbroken code around `address`, if its instructions are counted.
    pub fn moved_around(&self, address: u64) -> Option<&Range<u64>> {
        self.moved
            .get(self.moved.partition_point(|code| code.end <= address))
            .filter(|code| code.contains(&address))
    }

    /// Those that the instructions in `code` make each time that they run, if accesses are counted.
    pub fn accesses_in(&self, code: &Range<u64>) -> &[MemoryAccess] {
        let from = &self.accesses[self.accesses.partition_point(|it| it.instruction < code.start)..];
        &from[..from.iter().take_while(|it| it.instruction < code.end).count()]
    }

    /// What the code at this offset in the trampolines stands for.
    pub fn origin(&self, offset: u64) -> Option<Origin> {
        let entry = plan_layout::origin_at(
            &self.origins,
            (offset < self.trampoline_bytes).then_some(offset as u32)?,
        )?;
        let (bytes_pushed, is_counting) = (entry.bytes_pushed.into(), entry.copy_from == COUNTS_CALL);
        Some(Origin { address: self.origin + u64::from(entry.place), bytes_pushed, is_counting })
    }

    /// The same for an address in the module, if it holds a springboard.
    pub fn origin_of_springboard(&self, address: u64) -> Option<Origin> {
        let place = plan_layout::springboard_at(
            &self.springboards,
            address.checked_sub(self.origin)?.try_into().ok()?,
        )?;
        Some(Origin {
            address: self.origin + u64::from(place),
            bytes_pushed: 0,
            is_counting: !self.counts_blocks,
        })
    }
}
