//! x86-64: linkage stubs, as GNU ld, gold and lld lay them out.

use rustc_hash::FxHashMap;

use super::{ENDBR64, displaced};
use crate::arch::stub::{Pushes, SlotTarget, Stub, target};
use crate::elf::Relocation;

const BND_PREFIX: &[u8] = &[0xf2];

/// The size and meaning of the stub at the start of `code`.
pub(crate) fn decode(
    code: &[u8],
    address: u64,
    slots: &FxHashMap<u64, SlotTarget>,
    lazy: &[Relocation],
) -> (usize, Stub) {
    let body = code.strip_prefix(ENDBR64).unwrap_or(code);
    let body = body.strip_prefix(BND_PREFIX).unwrap_or(body);
    let prefixes = (code.len() - body.len()) as u64;
    let stub =
        |target, on_entry, more_from| Stub { target, pushes: Some(Pushes { on_entry, more: 1, more_from }) };
    match body {
        // jmp *slot(%rip), then either padding or the way to the lazy binder: push $index; jmp
        [0xff, 0x25, operand @ ..] => {
            let slot = displaced(operand, address.wrapping_add(prefixes + 2));
            let target = slot.and_then(|slot| slots.get(&slot).copied());
            match operand.get(4..) {
                Some([0x68, ..]) => (16, stub(target, 0, prefixes + 11)),
                Some([0x66, 0x90, ..] | [0x90, ..]) if prefixes < 2 => (8, stub(target, 0, u64::MAX)),
                _ => (16, stub(target, 0, u64::MAX)),
            }
        }
        // push $index; jmp: the lazy half of a stub whose other half is in .plt.sec
        &[0x68, a, b, c, d, ..] => {
            let relocation = lazy.get(u32::from_le_bytes([a, b, c, d]) as usize);
            (16, stub(relocation.and_then(target), 0, prefixes + 5))
        }
        // push link_map(%rip); jmp *binder(%rip): shared by all stubs, which have pushed their index
        [0xff, 0x35, ..] if prefixes == 0 => (16, stub(Some(SlotTarget::Binder), 1, 6)),
        _ => (16, Stub::default()),
    }
}
