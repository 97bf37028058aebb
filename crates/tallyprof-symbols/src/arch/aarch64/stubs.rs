//! aarch64: linkage stubs. Each loads its slot through x16 and jumps, with marks for BTI and padding around that.

use rustc_hash::FxHashMap;

use super::flow::{Flow, field, flow, signed_field, words};
use crate::arch::stub::{Pushes, SlotTarget, Stub};

const NOP: u32 = 0xd503_201f;
/// `stp x16, x30, [sp, #-16]!`, in the stub that all others lead to before they are bound.
const PUSH: u32 = 0xa9bf_7bf0;
const MOST_WORDS: usize = 8;

/// The size and meaning of the stub at the start of `code`.
pub(crate) fn decode(code: &[u8], address: u64, slots: &FxHashMap<u64, SlotTarget>) -> (usize, Stub) {
    let words = Vec::from_iter(words(code).take(MOST_WORDS));
    let Some(jump) = words.iter().position(|&word| matches!(flow(word, 0), Flow::IndirectJump(_))) else {
        return (16, Stub::default());
    };
    let slot = words[..jump].array_windows().zip(0..).find_map(|(&[page, load], index)| {
        let pages = signed_field(page, 5, 19) << 2 | i64::from(field(page, 29, 2));
        let page_start = (address.wrapping_add(4 * index) & !0xfff).wrapping_add_signed(pages << 12);
        (page & 0x9f00_001f == 0x9000_0010)
            .then(|| page_start.wrapping_add(8 * u64::from(field(load, 10, 12))))
    });
    let pushed_from =
        words[..jump].iter().position(|&word| word == PUSH).map_or(u64::MAX, |it| 4 * it as u64 + 4);
    let pushes = Some(Pushes { on_entry: 0, more: 2, more_from: pushed_from });
    let padding = words[jump + 1..].iter().take_while(|&&word| word == NOP).count();
    let target = if pushed_from == u64::MAX {
        slot.and_then(|slot| slots.get(&slot).copied())
    } else {
        Some(SlotTarget::Binder)
    };
    (4 * (jump + 1 + padding), Stub { target, pushes })
}
