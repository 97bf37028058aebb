//! The rights of other processes: descriptors for one that cannot reach this one, and those that a file confers.

use std::ffi::CString;
use std::io::{self, IoSlice};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use nix::errno::Errno;
use nix::sys::socket::{ControlMessage, MsgFlags, sendmsg};

use crate::ids::Pid;

/// Borrows the process's `socket`, which needs Linux 5.6 and the right to trace it.
pub fn send_through(pid: Pid, socket: RawFd, descriptors: &[RawFd]) -> io::Result<()> {
    // SAFETY: used only for results of the two calls below, which are new descriptors.
    let own =
        |result: libc::c_long| Errno::result(result).map(|new| unsafe { OwnedFd::from_raw_fd(new as RawFd) });
    // SAFETY: neither takes a pointer.
    let socket = unsafe {
        let process = own(libc::syscall(libc::SYS_pidfd_open, pid, 0))?;
        own(libc::syscall(libc::SYS_pidfd_getfd, process.as_raw_fd(), socket, 0))?
    };
    let (rights, flags) =
        ([ControlMessage::ScmRights(descriptors)], MsgFlags::MSG_DONTWAIT | MsgFlags::MSG_NOSIGNAL);
    Ok(sendmsg::<()>(socket.as_raw_fd(), &[IoSlice::new(&[0])], &rights, flags, None).map(drop)?)
}

/// Whether the kernel gives capabilities to the program in this file.
pub fn has_capabilities(path: &Path) -> bool {
    // SAFETY: both strings end in NUL, and with no room the call only gives the size.
    CString::new(path.as_os_str().as_bytes()).is_ok_and(|path| unsafe {
        libc::getxattr(path.as_ptr(), c"security.capability".as_ptr(), std::ptr::null_mut(), 0) >= 0
    })
}
