//! How the runtime gets from a frame to its caller's, as the recorder tells it. Both sides compile this file.

/// The recorder is asked for the rules of so much of a module at once. Its answer is the offset of some words:
/// its number for the file, a count, and so many [`FrameRule::row`]s in order.
pub const CHUNK_BYTES: u64 = 1 << 16;

/// Whether a function saves its return address where it likes. A saved frame pointer is then just below that.
const IS_LINKED: bool = cfg!(target_arch = "aarch64");

/// A frame's top is its caller's stack pointer.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub enum Top {
    /// No table covers the code, so the recorder has to be asked about each address.
    Unlisted,
    Unknown,
    /// There is no caller.
    Outermost,
    AboveStackPointer,
    AboveFramePointer,
    /// It is saved at the distance from the frame pointer, which points at the caller's.
    Saved,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct FrameRule {
    pub distance: i32,
    /// See [`FrameRule::slots`].
    pub packed_slots: i16,
    pub top: Top,
}

impl FrameRule {
    pub const LARGEST_DISTANCE: u32 = (1 << 27) - 1;

    pub const fn only(top: Top) -> FrameRule {
        FrameRule { distance: 0, packed_slots: 0, top }
    }

    /// `None` unless [`FrameRule::slots`] can give these back.
    pub fn new(top: Top, distance: i32, [return_slot, frame_pointer_slot]: [i32; 2]) -> Option<FrameRule> {
        let packed = if IS_LINKED {
            (return_slot / 4) | i32::from(frame_pointer_slot != 0)
        } else {
            frame_pointer_slot
        };
        let rule = FrameRule { top, distance, packed_slots: packed.try_into().ok()? };
        let fits = distance.unsigned_abs() <= FrameRule::LARGEST_DISTANCE && return_slot != 0;
        (fits && rule.slots() == [return_slot, frame_pointer_slot]).then_some(rule)
    }

    /// Where the return address and the caller's frame pointer are saved, from the top. 0 for one that is unchanged.
    #[inline]
    pub fn slots(self) -> [i32; 2] {
        let (packed, return_slot) = (i32::from(self.packed_slots), i32::from(self.packed_slots & !1) * 4);
        if IS_LINKED { [return_slot, (return_slot - 8) * (packed & 1)] } else { [-8, packed] }
    }

    /// One word that says that it holds from `offset` in its chunk on. Only 0 for [`Top::Unlisted`].
    pub const fn row(self, offset: u16) -> u64 {
        let distance = (self.distance << 3) as u32 as u64;
        (offset as u64) << 48 | (self.packed_slots as u16 as u64) << 32 | distance | self.top as u64
    }

    pub const fn start_of(row: u64) -> u64 {
        row >> 48
    }

    pub const fn of(row: u64) -> FrameRule {
        use Top::{AboveFramePointer, AboveStackPointer, Outermost, Saved, Unknown, Unlisted};
        let tops =
            [Unlisted, Unknown, Outermost, AboveStackPointer, AboveFramePointer, Saved, Unknown, Unknown];
        FrameRule { distance: row as i32 >> 3, packed_slots: (row >> 32) as i16, top: tops[row as usize & 7] }
    }
}
