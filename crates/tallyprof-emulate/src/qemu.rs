//! Finds QEMU, and hands it the plugin as the runtime is handed over: as a file in memory.

use std::env;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use nix::sys::resource::Resource;
use tallyprof_launch::files::memory_file;
use tallyprof_launch::{Error, Program, failed_to, limits};
use tallyprof_symbols::Binary;

use crate::cpu::Cpu;
use crate::layout::{FILE_ARGUMENT, GREETING, VERSION_MARKER};

const IMAGE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/plugin.so"));
/// QEMU loads a plugin only if it claims a version in a certain range, which has moved twice: 1 is
/// for releases up to 8.2, 2 for those up to 11.0, and 7 for 11.1.
const CLAIMS: [u32; 3] = [1, 2, 7];
/// With less it dies of SIGSEGV, which would pass for the program's.
const SMALLEST_STACK: u64 = 256 << 10;
const SYSROOT_VARIABLE: &str = "QEMU_LD_PREFIX";
const OTHER_BUILD: &str = "put a QEMU from 7.2 to 11.1 that has plugins first in PATH: that of Debian 12's qemu-user, or one \
                           built from its source with ./configure --enable-plugins --disable-system";

pub struct Qemu {
    path: PathBuf,
    pub cpu: Cpu,
    /// Kept open, for its path to lead to it.
    plugin: (File, PathBuf),
}

fn plugin_claiming(version: u32) -> io::Result<(File, PathBuf)> {
    let marker =
        memchr::memmem::find(IMAGE, &VERSION_MARKER.to_ne_bytes()).expect("the plugin has a version");
    let (mut file, path) = memory_file("tallyprof-plugin")?;
    file.write_all(&[&IMAGE[..marker], &version.to_ne_bytes(), &IMAGE[marker + 4..]].concat())?;
    Ok((file, path))
}

/// What QEMU prints, on either stream, when it loads the plugin and is given no program to run.
fn try_plugin(qemu: &Path, plugin: &Path) -> io::Result<String> {
    let (mut printed, output) = io::pipe()?;
    let mut child = Command::new(qemu)
        .arg("-plugin")
        .args([plugin, Path::new("/dev/null")])
        .stdin(Stdio::null())
        .stdout(output.try_clone()?)
        .stderr(output)
        .spawn()?;
    let mut bytes = Vec::new();
    printed.read_to_end(&mut bytes)?;
    // It fails if SIGCHLD is ignored, and the status says nothing more.
    let _ = child.wait();
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

impl Qemu {
    pub fn find(cpu: Cpu) -> Result<Qemu, Error> {
        let name = format!("qemu-{}", cpu.name);
        let missing = format!("--emulate needs {name}, which is not in PATH; install the package qemu-user");
        let path = Program::find(&[(&name).into()]).or(Err(Error::Unavailable(missing)))?.path;
        if limits::is_below(Resource::RLIMIT_STACK, SMALLEST_STACK) {
            let text = format!("{name} would overflow its stack; raise ulimit -s to 256");
            return Err(Error::Unavailable(text));
        }
        let mut printed = String::new();
        for claim in CLAIMS {
            let plugin = plugin_claiming(claim).map_err(failed_to("set up the plugin"))?;
            printed = try_plugin(&path, &plugin.1).map_err(failed_to("start the emulator"))?;
            if printed.contains(GREETING) {
                return Ok(Qemu { path, cpu, plugin });
            }
        }
        let said = printed.lines().next().unwrap_or_default();
        let problem = match said {
            _ if said.contains("unknown option") => {
                "is built without plugins, as static builds and Debian 13's are"
            }
            _ if said.contains("API version") => &format!("has a plugin interface that is too new ({said})"),
            _ => &format!("does not load the plugin ({said})"),
        };
        let (path, remedy) = (path.display(), limits::further_remedy());
        Err(Error::Unavailable(format!("{path} {problem}; {OTHER_BUILD}{remedy}")))
    }

    /// The folder that has the loader for this CPU, if QEMU has to be told of it.
    fn sysroot(&self, loader: &str) -> Result<Option<PathBuf>, Error> {
        let has_loader = |root: &PathBuf| {
            let found = Binary::open(&root.join(loader.trim_start_matches('/')));
            found.ok().and_then(|found| Cpu::of(&found.image())).is_some_and(|it| it.name == self.cpu.name)
        };
        let given = env::var_os(SYSROOT_VARIABLE).map(PathBuf::from);
        if !loader.starts_with('/') || given.iter().chain([&"/".into()]).any(has_loader) {
            return Ok(None);
        }
        // Debian's cross compilers bring a C library in /usr/TRIPLET.
        let mut roots: Vec<_> =
            fs::read_dir("/usr").into_iter().flatten().flatten().map(|it| it.path()).collect();
        roots.sort();
        let usual = ["/etc/qemu-binfmt/", "/usr/gnemul/qemu-"]
            .map(|start| format!("{start}{}", self.cpu.name).into());
        let found = usual.into_iter().chain(roots).find(has_loader).filter(|_| given.is_none());
        found.map(Some).ok_or_else(|| {
            let place = given.map_or("installed".to_owned(), |root| format!("in {}", root.display()));
            Error::NotFound(format!(
                "the program's loader, {loader}, is not {place}; set {SYSROOT_VARIABLE} to the folder that has it, \
                 install the cross compiler's C library, or link the program with -static"
            ))
        })
    }

    /// Runs `words`, whose first is the file at `program`, and counts into the file at `counts`.
    pub fn command(
        &self,
        (program, binary): (&Path, &Binary),
        words: &[OsString],
        counts: &Path,
    ) -> Result<Vec<OsString>, Error> {
        let plugin = format!("{},{FILE_ARGUMENT}{}", self.plugin.1.display(), counts.display());
        let mut command = vec![self.path.clone().into(), "-plugin".into(), plugin.into()];
        if let Some(root) = binary.interpreter().map(|loader| self.sysroot(loader)).transpose()?.flatten() {
            command.extend(["-L".into(), root.into()]);
        }
        command.extend(["-0".into(), words[0].clone(), "--".into(), program.into()]);
        command.extend_from_slice(&words[1..]);
        Ok(command)
    }
}
