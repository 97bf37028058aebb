//! Names addresses in one way, so that recorded and imported runs merge and compare.

use tallyprof_profile::{Definition, FileId, Frame, FunctionId, GraphBuilder, ModuleId, RunBuilder};
use tallyprof_symbols::{Binary, Function};

/// What keeps the names of a profile that is being built.
pub trait Names {
    /// Names a function.
    fn function(&mut self, definition: &Definition<'_>) -> FunctionId;
    /// Names a source file.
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

/// Names the code of one module.
pub struct Namer<'a> {
    /// Its file.
    pub binary: &'a Binary,
    /// Its ID in the profile.
    pub module: ModuleId,
    /// The build in which its nameless code matches.
    pub build: &'a str,
}

impl Namer<'_> {
    /// The function that starts at `entry`.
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
        let placed = bare.in_file(function.path.as_deref().unwrap_or_default(), &function.file_key);
        let placed = function.symbol_key.as_deref().map_or(placed, |key| placed.without_dwarf(key));
        names.function(&if function.named { placed } else { placed.only_in_build(self.build) })
    }
}
