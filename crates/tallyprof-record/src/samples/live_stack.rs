//! Reads a stack from the running program, where a sample's copy ends too early.
//!
//! That is a moment after the sample, and the outer frames of a deep stack seldom change in it. If they
//! have, their return addresses mostly no longer fit the calls in the code, and are then not believed.

use rustc_hash::{FxHashMap, FxHashSet};
use tallyprof_launch::clock_ns;
use tallyprof_symbols::Binary;

use crate::ids::Tid;
use crate::modules::code::Code;
use crate::modules::space::ModuleAddress;
use crate::remote;

const PAGE_BYTES: u64 = 4096;
const PAGES_AT_ONCE: usize = 8;

#[derive(Default)]
pub struct LiveStack {
    tid: Tid,
    read_ns: u64,
    pages: FxHashMap<u64, Vec<u8>>,
    /// Since it was last renewed.
    pub was_read: bool,
}

impl LiveStack {
    /// What was read serves all the samples from before.
    pub fn renew(&mut self, tid: Tid, sample_ns: u64) {
        if sample_ns > self.read_ns {
            *self = LiveStack { tid, read_ns: clock_ns(), ..LiveStack::default() };
        }
        self.was_read = false;
    }

    pub fn word(&mut self, address: u64) -> Option<u64> {
        let page = address / PAGE_BYTES;
        if !self.pages.contains_key(&page) {
            let bytes = remote::read(self.tid, page * PAGE_BYTES, PAGES_AT_ONCE * PAGE_BYTES as usize);
            for (page, bytes) in (page..).zip(bytes.chunks(PAGE_BYTES as usize)) {
                self.pages.entry(page).or_insert_with(|| bytes.to_vec());
            }
        }
        let word =
            self.pages.entry(page).or_default().get((address % PAGE_BYTES) as usize..)?.first_chunk()?;
        self.was_read = true;
        Some(u64::from_le_bytes(*word))
    }
}

/// Tells whether a frame can have been called from where its return address says.
#[derive(Default)]
pub struct CallChecker {
    /// With the callee's function.
    verdicts: FxHashMap<[ModuleAddress; 2], (Call, ModuleAddress)>,
    /// The functions that are known to be called directly.
    called: FxHashSet<ModuleAddress>,
}

#[derive(Clone, Copy, PartialEq)]
enum Call {
    Direct,
    Possible,
    Impossible,
}

impl CallChecker {
    pub fn accepts(&mut self, callee: ModuleAddress, call: ModuleAddress, code: &Code) -> bool {
        let binary = |at| code.file(at)?.binary().ok();
        let (verdict, function) = *self.verdicts.entry([callee, call]).or_insert_with(|| {
            let entry = binary(callee).and_then(|it| it.entry_at(callee.address));
            let function = ModuleAddress { address: entry.unwrap_or(callee.address), ..callee };
            let verdict = binary(call).map_or(Call::Possible, |binary| judge(&binary, call, function));
            self.called.extend((verdict == Call::Direct).then_some(function));
            (verdict, function)
        });
        let is_the_systems = |at| code.file(at).is_some_and(|it| it.is_the_systems() || it.is_vdso());
        // A library may call anything through a pointer, but hardly what the program calls itself.
        let is_unlikely =
            || self.called.contains(&function) && is_the_systems(call) && !is_the_systems(callee);
        verdict == Call::Direct || (verdict == Call::Possible && !is_unlikely())
    }
}

/// `call` is the last byte of a call instruction. Only a direct one can be ruled out.
fn judge(binary: &Binary, call: ModuleAddress, function: ModuleAddress) -> Call {
    let Some(tallyprof_symbols::Call::Direct(address)) = binary.call_before(call.address.wrapping_add(1))
    else {
        return Call::Possible;
    };
    let target = ModuleAddress { address, ..call };
    let is_possible = || match binary.function(target.address).name.strip_suffix("@plt") {
        Some(import) => function.file != call.file || !binary.imports_any(&[import]),
        None => binary.may_jump_out(target.address),
    };
    match target == function {
        true => Call::Direct,
        false if binary.entry_at(target.address) != Some(target.address) || is_possible() => Call::Possible,
        false => Call::Impossible,
    }
}
