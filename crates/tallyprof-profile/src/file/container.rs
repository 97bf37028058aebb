//! The envelope around the encoded profile. Integers are little-endian.
//!
//! | Offset | Bytes | Holds |
//! |---|---|---|
//! | 0 | 8 | `MAGIC` |
//! | 8 | 4 | format version |
//! | 12 | 8 | length of the body as stored |
//! | 20 | 8 | length of the body when inflated |
//! | 28 | 4 | CRC-32 of the 28 bytes above and the stored body |
//! | 32 | | the body, deflated |

/// As in PNG, the first and last two bytes show a transfer that took the file for text.
const MAGIC: &[u8; 8] = b"\x89TALLY\r\n";
const VERSION: u32 = 2;
pub(super) const HEADER_BYTES: usize = 32;
const CHECKSUM_AT: usize = 28;
const BODY_LIMIT: u64 = 1 << 30;
const COMPRESSION_LEVEL: u8 = 4;

/// Why some bytes are not a profile.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum FormatError {
    /// They do not start as a profile does.
    #[error("not a tallyprof profile (it does not start as one); `tallyprof record` writes those")]
    NotAProfile,
    /// Line ends or high bytes were converted.
    #[error("the profile was changed by a transfer in text mode; copy it again as a binary file")]
    TreatedAsText,
    /// They end too soon.
    #[error("the profile is cut short: it ends at byte {found} of {expected}; copy or record it again")]
    #[allow(missing_docs)]
    Cut { found: u64, expected: u64 },
    /// More follows the profile.
    #[error("other data follows the profile at byte {0}; profiles are joined with `tallyprof merge`")]
    Trailing(u64),
    /// A later release wrote them.
    #[error("the profile has format version {0}, newer than this tallyprof's {VERSION}; upgrade tallyprof")]
    Newer(u32),
    /// The checksum does not match.
    #[error("the profile is corrupt: its checksum does not match; copy or record it again")]
    Checksum,
    /// The header states a size past the limit.
    #[error(
        "the profile is corrupt, or larger than the limit of 1 GiB: its header states {0} bytes; copy or record it again"
    )]
    TooLarge(u64),
    /// The checksum matches, but the contents contradict themselves.
    #[error("the profile is corrupt: {0}; record it again")]
    Inconsistent(String),
}

pub(super) struct Header {
    version: u32,
    pub stored_bytes: u64,
    inflated_bytes: u64,
    checksum: u32,
}

impl Header {
    pub fn parse(bytes: &[u8]) -> Result<Header, FormatError> {
        if !bytes.iter().zip(MAGIC).all(|(found, expected)| found == expected) {
            let has_name = bytes.windows(5).take(5).skip(1).any(|window| window == &MAGIC[1..6]);
            return Err(if has_name { FormatError::TreatedAsText } else { FormatError::NotAProfile });
        }
        let cut = || FormatError::Cut { found: bytes.len() as u64, expected: HEADER_BYTES as u64 };
        let word = |at: usize| bytes.get(at..)?.first_chunk().copied().map(u32::from_le_bytes);
        let long = |at: usize| bytes.get(at..)?.first_chunk().copied().map(u64::from_le_bytes);
        // Before anything else, since a newer version may lay out the rest differently.
        let version = word(8).ok_or_else(cut)?;
        if version > VERSION {
            return Err(FormatError::Newer(version));
        }
        let header = Header {
            version,
            stored_bytes: long(12).ok_or_else(cut)?,
            inflated_bytes: long(20).ok_or_else(cut)?,
            checksum: word(CHECKSUM_AT).ok_or_else(cut)?,
        };
        match header.stored_bytes.max(header.inflated_bytes) {
            size if size > BODY_LIMIT => Err(FormatError::TooLarge(size)),
            _ => Ok(header),
        }
    }
}

fn checksum(header: &[u8], stored: &[u8]) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(&header[..CHECKSUM_AT]);
    hasher.update(stored);
    hasher.finalize()
}

pub(super) fn pack(body: &[u8]) -> Vec<u8> {
    // This compressor has no code paths per CPU, so every machine writes the same bytes.
    let stored = miniz_oxide::deflate::compress_to_vec(body, COMPRESSION_LEVEL);
    let mut bytes = MAGIC.to_vec();
    bytes.extend(VERSION.to_le_bytes());
    bytes.extend((stored.len() as u64).to_le_bytes());
    bytes.extend((body.len() as u64).to_le_bytes());
    bytes.extend(checksum(&bytes, &stored).to_le_bytes());
    bytes.extend(stored);
    bytes
}

/// The format version, and the body.
pub(super) fn unpack(bytes: &[u8]) -> Result<(u32, Vec<u8>), FormatError> {
    let header = Header::parse(bytes)?;
    let (found, expected) = (bytes.len() as u64, HEADER_BYTES as u64 + header.stored_bytes);
    if found < expected {
        return Err(FormatError::Cut { found, expected });
    }
    let stored = &bytes[HEADER_BYTES..expected as usize];
    if checksum(bytes, stored) != header.checksum {
        return Err(FormatError::Checksum);
    }
    if found > expected {
        return Err(FormatError::Trailing(expected));
    }
    miniz_oxide::inflate::decompress_to_vec_with_limit(stored, header.inflated_bytes as usize)
        .ok()
        .filter(|body| body.len() as u64 == header.inflated_bytes)
        .map(|body| (header.version, body))
        .ok_or_else(|| FormatError::Inconsistent("its body does not inflate to the stated size".to_owned()))
}
