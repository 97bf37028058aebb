//! The shortest labels that still tell a profile's functions and files apart.

use rustc_hash::{FxHashMap, FxHashSet};
use tallyprof_profile::{Figures, Function, Kind};

use crate::table::Symbol;

/// File names that say nothing without their folder.
const GENERIC_FILES: [&str; 2] = ["mod.rs", "lib.rs"];

pub(crate) struct Naming<'a> {
    /// How many of the profile's paths end in each tail.
    tails: FxHashMap<&'a str, u32>,
    namesakes: FxHashMap<(&'a str, Kind), Namesakes<'a>>,
    has_only_own_code: bool,
}

/// The functions of one name.
struct Namesakes<'a> {
    first: Function<'a>,
    modules_differ: bool,
    files_differ: bool,
}

impl<'a> Naming<'a> {
    pub fn new(figures: &'a Figures) -> Self {
        let mut paths: FxHashSet<&str> =
            figures.metrics().iter().flat_map(|it| it.lines()).filter_map(|line| line.file).collect();
        let mut namesakes = FxHashMap::default();
        for function in figures.functions() {
            paths.extend(function.file());
            let alone = Namesakes { first: function, modules_differ: false, files_differ: false };
            let group = namesakes.entry((function.name(), function.kind())).or_insert(alone);
            group.modules_differ |= function.module() != group.first.module();
            group.files_differ |= function.file() != group.first.file();
        }
        let mut tails = FxHashMap::default();
        for tail in paths.into_iter().flat_map(tails_of) {
            *tails.entry(tail).or_default() += 1;
        }
        Naming { tails, namesakes, has_only_own_code: figures.has_only_own_code() }
    }

    /// The end of `path` that no other file of the profile has.
    pub fn file<'p>(&self, path: &'p str) -> &'p str {
        let is_telling = |tail: &&str| {
            self.tails.get(*tail).is_none_or(|&paths| paths == 1) && !GENERIC_FILES.contains(tail)
        };
        tails_of(path).find(is_telling).unwrap_or(path)
    }

    pub fn location(&self, file: &str, line: Option<u32>) -> String {
        let file = self.file(file);
        line.map_or_else(|| file.to_owned(), |line| format!("{file}:{line}"))
    }

    /// The function's name, with its module or file where another function has that name too.
    pub fn symbol(&self, lead: &'static str, function: Function<'a>) -> Symbol<'a> {
        self.symbol_among(self.has_only_own_code, lead, function)
    }

    /// Among own code, being inlined matters only where it tells two rows apart.
    pub fn symbol_among(&self, is_own_code: bool, lead: &'static str, function: Function<'a>) -> Symbol<'a> {
        let mut marks = Vec::new();
        if function.kind() == Kind::Inlined
            && (!is_own_code || self.namesakes.contains_key(&(function.name(), Kind::Physical)))
        {
            marks.push("inlined");
        }
        if let Some(group) = self.namesakes.get(&(function.name(), function.kind())) {
            let module = function.module().filter(|_| group.modules_differ);
            marks.extend(module.map(|it| it.trim_matches(['[', ']'])));
            marks.extend(function.file().filter(|_| group.files_differ).map(|path| self.file(path)));
            // The number of a namesake that its file does not tell apart.
            let key = function.file_key();
            marks.extend(key.rfind('#').map(|at| &key[at..]).filter(|it| it[1..].parse::<u32>().is_ok()));
        }
        let tag = if marks.is_empty() { String::new() } else { format!(" [{}]", marks.join(", ")) };
        Symbol { lead, name: function.name(), tag }
    }
}

/// Shortest first, ending with the whole path.
fn tails_of(path: &str) -> impl Iterator<Item = &str> {
    path.rmatch_indices('/').map(|(at, _)| &path[at + 1..]).chain([path])
}
