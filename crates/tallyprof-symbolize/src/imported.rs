//! Names the code of the programs and libraries that another tool's file refers to.

use std::path::Path;

use tallyprof_profile::{Fact, Frame, ModuleId, RunBuilder};
use tallyprof_symbols::Binary;

use crate::finder::{BinaryFinder, Found};
use crate::symbolizer::Symbolizer;

impl BinaryFinder {
    /// Adds a module to `run`, found or not. `build_id` is in hex, or empty.
    pub fn import(&self, path: &str, build_id: &str, run: &mut RunBuilder) -> ImportedModule {
        let found = self.binary(path, build_id);
        let build = (*found).as_ref().map_or(build_id.to_owned(), Binary::identity);
        let symbolizer = Symbolizer::new(Path::new(path), &build, run);
        ImportedModule { symbolizer, path: path.to_owned(), found, is_unchecked: build_id.is_empty() }
    }
}

/// A module of one imported run.
#[derive(Debug)]
pub struct ImportedModule {
    symbolizer: Symbolizer,
    path: String,
    found: Found,
    is_unchecked: bool,
}

impl ImportedModule {
    /// Its ID in the profile.
    pub fn id(&self) -> ModuleId {
        self.symbolizer.module()
    }

    /// `None` if the build that was profiled was not found.
    pub fn binary(&self) -> Option<&Binary> {
        (*self.found).as_ref().ok()
    }

    /// The physical function at an offset in the file, then those inlined there.
    pub fn frames(&mut self, offset: u64, run: &mut RunBuilder) -> Box<[Frame]> {
        match (*self.found).as_ref().ok().and_then(|it| Some((it, it.address_of_offset(offset)?))) {
            Some((binary, address)) => self.symbolizer.frames_at(binary, address, run),
            None => [self.symbolizer.whole_module(run).into()].into(),
        }
    }

    /// Says what could not be read.
    pub fn finish(&self, run: &mut RunBuilder) {
        let problems = match &*self.found {
            Ok(binary) if self.is_unchecked => {
                let warning = format!(
                    "no build ID was recorded for {}, so its names are wrong if it has been rebuilt since",
                    self.path
                );
                binary.problems().into_iter().chain([warning]).collect()
            }
            Ok(binary) => binary.problems(),
            Err(_) if self.path.starts_with('[') => Vec::new(),
            Err(cause) => vec![format!(
                "{} {cause}, so all its code is one row; put the profiled build there, or give it with --exe",
                self.path
            )],
        };
        problems.iter().for_each(|problem| run.fact(Fact::Warning, problem));
    }
}
