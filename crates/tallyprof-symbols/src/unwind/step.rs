//! What a step of unwinding reads, and what comes of it.

/// How far below the stack pointer an epilogue can have left a register's slot.
pub(crate) const POPPED_REACH: u64 = 256;

/// A copy of run-time memory, from the sampled stack pointer upwards.
#[derive(Clone, Copy)]
pub struct StackCopy<'a> {
    pub(crate) start: u64,
    bytes: &'a [u8],
    further: Option<&'a dyn Fn(u64) -> Option<u64>>,
}

/// The outcome of one step of unwinding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// The registers are now the caller's, and their program counter is a return address.
    Caller,
    /// The registers are now those of the code that a signal interrupted; the program counter is exact.
    Interrupted,
    /// The frame has no caller, so the stack is complete.
    Outermost,
    /// The caller cannot be known: there is no rule, the copy is too short, or the rule leads nowhere.
    Stuck,
}

impl<'a> StackCopy<'a> {
    /// `start` is the run-time address of the first byte.
    pub fn new(start: u64, bytes: &'a [u8]) -> StackCopy<'a> {
        StackCopy { start, bytes, further: None }
    }

    /// Asks `word_at` for what lies outside the copy.
    #[must_use]
    pub fn continued_by(self, word_at: &'a dyn Fn(u64) -> Option<u64>) -> StackCopy<'a> {
        StackCopy { further: Some(word_at), ..self }
    }

    /// `None` if it is out of reach.
    #[inline]
    pub fn word(&self, address: u64) -> Option<u64> {
        let copied = self.bytes_from(address).and_then(|bytes| bytes.first_chunk().copied());
        copied.map(u64::from_le_bytes).or_else(|| self.word_outside(address))
    }

    /// What has been popped is overwritten at once.
    fn word_outside(&self, address: u64) -> Option<u64> {
        self.further.filter(|_| !(self.start.saturating_sub(POPPED_REACH)..self.start).contains(&address))?(
            address,
        )
    }

    pub(crate) fn integer(&self, address: u64, size: usize) -> Option<u64> {
        let (mut word, whole) = ([0; 8], || self.word_outside(address).map(u64::to_le_bytes));
        match self.bytes_from(address).and_then(|bytes| bytes.get(..size)) {
            Some(bytes) => word.get_mut(..size)?.copy_from_slice(bytes),
            None => word.get_mut(..size)?.copy_from_slice(whole()?.get(..size)?),
        }
        Some(u64::from_le_bytes(word))
    }

    #[inline]
    fn bytes_from(&self, address: u64) -> Option<&[u8]> {
        self.bytes.get(usize::try_from(address.checked_sub(self.start)?).ok()?..)
    }
}
