//! Finds the line of the user's own code that a wait is put down to, and the lock that it is for.

use rustc_hash::FxHashMap;
use tallyprof_profile::{Frame, RunBuilder};
use tallyprof_symbols::Variable;

use super::reason::Hint;
use crate::modules::code::{Code, CodeRole};
use crate::modules::files::ModuleFile;
use crate::modules::own_code::Scopes;
use crate::modules::space::{ModuleAddress, Space};
use crate::samples::unwind::StackLevel;

/// What is at one address.
#[derive(Clone, Copy, Default)]
struct Place {
    /// How many of its frames are own code, and the position of the innermost.
    own_frames: usize,
    innermost: usize,
    /// Of the frames inside that, or of all.
    hint: Option<Hint>,
    is_system: bool,
}

/// Where a stack leaves the user's own code.
pub struct Found {
    /// Without own code: the caller of the system's libraries, or else the innermost function.
    pub frame: Option<Frame>,
    pub own_frames: usize,
    pub hint: Option<Hint>,
}

#[derive(Default)]
pub struct Sites {
    places: FxHashMap<ModuleAddress, Place>,
    /// By file. Its sections, and once one of them is waited in, its variables.
    sections: FxHashMap<usize, Vec<Variable>>,
    variables: FxHashMap<usize, Vec<Variable>>,
}

fn place(file: &ModuleFile, address: u64) -> Option<Place> {
    let scopes = Scopes::at(file, address)?;
    Some(Place {
        own_frames: scopes.all.iter().filter(|&&(_, is_own)| is_own).count(),
        innermost: scopes.innermost_own().unwrap_or(0),
        hint: scopes.inner_names().filter_map(Hint::of).min(),
        is_system: scopes.is_system,
    })
}

impl Sites {
    /// `levels` has the innermost first.
    pub fn find(&mut self, levels: &[StackLevel], code: &mut Code, run: &mut RunBuilder) -> Found {
        let (mut own, mut outside, mut innermost) = (None, None, None);
        let (mut own_frames, mut hint) = (0, None::<Hint>);
        for &level in levels {
            let StackLevel::Module(at) = level else { continue };
            let new = || code.file(at).and_then(|file| place(file, at.address)).unwrap_or_default();
            let place = *self.places.entry(at).or_insert_with(new);
            let CodeRole::Program(frames) = code.role(at, run) else { continue };
            let frame = frames.get(place.innermost).copied();
            if own.is_none() {
                hint = hint.into_iter().chain(place.hint).min();
            }
            own = own.or(frame.filter(|_| place.own_frames > 0));
            outside = outside.or(frame.filter(|_| !place.is_system));
            innermost = innermost.or(frame);
            own_frames += place.own_frames;
        }
        Found { frame: own.or(outside).or(innermost), own_frames, hint }
    }

    /// `None` unless a module's own data lies at this address of the process.
    pub fn locate(&mut self, address: u64, space: &Space) -> Option<ModuleAddress> {
        let mapping = space.modules.before(address)?;
        let file = mapping.file.as_ref().filter(|file| !file.is_runtime)?;
        let binary = file.binary().ok()?;
        // A mapping starts on a page, which may be before its segment does.
        let (offset, stated) = [0, (mapping.end - mapping.start).min(4096) - 1]
            .into_iter()
            .find_map(|step| Some((step, binary.address_of_offset(mapping.file_offset + step)?)))?;
        let address = stated.wrapping_add(address - mapping.start).wrapping_sub(offset);
        let sections = self.sections.entry(file.index).or_insert_with(|| binary.sections());
        sections
            .iter()
            .any(|it| it.addresses.contains(&address))
            .then_some(ModuleAddress { file: file.index, address })
    }

    pub fn variable(&mut self, at: ModuleAddress, code: &Code) -> Option<&str> {
        let binary = code.file(at)?.binary().ok()?;
        let variables = self.variables.entry(at.file).or_insert_with(|| binary.variables());
        let last_started = variables.partition_point(|it| it.addresses.start <= at.address).checked_sub(1)?;
        Some(&variables[last_started])
            .filter(|it| it.addresses.contains(&at.address))
            .map(|it| it.name.as_str())
    }
}
