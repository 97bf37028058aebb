//! Copies functions' instructions out of their binaries.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexSet;
use tallyprof_profile::{LoadedModule, MachineCode, PhysicalFunction, Profile};
use tallyprof_symbols::Binary;

use crate::finder::BinaryFinder;

/// A profile keeps the code of functions with at least this share of a run's self cost, the hottest first, up to so much.
const LEAST_SHARE: f64 = 0.01;
const KEPT_BYTES: usize = 128 << 10;
const LONGEST_FUNCTION: u64 = 16 << 20;

/// Adds the code of a run's hottest functions to its profile. `read` gives a function's [`machine_code`].
pub fn keep_hot_code(
    profile: &mut Profile,
    mut read: impl FnMut(&LoadedModule, &PhysicalFunction) -> Option<MachineCode>,
) {
    let (modules, mut room) = (profile.modules(), KEPT_BYTES);
    for function in profile.hot_functions(LEAST_SHARE) {
        let code = modules
            .iter()
            .find(|module| module.id == function.module)
            .and_then(|module| read(module, &function));
        if let Some((left, code)) = code.and_then(|code| Some((room.checked_sub(code.size())?, code))) {
            room = left;
            profile.keep_code(function.id, code);
        }
    }
}

/// `None` if the binary does not tell where the function ends.
pub fn machine_code(binary: &Binary, function: &PhysicalFunction) -> Option<MachineCode> {
    let entries: BTreeSet<_> =
        function.addresses.iter().filter_map(|&address| binary.entry_at(address)).collect();
    let ranges =
        entries.into_iter().flat_map(|entry| binary.pieces_of(entry)).filter(|range| !range.is_empty());
    let read = |range: std::ops::Range<u64>| {
        Some((
            range.start,
            binary.bytes_at(range.start, (range.end - range.start).min(LONGEST_FUNCTION))?.into(),
        ))
    };
    let mut pieces: Vec<_> = ranges.map(read).collect::<Option<_>>()?;
    pieces.sort();
    let code = MachineCode { machine: binary.image().machine.into(), pieces, ..MachineCode::default() };
    (code.size() > 0).then(|| describe(code, binary))
}

/// Gives code its lines, and names to the places that it leads to. Those that `binary` does not know keep theirs.
pub(crate) fn describe(mut code: MachineCode, binary: &Binary) -> MachineCode {
    let (mut files, mut targets) = (IndexSet::new(), BTreeMap::from_iter(std::mem::take(&mut code.targets)));
    let ranges: Vec<_> =
        code.pieces.iter().map(|(start, bytes)| *start..start.saturating_add(bytes.len() as u64)).collect();
    let numbered = |(start, line): (u64, Option<(String, u32)>)| {
        (start, line.map_or((0, 0), |(file, line)| (files.insert_full(file).0 as u32, line)))
    };
    code.lines = ranges.iter().flat_map(|range| binary.lines_in(range)).map(numbered).collect();
    let all: BTreeSet<_> =
        code.pieces.iter().flat_map(|(start, bytes)| binary.branch_targets(bytes, *start)).collect();
    let outside = all.into_iter().filter(|target| !ranges.iter().any(|range| range.contains(target)));
    targets.extend(outside.filter_map(|target| Some((target, binary.symbol_name(target)?))));
    targets.extend(code.pieces.iter().flat_map(|(start, bytes)| binary.slot_targets(bytes, *start)));
    MachineCode { files: files.into_iter().collect(), targets: targets.into_iter().collect(), ..code }
}

impl BinaryFinder {
    /// A function's code, if its build can be found.
    pub fn machine_code(&self, module: &LoadedModule, function: &PhysicalFunction) -> Option<MachineCode> {
        let found = Some(&module.build)
            .filter(|build| !build.is_empty())
            .map(|build| self.binary(&module.path, build))?;
        let (code, symbols) =
            (machine_code((*found).as_ref().ok()?, function)?, self.symbols(&module.path, &module.build));
        Some(match &*symbols {
            Ok(better) if code.files.is_empty() => describe(code, better),
            _ => code,
        })
    }
}
