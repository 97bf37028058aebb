//! Collects a program's markers, with the runtime loaded but told to sample and patch nothing.

use std::path::Path;

use tallyprof_launch::{Error, failed_to};

use crate::collector::{Collector, RuntimeReader};
use crate::modules::files::ModuleFiles;
use crate::queries;
use crate::queue::queue;
use crate::runtime::image::Runtime;

pub struct MarkerListener {
    pub runtime: Runtime,
    files: ModuleFiles,
}

impl MarkerListener {
    pub fn new(program: &Path) -> Result<MarkerListener, Error> {
        let runtime = Runtime::new().map_err(failed_to("set up the runtime"))?;
        Ok(MarkerListener { files: ModuleFiles::new(&runtime.path, program, Vec::new()), runtime })
    }

    /// For one run. Nobody takes its events, and every request for a patch is refused.
    pub fn collector(&mut self) -> Result<Collector<'_>, Error> {
        let memory = self.runtime.new_shared_memory().map_err(failed_to("set up shared memory"))?;
        let queries = queries::serve(&memory, &self.runtime, None).map_err(failed_to("start a thread"))?;
        let reader = RuntimeReader::new(memory, queries, None).map_err(failed_to("set up shared memory"))?;
        Ok(Collector::new(Some(reader), None, &mut self.files, queue().0))
    }
}
