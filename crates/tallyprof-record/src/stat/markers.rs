//! Collects a program's markers, with the runtime loaded but told to sample and patch nothing.

use std::path::Path;
use std::sync::mpsc;

use tallyprof_launch::{Error, failed_to};

use crate::collector::{Collector, RuntimeReader};
use crate::counts::selection::PatchSelection;
use crate::modules::files::ModuleFiles;
use crate::queries::{self, PendingQuery, QuerySubject};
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
        let view = memory.another_view().map_err(failed_to("set up shared memory"))?;
        let image = self.runtime.image.try_clone().map_err(failed_to("set up the runtime"))?;
        let (query_sender, requests) = mpsc::channel::<PendingQuery>();
        let refuse = move || {
            let requests = requests.into_iter().map(|request| match request.subject {
                QuerySubject::Thread(_) => request,
                _ => PendingQuery { subject: QuerySubject::Nothing, ..request },
            });
            queries::serve(
                requests,
                (view, image),
                &PatchSelection::new(&crate::options::Options::default()),
                &Default::default(),
            );
        };
        std::thread::Builder::new().spawn(refuse).map_err(failed_to("start a thread"))?;
        let reader =
            RuntimeReader::new(memory, query_sender, None).map_err(failed_to("set up shared memory"))?;
        Ok(Collector::new(Some(reader), None, &mut self.files, queue().0))
    }
}
