//! Collects a program's markers, with the runtime loaded but told to sample and patch nothing.

use std::path::Path;
use std::sync::mpsc;

use tallyprof_launch::{Error, failed_to};

use crate::collect::files::ModuleFiles;
use crate::collect::{Collector, Inbox};
use crate::patch::Choice;
use crate::patch::planner::{self, Request, Subject};
use crate::queue::queue;
use crate::runtime::Runtime;

pub struct Listener {
    pub runtime: Runtime,
    files: ModuleFiles,
}

impl Listener {
    pub fn new(program: &Path) -> Result<Listener, Error> {
        let runtime = Runtime::new().map_err(failed_to("set up the runtime"))?;
        Ok(Listener { files: ModuleFiles::new(&runtime.path, program, Vec::new()), runtime })
    }

    /// For one run. Nobody takes its events, and every request for a patch is refused.
    pub fn collector(&mut self) -> Result<Collector<'_>, Error> {
        let memory = self.runtime.new_shared_memory().map_err(failed_to("set up shared memory"))?;
        let view = memory.another_view().map_err(failed_to("set up shared memory"))?;
        let image = self.runtime.image.try_clone().map_err(failed_to("set up the runtime"))?;
        let (planner, requests) = mpsc::channel::<Request>();
        let refuse = move || {
            let requests = requests.into_iter().map(|request| match request.subject {
                Subject::Thread(_) => request,
                _ => Request { subject: Subject::Nothing, ..request },
            });
            planner::serve(
                requests,
                (view, image),
                &Choice::new(&crate::options::Options::default()),
                &Default::default(),
            );
        };
        std::thread::Builder::new().spawn(refuse).map_err(failed_to("start a thread"))?;
        let inbox = Inbox::new(memory, planner, None).map_err(failed_to("set up shared memory"))?;
        Ok(Collector::new(Some(inbox), None, &mut self.files, queue().0))
    }
}
