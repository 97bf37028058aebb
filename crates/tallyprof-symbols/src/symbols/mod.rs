//! The functions that symbol tables describe: their extents, their names and their cold parts.

mod labels;
mod nameless;

use std::borrow::Cow;
use std::cell::OnceCell;
use std::hash::BuildHasher;
use std::ops::Range;
use std::sync::Arc;

use object::elf;
use rustc_hash::FxBuildHasher;

use self::labels::{Label, Labels, SymbolRange};
pub(crate) use self::labels::{alias_rank, owner_name};
use crate::demangle::{split_rust_hash, stable_symbol};
use crate::elf::{Elf, SymbolTable};
use crate::frame_tables::FrameTables;
use crate::paths;
use crate::range_map::RangeMap;

pub(crate) struct Symbols {
    labels: Labels,
    pieces: RangeMap<SymbolRange>,
    /// The hash of each label's stable name, with the label's index; sorted.
    by_name: OnceCell<Vec<(u64, usize)>>,
    /// Hashes of the two parts of each Rust symbol; sorted.
    instances: OnceCell<Vec<(u64, u64)>>,
}

impl Symbols {
    pub fn new(binary: &Elf, tables: [Arc<SymbolTable>; 2], frames: &FrameTables) -> Symbols {
        let labels = Labels::new(binary, tables);
        let mut pieces = labels.pieces(binary, frames);
        labels::join_cold_parts(&labels, &mut pieces);
        pieces.extend(nameless::pieces(binary, &labels, &pieces, frames));
        Symbols {
            labels,
            pieces: RangeMap::new(pieces),
            by_name: OnceCell::new(),
            instances: OnceCell::new(),
        }
    }

    /// The fullest symbol table, and the dynamic one.
    pub fn tables(&self) -> &[Arc<SymbolTable>; 2] {
        &self.labels.tables
    }

    pub fn piece_at(&self, address: u64) -> Option<&(Range<u64>, SymbolRange)> {
        self.pieces.holding(address).next()
    }

    /// Where the code without symbols around `address` begins.
    pub fn gap_start(&self, address: u64) -> u64 {
        self.pieces.reach_at(address)
    }

    pub fn entries(&self) -> impl Iterator<Item = u64> {
        self.pieces.items().iter().filter(|(_, piece)| piece.is_callable).map(|(_, piece)| piece.entry)
    }

    pub fn ranges(&self) -> impl Iterator<Item = Range<u64>> {
        self.pieces.items().iter().map(|(range, _)| range.clone())
    }

    pub fn ranges_of(&self, entry: u64) -> impl Iterator<Item = Range<u64>> {
        self.pieces
            .items()
            .iter()
            .filter(move |(_, piece)| piece.entry == entry)
            .map(|(range, _)| range.clone())
    }

    /// Whether `symbol` is in Rust's older mangling, and another differs from it only in its hash.
    pub fn has_other_instance(&self, symbol: &str) -> bool {
        let hashes = |symbol: &str| {
            split_rust_hash(symbol)
                .map(|(path, hash)| (FxBuildHasher.hash_one(path), FxBuildHasher.hash_one(hash)))
        };
        let Some((path, _)) = hashes(symbol) else { return false };
        let instances = self.instances.get_or_init(|| {
            let mut instances: Vec<_> =
                self.labels.list.iter().filter_map(|label| hashes(&self.labels.text(label))).collect();
            instances.sort_unstable();
            instances.dedup();
            instances
        });
        instances.get(instances.partition_point(|it| it.0 < path) + 1).is_some_and(|it| it.0 == path)
    }

    /// Of every label, in order, and perhaps repeated.
    pub fn addresses(&self) -> impl Iterator<Item = u64> {
        self.labels.list.iter().map(|label| label.address)
    }

    /// The entries of the functions that have one of `names`, perhaps as an alias.
    pub fn entries_named(&self, names: &[&str]) -> impl Iterator<Item = u64> {
        let is_named = |label: &&Label| self.labels.table(label).is_among(self.labels.symbol(label), names);
        self.labels.list.iter().filter(is_named).map(|label| label.address)
    }

    /// The symbol that the function at `entry` goes by.
    pub fn name(&self, entry: u64) -> Option<Cow<'_, str>> {
        Some(self.labels.text(self.best_alias(entry)?))
    }

    /// Whether all symbols of the function at `entry` are local to a source file.
    pub fn is_local(&self, entry: u64) -> bool {
        let aliases = self.aliases(entry);
        !aliases.is_empty() && aliases.iter().all(|label| self.labels.symbol(label).binding == elf::STB_LOCAL)
    }

    /// The name of the indirect function whose resolver is at `resolver`.
    pub fn indirect_name(&self, resolver: u64) -> Option<Cow<'_, str>> {
        let is_indirect = |label: &&Label| self.labels.symbol(label).kind == elf::STT_GNU_IFUNC;
        let best =
            self.aliases(resolver).iter().filter(is_indirect).min_by_key(|label| self.labels.rank(label))?;
        Some(self.labels.text(best))
    }

    /// The source file that the symbol table gives for a function that is local to one.
    pub fn file(&self, entry: u64) -> Option<String> {
        source_file(self.labels.file_name(self.best_alias(entry)?)?)
    }

    /// The entries of all functions that go by `symbol`.
    pub fn namesakes(&self, symbol: &str) -> Vec<u64> {
        let hash = |symbol: &str| FxBuildHasher.hash_one(stable_symbol(symbol));
        let by_name = self.by_name.get_or_init(|| {
            let hashes = self.labels.list.iter().map(|label| hash(&self.labels.text(label)));
            let mut by_name: Vec<_> = hashes.zip(0..).collect();
            by_name.sort_unstable();
            by_name
        });
        let wanted = hash(symbol);
        let from_first = &by_name[by_name.partition_point(|&(hash, _)| hash < wanted)..];
        let same_hash = from_first.iter().take_while(|&&(hash, _)| hash == wanted);
        let mut entries: Vec<_> = same_hash.map(|&(_, label)| self.labels.list[label].address).collect();
        entries.dedup();
        entries.retain(|&entry| {
            self.name(entry).is_some_and(|name| stable_symbol(&name) == stable_symbol(symbol))
        });
        entries
    }

    fn best_alias(&self, entry: u64) -> Option<&Label> {
        self.aliases(entry).iter().min_by_key(|label| self.labels.rank(label))
    }

    fn aliases(&self, entry: u64) -> &[Label] {
        let piece = self.piece_at(entry).filter(|(range, _)| range.start == entry);
        piece.map_or(&[], |(_, piece)| &self.labels.list[piece.labels.clone()])
    }
}

/// The name of an `STT_FILE` symbol, if it is a source file's. Linkers put in the name of an object
/// file, and rustc that of a unit, which changes with each build.
pub(crate) fn source_file(name: &[u8]) -> Option<String> {
    let extension = name.rsplitn(2, |&byte| byte == b'.').next().filter(|it| it.len() < name.len())?;
    (extension != b"o" && extension.len() <= 4 && extension.first()?.is_ascii_alphabetic())
        .then(|| paths::join(&[&String::from_utf8_lossy(name)]))
}
