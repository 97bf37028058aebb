//! Gives instructions to the functions of one program or library.

use std::collections::HashMap;

use tallyprof_profile::{Definition, FunctionId, ModuleId, RunBuilder};
use tallyprof_symbols::{Binary, Variable};

use crate::Namer;

/// The functions of one module, named as `record` names them.
#[derive(Debug)]
pub struct Functions {
    module: ModuleId,
    build: String,
    sections: Vec<Variable>,
    by_entry: HashMap<u64, FunctionId>,
}

impl Functions {
    /// Adds `binary` to `run`, as the module called `module`.
    pub fn of(binary: &Binary, module: &str, run: &mut RunBuilder) -> Functions {
        let build = binary.identity();
        let module = run.module(module, &build);
        Functions { module, build, sections: binary.sections(), by_entry: HashMap::new() }
    }

    /// The module that they are in.
    pub fn module(&self) -> ModuleId {
        self.module
    }

    /// The physical function at `address`. Code that neither a symbol nor an unwinding table covers
    /// is named after its section, like `[.plt]`. `None` outside the module's sections.
    pub fn at(&mut self, binary: &Binary, address: u64, run: &mut RunBuilder) -> Option<FunctionId> {
        let Some(entry) = binary.entry_at(address) else {
            let section = self.sections.iter().find(|section| section.addresses.contains(&address))?;
            return Some(run.function(&Definition::physical(self.module, &format!("[{}]", section.name))));
        };
        let namer = Namer { binary, module: self.module, build: &self.build };
        Some(*self.by_entry.entry(entry).or_insert_with(|| namer.physical(entry, run)))
    }
}
