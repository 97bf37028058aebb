//! The names of code that is made at run time, from a `perf-PID.map` or a jitdump.

use rustc_hash::FxHashMap;

/// `JiTD`, in the byte order of the machine that wrote it.
const DUMP_MAGIC: u32 = 0x4a69_5444;
const DUMP_HEADER_BYTES: usize = 40;
const RECORD_HEADER_BYTES: usize = 16;
/// The dump's times are those of the CPU's own counter.
const ARCH_TIMESTAMPS: u64 = 1;
const CODE_LOAD: u32 = 0;
const CODE_MOVE: u32 = 1;
const LONGEST_NAME: usize = 4096;

struct Piece {
    start: u64,
    size: u64,
    time_ns: u64,
    /// A position among the names.
    name: usize,
}

/// The code of one process over time. A piece replaces the earlier ones that it overlaps.
#[derive(Default)]
pub struct JitCode {
    pieces: Vec<Piece>,
    names: Vec<Box<str>>,
    /// Pieces of up to 2^N bytes, by N and their start without its lowest N bits.
    buckets: FxHashMap<(u32, u64), Vec<usize>>,
    /// Bit N is set if there are such pieces.
    sizes: u64,
    /// `None` until a dump's header has been read.
    dump: Option<Dump>,
    latest_ns: u64,
}

#[derive(Default)]
struct Dump {
    is_big_endian: bool,
    has_times: bool,
    /// The name of each piece, by the runtime's number for it.
    names: FxHashMap<u64, usize>,
}

/// What is at an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct JitName<'a> {
    /// As the runtime wrote it.
    pub name: &'a str,
    /// Whether code of another name was there too, and no time tells which came when.
    pub is_ambiguous: bool,
}

/// Bytes that are no jitdump.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NotADump;

impl Dump {
    fn number(&self, bytes: &[u8], at: usize, size: usize) -> Option<u64> {
        let digits = bytes.get(at..at + size)?.iter();
        let add = |number: u64, &byte: &u8| number << 8 | u64::from(byte);
        Some(if self.is_big_endian { digits.fold(0, add) } else { digits.rev().fold(0, add) })
    }
}

impl JitCode {
    /// Whether it has no code.
    pub fn is_empty(&self) -> bool {
        self.pieces.is_empty()
    }

    /// The time of the latest piece.
    pub fn latest_ns(&self) -> u64 {
        self.latest_ns
    }

    /// Adds the whole lines of a map, each `START SIZE NAME` in hex, as code that was there by `time_ns`. Other lines are
    /// skipped. Returns how many bytes were used.
    pub fn add_map(&mut self, text: &[u8], time_ns: u64) -> usize {
        let used = memchr::memrchr2(b'\n', b'\r', text).map_or(0, |end| end + 1);
        let hex =
            |word: &str| u64::from_str_radix(word.trim_start_matches("0x").trim_start_matches("0X"), 16).ok();
        for line in String::from_utf8_lossy(&text[..used]).trim_start_matches('\u{feff}').split(['\n', '\r'])
        {
            let parsed = line.trim().split_once([' ', '\t']).and_then(|(start, rest)| {
                let (size, name) = rest.trim_start().split_once([' ', '\t'])?;
                Some((hex(start)?, hex(size)?, name.trim_start()))
            });
            if let Some((start, size, name)) = parsed {
                let name = self.add_name(name);
                self.add(Piece { start, size, time_ns, name });
            }
        }
        used
    }

    /// Adds the whole records of a jitdump, from its start or from where the last call ended. Returns how many bytes were used.
    ///
    /// # Errors
    /// If it does not start as one, or a record has an impossible length.
    pub fn add_dump(&mut self, bytes: &[u8]) -> Result<usize, NotADump> {
        let (mut dump, mut used) = match self.dump.take() {
            Some(dump) => (dump, 0),
            None if bytes.len() < DUMP_HEADER_BYTES => return Ok(0),
            None => {
                let mut dump =
                    Dump { is_big_endian: bytes.starts_with(&DUMP_MAGIC.to_be_bytes()), ..Dump::default() };
                let size =
                    dump.number(bytes, 8, 4).filter(|_| dump.number(bytes, 0, 4) == Some(DUMP_MAGIC.into()));
                dump.has_times = dump.number(bytes, 32, 8).is_some_and(|flags| flags & ARCH_TIMESTAMPS == 0);
                (
                    dump,
                    size.map(|it| it as usize)
                        .filter(|it| (DUMP_HEADER_BYTES..=bytes.len()).contains(it))
                        .ok_or(NotADump)?,
                )
            }
        };
        while let Some(size) = dump.number(bytes, used + 4, 4).map(|size| size as usize) {
            if size < RECORD_HEADER_BYTES {
                return Err(NotADump);
            }
            let Some(record) = bytes[used..].get(..size) else { break };
            self.add_record(record, &mut dump);
            used += size;
        }
        self.dump = Some(dump);
        Ok(used)
    }

    fn add_record(&mut self, record: &[u8], dump: &mut Dump) -> Option<()> {
        let word = |at| dump.number(record, at, 8);
        let time_ns = word(8).filter(|_| dump.has_times).unwrap_or(0);
        match dump.number(record, 0, 4)? as u32 {
            CODE_LOAD => {
                let (start, size, index) = (word(32)?, word(40)?, word(48)?);
                let name = self.add_name(&String::from_utf8_lossy(crate::elf::until_nul(record.get(56..)?)));
                dump.names.insert(index, name);
                self.add(Piece { start, size, time_ns, name });
            }
            CODE_MOVE => self.add(Piece {
                start: word(40)?,
                size: word(48)?,
                time_ns,
                name: *dump.names.get(&word(56)?)?,
            }),
            _ => {}
        }
        Some(())
    }

    fn add_name(&mut self, name: &str) -> usize {
        self.names.push(name[..name.floor_char_boundary(LONGEST_NAME)].into());
        self.names.len() - 1
    }

    fn add(&mut self, piece: Piece) {
        let Some(bits) = piece.size.checked_next_power_of_two().map(u64::ilog2) else { return };
        if piece.size > 0 && !self.names[piece.name].is_empty() {
            self.sizes |= 1 << bits;
            self.latest_ns = self.latest_ns.max(piece.time_ns);
            self.buckets.entry((bits, piece.start >> bits)).or_default().push(self.pieces.len());
            self.pieces.push(piece);
        }
    }

    /// The code that was put at `address` last before `time_ns`, or else first after it, since runtimes tell of code late.
    pub fn find(&self, address: u64, time_ns: u64) -> Option<JitName<'_>> {
        let sizes = (0..u64::BITS).filter(|bits| self.sizes >> bits & 1 == 1);
        let keys =
            sizes.flat_map(|bits| [(bits, address >> bits), (bits, (address >> bits).wrapping_sub(1))]);
        let near = keys.filter_map(|key| self.buckets.get(&key)).flatten().map(|&at| (at, &self.pieces[at]));
        let holding =
            near.filter(|(_, it)| address.checked_sub(it.start).is_some_and(|offset| offset < it.size));
        let rank = |&(at, it): &(usize, &Piece)| {
            (it.time_ns > time_ns, it.time_ns.abs_diff(time_ns), std::cmp::Reverse(at))
        };
        let (_, found) = holding.clone().min_by_key(rank)?;
        let name = &*self.names[found.name];
        let is_ambiguous =
            { holding }.any(|(_, it)| it.time_ns == found.time_ns && *self.names[it.name] != *name);
        Some(JitName { name, is_ambiguous })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn dump(pieces: &[(u64, u64, u64)]) -> Vec<u8> {
        let mut bytes = [u64::from(DUMP_MAGIC) | 1 << 32, 40, 0, 0, 0].map(u64::to_le_bytes).concat();
        for (index, &(start, size, time_ns)) in pieces.iter().enumerate() {
            let name = format!("f{index}\0");
            let words = [(56 + name.len() as u64) << 32, time_ns, 0, start, start, size, index as u64];
            bytes.extend(words.map(u64::to_le_bytes).concat().into_iter().chain(name.bytes()));
        }
        bytes
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn an_address_has_the_code_of_its_time_however_the_dump_is_cut(
            places in prop::collection::vec((0..300_u64, 1..100_u64), 1..20), cut in 0..1000_usize, address in 0..400_u64, now in 0..220_u64,
        ) {
            let pieces: Vec<_> = places.iter().zip(1..).map(|(&(start, size), time)| (start, size, 10 * time)).collect();
            let (bytes, mut code) = (dump(&pieces), JitCode::default());
            let used = code.add_dump(&bytes[..cut.min(bytes.len())]).unwrap();
            prop_assert_eq!(code.add_dump(&bytes[used..]), Ok(bytes.len() - used));
            let holding: Vec<_> = (0..pieces.len()).filter(|&at| (pieces[at].0..pieces[at].0 + pieces[at].1).contains(&address)).collect();
            let expected = holding.iter().rfind(|&&at| pieces[at].2 <= now).or(holding.first()).map(|at| format!("f{at}"));
            prop_assert_eq!(code.find(address, now).map(|it| it.name), expected.as_deref());
        }

        #[test]
        fn any_bytes_are_read_or_refused(bytes in prop::collection::vec(prop::sample::select(b"\0\x01\x10 1f\n".to_vec()), 0..200)) {
            let mut code = JitCode::default();
            prop_assert!(code.add_map(&bytes, 0) <= bytes.len());
            prop_assert!(code.add_dump(&[dump(&[]), bytes.clone()].concat()).unwrap_or(0) <= 40 + bytes.len());
        }
    }

    #[test]
    fn a_map_may_have_any_line_ends_and_foreign_lines() {
        let mut code = JitCode::default();
        let text = "\u{feff}0x10 0x8 long A.b(int)\r\n\nnot a line\r20\t4  c\n20 4 d\n30 4 unfinis";
        assert_eq!(code.add_map(text.as_bytes(), 0), text.len() - 12);
        let found = [0x17, 0x18, 0x20, 0x30]
            .map(|address| code.find(address, 0).map(|it| (it.name, it.is_ambiguous)));
        assert_eq!(found, [Some(("long A.b(int)", false)), None, Some(("d", true)), None]);
    }
}
