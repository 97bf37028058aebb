//! How markers travel to the recorder. Both sides compile this file.
//!
//! A thread appends marks to a log, which is a message that it posted while it was empty. Its first
//! word says how many of the others are filled. A full log is followed by a new one.
//!
//! | Words of a mark | Hold |
//! |---|---|
//! | 1 | A [`Head`] |
//! | 1 | The time on `CLOCK_MONOTONIC` |
//! | 0 or 1 | The value of a count, peak or observation |
//! | any | The name and then a tag's text, each padded with zeros to whole words |

/// The body is a log. It stays in use until the thread's next, or its end.
pub const MESSAGE_MARKS: u64 = 30;
/// The body is one word: [`PAUSE`], [`RESUME`] or [`RESET`].
pub const MESSAGE_CONTROL: u64 = 31;

/// Programs import the runtime's function by this name.
pub const HOOK_NAME: &str = "tallyprof_own_mark_v1";
/// Each marker has a word in this section, for the function's address in a static program.
pub const SLOTS_SECTION: &str = ".tallyprof.hooks";
/// Markers that have only the import have this one.
pub const SLOTLESS_SECTION: &str = ".tallyprof.markers";

// The kinds of mark, as `tallyprof.h` numbers them.
pub const PHASE_BEGIN: u32 = 1;
pub const PHASE_END: u32 = 2;
pub const CYCLE_BEGIN: u32 = 3;
pub const CYCLE_END: u32 = 4;
pub const COUNT: u32 = 5;
pub const PEAK: u32 = 6;
pub const OBSERVE: u32 = 7;
pub const TAG: u32 = 8;
pub const PAUSE: u32 = 9;
pub const RESUME: u32 = 10;
pub const RESET: u32 = 11;
/// The runtime's own. Its name is a word that stands for the phases which the thread is now in.
pub const PHASE_KEY: u32 = 100;

/// In a log's first word, while marks of a signal handler wait for the marker that it interrupted.
pub const HAS_DEFERRED: u64 = 1 << 63;

pub const LONGEST_TEXT: usize = 1000;
pub const LARGEST_LOG_BYTES: usize = 256 << 10;

pub const WARNING_TEXT_CUT: u64 = 1 << 30;
pub const WARNING_MARK_INTERRUPTED: u64 = 1 << 31;
pub const WARNING_MARKS_WAITED: u64 = 1 << 32;
pub const WARNING_CONTROL_LATE: u64 = 1 << 33;

#[derive(Clone, Copy)]
pub struct Head(pub u64);

impl Head {
    pub const fn new(kind: u32, name_bytes: usize, text_bytes: usize) -> Head {
        Head(kind as u64 | (name_bytes as u64) << 32 | (text_bytes as u64) << 48)
    }

    pub const fn kind(self) -> u32 {
        self.0 as u32
    }

    /// Whether the runtime could have written it.
    pub const fn is_possible(self) -> bool {
        let longest_text = if self.kind() == TAG { LONGEST_TEXT } else { 0 };
        (self.0 >> 32) as u16 as usize <= LONGEST_TEXT && (self.0 >> 48) as usize <= longest_text
    }

    /// Where the name starts, where the text does, and where the mark ends, in words.
    pub const fn word_offsets(self) -> [usize; 3] {
        let name = if matches!(self.kind(), COUNT..=OBSERVE) { 3 } else { 2 };
        let text = name + ((self.0 >> 32) as u16 as usize).div_ceil(8);
        [name, text, text + ((self.0 >> 48) as usize).div_ceil(8)]
    }
}
