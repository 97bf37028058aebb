//! Makes the record of one segment of code: where it lies, and which file it comes from.

use core::ffi::CStr;
use core::mem::size_of;
use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;

use crate::arch::Call;
use crate::kernel::{self, call, input, output};
use crate::layout::Segment;
use crate::libc::{self, LoadedObject, ProgramHeader, Strings};

const PATH_MAX: usize = 4096;
const OWN_EXECUTABLE: &CStr = c"/proc/self/exe";

/// The program's path, if it was given to the loader as an argument. `/proc/self/exe` is then the loader.
static PROGRAM_PATH: AtomicUsize = AtomicUsize::new(0);

/// # Safety
/// `arguments` must be the program's `argv`.
pub unsafe fn prepare(arguments: Strings) {
    const AT_BASE: u64 = 7;
    if libc::getauxval(AT_BASE) == 0 {
        // SAFETY: `argv` has at least its closing null.
        PROGRAM_PATH.store(unsafe { *arguments } as usize, Relaxed);
    }
}

/// Room enough for the record of any of its segments.
pub fn most_bytes(object: &LoadedObject) -> usize {
    let name = name_of(object).to_bytes();
    size_of::<Segment>() + name.len() + if name.starts_with(b"/") { 8 } else { PATH_MAX + 8 }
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
    segment.protection.store(u64::from(code.flags.reverse_bits() >> 29), Relaxed);
    // SAFETY: the loader's names end in NUL.
    segment.is_program.store(u64::from(unsafe { *object.name } == 0), Relaxed);
    Some(size_of::<Segment>() + path_bytes.next_multiple_of(8))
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

/// Writes the absolute path, and returns its length.
fn write_path(out: &mut [u8], name: &CStr) -> Option<usize> {
    let room = out.len().min(PATH_MAX);
    if name.is_empty() {
        // SAFETY: `out` has that much room.
        return unsafe { call(Call::Readlink, [input(OWN_EXECUTABLE), output(out), room]) }.ok();
    }
    let mut folder_bytes = 0;
    if !name.to_bytes().starts_with(b"/") {
        // SAFETY: as above. The length includes the NUL, which becomes the separator.
        folder_bytes = unsafe { call(Call::Getcwd, [output(out), room]) }.unwrap_or(1);
        *out.get_mut(folder_bytes.checked_sub(1)?)? = b'/';
    }
    let end = folder_bytes + name.count_bytes();
    out.get_mut(folder_bytes..end)?.copy_from_slice(name.to_bytes());
    Some(end)
}
