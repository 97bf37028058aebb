//! x86-64: where a call has its arguments.

/// What a thunk has put on the stack. The further arguments follow.
#[repr(C)]
pub struct ImportCall {
    registers: [u64; 6],
    saved: [u64; 2],
    returns_to: u64,
}

impl ImportCall {
    pub fn arguments(&self) -> VaList {
        let registers = core::ptr::from_ref(self) as u64;
        VaList {
            word_offset: 0,
            float_offset: WORDS_END,
            stack: registers + size_of::<ImportCall>() as u64,
            registers,
        }
    }
}

const WORDS_END: u32 = 6 * 8;
const FLOATS_END: u32 = WORDS_END + 8 * 16;

/// A `va_list`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct VaList {
    word_offset: u32,
    float_offset: u32,
    stack: u64,
    registers: u64,
}

impl VaList {
    /// Takes an integer or a pointer.
    ///
    /// # Safety
    /// There must be one more.
    pub unsafe fn word(&mut self) -> u64 {
        let address = if self.word_offset < WORDS_END {
            self.word_offset += 8;
            self.registers + u64::from(self.word_offset)
        } else {
            self.stack += 8;
            self.stack
        };
        // SAFETY: passed on to the caller.
        unsafe { ((address - 8) as *const u64).read_unaligned() }
    }

    /// Takes a `va_list`, and leaves that as it is.
    ///
    /// # Safety
    /// The next argument must be one.
    pub unsafe fn list(&mut self) -> VaList {
        // SAFETY: passed on to the caller.
        unsafe { (self.word() as *const VaList).read_unaligned() }
    }

    pub fn skip_float(&mut self, is_long_double: bool) {
        match (is_long_double, self.float_offset < FLOATS_END) {
            (true, _) => self.stack = self.stack.next_multiple_of(16) + 16,
            (false, true) => self.float_offset += 16,
            (false, false) => self.stack += 8,
        }
    }
}
