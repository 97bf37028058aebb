//! A section in pages, each read or inflated when first touched.

use std::io::{self, BufReader, Read};
use std::sync::{Arc, Mutex, OnceLock};

use super::FileBytes;
use crate::error::lock;

const PAGE: usize = 1 << 14;

/// The most that deflate can achieve, and far beyond what zstd achieves on debugging information.
const HIGHEST_RATIO: u64 = 1032;

#[derive(Clone, Copy)]
pub(super) enum Codec {
    Zlib,
    Zstd,
}

/// A range of a file. Reading consumes it.
pub(super) struct Extent {
    pub source: Arc<FileBytes>,
    pub offset: u64,
    pub size: u64,
}

impl Read for Extent {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.size.min(buffer.len() as u64);
        let bytes = self.source.read(self.offset, count).ok_or(io::ErrorKind::InvalidData)?;
        buffer[..bytes.len()].copy_from_slice(&bytes);
        self.offset += count;
        self.size -= count;
        Ok(bytes.len())
    }
}

#[derive(Default)]
pub(super) struct Pages {
    pub size: usize,
    pages: Box<[OnceLock<Box<[u8]>>]>,
    supply: PageSource,
}

#[derive(Default)]
enum PageSource {
    #[default]
    Nothing,
    Plain(Extent),
    Compressed(Mutex<Decompression>),
}

struct Decompression {
    /// Gone after a failure, since what it gave next would land at the wrong offset.
    decoder: Option<Box<dyn Read + Send>>,
    pages_done: usize,
}

impl Pages {
    pub fn plain(extent: Extent) -> Option<Pages> {
        extent.source.holds(extent.offset, extent.size).then_some(())?;
        Pages::new(extent.size, PageSource::Plain(extent))
    }

    pub fn compressed(extent: Extent, codec: Codec, size: u64) -> Option<Pages> {
        if !extent.source.holds(extent.offset, extent.size) || size / HIGHEST_RATIO > extent.size {
            return None;
        }
        let input = BufReader::with_capacity(2 * PAGE, extent);
        let decoder: Box<dyn Read + Send> = match codec {
            Codec::Zlib => Box::new(flate2::bufread::ZlibDecoder::new(input)),
            Codec::Zstd => Box::new(ZstdFrames { input, frame: ruzstd::decoding::FrameDecoder::new() }),
        };
        let decompression = Decompression { decoder: Some(decoder), pages_done: 0 };
        Pages::new(size, PageSource::Compressed(Mutex::new(decompression)))
    }

    fn new(size: u64, supply: PageSource) -> Option<Pages> {
        let size = usize::try_from(size).ok()?;
        Some(Pages { size, pages: (0..size.div_ceil(PAGE)).map(|_| OnceLock::new()).collect(), supply })
    }

    /// The bytes from `offset` to the end of its page: at least one.
    #[inline]
    pub fn run_at(&self, offset: usize) -> Option<&[u8]> {
        let page = match self.pages.get(offset / PAGE)?.get() {
            Some(page) => page,
            None => self.load(offset / PAGE)?,
        };
        page.get(offset % PAGE..).filter(|run| !run.is_empty())
    }

    #[cold]
    fn load(&self, index: usize) -> Option<&[u8]> {
        match &self.supply {
            PageSource::Nothing => {}
            PageSource::Plain(Extent { source, offset, .. }) => {
                let bytes = source.read(offset + (index * PAGE) as u64, self.page_size(index) as u64)?;
                self.pages[index].get_or_init(|| bytes.into());
            }
            PageSource::Compressed(inflation) => self.inflate_through(index, &mut lock(inflation))?,
        }
        self.pages[index].get().map(|page| &**page)
    }

    fn inflate_through(&self, index: usize, inflation: &mut Decompression) -> Option<()> {
        let mut decoder = inflation.decoder.take()?;
        while inflation.pages_done <= index {
            let mut bytes = vec![0; self.page_size(inflation.pages_done)];
            decoder.read_exact(&mut bytes).ok()?;
            self.pages[inflation.pages_done].get_or_init(|| bytes.into());
            inflation.pages_done += 1;
        }
        inflation.decoder = Some(decoder);
        Some(())
    }

    fn page_size(&self, index: usize) -> usize {
        (self.size - index * PAGE).min(PAGE)
    }
}

/// Linkers that compress in parallel write several frames, and ruzstd's own reader stops after one.
struct ZstdFrames {
    input: BufReader<Extent>,
    frame: ruzstd::decoding::FrameDecoder,
}

impl Read for ZstdFrames {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.frame.can_collect() == 0 {
            if self.frame.is_finished() {
                self.frame.reset(&mut self.input).map_err(io::Error::other)?;
            }
            let one_block = ruzstd::decoding::BlockDecodingStrategy::UptoBlocks(1);
            self.frame.decode_blocks(&mut self.input, one_block).map_err(io::Error::other)?;
        }
        self.frame.read(buffer)
    }
}
