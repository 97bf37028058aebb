//! Makes a system call that a stop has interrupted end as it would have without.
//!
//! The kernel starts most calls again on its own. It does not if they have a timeout of a certain
//! kind, or have moved some of their data.

use std::fs;
use std::os::unix::fs::{FileTypeExt, MetadataExt};

use tallyprof_launch::procfs;

use crate::ids::Tid;
use crate::sys::trace::{self, Registers};
use crate::{layout, remote};

/// The first and the last of the kernel's own results for "start it again".
const ERESTARTSYS: i64 = 512;
const ERESTART_RESTARTBLOCK: i64 = 516;
/// That, unless a signal handler runs.
const ERESTARTNOHAND: i64 = 514;
const SYSCALL_BYTES: u64 = 2;
/// That of `/dev/zero` and `/dev/urandom`.
const MEMORY_DEVICES: u32 = 1;
const MOST_PIECES: u64 = 1024;

fn number(registers: &Registers) -> i64 {
    registers.orig_rax as i64
}

pub fn is_in_one(registers: &Registers) -> bool {
    number(registers) >= 0
}

fn was_interrupted(registers: &Registers) -> bool {
    is_in_one(registers) && registers.rax as i64 == -i64::from(libc::EINTR)
}

/// Whether its call was waiting, or was about to.
pub fn was_blocked(registers: &Registers) -> bool {
    let result = registers.rax as i64;
    was_interrupted(registers)
        || (is_in_one(registers) && (-ERESTART_RESTARTBLOCK..=-ERESTARTSYS).contains(&result))
}

/// Whether the thread makes calls that cannot be resumed, or that might never end if they were stopped often.
pub fn is_unsafe_to_stop(registers: &Registers) -> bool {
    use libc::*;
    const WAITS: [i64; 16] = [
        SYS_epoll_wait,
        SYS_epoll_pwait,
        SYS_epoll_pwait2,
        SYS_rt_sigtimedwait,
        SYS_semop,
        SYS_semtimedop,
        SYS_accept,
        SYS_accept4,
        SYS_read,
        SYS_readv,
        SYS_recvfrom,
        SYS_recvmsg,
        SYS_write,
        SYS_writev,
        SYS_sendto,
        SYS_sendmsg,
    ];
    const NOT_RESUMABLE: [i64; 10] = [
        SYS_preadv,
        SYS_preadv2,
        SYS_pwritev2,
        SYS_splice,
        SYS_vmsplice,
        SYS_tee,
        SYS_sendmmsg,
        SYS_recvmmsg,
        SYS_io_getevents,
        SYS_io_uring_enter,
    ];
    NOT_RESUMABLE.contains(&number(registers))
        || (was_interrupted(registers) && !WAITS.contains(&number(registers)))
}

/// Whether the program has a seccomp filter of its own, which may allow only the calls that it makes.
fn is_filtered(tid: Tid) -> bool {
    let filters =
        |task| fs::read(procfs::folder(task).join("status")).map(|it| layout::seccomp_filters(&it)).ok();
    filters(tid) != filters(std::process::id())
}

/// For a call that would fail with `EINTR`. If the program's own signal caused that, it still does.
pub fn restarted(tid: Tid, registers: &Registers) -> Option<Registers> {
    // The kernel would go on with a call of its own, `restart_syscall`.
    let would_be_forbidden =
        is_in_one(registers) && registers.rax as i64 == -ERESTART_RESTARTBLOCK && is_filtered(tid);
    // The descriptor is gone whatever `close` returns.
    ((was_interrupted(registers) && number(registers) != libc::SYS_close) || would_be_forbidden)
        .then_some(Registers { rax: -ERESTARTNOHAND as u64, ..*registers })
}

/// A call that has moved only a part of its data, and would have gone on.
pub struct Transfer {
    original: Registers,
    /// A call that moves one piece, but for that piece.
    call: Registers,
    /// Addresses and lengths.
    pieces: Vec<[u64; 2]>,
    done: u64,
    has_failed: bool,
}

impl Transfer {
    pub fn cut_short(tid: Tid, original: &Registers) -> Option<Transfer> {
        let done = Some(original.rax).filter(|&done| is_in_one(original) && done as i64 > 0)?;
        let link = || procfs::thread_folder(tid).join(format!("fd/{}", original.rdi as u32));
        let file = || fs::metadata(link()).ok();
        // A short write to a file has a cause, which the next would turn into a signal.
        let is_stream = || file().is_some_and(|file| !file.is_file());
        let is_endless =
            |it: fs::Metadata| it.file_type().is_char_device() && libc::major(it.rdev()) == MEMORY_DEVICES;
        let waits_for_all = |flags: u64| {
            flags as i32 & (libc::MSG_WAITALL | libc::MSG_PEEK) == libc::MSG_WAITALL
                && trace::socket_protocol(&link())
                    .is_some_and(|it| it.starts_with(b"TCP") || it == b"UNIX-STREAM")
        };
        let (mut call, whole) =
            (Registers { rax: original.orig_rax, ..*original }, vec![[original.rsi, original.rdx]]);
        let pieces = match number(original) {
            libc::SYS_read | libc::SYS_pread64 if done < original.rdx && file().is_some_and(is_endless) => {
                whole
            }
            libc::SYS_write | libc::SYS_sendto if done < original.rdx && is_stream() => whole,
            libc::SYS_recvfrom if waits_for_all(original.r10) => whole,
            libc::SYS_getrandom => vec![[original.rdi, original.rsi]],
            libc::SYS_sendfile => vec![[0, original.r10]],
            libc::SYS_copy_file_range => vec![[0, original.r8]],
            libc::SYS_writev if is_stream() => {
                call.rax = libc::SYS_write as u64;
                pieces_at(tid, original.rsi, original.rdx)
            }
            libc::SYS_readv if file().is_some_and(is_endless) => {
                call.rax = libc::SYS_read as u64;
                pieces_at(tid, original.rsi, original.rdx)
            }
            whole @ (libc::SYS_sendmsg | libc::SYS_recvmsg)
                if whole == libc::SYS_sendmsg || waits_for_all(original.rdx) =>
            {
                let piecewise =
                    if whole == libc::SYS_sendmsg { libc::SYS_sendto } else { libc::SYS_recvfrom };
                (call.rax, call.r10, call.r8, call.r9) = (piecewise as u64, original.rdx, 0, 0);
                let [list, count] = [16, 24].map(|field| remote::word(tid, original.rsi.wrapping_add(field)));
                pieces_at(tid, list?, count?)
            }
            _ => return None,
        };
        let mut transfer = Transfer { original: *original, call, pieces, done, has_failed: false };
        transfer.next_call()?;
        transfer.has_failed = call.rax != original.orig_rax && is_filtered(tid);
        Some(transfer)
    }

    /// `None` if nothing is left to do.
    pub fn next_call(&self) -> Option<Registers> {
        let mut before = 0_u64;
        let [start, bytes] =
            self.pieces.iter().filter(|_| !self.has_failed).find_map(|&[start, bytes]| {
                let done = self.done - before;
                before = before.saturating_add(bytes);
                (done < bytes).then(|| [start.wrapping_add(done), bytes - done])
            })?;
        let call = Registers { rip: self.original.rip - SYSCALL_BYTES, ..self.call };
        Some(match number(&self.original) {
            libc::SYS_getrandom => Registers { rdi: start, rsi: bytes, ..call },
            libc::SYS_sendfile => Registers { r10: bytes, ..call },
            libc::SYS_copy_file_range => Registers { r8: bytes, ..call },
            _ => Registers { rsi: start, rdx: bytes, ..call },
        })
    }

    /// Takes the registers at the end of such a call.
    pub fn add(&mut self, after: &Registers) {
        match after.rax as i64 {
            moved @ 1.. => self.done += moved as u64,
            // What interrupted it comes next.
            _ if was_blocked(after) => {}
            _ => self.has_failed = true,
        }
    }

    pub fn outcome(&self) -> Registers {
        Registers { rax: self.done, ..self.original }
    }
}

/// Reads an array of `struct iovec`.
fn pieces_at(tid: Tid, address: u64, count: u64) -> Vec<[u64; 2]> {
    let bytes = remote::read(tid, address, 16 * count.min(MOST_PIECES) as usize);
    bytes.as_chunks::<8>().0.as_chunks::<2>().0.iter().map(|piece| piece.map(u64::from_ne_bytes)).collect()
}
