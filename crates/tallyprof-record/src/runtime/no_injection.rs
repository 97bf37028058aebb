//! aarch64: the runtime comes only through a loader. Nothing leads a static program's system calls to it there.

use std::io;
use std::path::Path;
use std::sync::Arc;

use tallyprof_symbols::Binary;

use crate::ids::Tid;
use crate::stop_totals::StopTotals;
use crate::sys::shared::SharedMemory;

pub fn refusal(_: &Binary) -> Option<&'static str> {
    Some("on aarch64 has no way to load the profiler's runtime")
}

pub fn begin(_: Tid, _: &Path, _: &SharedMemory, _: &Arc<StopTotals>) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}
