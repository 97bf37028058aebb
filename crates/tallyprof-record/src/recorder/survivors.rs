//! Finds children that the command left so late that the runtime has not told of them, as a daemon's.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::Duration;

use tallyprof_launch::procfs;

use crate::ids::Pid;

/// Older processes have had the time to tell of themselves.
const NEWEST: usize = 256;
const REST_OF_EXEC: Duration = Duration::from_millis(5);

/// Whether one of the newest processes since `command` preloads `runtime`.
pub fn any_newborn(command: Pid, runtime: &Path) -> bool {
    let Some(last) = procfs::last_pid().filter(|_| procfs::has_our_numbers()) else { return false };
    let (first, runtime) = (if last < command { 1 } else { command + 1 }, runtime.as_os_str().as_bytes());
    let mut environments = (first..=last).rev().take(NEWEST).filter_map(environment);
    environments.any(|text| text.split(|byte| b"\0=: ".contains(byte)).any(|word| word == runtime))
}

fn environment(pid: Pid) -> Option<Vec<u8>> {
    let folder = procfs::folder(pid);
    let text = fs::read(folder.join("environ")).ok()?;
    // For a moment in `exec`, a process has a program and no environment.
    if text.is_empty() && fs::read_link(folder.join("exe")).is_ok() {
        std::thread::sleep(REST_OF_EXEC);
        return fs::read(folder.join("environ")).ok();
    }
    Some(text)
}
