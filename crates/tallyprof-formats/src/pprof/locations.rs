//! Turns the locations of a pprof file into frames.

use std::borrow::Cow;
use std::ops::Range;
use std::path::Path;

use prost::Message;
use rustc_hash::{FxBuildHasher, FxHashMap};
use tallyprof_profile::{Definition, FileId, Frame, FunctionId, ModuleId, Placeholder, RunBuilder};
use tallyprof_symbolize::{ImportedModule, add_module};
use tallyprof_symbols::{demangle, distinguishing_tail};

use super::tables::{Tables, damaged, lacking};
use super::wire::{Line, Location, Mapping};
use crate::error::{Fault, Position};
use crate::format::Context;
use crate::naming::{base_name, is_mangled, placeholder_named};

/// For functions of no mapping, as those of interpreters are.
const NO_MODULE: &str = "[pprof]";

pub(super) struct Locations {
    frames: Vec<Frame>,
    /// By ID: a part of `frames`, outermost first, and the module of those.
    by_id: FxHashMap<u64, (Range<usize>, Option<ModuleId>)>,
}

struct Described<'a> {
    name: Cow<'a, str>,
    path: &'a str,
    file: Option<FileId>,
}

struct Namer<'a> {
    /// Of all locations so far.
    frames: Vec<Frame>,
    tables: &'a Tables<'a>,
    context: &'a Context<'a>,
    run: &'a mut RunBuilder,
    mappings: FxHashMap<u64, &'a Mapping>,
    described: FxHashMap<u64, Described<'a>>,
    /// By mapping.
    modules: FxHashMap<u64, ModuleId>,
    opened: FxHashMap<u64, ImportedModule>,
    /// By module, function and whether it is inlined.
    functions: FxHashMap<(ModuleId, u64, bool), FunctionId>,
    /// See [`file_keys`].
    keys: FxHashMap<u64, &'a str>,
}

impl Locations {
    pub fn of(tables: &Tables<'_>, context: &Context<'_>, run: &mut RunBuilder) -> Result<Locations, Fault> {
        let mut namer = Namer::new(tables, context, run)?;
        let mut by_id = FxHashMap::with_capacity_and_hasher(tables.locations.len(), FxBuildHasher);
        let mut location = Location::default();
        for &bytes in &tables.locations {
            location.clear();
            location
                .merge(bytes)
                .map_err(|_| damaged(Position::Whole, "a location is not as pprof defines it"))?;
            let (start, module) = (namer.frames.len(), namer.add_frames(&location)?);
            by_id.insert(location.id, (start..namer.frames.len(), module));
        }
        namer.opened.values().for_each(|module| module.finish(namer.run));
        Ok(Locations { frames: namer.frames, by_id })
    }

    /// The physical function first.
    #[inline]
    pub fn get(&self, id: u64) -> Result<(&[Frame], Option<ModuleId>), Fault> {
        let (range, module) = self.by_id.get(&id).ok_or_else(|| lacking("location", id))?;
        Ok((&self.frames[range.clone()], *module))
    }
}

impl<'a> Namer<'a> {
    fn new(tables: &'a Tables<'a>, context: &'a Context<'a>, run: &'a mut RunBuilder) -> Result<Self, Fault> {
        let mut described = FxHashMap::with_capacity_and_hasher(tables.functions.len(), FxBuildHasher);
        let mut files = FxHashMap::default();
        for function in &tables.functions {
            let name = tables.text(if function.name == 0 { function.symbol } else { function.name })?;
            let path = tables.text(function.path)?;
            let file =
                (!path.is_empty()).then(|| *files.entry(function.path).or_insert_with(|| run.file(path)));
            let name = if is_mangled(name) { demangle(name).into() } else { name.into() };
            described.insert(function.id, Described { name, path, file });
        }
        let mappings = tables.mappings.iter().map(|mapping| (mapping.id, mapping)).collect();
        let (frames, modules, opened, functions) = Default::default();
        let keys = file_keys(&described);
        Ok(Namer { frames, tables, context, run, mappings, described, modules, opened, functions, keys })
    }

    fn add_frames(&mut self, location: &Location) -> Result<Option<ModuleId>, Fault> {
        let Some((physical, inlined)) = location.lines.split_last().filter(|(it, _)| it.function != 0) else {
            return self.add_unnamed(location);
        };
        let placeholder = self.described.get(&physical.function).and_then(|it| placeholder_named(&it.name));
        if let Some(placeholder) = placeholder.filter(|_| location.mapping == 0) {
            self.frames.push(self.run.placeholder(placeholder).into());
            return Ok(None);
        }
        let module = self.module(location.mapping)?;
        self.add_frame(module, physical, false)?;
        inlined
            .iter()
            .rev()
            .filter(|line| line.function != 0)
            .try_for_each(|line| self.add_frame(module, line, true))?;
        Ok(Some(module))
    }

    /// A file that holds only addresses is named from its binaries.
    fn add_unnamed(&mut self, location: &Location) -> Result<Option<ModuleId>, Fault> {
        let mapping = self.mappings.get(&location.mapping).copied().filter(|mapping| mapping.path != 0);
        let Some(mapping) = mapping else {
            self.frames.push(self.run.placeholder(Placeholder::Unknown).into());
            return Ok(None);
        };
        let (path, build_id) = (self.tables.text(mapping.path)?, self.tables.text(mapping.build_id)?);
        let open = || self.context.binaries.import(path, build_id, self.run);
        let module = self.opened.entry(mapping.id).or_insert_with(open);
        if self.tables.mappings[0].id == mapping.id {
            self.run.module_is_command(module.id());
        }
        let offset = location.address.wrapping_sub(mapping.start).wrapping_add(mapping.file_offset);
        self.frames.extend(module.frames(offset, self.run));
        Ok(Some(module.id()))
    }

    fn module(&mut self, mapping: u64) -> Result<ModuleId, Fault> {
        if let Some(&module) = self.modules.get(&mapping) {
            return Ok(module);
        }
        let (path, build_id) = match self.mappings.get(&mapping) {
            Some(mapping) => (self.tables.text(mapping.path)?, self.tables.text(mapping.build_id)?),
            None => ("", ""),
        };
        let module =
            add_module(Path::new(if path.is_empty() { NO_MODULE } else { path }), build_id, self.run);
        if self.tables.mappings.first().is_none_or(|first| first.id == mapping) {
            self.run.module_is_command(module);
        }
        self.modules.insert(mapping, module);
        Ok(module)
    }

    fn add_frame(&mut self, module: ModuleId, line: &Line, is_inlined: bool) -> Result<(), Fault> {
        let Described { name, path, file } =
            self.described.get(&line.function).ok_or_else(|| lacking("function", line.function))?;
        let function = *self.functions.entry((module, line.function, is_inlined)).or_insert_with(|| {
            let define = if is_inlined { Definition::inlined } else { Definition::physical };
            let bare = define(module, name);
            let key = self.keys.get(&line.function).copied().unwrap_or(base_name(path));
            self.run.function(&if path.is_empty() { bare } else { bare.in_file(path, key) })
        });
        self.frames.push(Frame::new(function, *file, line.line.try_into().unwrap_or(0)));
        Ok(())
    }
}

/// As in a binary, a function is known by the end of its path that tells it from its namesakes.
fn file_keys<'a>(described: &FxHashMap<u64, Described<'a>>) -> FxHashMap<u64, &'a str> {
    let mut all: Vec<_> = described.iter().map(|(&id, it)| (&it.name, it.path, id)).collect();
    // The paths that share the longest end with one then stand next to it.
    all.sort_unstable_by(|a, b| a.0.cmp(b.0).then_with(|| a.1.rsplit('/').cmp(b.1.rsplit('/'))));
    let mut keys = FxHashMap::default();
    for namesakes in all.chunk_by(|a, b| a.0 == b.0).filter(|namesakes| namesakes.len() > 1) {
        let mut paths: Vec<_> = namesakes.iter().map(|it| it.1).collect();
        paths.dedup();
        for (index, alike) in namesakes.chunk_by(|a, b| a.1 == b.1).enumerate() {
            let neighbours = &paths[index.saturating_sub(1)..paths.len().min(index + 2)];
            keys.extend(alike.iter().map(|&(_, path, id)| (id, distinguishing_tail(path, neighbours))));
        }
    }
    keys
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn namesakes_get_the_keys_that_their_binary_would_give() {
        let paths = ["/p/x/u.c", "/p/y/z/u.c", "/p/y/z/u.c", "/p/w/z/u.c", "/p/y/v.c", "/q/a/u.c"];
        let described = paths.map(|path| Described { name: "f".into(), path, file: None });
        let keys = file_keys(&(0..).zip(described).collect());
        assert_eq!([0, 1, 2, 3, 4, 5].map(|id| keys[&id]), paths.map(|it| distinguishing_tail(it, &paths)));
        assert_eq!([keys[&1], keys[&5]], ["y/z/u.c", "a/u.c"]);
    }
}
