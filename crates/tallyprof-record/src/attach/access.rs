//! Whether a running process can be sampled, and what to do if not.

use std::fs::File;
use std::io;

use tallyprof_launch::Error;
use tallyprof_launch::procfs::{self, Pid, Tid};
use tallyprof_symbolize::MapsEntry;

use crate::samples::setup;

pub fn refusal(pid: Pid, reason: &str) -> Error {
    Error::Unavailable(format!("cannot sample process {pid}: {reason}"))
}

/// Returns its `stat` and a living thread, if it can be sampled as far as `/proc` goes.
pub fn examine(pid: Pid) -> Result<(File, Tid), Error> {
    let refuse = |reason: &str| refusal(pid, reason);
    let not_yours = |file: &str, cause: io::Error| {
        let remedy = "it belongs to another user, or forbids being inspected; run tallyprof as that user, or as root \
                      with CAP_SYS_PTRACE";
        refuse(&format!("/proc/{pid}/{file} cannot be read ({cause}), so {remedy}"))
    };
    if !procfs::has_our_numbers() {
        return Err(refuse("/proc is missing, or belongs to another PID namespace; mount one for this"));
    }
    let stat = File::open(procfs::folder(pid).join("stat")).map_err(|cause| match cause.kind() {
        io::ErrorKind::NotFound => refuse("/proc shows no such process; look its ID up with pgrep or ps"),
        _ => not_yours("stat", cause),
    })?;
    if let Some(process) = procfs::status(pid, "Tgid").filter(|&process| process != u64::from(pid)) {
        return Err(refuse(&format!("that is a thread; give its process, {process}")));
    }
    if pid == std::process::id() {
        return Err(refuse("that is tallyprof itself; give the ID of another process"));
    }
    match code_of(pid).map_err(|cause| not_yours("maps", cause))? {
        None => Err(refuse("it has ended, or is a thread of the kernel; give the ID of a running program")),
        Some((thread, _)) => Ok((stat, thread)),
    }
}

/// With the thread through which `/proc` shows it, since the first may have ended. `None` if all have.
pub fn code_of(pid: Pid) -> io::Result<Option<(Tid, Vec<MapsEntry>)>> {
    for thread in procfs::threads(pid) {
        match MapsEntry::code_in(&procfs::folder(thread)) {
            Ok(regions) if !regions.is_empty() => return Ok(Some((thread, regions))),
            Err(cause) if cause.kind() == io::ErrorKind::PermissionDenied => return Err(cause),
            _ => {}
        }
    }
    Ok(None)
}

pub fn perf_refusal(pid: Pid, cause: &io::Error) -> Error {
    let otherwise = "start the program under `tallyprof record`";
    let reason = match cause.raw_os_error() {
        Some(libc::EMFILE | libc::ENFILE) => format!(
            "that takes a descriptor for each of its threads and each CPU; raise ulimit -Hn, or {otherwise}"
        ),
        _ => format!(
            "perf_event_open is not available ({}); set kernel.perf_event_paranoid to 2 or less, give a container \
             CAP_PERFMON, or {otherwise}, which needs no permission",
            setup::explain(cause)
        ),
    };
    refusal(pid, &reason)
}
