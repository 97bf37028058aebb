//! Has a static program's C library give each thread the runtime's variables too.
//!
//! It copies them from where a program header says. The program's own end at the thread pointer, so that they stay
//! in their places if the runtime's come before them in one larger block.

use std::io;

use object::{LittleEndian, U32, U64, elf};

use super::image::{Image, Segment};
use super::process::{HeldProcess, SystemCalls};

type Header = elf::ProgramHeader64<LittleEndian>;

pub struct ThreadLocals {
    /// Of the program header that is to describe the block.
    header_address: u64,
    program_bias: u64,
    /// Where the first values of the program's own are, and their size.
    values: (u64, u64),
    /// How far below the thread pointer the program's own start, and the whole block.
    depths: (u64, u64),
    alignment: u64,
    own: Segment,
    /// Where the first values of the whole block are.
    copy: u64,
}

fn auxiliary(process: &HeldProcess, kind: u64) -> io::Result<u64> {
    let vector = std::fs::read(tallyprof_launch::procfs::folder(process.pid).join("auxv"))?;
    let words = Vec::from_iter(vector.as_chunks().0.iter().copied().map(u64::from_ne_bytes));
    words
        .as_chunks()
        .0
        .iter()
        .find(|&&[found, _]| found == kind)
        .map(|it| it[1])
        .ok_or(io::ErrorKind::NotFound.into())
}

impl ThreadLocals {
    pub fn find(process: &HeldProcess, program_bias: u64, image: &Image) -> io::Result<ThreadLocals> {
        let (table, count) = (auxiliary(process, libc::AT_PHDR)?, auxiliary(process, libc::AT_PHNUM)?);
        let bytes = process.read(table, count * size_of::<Header>() as u64)?;
        let headers: &[Header] = object::slice_from_all_bytes(&bytes).unwrap_or_default();
        let of_kind = |kind| headers.iter().position(|it| it.p_type.get(LittleEndian) == kind);
        // Only musl can be without one. It ignores the second kind, and of the third it reads only a size.
        let is_empty = |&index: &usize| headers[index].p_memsz.get(LittleEndian) == 0;
        let spare = || of_kind(elf::PT_GNU_RELRO).or(of_kind(elf::PT_GNU_STACK).filter(is_empty));
        let present = of_kind(elf::PT_TLS);
        let index = present.or_else(spare).ok_or(io::ErrorKind::Unsupported)?;
        let Header { p_vaddr, p_filesz, p_memsz, p_align, .. } = headers[index];
        let [address, file_bytes, bytes, alignment] =
            [p_vaddr, p_filesz, p_memsz, p_align].map(|it| present.map_or(0, |_| it.get(LittleEndian)));
        let depth = bytes + address.wrapping_add(bytes).wrapping_neg() % alignment.max(1);
        let (own, alignment) = (image.thread_locals, alignment.max(image.thread_locals.alignment));
        Ok(ThreadLocals {
            header_address: table + (index * size_of::<Header>()) as u64,
            program_bias,
            values: (program_bias.wrapping_add(address), file_bytes),
            depths: (depth, (depth + own.bytes).next_multiple_of(alignment)),
            alignment,
            own,
            copy: 0,
        })
    }

    /// From the thread pointer.
    pub fn own_offset(&self) -> u64 {
        self.depths.1.wrapping_neg()
    }

    /// The first values of the runtime's are at `own_values`.
    pub fn enlarge(&mut self, calls: &mut SystemCalls<'_>, own_values: u64) -> io::Result<()> {
        let file_bytes = self.depths.1 - self.depths.0 + self.values.1;
        self.copy = calls.map(file_bytes + self.alignment)?.next_multiple_of(self.alignment);
        let process = &*calls.process;
        process.write(self.copy, &process.read(own_values, self.own.bytes)?)?;
        self.copy_values(process, self.copy + self.depths.1)?;
        let (address, word) = (self.copy.wrapping_sub(self.program_bias), |it| U64::new(LittleEndian, it));
        let header = Header {
            p_type: U32::new(LittleEndian, elf::PT_TLS),
            p_flags: U32::new(LittleEndian, elf::PF_R),
            p_offset: word(0),
            p_vaddr: word(address),
            p_paddr: word(address),
            p_filesz: word(file_bytes),
            p_memsz: word(self.depths.1),
            p_align: word(self.alignment),
        };
        process.write(self.header_address, object::bytes_of(&header))
    }

    /// Once the first thread has its block. Returns whether that holds the runtime's variables.
    pub fn finish(&self, process: &HeldProcess, thread_pointer: u64) -> io::Result<bool> {
        let found = process.read(thread_pointer.wrapping_sub(self.depths.1), self.own.bytes).ok();
        let is_there = found == Some(process.read(self.copy, self.own.bytes)?);
        // A position-independent program has relocated its values meanwhile.
        if self.program_bias != 0 {
            self.copy_values(process, self.copy + self.depths.1)?;
            is_there.then(|| self.copy_values(process, thread_pointer)).transpose()?;
        }
        Ok(is_there)
    }

    /// The program's, into the block that ends at `end`.
    fn copy_values(&self, process: &HeldProcess, end: u64) -> io::Result<()> {
        match self.values {
            (_, 0) => Ok(()),
            (address, bytes) => process.write(end - self.depths.0, &process.read(address, bytes)?),
        }
    }
}
