//! The chains of addresses that the kernel itself has followed.

use linux_perf_data::Endianness;
use linux_perf_data::linux_perf_event_reader::constants::{
    PERF_CONTEXT_KERNEL, PERF_CONTEXT_MAX, PERF_CONTEXT_USER,
};
use linux_perf_data::linux_perf_event_reader::{RawEventRecord, RecordType, SampleRecord};

/// The user's part of some samples' chains, taken as their thread returns from the kernel.
pub(super) const DEFERRED_RECORD: RecordType = RecordType(22);
/// In a sample, the cookie of such a record follows this.
const CONTEXT_USER_DEFERRED: u64 = 640_u64.wrapping_neg();

/// Each part has the innermost first, and addresses within instructions.
#[derive(Default)]
pub(super) struct Chain {
    pub kernel: Vec<u64>,
    pub user: Vec<u64>,
    /// That of the record which has the user's part.
    pub cookie: Option<u64>,
}

/// A return address is past its call, and perhaps on another line or in another function.
fn push(part: &mut Vec<u64>, address: u64) {
    part.push(address.wrapping_sub((!part.is_empty()).into()));
}

impl Chain {
    pub fn of_sample(sample: &SampleRecord<'_>) -> Option<Chain> {
        let (words, mut chain, mut context) = (sample.callchain?, Chain::default(), 0);
        for word in (0..words.len()).filter_map(|index| words.get(index)) {
            match context {
                CONTEXT_USER_DEFERRED => chain.cookie = chain.cookie.or(Some(word)),
                _ if word >= PERF_CONTEXT_MAX => context = word,
                PERF_CONTEXT_KERNEL => push(&mut chain.kernel, word),
                PERF_CONTEXT_USER => push(&mut chain.user, word),
                _ => {}
            }
        }
        Some(chain)
    }

    /// With its thread. `None` if it is cut short.
    pub fn of_deferred(record: &RawEventRecord<'_>) -> Option<(i32, Chain)> {
        let number = if record.parse_info.endian == Endianness::BigEndian {
            u64::from_be_bytes
        } else {
            u64::from_le_bytes
        };
        let bytes = record.data.as_slice();
        let [cookie, count, words @ ..] = bytes.as_chunks().0 else { return None };
        let mut chain = Chain { cookie: Some(number(*cookie)), ..Chain::default() };
        let addresses = words.get(..usize::try_from(number(*count)).ok()?)?.iter().map(|&word| number(word));
        addresses.filter(|&it| it < PERF_CONTEXT_MAX).for_each(|address| push(&mut chain.user, address));
        Some((record.common_data().ok()?.tid?, chain))
    }
}
