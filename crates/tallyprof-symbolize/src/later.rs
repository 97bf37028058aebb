//! Names the code of a finished profile from debug files that its recording lacked.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use tallyprof_profile::{LoadedModule, Profile, Symbols};
use tallyprof_symbols::Binary;

use crate::finder::BinaryFinder;
use crate::machine_code::describe;
use crate::symbolizer::{Symbolizer, symbols_of};

/// The program that the user named is none of a profile's builds, though that has a program to name.
#[derive(Debug)]
#[non_exhaustive]
pub struct OtherBuild {
    /// As the user gave it.
    pub exe: PathBuf,
    /// Its build, or why it cannot be read.
    pub found: Result<String, tallyprof_symbols::Error>,
    /// The program that was recorded.
    pub recorded: LoadedModule,
}

/// Names each module that had no lines, if `finder` has better symbols for its build.
///
/// # Errors
/// If the finder's program is of no use, though it was meant for this.
pub fn name_later(profile: &mut Profile, finder: &BinaryFinder) -> Result<(), Box<OtherBuild>> {
    let modules = profile.modules();
    let unnamed =
        || modules.iter().filter(|module| module.symbols < Symbols::WithLines && !module.build.is_empty());
    if let Some((exe, recorded)) =
        finder.search.exe.clone().zip(unnamed().find(|module| module.is_command).cloned())
    {
        let found = Binary::open(&exe).map(|binary| binary.identity());
        if !found.as_ref().is_ok_and(|build| modules.iter().any(|module| module.build == *build)) {
            return Err(Box::new(OtherBuild { exe, found, recorded }));
        }
    }
    for module in unnamed() {
        let found = finder.symbols(&module.path, &module.build);
        let Some(binary) = (*found).as_ref().ok().filter(|binary| symbols_of(binary) > module.symbols) else {
            continue;
        };
        let mut symbolizer = Symbolizer::of(module.id, Path::new(&module.path), &module.build);
        let has_name = |address| binary.entry_at(address).is_some_and(|entry| binary.function(entry).named);
        profile
            .name_later(module.id, has_name, |address, names| symbolizer.frames_at(binary, address, names));
        for function in profile.functions_with_code(module.id) {
            function.code.into_iter().for_each(|code| {
                profile.keep_code(function.id, describe(Arc::unwrap_or_clone(code), binary))
            });
        }
        binary.problems().iter().for_each(|problem| profile.warn(problem));
    }
    Ok(())
}
