//! A module's plan, and what the recorder needs to know of it afterwards.

use std::ops::Deref;

use rustc_hash::FxHashSet;
use tallyprof_runtime::layout::{HOOK_PATCH, OriginEntry};
use tallyprof_symbols::Binary;

use crate::hooks::{hooked_functions, memory_hooks};
use crate::reason::SkipReason;
use crate::writer::{Callee, PlanWriter};
use crate::{refusals, x86_64};

/// The changes to one module's code, and its trampolines.
#[derive(Default)]
pub struct Plan {
    /// For the runtime. Empty if there is nothing to change.
    pub bytes: Vec<u8>,
    /// Why `--calls` leaves the whole module alone.
    pub refusal: Option<&'static str>,
    /// One for each function that is not patched.
    pub left_alone: Vec<SkipReason>,
    /// The size of all trampolines.
    pub trampoline_bytes: u64,
    /// Each with the entry that leads to it.
    pub springboards: Vec<(u64, u64)>,
    /// Sorted by ID.
    callees: Vec<Callee>,
    origins: Vec<OriginEntry>,
}

/// The place in a module that a place in its trampolines stands for.
#[derive(Clone, Copy)]
pub struct Origin {
    /// In the module.
    pub address: u64,
    /// By the trampoline, beyond what the module's code would have.
    pub bytes_pushed: u64,
    /// Else it is a copy of the module's code.
    pub is_counting: bool,
}

impl Plan {
    /// Replaces the calls of hooks, and with `at_entries` patches the program's other functions.
    ///
    /// `binary` is None if the file cannot be read. It may be a lock's guard, which is dropped early.
    /// With `at_entries`, the work is shared out by `rayon`.
    pub fn make(binary: Option<impl Deref<Target = Binary>>, at_entries: bool) -> Plan {
        let Some(binary) = binary else {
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
        let patchable = at_entries.then(|| refusals::code_if_safe(&binary)).transpose();
        drop(binary);
        let patchable = match patchable {
            Ok(patchable) => patchable,
            Err(refusal) => return Plan { refusal: Some(refusal), ..Plan::default() },
        };
        let first_code = patchable.as_ref().and_then(|it| it.ranges.first()).map(|it| it.range.start);
        let Some(origin) = first_code.or(hook_calls.first().map(|call| call.entry)) else {
            return Plan::default();
        };
        let mut out = PlanWriter::new(origin);
        hook_calls.iter().for_each(|call| x86_64::replace_hook_call(&mut out, call));
        let left_alone = patchable
            .map(|it| x86_64::patch_entries(&mut out, &it, &skipped, may_change))
            .unwrap_or_default();
        let bytes = match out.to_bytes() {
            Ok(bytes) => bytes,
            Err(refusal) => return Plan { refusal: at_entries.then_some(refusal), ..Plan::default() },
        };
        let trampoline_bytes = out.offset().into();
        let PlanWriter { springboards, callees, origins, .. } = out;
        Plan { bytes, refusal: None, left_alone, trampoline_bytes, springboards, callees, origins }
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

    /// What the code at this offset in the trampolines stands for.
    pub fn origin(&self, offset: u64) -> Option<Origin> {
        let entry =
            self.origins[..self.origins.partition_point(|entry| u64::from(entry.offset) <= offset)].last()?;
        let (bytes_pushed, is_counting) = (entry.bytes_pushed.into(), entry.is_counting != 0);
        Some(Origin { address: entry.address, bytes_pushed, is_counting })
    }
}
