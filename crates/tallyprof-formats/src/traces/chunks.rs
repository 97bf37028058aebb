//! Reads ahead on another thread. Copying a trace from the kernel, or expanding it, costs as much as counting it.

use std::io::{self, Read};
use std::sync::mpsc::channel;
use std::thread;

use crate::error::Fault;

const CHUNK_BYTES: usize = 256 << 10;
const CHUNKS: usize = 8;
const PAGE_BYTES: usize = 4096;

/// On AMD's Zen 3, the kernel takes four times as long to copy a page to 16 bytes past the start of
/// another, which is where malloc puts a large block.
fn page_aligned(room: &mut [u8]) -> &mut [u8] {
    let start = room.as_ptr().addr().wrapping_neg() % PAGE_BYTES;
    &mut room[start..start + CHUNK_BYTES]
}

/// Returns how much was read, which is all of `chunk` unless the input ends.
fn fill(reader: &mut impl Read, chunk: &mut [u8]) -> io::Result<usize> {
    let mut length = 0;
    while length < chunk.len() {
        match reader.read(&mut chunk[length..]) {
            Ok(0) => break,
            Ok(more) => length += more,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(length)
}

/// Every chunk but the last has [`CHUNK_BYTES`].
pub(super) fn for_each_chunk(
    mut reader: impl Read + Send,
    mut each: impl FnMut(&[u8]) -> Result<(), Fault>,
) -> Result<(), Fault> {
    thread::scope(|scope| {
        let ((give_back, empty), (hand_over, filled)) = (channel(), channel());
        thread::Builder::new().spawn_scoped(scope, move || {
            for mut chunk in
                std::iter::repeat_with(|| vec![0; CHUNK_BYTES + PAGE_BYTES]).take(CHUNKS).chain(empty)
            {
                let length = fill(&mut reader, page_aligned(&mut chunk));
                let is_last = !matches!(length, Ok(CHUNK_BYTES));
                if hand_over.send((chunk, length)).is_err() || is_last {
                    break;
                }
            }
        })?;
        for (mut chunk, length) in filled {
            each(&page_aligned(&mut chunk)[..length?])?;
            // The reader may have finished.
            let _ = give_back.send(chunk);
        }
        Ok(())
    })
}
