//! What `/proc` says of other processes. Names and paths there are any bytes.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use nix::unistd::{SysconfVar, sysconf};

/// A process ID.
pub type Pid = u32;
/// A thread ID.
pub type Tid = u32;
/// In user code, and in the kernel.
pub type CpuNs = [u64; 2];

/// What `stat` says of a process or thread.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Stat {
    pub(crate) parent: Pid,
    /// Tells it from a later process with its ID.
    pub(crate) start: u64,
    /// With all its threads.
    pub has_ended: bool,
    /// The letter that `ps` shows: `R` on a CPU or waiting for one, `S` asleep, `D` in a wait that no signal ends.
    pub state: u8,
    /// The one that it was last on.
    pub cpu: Option<u64>,
    pub(crate) own: CpuNs,
    /// Of those that it has waited for.
    pub(crate) children: CpuNs,
}

/// What `schedstat` says of a thread. It is up to date only while the thread is blocked or stopped.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Clocks {
    /// On a CPU, up to the last tick or switch.
    pub cpu_ns: u64,
    /// Waiting for a CPU, up to when it last got one.
    pub ready_ns: u64,
    /// How often it has been given one.
    pub turns: u64,
}

/// The text of a thread's `status`.
#[derive(Debug)]
pub struct Status(String);

/// That of a thread, or of a process.
pub fn folder(thread: Tid) -> PathBuf {
    Path::new("/proc").join(thread.to_string())
}

/// Its files tell of the thread alone.
pub fn thread_folder(thread: Tid) -> PathBuf {
    format!("/proc/{thread}/task/{thread}").into()
}

fn numbered_entries(folder: &Path) -> impl Iterator<Item = u32> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten();
    entries.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
}

/// False if `/proc` belongs to an outer namespace, where processes have other numbers.
pub fn has_our_numbers() -> bool {
    fs::read_link("/proc/self").is_ok_and(|own| own == Path::new(&std::process::id().to_string()))
}

/// Opens a file that tells of one thread alone.
pub fn open(thread: Tid, name: &str) -> Option<File> {
    File::open(thread_folder(thread).join(name)).ok()
}

/// Tells the number that was last given to a process or thread.
#[derive(Debug)]
pub struct LastPid(File);

impl LastPid {
    /// `None` without `/proc`.
    pub fn open() -> Option<LastPid> {
        File::open("/proc/loadavg").ok().map(LastPid)
    }

    /// As it is now.
    pub fn read(&self) -> Option<Pid> {
        let mut text = [0; 128];
        let bytes = self.0.read_at(&mut text, 0).ok()?;
        str::from_utf8(&text[..bytes]).ok()?.split_whitespace().last()?.parse().ok()
    }
}

/// Those of all processes.
pub fn pids() -> impl Iterator<Item = Pid> {
    numbered_entries(Path::new("/proc"))
}

pub(crate) fn processes() -> impl Iterator<Item = (Pid, Stat)> {
    let stat = |pid| Some((pid, Stat::read(&File::open(folder(pid).join("stat")).ok()?)?));
    pids().filter_map(stat)
}

/// None if the process is gone.
pub fn threads(pid: Pid) -> impl Iterator<Item = Tid> {
    numbered_entries(&folder(pid).join("task"))
}

/// Empty if the thread is gone.
pub fn name(thread: Tid) -> String {
    let name = fs::read(folder(thread).join("comm")).unwrap_or_default();
    String::from_utf8_lossy(name.strip_suffix(b"\n").unwrap_or(&name)).into_owned()
}

/// The command line.
pub fn arguments(pid: Pid) -> Vec<OsString> {
    let line = fs::read(folder(pid).join("cmdline")).unwrap_or_default();
    let end = line.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
    line[..end].split(|&byte| byte == 0).map(|word| OsStr::from_bytes(word).to_owned()).collect()
}

/// A number in `status`, such as `Tgid`.
pub fn status(thread: Tid, field: &str) -> Option<u64> {
    Status::of(thread)?.number(field)
}

/// The number that a thread has in its own PID namespace.
pub fn own_tid(thread: Tid) -> Option<u64> {
    status_line(thread, "NSpid")?.split_whitespace().next_back()?.parse().ok()
}

/// How long ago a process started, to a tick.
pub fn age(pid: Pid) -> Option<Duration> {
    let (ticks, per_second) = (Stat::read(&open(pid, "stat")?)?.start, sysconf(SysconfVar::CLK_TCK).ok()??);
    let now = Duration::from(nix::time::clock_gettime(nix::time::ClockId::CLOCK_BOOTTIME).ok()?);
    now.checked_sub(Duration::from_secs(ticks).checked_div(per_second.try_into().ok()?)?)
}

/// A bit for each, from signal 1 on.
pub fn handled_signals(thread: Tid) -> Option<u64> {
    u64::from_str_radix(status_line(thread, "SigCgt")?.trim(), 16).ok()
}

/// All that follows `field` in `status`.
pub fn status_line(thread: Tid, field: &str) -> Option<String> {
    Status::of(thread)?.line(field).map(str::to_owned)
}

impl Status {
    /// `None` if the thread is gone.
    pub fn of(thread: Tid) -> Option<Status> {
        let mut text = Vec::with_capacity(4096);
        File::open(folder(thread).join("status")).ok()?.take(u64::MAX).read_to_end(&mut text).ok()?;
        Some(Status(String::from_utf8_lossy(&text).into_owned()))
    }

    /// All that follows `field`.
    pub fn line(&self, field: &str) -> Option<&str> {
        self.0.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':'))
    }

    /// The first number there.
    pub fn number(&self, field: &str) -> Option<u64> {
        self.line(field)?.split_whitespace().next()?.parse().ok()
    }
}

impl Clocks {
    /// `None` once the thread has been reaped.
    pub fn read(file: &File) -> Option<Clocks> {
        let mut text = [0; 80];
        let bytes = file.read_at(&mut text, 0).ok()?;
        let mut numbers =
            str::from_utf8(&text[..bytes]).ok()?.split_whitespace().map_while(|it| it.parse().ok());
        Some(Clocks { cpu_ns: numbers.next()?, ready_ns: numbers.next()?, turns: numbers.next()? })
    }
}

impl Stat {
    /// `None` once the process has been reaped.
    pub fn read(file: &File) -> Option<Stat> {
        let mut text = [0; 2048];
        let bytes = file.read_at(&mut text, 0).ok()?;
        Stat::parse(&text[..bytes], 1_000_000_000 / sysconf(SysconfVar::CLK_TCK).ok()?? as u64)
    }

    fn parse(text: &[u8], tick_ns: u64) -> Option<Stat> {
        let after_name = str::from_utf8(text.rsplit(|&byte| byte == b')').next()?).ok()?;
        let fields: Vec<_> = after_name.split_whitespace().collect();
        // As proc_pid_stat(5) numbers them.
        let number = |field: usize| fields.get(field - 3)?.parse::<u64>().ok();
        let time = |field| Some([number(field)? * tick_ns, number(field + 1)? * tick_ns]);
        Some(Stat {
            parent: number(4)? as Pid,
            start: number(22)?,
            // The first thread may end before the others.
            has_ended: matches!(*fields.first()?, "Z" | "X") && number(20)? <= 1,
            state: *fields[0].as_bytes().first()?,
            cpu: number(39),
            own: time(14)?,
            children: time(16)?,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_may_hold_anything() {
        let text = b"7 (a) Z \xff\n) S 3 7 7 0 -1 4194304 9 0 0 0 14 15 16 17 20 0 2 0 2200 1 1\n";
        let stat = Stat {
            parent: 3,
            state: b'S',
            start: 2200,
            own: [140, 150],
            children: [160, 170],
            ..Stat::default()
        };
        assert_eq!(Stat::parse(text, 10), Some(stat));
    }
}
