//! Looks at a program's file, to tell whether the runtime can be loaded into it.

use core::ffi::CStr;

use crate::arch::{self, Syscall};
use crate::kernel::{self, Descriptor};

/// As deep as the kernel follows interpreters.
const MOST_SCRIPTS: usize = 5;

/// The file of a program, as `execveat` takes it.
#[derive(Clone, Copy)]
pub struct Target {
    pub folder: usize,
    pub path: usize,
}

impl Target {
    pub fn path(path: usize) -> Target {
        Target::at(kernel::AT_FDCWD, path)
    }

    pub fn at(folder: usize, path: usize) -> Target {
        Target { folder, path }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Executable {
    /// Its loader will load the runtime.
    Dynamic,
    /// It has no loader, so the recorder must.
    Static,
    /// Neither can, as far as can be told: it has privileges, or is unreadable.
    Closed,
    /// It is for another CPU, or has 32 bits.
    Foreign,
}

impl Executable {
    /// `None` if starting it is going to fail.
    pub fn examine(target: Target) -> Option<Executable> {
        Executable::examine_within(target, MOST_SCRIPTS)
    }

    fn examine_within(target: Target, scripts: usize) -> Option<Executable> {
        const SETS_ID: u32 = 0o6000;
        if !kernel::allows(Syscall::Stat) {
            return Some(Executable::Closed);
        }
        let mode = kernel::status(target.folder, target.path).filter(|it| it.is_executable_file())?.mode;
        let mut buffer = [0; 1024];
        // SAFETY: the kernel has just read the path.
        let path = unsafe { CStr::from_ptr(target.path as *const _) };
        let opened = (!path.is_empty()).then(|| Descriptor::open(target.folder, path, 0));
        let (start, file) = match &opened {
            None => (kernel::read_at_start(target.folder, &mut buffer[..1023]), target.folder),
            Some(None) => (None, 0),
            Some(Some(file)) => (file.read(&mut buffer[..1023]), file.number()),
        };
        match &mut buffer[..start.unwrap_or(0) + 1] {
            [b'#', b'!', line @ ..] => {
                drop(opened);
                line.iter_mut().filter(|byte| b" \t\n".contains(byte)).for_each(|byte| *byte = 0);
                let interpreter = &line[line.iter().position(|&byte| byte != 0)?..];
                Executable::examine_within(Target::path(kernel::input(interpreter)), scripts.checked_sub(1)?)
            }
            head @ [0x7f, b'E', b'L', b'F', ..] => Some(match has_interpreter(head) {
                None => Executable::Foreign,
                Some(true) if mode & SETS_ID == 0 => Executable::Dynamic,
                Some(false) if mode & SETS_ID == 0 && !kernel::has_capabilities(file) => Executable::Static,
                Some(_) => Executable::Closed,
            }),
            _ => Some(Executable::Closed),
        }
    }
}

/// `None` unless it is the start of a 64-bit program for this CPU.
fn has_interpreter(head: &[u8]) -> Option<bool> {
    const CLASS_64: u8 = 2;
    const INTERPRETER: [u8; 4] = 3u32.to_le_bytes();
    const HEADER_BYTES: usize = 56;
    let half = |at: usize| head.get(at..)?.first_chunk().copied().map(u16::from_le_bytes);
    (*head.get(4)? == CLASS_64 && half(18)? == arch::ELF_MACHINE).then_some(())?;
    let first = usize::from_le_bytes(*head.get(32..)?.first_chunk()?);
    let mut headers = head.get(first..).unwrap_or_default().chunks(HEADER_BYTES).take(half(56)?.into());
    Some(headers.any(|header| header.starts_with(&INTERPRETER)))
}
