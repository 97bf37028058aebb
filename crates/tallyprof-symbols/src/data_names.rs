//! Names for the parts of data, from DWARF: in globals, in frames and in blocks of the heap.

use gimli::X86_64;

use crate::arch::x86_64::results::{RESULT_REACH, holders};
use crate::binary::Binary;
use crate::dwarf::{BlockTyping, Fields, FramePosition, TypedInfo};
use crate::unwind::FrameTop;

impl FramePosition {
    /// Stands for the address in a register whose value is not known.
    pub const BASE: u64 = 1 << 40;
}

impl Binary {
    /// The part of a variable that holds `address`, such as `rows[3].key`. `None` if it has no parts,
    /// or DWARF does not describe it. The first call reads all the DWARF.
    pub fn field_at(&self, address: u64) -> Option<String> {
        let info = self.namer.whole_debug_info(&self.layout)?;
        self.fields.get_or_init(|| Fields::read(info)).at(TypedInfo { info, layouts: &self.types }, address)
    }

    /// The variable that holds `address` while the instruction at `code` runs in `frame`, with the part of it.
    pub fn local_at(&self, code: u64, frame: FramePosition, address: u64) -> Option<String> {
        let info = self.namer.debug_info(&self.layout, code)?;
        self.locals.borrow_mut().at(info, code)?.name_at(
            TypedInfo { info, layouts: &self.types },
            code,
            frame,
            address,
        )
    }

    /// The frame at the instruction `code`, if its frame pointer, or else its stack pointer, is at [`FramePosition::BASE`].
    pub fn frame_position(&self, code: u64, is_from_frame_pointer: bool) -> FramePosition {
        let (layout, base) = (self.frame_layout(code), Some(FramePosition::BASE));
        let top =
            if is_from_frame_pointer { FrameTop::AboveFramePointer } else { FrameTop::AboveStackPointer };
        FramePosition {
            top: (layout.top == top).then(|| FramePosition::BASE.wrapping_add_signed(layout.distance.into())),
            stack_pointer: base.filter(|_| !is_from_frame_pointer),
            frame_pointer: base.filter(|_| is_from_frame_pointer),
        }
    }

    /// What the call that ends with the byte at `call` tells of a block that it allocates.
    pub fn block_typing(&self, call: u64) -> BlockTyping {
        let Some(info) = self.namer.debug_info(&self.layout, call).filter(|_| self.is_x86_64()) else {
            return BlockTyping::Unknown;
        };
        let typed = TypedInfo { info, layouts: &self.types };
        typed.typing_by_function(call).unwrap_or_else(|| {
            let Some(locals) = self.locals.borrow_mut().at(info, call) else { return BlockTyping::Unknown };
            let holders = self
                .bytes_at(call + 1, RESULT_REACH)
                .map(|code| holders(&code, call + 1))
                .unwrap_or_default();
            let frame_at = |code, base| match base {
                X86_64::RSP | X86_64::RBP => self.frame_position(code, base == X86_64::RBP),
                _ => FramePosition::default(),
            };
            typed.typing_by_result(&locals, &holders, frame_at, || {
                self.fields.get_or_init(|| Fields::read(info))
            })
        })
    }
}
