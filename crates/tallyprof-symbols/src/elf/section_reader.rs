//! A `gimli` reader over pages, so that a look-up costs only the bytes that it touches.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use gimli::{Error, Reader, ReaderOffsetId, Result, RunTimeEndian};

use super::pages::Pages;

/// A range of a section.
#[derive(Clone)]
pub(crate) struct SectionReader {
    pages: Arc<Pages>,
    start: usize,
    end: usize,
    endian: RunTimeEndian,
}

impl SectionReader {
    pub(super) fn new(pages: Pages, endian: RunTimeEndian) -> SectionReader {
        SectionReader { start: 0, end: pages.size, pages: Arc::new(pages), endian }
    }

    pub fn text(&self) -> Result<String> {
        self.to_string_lossy().map(Cow::into_owned)
    }

    /// The bytes from `offset` that are both in its range and in one page: at least one.
    #[inline]
    fn run_at(&self, offset: usize) -> Result<&[u8]> {
        self.require(offset - self.start + 1)?;
        let run = self.pages.run_at(offset).ok_or(Error::Io)?;
        Ok(&run[..run.len().min(self.end - offset)])
    }

    #[inline]
    fn require(&self, length: usize) -> Result<()> {
        if length <= self.len() { Ok(()) } else { Err(Error::UnexpectedEof(self.offset_id())) }
    }
}

impl fmt::Debug for SectionReader {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "SectionReader({:#x}..{:#x})", self.start, self.end)
    }
}

impl Reader for SectionReader {
    type Endian = RunTimeEndian;
    type Offset = usize;

    #[inline]
    fn endian(&self) -> RunTimeEndian {
        self.endian
    }

    #[inline]
    fn len(&self) -> usize {
        self.end - self.start
    }

    fn empty(&mut self) {
        self.start = self.end;
    }

    fn truncate(&mut self, length: usize) -> Result<()> {
        self.require(length)?;
        self.end = self.start + length;
        Ok(())
    }

    fn offset_from(&self, base: &Self) -> usize {
        self.start - base.start
    }

    fn offset_id(&self) -> ReaderOffsetId {
        ReaderOffsetId(self.start as u64)
    }

    /// An offset does not tell its section, and nothing here asks.
    fn lookup_offset_id(&self, _: ReaderOffsetId) -> Option<usize> {
        None
    }

    fn find(&self, byte: u8) -> Result<usize> {
        let mut searched = 0;
        loop {
            let run = self.run_at(self.start + searched)?;
            match memchr::memchr(byte, run) {
                Some(index) => return Ok(searched + index),
                None => searched += run.len(),
            }
        }
    }

    #[inline]
    fn skip(&mut self, length: usize) -> Result<()> {
        self.require(length)?;
        self.start += length;
        Ok(())
    }

    fn split(&mut self, length: usize) -> Result<Self> {
        let mut head = self.clone();
        head.truncate(length)?;
        self.start = head.end;
        Ok(head)
    }

    fn to_slice(&self) -> Result<Cow<'_, [u8]>> {
        let mut bytes = Vec::new();
        while bytes.len() < self.len() {
            bytes.extend_from_slice(self.run_at(self.start + bytes.len())?);
        }
        Ok(bytes.into())
    }

    fn to_string(&self) -> Result<Cow<'_, str>> {
        String::from_utf8(self.to_slice()?.into_owned()).map(Cow::Owned).map_err(|_| Error::BadUtf8)
    }

    fn to_string_lossy(&self) -> Result<Cow<'_, str>> {
        Ok(String::from_utf8_lossy(&self.to_slice()?).into_owned().into())
    }

    #[inline]
    fn read_slice(&mut self, mut buffer: &mut [u8]) -> Result<()> {
        while !buffer.is_empty() {
            let run = self.run_at(self.start)?;
            if let Some(all) = run.get(..buffer.len()) {
                buffer.copy_from_slice(all);
                return self.skip(buffer.len());
            }
            let (filled, rest) = buffer.split_at_mut(run.len());
            filled.copy_from_slice(run);
            self.start += filled.len();
            buffer = rest;
        }
        Ok(())
    }

    #[inline]
    fn read_u8(&mut self) -> Result<u8> {
        self.require(1)?;
        let byte = self.pages.run_at(self.start).ok_or(Error::Io)?[0];
        self.start += 1;
        Ok(byte)
    }
}
