//! Maps and relocates the runtime in another process, as a loader would.

use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use object::read::elf::{ElfFile64, ProgramHeader};
use object::{LittleEndian, Object, ObjectSymbol, RelocationFlags, elf};
use tallyprof_runtime::PRELOAD_IMAGE;

use super::process::SystemCalls;

const PAGE_BYTES: u64 = 4096;

pub struct Image {
    file: ElfFile64<'static, LittleEndian>,
    pub thread_locals: Segment,
}

#[derive(Clone, Copy)]
pub struct Segment {
    pub address: u64,
    offset: u64,
    file_bytes: u64,
    pub bytes: u64,
    pub alignment: u64,
    flags: elf::ProgramFlags,
}

fn segments(
    file: &ElfFile64<'static, LittleEndian>,
    kind: elf::ProgramType,
) -> impl Iterator<Item = Segment> {
    let headers = file.elf_program_headers().iter().filter(move |it| it.p_type(LittleEndian) == kind);
    headers.map(|it| Segment {
        address: it.p_vaddr(LittleEndian),
        offset: it.p_offset(LittleEndian),
        file_bytes: it.p_filesz(LittleEndian),
        bytes: it.p_memsz(LittleEndian),
        alignment: it.p_align(LittleEndian),
        flags: it.p_flags(LittleEndian),
    })
}

fn missing(what: &str) -> io::Error {
    io::Error::other(format!("the runtime lacks {what}"))
}

impl Image {
    pub fn parse() -> io::Result<Image> {
        let file = ElfFile64::parse(PRELOAD_IMAGE).map_err(io::Error::other)?;
        let thread_locals =
            segments(&file, elf::PT_TLS).next().ok_or_else(|| missing("thread-local storage"))?;
        Ok(Image { file, thread_locals })
    }

    pub fn symbol(&self, name: &str) -> io::Result<u64> {
        let symbol = self.file.dynamic_symbols().find(|symbol| symbol.name() == Ok(name));
        symbol.map(|symbol| symbol.address()).ok_or_else(|| missing(name))
    }

    /// From the copy at `path`. Its variables lie at `offset` from the thread pointer. Returns its address.
    pub fn load(&self, calls: &mut SystemCalls<'_>, path: &Path, offset: u64) -> io::Result<u64> {
        let end = segments(&self.file, elf::PT_LOAD).map(|it| it.address + it.bytes).max().unwrap_or(0);
        let bias = calls.map(end)?;
        calls.process.write(bias, path.as_os_str().as_bytes())?;
        let file = calls.make(libc::SYS_openat, [libc::AT_FDCWD as u64, bias, libc::O_RDONLY as u64])?;
        let mapped =
            segments(&self.file, elf::PT_LOAD).try_for_each(|segment| map(calls, file, bias, segment));
        calls.make(libc::SYS_close, [file]).and(mapped)?;
        for (place, relocation) in self.file.dynamic_relocations().into_iter().flatten() {
            // It has bound its own symbols, and those of the C library stay null.
            let base = match relocation.flags() {
                RelocationFlags::Elf { r_type: elf::R_X86_64_RELATIVE } => bias,
                RelocationFlags::Elf { r_type: elf::R_X86_64_TPOFF64 } => offset,
                _ => continue,
            };
            calls.process.write_word(bias + place, base.wrapping_add_signed(relocation.addend()))?;
        }
        Ok(bias)
    }
}

/// Over the zeros that are there.
fn map(calls: &mut SystemCalls<'_>, file: u64, bias: u64, segment: Segment) -> io::Result<()> {
    let (skipped, end) = (segment.address % PAGE_BYTES, bias + segment.address + segment.file_bytes);
    let allowed = [(elf::PF_R, libc::PROT_READ), (elf::PF_W, libc::PROT_WRITE), (elf::PF_X, libc::PROT_EXEC)];
    let protection: i32 = allowed.iter().filter(|it| segment.flags.contains(it.0)).map(|it| it.1).sum();
    let (start, flags) = (bias + segment.address - skipped, libc::MAP_PRIVATE | libc::MAP_FIXED);
    calls.make(
        libc::SYS_mmap,
        [start, end - start, protection as u64, flags as u64, file, segment.offset - skipped],
    )?;
    let zeros = (segment.bytes - segment.file_bytes).min(end.wrapping_neg() % PAGE_BYTES);
    if zeros == 0 { Ok(()) } else { calls.process.write(end, &vec![0; zeros as usize]) }
}
