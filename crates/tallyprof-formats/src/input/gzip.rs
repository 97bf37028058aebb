//! Gzip data that may be cut, damaged or endless.

use std::io::{self, Read, Take};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use flate2::read::MultiGzDecoder;

use crate::error::{Fault, Position};

pub(crate) type Stream = Box<dyn Read + Send>;

/// Past one of these sizes, a profile that has expanded more than so many times is taken to be endless.
const MOST_EXPANSION: [(u64, u64); 2] = [(32 << 20, 200), (256 << 20, 50)];

/// What an [`Input`](super::Input) and its [`Expander`] tell each other.
#[derive(Default)]
pub(super) struct Expansion {
    pub is_limited: AtomicBool,
    pub ends_at_cut: AtomicBool,
    pub is_cut: AtomicBool,
}

/// Expands gzip, and says where the data is damaged, however often it is asked.
pub(super) struct Expander {
    /// `Take` counts the bytes.
    decoder: MultiGzDecoder<Take<Stream>>,
    expansion: Arc<Expansion>,
    expanded: u64,
    damage: Option<String>,
}

impl Expander {
    pub fn new(stream: Stream, expansion: Arc<Expansion>) -> Expander {
        Expander { decoder: MultiGzDecoder::new(stream.take(u64::MAX)), expansion, expanded: 0, damage: None }
    }

    fn check_growth(&self) -> io::Result<()> {
        let packed = u64::MAX - self.decoder.get_ref().limit();
        let passed = MOST_EXPANSION.iter().find(|&&(size, times)| self.expanded > size.max(packed * times));
        let Some((_, times)) = passed.filter(|_| self.expansion.is_limited.load(Ordering::Relaxed)) else {
            return Ok(());
        };
        let problem = format!("the gzip data expands more than {times} times, and may never end");
        Err(self.fault(problem, "if it is a real profile, unpack it first"))
    }

    fn fault(&self, problem: String, remedy: &str) -> io::Error {
        io::Error::other(Fault::at(Position::Byte(self.expanded), problem, remedy))
    }
}

impl Read for Expander {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.check_growth()?;
        let damage = match self.damage.take() {
            Some(damage) => damage,
            None => match self.decoder.read(buffer) {
                Ok(count) => {
                    self.expanded += count as u64;
                    return Ok(count);
                }
                Err(error) if error.raw_os_error().is_some() => return Err(error),
                Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
                    self.expansion.is_cut.store(true, Ordering::Relaxed);
                    "is cut short".to_owned()
                }
                Err(error) => format!("is damaged ({error})"),
            },
        };
        let problem = format!("the gzip data {}", self.damage.insert(damage));
        let Expansion { ends_at_cut, is_cut, .. } = &*self.expansion;
        if ends_at_cut.load(Ordering::Relaxed) && is_cut.load(Ordering::Relaxed) {
            return Ok(0);
        }
        Err(self.fault(problem, "copy or compress the file again"))
    }
}
