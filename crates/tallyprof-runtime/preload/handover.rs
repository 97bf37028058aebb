//! Gets the runtime to a program that cannot see the recorder in `/proc`, as in a namespace of its own.
//!
//! The recorder sends both files through a socket. The new program inherits them as two descriptors in a
//! row, loads the runtime from the first, and closes both before any of its own code runs.

use core::ffi::{CStr, c_int};

use crate::arch::Syscall;
use crate::kernel::{self, Descriptor, call, input, output};
use crate::session::Session;
use crate::{identity, layout, lookup};

const FOLDER: &[u8] = b"/proc/self/fd/";

pub struct Handover {
    _files: [Descriptor; 2],
    path: [u8; FOLDER.len() + 11],
}

/// `struct cmsghdr`, with two descriptors.
#[derive(Default)]
#[repr(C)]
struct Rights {
    bytes: usize,
    level_and_kind: [c_int; 2],
    descriptors: [c_int; 2],
}

impl Handover {
    pub fn receive(session: Session) -> Option<Handover> {
        const UNIX: usize = 1;
        const DATAGRAM_CLOEXEC: usize = 0o2000002;
        const DONTWAIT_CLOEXEC: usize = 0x4000_0040;
        let (mut pair, mut rights) = ([0 as c_int; 2], Rights::default());
        // SAFETY: the structures have the kernel's layout, and the descriptors that it gives are new.
        let files = unsafe {
            call(Syscall::Socketpair, [UNIX, DATAGRAM_CLOEXEC, 0, output(&mut pair)]).ok()?;
            let [ours, theirs] = pair.map(|number| Descriptor::own(number as usize));
            identity::ask(session, layout::QUESTION_FILES, theirs.number() as u64)?;
            let mut message = [0, 0, 0, 0, output(&mut rights), size_of::<Rights>(), 0];
            call(Syscall::Recvmsg, [ours.number(), output(&mut message), DONTWAIT_CLOEXEC]).ok()?;
            (rights.bytes == size_of::<Rights>()).then_some(())?;
            rights.descriptors.map(|number| Descriptor::own(number as usize))
        };
        let files = in_a_row(&files)?;
        let mut path = [0; _];
        let (number, digits) = (files[0].number(), files[0].number().ilog10());
        let digits = (0..=digits).rev().map(|place| b'0' + (number / 10usize.pow(place) % 10) as u8);
        path.iter_mut().zip(FOLDER.iter().copied().chain(digits)).for_each(|(slot, byte)| *slot = byte);
        // There may be no `/proc` at all.
        kernel::status(kernel::AT_FDCWD, input(&path)).map(|_| Handover { _files: files, path })
    }

    pub fn runtime_path(&self) -> &CStr {
        CStr::from_bytes_until_nul(&self.path).unwrap_or_default()
    }
}

/// Copies that survive `exec`.
fn in_a_row([first, second]: &[Descriptor; 2]) -> Option<[Descriptor; 2]> {
    let mut lowest = 3;
    loop {
        let first = first.copy(lowest)?;
        let second = second.copy(first.number() + 1)?;
        if second.number() == first.number() + 1 {
            return Some([first, second]);
        }
        lowest = second.number();
    }
}

/// The runtime and the shared memory, if this program was handed them.
///
/// # Safety
/// It must be called once, before the program's own code runs.
pub unsafe fn inherited() -> Option<[Descriptor; 2]> {
    let number = layout::decimal(lookup::own_path().to_bytes().strip_prefix(FOLDER)?)? as usize;
    // SAFETY: passed on to the caller.
    Some([number, number + 1].map(|number| unsafe { Descriptor::own(number) }))
}
