//! Makes the record of one segment of code: where it lies, and which file it comes from.

use core::ffi::CStr;
use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;

use crate::arch::{self, Syscall};
use crate::elf::{LoadedObject, ProgramHeader};
use crate::kernel::{self, call, output};
use crate::layout::Segment;
use crate::libc::Strings;
use crate::linkage;
use crate::{lookup, session};

const PATH_MAX: usize = 4096;
const OWN_EXECUTABLE: &CStr = c"/proc/self/exe";

/// The program's path, if it was given to the loader as an argument. `/proc/self/exe` is then the loader.
static PROGRAM_PATH: AtomicUsize = AtomicUsize::new(0);

/// # Safety
/// `arguments` must be the program's `argv`.
pub unsafe fn prepare(arguments: Strings) {
    if linkage::auxiliary(linkage::AT_BASE) == 0 && !linkage::is_static() {
        // SAFETY: `argv` has at least its closing null.
        PROGRAM_PATH.store(unsafe { *arguments } as usize, Relaxed);
    }
}

/// Room enough for the record of any of its segments.
pub fn most_bytes(object: &LoadedObject) -> usize {
    let name = name_of(object).to_bytes();
    size_of::<Segment>() + name.len() + PATH_MAX + 8
}

/// Returns the record's size. `out` is aligned to 8 bytes.
pub fn write(out: &mut [u8], object: &LoadedObject, code: &ProgramHeader) -> Option<usize> {
    let start = object.bias.wrapping_add(code.address);
    let (head, path) = out.split_at_mut_checked(size_of::<Segment>())?;
    let name = name_of(object);
    let path_bytes = write_path(path, name)?;
    let (inode, modified_ns) =
        kernel::file_identity(if name.is_empty() { OWN_EXECUTABLE } else { name }).unwrap_or((0, 0));
    // SAFETY: `head` is aligned, ours, and of this size.
    let segment = unsafe { &*head.as_mut_ptr().cast::<Segment>() };
    segment.start.store(start, Relaxed);
    segment.end.store(start + code.memory_bytes, Relaxed);
    segment.file_offset.store(code.offset, Relaxed);
    segment.inode.store(inode, Relaxed);
    segment.modified_ns.store(modified_ns, Relaxed);
    segment.path_bytes.store(path_bytes as u64, Relaxed);
    segment.bias.store(object.bias, Relaxed);
    // The file's flags are execute, write, read; the kernel's are the reverse.
    segment
        .protection
        .store(u64::from(code.flags.reverse_bits() >> 29) | arch::guard_of(properties(object)), Relaxed);
    // SAFETY: the loader's names end in NUL.
    segment.is_program.store(u64::from(unsafe { *object.name } == 0), Relaxed);
    Some(size_of::<Segment>() + path_bytes.next_multiple_of(8))
}

fn properties(object: &LoadedObject) -> &[u32] {
    const PROPERTIES: u32 = 0x6474_e553;
    let found =
        object.segments().iter().find(|it| it.kind == PROPERTIES && it.address % 4 == 0 && it.address != 0);
    // SAFETY: they are in a loaded segment, where the loader has read them.
    found.map_or(&[], |it| unsafe {
        core::slice::from_raw_parts(object.bias.wrapping_add(it.address) as _, it.memory_bytes as usize / 4)
    })
}

fn name_of(object: &LoadedObject) -> &CStr {
    // SAFETY: the loader's names and the program's arguments end in NUL, and outlive this.
    unsafe {
        match (CStr::from_ptr(object.name), PROGRAM_PATH.load(Relaxed)) {
            (name, _) if !name.is_empty() => name,
            (_, 0) => c"",
            (_, path) => CStr::from_ptr(path as *const _),
        }
    }
}

/// Writes the absolute path, and returns its length. If the kernel may not be asked, it leads through `/proc`.
fn write_path(out: &mut [u8], name: &CStr) -> Option<usize> {
    let put = |out: &mut [u8], at: usize, text: &[u8]| {
        out.get_mut(at..at + text.len())?.copy_from_slice(text);
        Some(at + text.len())
    };
    let folder_bytes = match name.to_bytes() {
        [] => {
            let found = kernel::read_link(OWN_EXECUTABLE, out.get_mut(..PATH_MAX)?);
            return found.or_else(|| put(out, 0, OWN_EXECUTABLE.to_bytes()));
        }
        // It may have come as a descriptor, which is about to be closed.
        _ if name == lookup::own_path() => return put(out, 0, session::runtime_path().to_bytes()),
        [b'/', ..] => 0,
        _ => {
            // SAFETY: `out` has that much room. The length includes the NUL, which becomes the separator.
            let found = unsafe { call(Syscall::Getcwd, [output(out.get_mut(..PATH_MAX)?), PATH_MAX]) };
            let end = found
                .ok()
                .and_then(|bytes| bytes.checked_sub(1))
                .or_else(|| put(out, 0, b"/proc/self/cwd"))?;
            put(out, end, b"/")?
        }
    };
    put(out, folder_bytes, name.to_bytes())
}
