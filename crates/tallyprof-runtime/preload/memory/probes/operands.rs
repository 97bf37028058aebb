//! x86-64: from a probe and the registers to the accesses that its instruction is about to make.

use super::system_calls;
use crate::access_layout::AccessClass;
use crate::frames::Frame;
use crate::memory::access::Access;
use crate::memory::counting;
use crate::memory::state::is_counting;
use crate::probe_layout::{INDICES_BELOW, Probe, ProbeKind};
use crate::probe_state::ProbeState;
use crate::session::Session;
use crate::thread::ThreadState;
use crate::{arch, counters};

const RAX: usize = 0;
const RCX: usize = 1;
const RDX: usize = 2;
const RSP: usize = 4;
const RBP: usize = 5;
const RSI: usize = 6;
const RDI: usize = 7;

const CARRY_FLAG: u8 = 1;
const ZERO_FLAG: u8 = 1 << 6;
const DIRECTION_FLAG: u64 = 1 << 10;

#[repr(C)]
pub struct Registers {
    general: [u64; 16],
    /// Only the direction is still the program's.
    flags: u64,
}

/// # Safety
/// `probe` must lead into trampolines.
#[unsafe(export_name = "tallyprof_count_probe")]
pub unsafe extern "C" fn count(registers: &Registers, flags: u8, probe: *const Probe) {
    // SAFETY: more code or the window follows a plain one.
    let (end_of_distance, probe) = (probe as u64 + 4, unsafe { probe.read_unaligned() });
    let class = AccessClass(probe.class.into());
    let segment = if probe.is_thread_local != 0 { arch::thread_pointer() as u64 } else { 0 };
    let access = Access {
        address: registers.general[usize::from(probe.address_register % 16)].wrapping_add(segment),
        bytes: class.width(),
        is_write: class.is_write(),
        code: end_of_distance.wrapping_add_signed(probe.instruction.into()),
    };
    match probe.kind == ProbeKind::Plain as u8 {
        true if flags & (CARRY_FLAG | ZERO_FLAG) == 0 => counting::add(access),
        true => counting::carry(access, flags & CARRY_FLAG != 0, flags & ZERO_FLAG != 0),
        false if is_counting() => count_special(registers, &probe, access),
        false => {}
    }
}

#[inline(never)]
fn count_special(Registers { general, flags }: &Registers, probe: &Probe, access: Access) {
    let (element, mut accesses) = (u64::from(probe.bytes), 0);
    let mut add = |address: u64, bytes: u64| {
        let access = Access { address, bytes, ..access };
        accesses += u64::from(bytes > 0);
        (bytes > 0 && !counting::tally(access)).then(|| counting::add(access));
    };
    let mut mask =
        general[usize::from(probe.mask_register % 16)] & !u64::MAX.unbounded_shl(probe.elements.into());
    match ProbeKind::parse(probe.kind) {
        None | Some(ProbeKind::Plain) => {}
        Some(ProbeKind::Whole) => add(access.address, element),
        Some(ProbeKind::Compressed) => add(access.address, element * u64::from(mask.count_ones())),
        Some(ProbeKind::Masked) => {
            while mask != 0 {
                let (first, run) = (mask.trailing_zeros(), (mask >> mask.trailing_zeros()).trailing_ones());
                add(access.address.wrapping_add(element * u64::from(first)), element * u64::from(run));
                mask &= u64::MAX.unbounded_shl(first + run);
            }
        }
        Some(ProbeKind::Gather) => {
            for lane in (0..probe.elements.into()).filter(|lane: &u64| mask >> lane & 1 != 0) {
                let bytes = u64::from(probe.index_bytes);
                // SAFETY: the probe has put them there.
                let index = unsafe { number_at(general[RSP] - INDICES_BELOW + lane * bytes, bytes) };
                let index = if bytes == 4 { index as i32 as u64 } else { index };
                add(access.address.wrapping_add(index.wrapping_mul(probe.scale.into())), element);
            }
        }
        Some(ProbeKind::SystemCall) if ProbeState::current().tally.get().is_none() => {
            let frame = Frame {
                return_slot: 0,
                stack_pointer: general[RSP],
                frame_pointer: general[RBP],
                returns_to: access.code + 1,
            };
            system_calls::note(general[RAX] as u32, [general[RSI], general[RDX]], frame);
        }
        Some(ProbeKind::SystemCall) => {}
        Some(kind) => {
            let step = if flags & DIRECTION_FLAG == 0 { element } else { element.wrapping_neg() };
            let bytes = repetitions(kind, general, element, step).saturating_mul(element);
            add(
                if step == element {
                    access.address
                } else {
                    access.address.wrapping_sub(bytes).wrapping_add(element)
                },
                bytes,
            );
        }
    }
    let array = Session::current().zip(ThreadState::current().reached.get()).filter(|_| probe.counter != 0);
    array
        .and_then(|(session, it)| counters::get(session, it, probe.counter))
        .inspect(|it| arch::add_to_word(it, accesses));
}

fn repetitions(kind: ProbeKind, general: &[u64; 16], element: u64, step: u64) -> u64 {
    use ProbeKind::{CompareWhileEqual, Repeat, ScanWhileDifferent, ScanWhileEqual};
    // SAFETY: the instruction is about to read the same, and would fault the same way.
    let nth = |register: usize, index: u64| unsafe {
        number_at(general[register].wrapping_add(index.wrapping_mul(step)), element)
    };
    let is_last = |&index: &u64| {
        let wanted = match kind {
            ScanWhileEqual | ScanWhileDifferent => general[RAX] & !u64::MAX.unbounded_shl(8 * element as u32),
            _ => nth(RSI, index),
        };
        (nth(RDI, index) == wanted) != matches!(kind, CompareWhileEqual | ScanWhileEqual)
    };
    (0..general[RCX]).take_while(|_| kind != Repeat).find(is_last).map_or(general[RCX], |last| last + 1)
}

/// # Safety
/// So many bytes must be readable there.
unsafe fn number_at(address: u64, bytes: u64) -> u64 {
    // SAFETY: passed on to the caller.
    let byte = |at: u64| unsafe { (address.wrapping_add(at) as *const u8).read_volatile() };
    (0..bytes).rev().fold(0, |number, at| number << 8 | u64::from(byte(at)))
}
