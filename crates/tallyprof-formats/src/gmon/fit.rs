//! Reads a gmon.out against its program. Nothing in the file names the program, so a wrong one has to be
//! noticed from the addresses.

use std::cell::RefCell;

use rustc_hash::FxHashMap;
use tallyprof_symbols::CodeMap;

use super::data::{Bin, Gmon};
use super::parse::parse;
use crate::error::Fault;
use crate::format::Program;
use crate::input::Input;
use crate::words::WordFormat;

const PAGE_BYTES: u64 = 4096;
/// The call of the hook ends within this many bytes of a function's entry.
const LONGEST_PROLOGUE: u64 = 256;
const RIGHT_PROGRAM: &str = "give the very build that wrote it";
const RIGHT_PROGRAM_OR_NO_PIE: &str =
    "give the very build that wrote it, or link with -no-pie if its C library writes run-time addresses";
const ODD_ARCS: &str = "calls arrive where no function counts them";
const FINE_BIN_BYTES: f64 = 16.5;

/// A program, ready to have its files read.
pub(crate) struct GmonReader<'a> {
    pub program: &'a Program,
    pub code: CodeMap,
    callee_kinds: RefCell<FxHashMap<u64, CalleeKind>>,
}

/// What is at the address that an arc gives for its callee.
#[derive(Clone, Copy, PartialEq)]
enum CalleeKind {
    NoCode,
    Odd,
    Plausible,
}

impl<'a> GmonReader<'a> {
    pub fn new(program: &'a Program) -> Self {
        GmonReader { program, code: program.binary.code_map(), callee_kinds: RefCell::default() }
    }

    /// The file, with the addresses that the program states, and any warnings.
    pub fn read(&self, input: &mut Input) -> Result<(Gmon, Vec<String>), Fault> {
        let (words, name) = (WordFormat::of(&self.code), &self.program.name);
        let suiting = WordFormat::ALL.into_iter().find(|other| other.suits(&input.start()));
        if let Some(other) = suiting.filter(|_| !words.suits(&input.start())) {
            let problem = format!("a {other} program wrote it, but {name} is {words}");
            return Err(Fault::whole(problem, RIGHT_PROGRAM));
        }
        let mut gmon = parse(input, words)?;
        let mut warnings = Vec::new();
        if let Some(bias) = self.load_bias(&gmon) {
            gmon.subtract(bias);
            warnings.push(format!(
                "a gmon.out holds run-time addresses, as glibc before 2.27 wrote them; they were moved to those of {name}"
            ));
        }
        warnings.extend(self.check(&gmon)?);
        warnings.extend(self.coarseness(&gmon));
        Ok((gmon, warnings))
    }

    /// The warning about a program without symbols.
    pub fn lack_of_names(&self) -> Option<String> {
        let name = &self.program.name;
        (!self.code.pieces.iter().any(|piece| piece.symbol.is_some())).then(|| {
            format!("{name} is stripped, so its functions are named by address; give the build from before `strip`")
        })
    }

    fn code_end(&self) -> u64 {
        self.code.text_end.or(self.code.pieces.last().map(|piece| piece.range.end)).unwrap_or(0)
    }

    /// How far a position-independent program was moved, if the histogram lies where it ran.
    fn load_bias(&self, gmon: &Gmon) -> Option<u64> {
        let lowest = gmon.histograms.iter().map(|it| it.shape.addresses.start).min()?;
        let highest = gmon.histograms.iter().map(|it| it.shape.addresses.end).max()?;
        if !self.code.image.is_relocatable || lowest < self.code_end() {
            return None;
        }
        let end = self.code_end().checked_next_multiple_of(4)?;
        let bias = highest.checked_sub(end).filter(|bias| bias.is_multiple_of(PAGE_BYTES))?;
        self.is_usual_start(lowest.checked_sub(bias)?).then_some(bias)
    }

    /// glibc's histogram starts at the image, or before 2.35 at the entry point.
    fn is_usual_start(&self, address: u64) -> bool {
        [self.code.image.addresses.start, self.code.image.entry].iter().any(|start| start & !3 == address)
    }

    /// One sign of another build is a warning. Two are an error, as is data that mostly misses the code.
    fn check(&self, gmon: &Gmon) -> Result<Option<String>, Fault> {
        let (mut outside, mut odd) = (0, 0);
        let mut callee_kinds = self.callee_kinds.borrow_mut();
        for arc in &gmon.arcs {
            let callee_kind = *callee_kinds.entry(arc.to).or_insert_with(|| self.callee_kind(arc.to));
            outside += usize::from(callee_kind == CalleeKind::NoCode);
            odd += usize::from(callee_kind != CalleeKind::Plausible);
        }
        outside += gmon.bins().filter(|bin| self.pieces_in(bin) == 0).count();
        let name = &self.program.name;
        let misfit = |sign: String, remedy| Fault::whole(format!("it does not fit {name}: {sign}"), remedy);
        if 2 * outside > gmon.arcs.len() + gmon.bins().count() {
            let remedy = if self.code.image.is_relocatable { RIGHT_PROGRAM_OR_NO_PIE } else { RIGHT_PROGRAM };
            return Err(misfit("most of its addresses are outside that program's code".to_owned(), remedy));
        }
        let sign = match (self.other_end(gmon), odd * 10 > gmon.arcs.len()) {
            (Some(end), true) => return Err(misfit(format!("{end}, and {ODD_ARCS}"), RIGHT_PROGRAM)),
            (None, true) => Some(ODD_ARCS.to_owned()),
            // Without the symbol, where the code ends is only a guess.
            (end, false) => end.filter(|_| self.code.text_end.is_some()),
        };
        Ok(sign.map(|sign| {
            format!("a gmon.out may not fit {name}, and then the names are wrong: {sign}; {RIGHT_PROGRAM}")
        }))
    }

    fn pieces_in(&self, bin: &Bin) -> usize {
        let mut pieces = 0;
        bin.divide(&self.code.pieces, |piece| &piece.range, |_, _, _| pieces += 1);
        pieces
    }

    fn coarseness(&self, gmon: &Gmon) -> Option<String> {
        let coarse = gmon.histograms.iter().filter(|it| 2.0 * it.shape.scale() > FINE_BIN_BYTES);
        coarse.flat_map(|it| it.bins()).any(|bin| self.pieces_in(&bin) > 1).then(|| {
            "a gmon.out has wide bins that hold several functions, which share their time by size; \
             sample a narrower range of addresses"
                .to_owned()
        })
    }

    /// glibc's histogram ends where the code does.
    fn other_end(&self, gmon: &Gmon) -> Option<String> {
        let shape = &gmon.histograms.first()?.shape;
        let is_glibcs =
            shape.is_like_glibcs() && self.is_usual_start(shape.addresses.start) && !gmon.arcs.is_empty();
        let (theirs, ours) = (shape.addresses.end, self.code_end());
        (is_glibcs && theirs.abs_diff(ours) >= 4)
            .then(|| format!("the code that was profiled ends at {theirs:#x}, not at {ours:#x}"))
    }

    fn callee_kind(&self, address: u64) -> CalleeKind {
        let Some(piece) = self.code.piece_at(address).map(|index| &self.code.pieces[index]) else {
            return CalleeKind::NoCode;
        };
        let binary = &self.program.binary;
        let follows_call = || {
            let before = binary.bytes_at(address.saturating_sub(6), 6).unwrap_or_default();
            matches!(before[..], [_, 0xe8, _, _, _, _] | [0xff, 0x15, _, _, _, _] | [.., 0xff, 0xd0..=0xd7])
        };
        let is_near_entry = address - piece.range.start <= LONGEST_PROLOGUE;
        let is_plausible =
            address == piece.entry || if binary.is_x86_64() { follows_call() } else { is_near_entry };
        if is_plausible { CalleeKind::Plausible } else { CalleeKind::Odd }
    }
}
