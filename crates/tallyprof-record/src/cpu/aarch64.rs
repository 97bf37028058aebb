//! aarch64.

use libc::c_long;
use tallyprof_symbols::Binary;

/// Whether `--instructions` and `--accesses` work.
pub const COUNTS_BLOCKS: bool = false;

/// The system call that every CPU has for the same job. There are no older ones here.
pub fn current_call(number: c_long) -> c_long {
    number
}

/// Those that glibc chooses functions by.
pub fn features() -> impl IntoIterator<Item = Option<&'static str>> {
    macro_rules! detected {
        ($($feature:tt)*) => { [$(std::arch::is_aarch64_feature_detected!($feature).then_some($feature)),*] };
    }
    detected!("neon" "lse" "sve" "mte")
}

const SYSTEM_CALL: [u8; 4] = [0x01, 0x00, 0x00, 0xd4];
/// How far from its instruction a call's number and first argument are looked for.
const NEAR_WORDS: usize = 32;

/// Whether its own code makes the system calls that install a seccomp filter.
pub fn installs_filters(binary: &Binary) -> bool {
    let text = binary.sections().into_iter().find(|section| section.name == ".text").map(|it| it.addresses);
    let code = text.and_then(|it| binary.bytes_at(it.start, it.end - it.start)).unwrap_or_default();
    let words = code.as_chunks().0;
    (0..words.len()).filter(|&at| words[at] == SYSTEM_CALL).any(|at| {
        let near = &words[at.saturating_sub(NEAR_WORDS)..at];
        // `mov` of that number, to any register of either width.
        let has = |number: i64| {
            near.iter().any(|&it| u32::from_le_bytes(it) & 0x7fff_ffe0 == 0x5280_0000 | (number as u32) << 5)
        };
        has(libc::SYS_seccomp) || (has(libc::SYS_prctl) && has(libc::PR_SET_SECCOMP.into()))
    })
}
