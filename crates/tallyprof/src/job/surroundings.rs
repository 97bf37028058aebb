//! What a process can find out about whatever launched it.

use std::fs::{self, File};
use std::os::unix::process::parent_id;
use std::{env, process};

/// Scripts and other wrappers may stand between a launcher and its rank.
const MOST_ANCESTORS: usize = 32;

pub struct Ancestor {
    pub arguments: Vec<String>,
    /// Differs from that of any other process, on any machine.
    pub birth: String,
}

pub trait Surroundings {
    /// `None` if it is empty.
    fn variable(&self, name: &str) -> Option<String>;
    fn pid(&self) -> u32;
    fn has_terminal(&self) -> bool;
    /// The nearest that runs a program whose name ends so.
    fn ancestor(&self, program: &str) -> Option<Ancestor>;
}

pub struct ThisProcess;

impl Surroundings for ThisProcess {
    fn variable(&self, name: &str) -> Option<String> {
        Some(env::var_os(name)?.to_string_lossy().into_owned()).filter(|value| !value.is_empty())
    }

    fn pid(&self) -> u32 {
        process::id()
    }

    fn has_terminal(&self) -> bool {
        File::open("/dev/tty").is_ok()
    }

    fn ancestor(&self, program: &str) -> Option<Ancestor> {
        let text = |path: String| Some(String::from_utf8_lossy(&fs::read(path).ok()?).into_owned());
        let mut pid = parent_id().to_string();
        for _ in 0..MOST_ANCESTORS {
            let (status, command) =
                (text(format!("/proc/{pid}/stat"))?, text(format!("/proc/{pid}/cmdline"))?);
            // From the third field on: the second is a name, which may hold anything.
            let fields: Vec<_> = status.rsplit_once(") ")?.1.split(' ').collect();
            let (parent, start_time) = (fields.get(1)?, fields.get(19)?);
            let arguments: Vec<_> = command.split('\0').map(str::to_owned).collect();
            if arguments[0].ends_with(program) {
                let boot = text("/proc/sys/kernel/random/boot_id".to_owned()).unwrap_or_default();
                return Some(Ancestor { arguments, birth: format!("{boot} {pid} {start_time}") });
            }
            pid = (*parent).to_owned();
        }
        None
    }
}
