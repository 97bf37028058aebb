//! Names addresses as `record` does, so that imported runs merge and compare with recorded ones.

use std::borrow::Cow;

use tallyprof_profile::{
    Definition, FileId, Frame, FunctionId, GraphBuilder, ModuleId, Placeholder, RunBuilder,
};
use tallyprof_symbols::{Binary, Function};

/// What keeps the names of a profile that is being built.
pub(crate) trait Names {
    fn function(&mut self, definition: &Definition<'_>) -> FunctionId;
    fn file(&mut self, path: &str) -> FileId;
}

impl Names for RunBuilder {
    fn function(&mut self, definition: &Definition<'_>) -> FunctionId {
        self.function(definition)
    }

    fn file(&mut self, path: &str) -> FileId {
        self.file(path)
    }
}

impl Names for GraphBuilder {
    fn function(&mut self, definition: &Definition<'_>) -> FunctionId {
        self.function(definition)
    }

    fn file(&mut self, path: &str) -> FileId {
        self.file(path)
    }
}

pub(crate) struct Namer<'a> {
    pub binary: &'a Binary,
    pub module: ModuleId,
    pub build: &'a str,
}

impl Namer<'_> {
    pub fn physical(&self, entry: u64, names: &mut impl Names) -> FunctionId {
        let function = self.binary.function(entry);
        self.define(Definition::physical(self.module, &function.name), &function, names)
    }

    /// The physical function that holds `address`, then those inlined there.
    pub fn frames(&self, physical: FunctionId, address: u64, names: &mut impl Names) -> Box<[Frame]> {
        let frames = self.binary.frames_at(address).into_iter().map(|frame| Frame {
            function: frame.inlined.map_or(physical, |inlined| {
                self.define(Definition::inlined(self.module, &inlined.name), &inlined, names)
            }),
            file: frame.path.map(|path| names.file(&path)),
            line: frame.line.unwrap_or(0),
        });
        frames.collect()
    }

    fn define<'a>(
        &'a self,
        bare: Definition<'a>,
        function: &'a Function,
        names: &mut impl Names,
    ) -> FunctionId {
        let placed = function.path.as_deref().map_or(bare, |path| bare.in_file(path, &function.file_key));
        names.function(&if function.named { placed } else { placed.only_in_build(self.build) })
    }
}

/// The placeholder that was exported under `name`.
pub(crate) fn placeholder_named(name: &str) -> Option<Placeholder> {
    use Placeholder::{Kernel, Overhead, Pruned, Truncated, Unknown};
    [Truncated, Pruned, Unknown, Kernel, Overhead].into_iter().find(|placeholder| placeholder.name() == name)
}

/// The last part of a path that another machine may have written.
pub(crate) fn base_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// `text` with its control characters written out, so that it cannot break a format of lines.
pub(crate) fn one_line(text: &str) -> Cow<'_, str> {
    if !text.contains(char::is_control) {
        return text.into();
    }
    let written = |it: char| if it.is_control() { it.escape_default().to_string() } else { it.to_string() };
    text.chars().map(written).collect()
}
