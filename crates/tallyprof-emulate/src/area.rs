//! One region of an emulated program, and what is counted in it.

use std::fs::File;
use std::ops::Range;
use std::path::{Path, PathBuf};

use tallyprof_launch::files::FileIdentity;
use tallyprof_profile::{
    Direction, Fact, Frame, FunctionId, ObjectKind, ObjectName, ObjectUse, Region, RegionHeat, RunBuilder,
};
use tallyprof_stats::Merge;
use tallyprof_symbolize::{AccessesSeen, Globals, Symbolizer, module_name};
use tallyprof_symbols::Binary;

use crate::records::MappedFile;

struct Module {
    binary: Binary,
    globals: Globals,
    symbolizer: Symbolizer,
}

enum Contents {
    Module(Box<Module>),
    Object(ObjectKind),
}

pub struct Area {
    name: String,
    heat: RegionHeat,
    contents: Contents,
    /// The offsets of its data accesses.
    touched: Option<Range<u64>>,
}

fn open(file: &MappedFile) -> Result<Binary, String> {
    let opened = File::open(&file.path).map_err(|cause| cause.to_string())?;
    let found = opened.metadata().map_err(|cause| cause.to_string())?;
    if file.identity.is_some_and(|mapped| mapped != FileIdentity::of(&found)) {
        return Err("it has been replaced".to_owned());
    }
    Binary::from_file(opened, &file.path).map_err(|cause| cause.to_string())
}

impl Area {
    pub fn object(kind: ObjectKind, name: &str) -> Area {
        let (name, heat) = (name.to_owned(), RegionHeat::default());
        Area { name, heat, contents: Contents::Object(kind), touched: None }
    }

    pub fn module(binary: Binary, path: &Path, is_command: bool, run: &mut RunBuilder) -> Area {
        let (globals, symbolizer) =
            (Globals::of(&binary, path), Symbolizer::new(path, &binary.identity(), run));
        if is_command {
            run.module_is_command(symbolizer.module());
        }
        let contents = Contents::Module(Box::new(Module { binary, globals, symbolizer }));
        Area { contents, ..Area::object(ObjectKind::Global, &module_name(path)) }
    }

    pub fn file(file: &MappedFile, debug_folders: &[PathBuf], run: &mut RunBuilder) -> Area {
        match file.is_module.then(|| open(file)) {
            Some(Ok(binary)) => return Area::module(binary.with_debug_folders(debug_folders.to_vec()), &file.path, false, run),
            Some(Err(cause)) => run.fact(
                Fact::Warning,
                &format!(
                    "cannot read {} ({cause}), so its code is shown as [unknown] and its globals as one object; \
                     keep it in place and readable while recording",
                    file.path.display()
                ),
            ),
            None => {}
        }
        Area::object(ObjectKind::Mapping, &format!("[file {}]", module_name(&file.path)))
    }

    pub fn binary(&self) -> Option<&Binary> {
        match &self.contents {
            Contents::Module(module) => Some(&module.binary),
            Contents::Object(_) => None,
        }
    }

    fn is_stack(&self) -> bool {
        matches!(self.contents, Contents::Object(ObjectKind::Stack))
    }

    /// How many of the addresses after the one at `offset` go to the same count.
    pub fn counted_with(&self, offset: u64) -> u64 {
        let within_bucket = !u64::MAX.unbounded_shl(self.heat.bits());
        match self.binary() {
            Some(_) => 0,
            None if self.is_stack() => offset & within_bucket,
            None => !offset & within_bucket,
        }
    }

    /// In a module, an offset is the address that its file states.
    pub fn add_data(&mut self, offset: u64, direction: Direction, width: u64, count: u64) {
        self.heat.at(offset).add(direction, width, count);
        if let Contents::Module(module) = &mut self.contents {
            module.globals.at(offset).into_iter().for_each(|accesses| accesses.add(direction, width, count));
        } else {
            // From the top of a stack, an access starts at its far end.
            let (start, bytes) = if self.is_stack() { (0, 1) } else { (offset, width) };
            let end = offset.saturating_add(bytes);
            let touched = self.touched.get_or_insert(start..end);
            *touched = touched.start.min(start)..touched.end.max(end);
        }
    }

    /// Returns the function there.
    pub fn add_fetches(&mut self, offset: u64, count: u64, run: &mut RunBuilder) -> Option<FunctionId> {
        self.heat.at(offset).add_fetches(count);
        let Contents::Module(module) = &mut self.contents else { return None };
        module.symbolizer.function_or_section_at(&module.binary, offset, run)
    }

    /// The function there and those inlined into it.
    pub fn frames_at(&self, offset: u64, function: FunctionId, run: &mut RunBuilder) -> Box<[Frame]> {
        match &self.contents {
            Contents::Module(module) => module.symbolizer.frames_in(function, &module.binary, offset, run),
            _ => [function.into()].into(),
        }
    }

    /// The end of the instruction there, if it is one of x86-64's that repeat. QEMU fetches those for each repeat.
    pub fn end_of_repeated(&self, offset: u64) -> Option<u64> {
        let binary = self.binary().filter(|binary| binary.is_x86_64())?;
        let code = binary.bytes_at(offset, 4)?;
        let prefixes = code.iter().take_while(|byte| matches!(byte, 0xf2 | 0xf3 | 0x66 | 0x48)).count();
        let repeats = code[..prefixes].iter().any(|&byte| byte >= 0xf2)
            && matches!(code.get(prefixes)?, 0xa4..=0xa7 | 0xaa..=0xaf);
        repeats.then_some(offset + prefixes as u64 + 1)
    }

    pub fn finish(self, run: &mut RunBuilder) {
        if self.heat.total().total() == 0 {
            return;
        }
        let mut region = Region::named(&self.name);
        region.has_fetches = true;
        run.region(region, &self.heat);
        match (self.contents, self.touched) {
            (Contents::Module(module), _) => {
                module.globals.finish(&module.binary, AccessesSeen::Everything, run);
                module.binary.problems().iter().for_each(|problem| run.fact(Fact::Warning, problem));
            }
            (Contents::Object(kind), Some(touched)) => {
                let mut used = ObjectUse::default();
                used.bytes.record(touched.end - touched.start);
                // An object keeps fewer buckets than a region, so it never needs finer ones.
                for (offset, accesses) in self.heat.grouped(0) {
                    used.heat.at(offset).merge(&accesses);
                }
                run.object(ObjectName::new(kind, self.name), &used);
            }
            (Contents::Object(_), None) => {}
        }
    }
}
