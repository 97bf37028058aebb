//! x86-64.

use iced_x86::{Decoder, DecoderOptions, Mnemonic};
use libc::c_long;
use tallyprof_symbols::Binary;

/// Whether `--instructions` and `--accesses` work.
pub const COUNTS_BLOCKS: bool = true;

/// The system call that every CPU has for the same job, where this is an older one.
pub fn current_call(number: c_long) -> c_long {
    match number {
        libc::SYS_open | libc::SYS_creat => libc::SYS_openat,
        libc::SYS_stat | libc::SYS_lstat => libc::SYS_newfstatat,
        libc::SYS_unlink => libc::SYS_unlinkat,
        libc::SYS_rename => libc::SYS_renameat2,
        libc::SYS_pause => libc::SYS_rt_sigsuspend,
        libc::SYS_select => libc::SYS_pselect6,
        libc::SYS_poll => libc::SYS_ppoll,
        libc::SYS_epoll_wait => libc::SYS_epoll_pwait,
        libc::SYS_vfork => libc::SYS_clone,
        _ => number,
    }
}

/// Those that glibc chooses functions by.
pub fn features() -> impl IntoIterator<Item = Option<&'static str>> {
    macro_rules! detected {
        ($($feature:tt)*) => { [$(is_x86_feature_detected!($feature).then_some($feature)),*] };
    }
    detected!("sse4.2" "avx" "avx2" "avx512f" "avx512vl" "avx512bw" "bmi2" "fma" "ermsb" "rtm")
}

const SYSCALL: [u8; 2] = [0x0f, 0x05];
/// How far from its instruction a call's number and first argument are looked for.
const NEAR_BYTES: u64 = 128;
const LONGEST_FUNCTION: u64 = 1 << 20;

/// Whether its own code makes the system calls that install a seccomp filter.
pub fn installs_filters(binary: &Binary) -> bool {
    let Some(text) = binary.sections().into_iter().find(|section| section.name == ".text") else {
        return false;
    };
    let start = text.addresses.start;
    let code = binary.bytes_at(start, text.addresses.end - start).unwrap_or_default();
    let has_number = |at: &usize| {
        let before = &code[at.saturating_sub(NEAR_BYTES as usize)..*at];
        let numbers = [libc::SYS_seccomp, libc::SYS_prctl].map(|number| (number as u32).to_le_bytes());
        numbers.iter().any(|number| memchr::memmem::find(before, number).is_some())
    };
    memchr::memmem::find_iter(&code, &SYSCALL).filter(has_number).any(|at| {
        let entry = binary.entry_at(start + at as u64).and_then(|entry| entry.checked_sub(start));
        let function = entry.and_then(|entry| code.get(entry as usize..at + SYSCALL.len()));
        function.is_some_and(|code| code.len() as u64 <= LONGEST_FUNCTION && ends_by_installing(code))
    })
}

/// `code` reaches from a function's entry to what may be a `syscall`, or the middle of another instruction.
fn ends_by_installing(code: &[u8]) -> bool {
    let near_end = |it: &iced_x86::Instruction| it.ip() + NEAR_BYTES >= code.len() as u64;
    let last = Vec::from_iter(Decoder::new(64, code, DecoderOptions::NONE).into_iter().filter(near_end));
    let has = |number: i64| {
        last.iter()
            .any(|it| (0..it.op_count()).any(|operand| it.try_immediate(operand).ok() == Some(number as u64)))
    };
    last.last().is_some_and(|it| it.mnemonic() == Mnemonic::Syscall)
        && (has(libc::SYS_seccomp) || (has(libc::SYS_prctl) && has(libc::PR_SET_SECCOMP.into())))
}
