//! Plans how a module's functions are made to count their calls. The runtime carries the plan out.
//!
//! With `--calls`, a jump at each function's entry leads to a trampoline, which counts the call and
//! runs the instructions that the jump replaced. In `-pg` code the jump replaces the call of the hook.

mod choice;
pub mod planner;
mod refusals;
mod workers;
mod writer;
mod x86_64;

use rustc_hash::FxHashSet;
use tallyprof_profile::Statistic;
use tallyprof_symbols::Binary;

pub use self::choice::Choice;
use self::writer::{Callee, Role, Spot, Writer};
pub use self::x86_64::survey::decoder;
use crate::collect::files::ModuleFile;
use crate::instrument::memory_hooks;
use crate::layout::HOOK_PATCH;

pub const HOOKS: [&str; 3] = ["mcount", "_mcount", "__fentry__"];

/// Why a function is left alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    TooShort,
    EnteredMidway,
    UnusualCode,
    NotCalled,
    RunsEarly,
    /// No function after all.
    ColdPart,
}

impl Reason {
    pub const STATISTICS: [(Reason, Statistic); 6] = [
        (Reason::TooShort, Statistic::LeftTooShort),
        (Reason::EnteredMidway, Statistic::LeftEnteredMidway),
        (Reason::UnusualCode, Statistic::LeftUnusualCode),
        (Reason::NotCalled, Statistic::LeftNotCalled),
        (Reason::RunsEarly, Statistic::LeftRunsEarly),
        (Reason::ColdPart, Statistic::NamelessColdParts),
    ];
}

#[derive(Default)]
pub struct Plan {
    /// For the runtime. Empty if there is nothing to change.
    pub bytes: Vec<u8>,
    /// Why `--calls` leaves the whole module alone.
    pub refusal: Option<&'static str>,
    pub left_alone: Vec<Reason>,
    pub trampoline_bytes: u64,
    /// Each with the entry that leads to it.
    pub springboards: Vec<(u64, u64)>,
    /// Sorted by ID.
    callees: Vec<Callee>,
    spots: Vec<Spot>,
}

/// The place in a module that a place in its trampolines stands for.
#[derive(Clone, Copy)]
pub struct Origin {
    pub address: u64,
    /// By the trampoline, beyond what the module's code would have.
    pub bytes_pushed: u64,
    pub is_counting: bool,
}

impl Plan {
    /// Replaces the calls of hooks, and with `at_entries` patches the program's other functions.
    pub fn make(file: &ModuleFile, at_entries: bool) -> Plan {
        let Ok(binary) = file.binary() else {
            return Plan { refusal: at_entries.then_some(refusals::UNREADABLE), ..Plan::default() };
        };
        let hook_calls = x86_64::hook_calls(&binary);
        let skipped = if at_entries {
            &hooked_functions(&binary) | &memory_hooks(&binary)
        } else {
            FxHashSet::default()
        };
        let may_change = at_entries
            && (binary.has_section("__patchable_function_entries") || binary.imports_any(&["mprotect"]));
        let anatomy = at_entries.then(|| refusals::anatomy_if_safe(&binary)).transpose();
        // The analyser needs it meanwhile.
        drop(binary);
        let anatomy = match anatomy {
            Ok(anatomy) => anatomy,
            Err(refusal) => return Plan { refusal: Some(refusal), ..Plan::default() },
        };
        let first_code = anatomy.as_ref().and_then(|it| it.stretches.first()).map(|it| it.range.start);
        let Some(origin) = first_code.or(hook_calls.first().map(|call| call.entry)) else {
            return Plan::default();
        };
        let mut out = Writer::new(origin);
        hook_calls.iter().for_each(|call| x86_64::replace_hook_call(&mut out, call));
        let left_alone =
            anatomy.map(|it| x86_64::patch_entries(&mut out, &it, &skipped, may_change)).unwrap_or_default();
        let bytes = match out.to_bytes() {
            Ok(bytes) => bytes,
            Err(refusal) => return Plan { refusal: at_entries.then_some(refusal), ..Plan::default() },
        };
        let trampoline_bytes = out.offset().into();
        let Writer { springboards, callees, spots, .. } = out;
        Plan { bytes, refusal: None, left_alone, trampoline_bytes, springboards, callees, spots }
    }

    /// The functions whose calls are counted only where this plan was carried out.
    pub fn patched_entries(&self) -> impl Iterator<Item = u64> {
        self.callees.iter().filter(|callee| callee.hook == HOOK_PATCH).map(|callee| callee.entry)
    }

    pub fn first_callee(&self) -> Option<u64> {
        self.callees.first().map(|callee| callee.id)
    }

    pub fn entry_of_callee(&self, id: u64) -> Option<u64> {
        Some(self.callees[self.callees.binary_search_by_key(&id, |callee| callee.id).ok()?].entry)
    }

    pub fn origin(&self, offset: u64) -> Option<Origin> {
        let spot =
            self.spots[..self.spots.partition_point(|spot| u64::from(spot.offset) <= offset)].last()?;
        let Role { words_pushed, is_counting } = spot.role;
        Some(Origin { address: spot.address, bytes_pushed: u64::from(words_pushed) * 8, is_counting })
    }
}

/// The entries of the functions that were compiled with `-pg`.
pub fn hooked_functions(binary: &Binary) -> FxHashSet<u64> {
    match binary.imports_any(&HOOKS) {
        true => binary.callers_of_imports(&HOOKS).into_iter().collect(),
        false => FxHashSet::default(),
    }
}
