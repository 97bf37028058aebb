//! What a probe in rewritten code tells the runtime when it cannot count an access on its own. Both sides compile this.

/// It follows the short jump to which `plan_layout::Hook::Access` returns. A plain one has only its first bytes.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Probe {
    /// The distance from the end of this field to the instruction in the module.
    pub instruction: i32,
    /// A [`ProbeKind`].
    pub kind: u8,
    /// An `access_layout::AccessClass`, of which only a plain probe needs more than the direction.
    pub class: u8,
    /// Registers go by their numbers in the encoding.
    pub address_register: u8,
    /// Not 0 if the address counts from the thread pointer.
    pub is_thread_local: u8,
    /// The place in an array of the counter that the runtime adds the number of accesses to, or 0.
    pub counter: u32,
    /// Of the whole operand, or of each element.
    pub bytes: u16,
    pub elements: u8,
    /// It has a bit for each element.
    pub mask_register: u8,
    pub index_bytes: u8,
    pub scale: u8,
}

pub const PLAIN_PROBE_BYTES: usize = 8;
/// The indices of a gather lie so far below the stack pointer.
pub const INDICES_BELOW: u64 = 64;

/// The system calls that have a probe, of which the first so many send data, and the next so many receive it.
pub const PROBED_CALLS: [u32; 17] = [1, 18, 44, 20, 296, 328, 46, 0, 17, 45, 19, 295, 327, 47, 56, 435, 202];
pub const CALLS_EACH_WAY: usize = 7;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProbeKind {
    /// It has looked for itself. The carry flag says that the record's counter has wrapped, the zero flag that the cell
    /// has, and neither that nothing is counted yet.
    Plain,
    /// Of a width that has no class.
    Whole,
    /// With a `rep` prefix: one access, as wide as all its elements.
    Repeat,
    CompareWhileEqual,
    CompareWhileDifferent,
    ScanWhileEqual,
    ScanWhileDifferent,
    /// One access for each unbroken run of the elements in its mask.
    Masked,
    /// The elements in its mask lie side by side in memory.
    Compressed,
    /// One access for each element in its mask, also in a scatter.
    Gather,
    SystemCall,
}

impl ProbeKind {
    pub fn parse(kind: u8) -> Option<ProbeKind> {
        use ProbeKind::*;
        let strings = [Repeat, CompareWhileEqual, CompareWhileDifferent, ScanWhileEqual, ScanWhileDifferent];
        [Plain, Whole]
            .into_iter()
            .chain(strings)
            .chain([Masked, Compressed, Gather, SystemCall])
            .nth(kind.into())
    }

    /// Whether only the runtime can tell how many accesses it makes.
    pub fn has_own_counter(self) -> bool {
        !matches!(self, ProbeKind::Plain | ProbeKind::Whole | ProbeKind::SystemCall)
    }
}
