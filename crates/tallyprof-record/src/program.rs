//! The command to record: finding it, and telling what can be had from it.

use std::env;
use std::ffi::{CString, OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use nix::unistd::{AccessFlags, access};
use tallyprof_symbols::Binary;

use crate::runtime::Runtime;
use crate::sys::launcher::Invocation;
use crate::{Error, own_filters, procfs};

const DEFAULT_PATH: &str = "/bin:/usr/bin";
const PRELOAD: &str = "LD_PRELOAD";

pub struct Program {
    pub path: PathBuf,
    words: Vec<OsString>,
    binary: Option<Binary>,
}

impl Program {
    /// Finds the program as a shell would.
    pub fn find(words: &[OsString]) -> Result<Program, Error> {
        let name =
            Path::new(words.first().ok_or_else(|| Error::NotFound("no command was given".to_owned()))?);
        let candidates: Vec<PathBuf> = if name.as_os_str().as_bytes().contains(&b'/') {
            vec![name.to_owned()]
        } else {
            let folders = env::var_os("PATH").unwrap_or_else(|| DEFAULT_PATH.into());
            env::split_paths(&folders).map(|folder| folder.join(name)).filter(|path| path.is_file()).collect()
        };
        let runnable = candidates.iter().find(|path| access(*path, AccessFlags::X_OK).is_ok());
        let path = runnable.or(candidates.first()).filter(|path| !matches!(path.try_exists(), Ok(false)));
        let path = path.ok_or_else(|| not_found(name))?.clone();
        if path.is_dir() {
            return Err(Error::NotExecutable(path, io::ErrorKind::IsADirectory.into()));
        }
        let binary = path.is_file().then(|| Binary::open(&path).ok()).flatten();
        Ok(Program { path, words: words.to_vec(), binary })
    }

    /// What a thread is running now.
    pub fn running(thread: u32) -> Program {
        let path = procfs::folder(thread).join("exe");
        Program { binary: Binary::open(&path).ok(), path, words: procfs::arguments(thread) }
    }

    /// The command line, quoted so that a shell would read it back.
    pub fn command_line(&self) -> String {
        let words: Vec<_> = self.words.iter().map(|word| word.to_string_lossy()).collect();
        shlex::Quoter::new().allow_nul(true).join(words.iter().map(AsRef::as_ref)).unwrap_or_default()
    }

    pub fn invocation(&self, runtime: &Runtime) -> io::Result<Invocation> {
        let mut variables: Vec<_> = env::vars_os().collect();
        if !self.has_foreign_loader() {
            variables.retain(|(name, _)| name != PRELOAD);
            variables.push((PRELOAD.into(), runtime.preload_list(&env::var_os(PRELOAD).unwrap_or_default())));
        }
        self.invocation_with(variables)
    }

    /// Starts the program as it would start alone.
    pub fn plain_invocation(&self) -> io::Result<Invocation> {
        self.invocation_with(env::vars_os().collect())
    }

    fn invocation_with(&self, variables: Vec<(OsString, OsString)>) -> io::Result<Invocation> {
        let c_string = |text: &OsStr| CString::new(text.as_bytes());
        let environment =
            variables.into_iter().map(|(name, value)| c_string(&[name, value].join("=".as_ref())));
        Ok(Invocation {
            path: c_string(self.path.as_os_str())?,
            arguments: self.words.iter().map(|word| c_string(word)).collect::<Result<_, _>>()?,
            environment: environment.collect::<Result<_, _>>()?,
            may_be_script: self.starts_as_text(),
        })
    }

    fn starts_as_text(&self) -> bool {
        let mut start = Vec::new();
        let read = || File::open(&self.path)?.take(128).read_to_end(&mut start);
        self.path.is_file() && { read }().is_ok() && !start.contains(&0)
    }

    fn is_static(&self) -> bool {
        self.binary.as_ref().is_some_and(|binary| binary.interpreter().is_none())
    }

    /// Such a loader would complain of the runtime on the program's stderr.
    fn has_foreign_loader(&self) -> bool {
        let Some(binary) = &self.binary else { return false };
        binary.interpreter().is_some_and(|loader| !binary.is_x86_64() || loader.contains("ld-musl"))
    }

    pub fn failure_to_start(&self, cause: io::Error) -> Error {
        if cause.kind() != io::ErrorKind::NotFound {
            return Error::NotExecutable(self.path.clone(), cause);
        }
        let missing = match self.binary.as_ref().and_then(Binary::interpreter) {
            Some(loader) => format!("its loader, {loader}, is not installed"),
            None => "the interpreter on its #! line is not there; check that line, and that it does not end in CRLF"
                .to_owned(),
        };
        Error::NotFound(format!("cannot run {}: {missing}", self.path.display()))
    }

    /// Why the runtime cannot start in the program, and the remedy, if its file shows that.
    pub fn why_no_runtime(&self) -> Option<(&'static str, &'static str)> {
        let sets_id = |file: fs::Metadata| file.mode() & (libc::S_ISUID | libc::S_ISGID) != 0;
        if fs::metadata(&self.path).is_ok_and(sets_id) {
            Some(("is setuid or setgid", "record a copy without that bit, as the user that it needs"))
        } else if self.is_static() {
            Some(("is statically linked", "link it dynamically"))
        } else {
            self.has_foreign_loader()
                .then_some(("is not a 64-bit glibc program", "build it for x86-64 with glibc"))
        }
    }

    /// Whether the executable itself has markers. Its libraries and children may have them too.
    pub fn has_markers(&self) -> bool {
        self.binary.as_ref().is_some_and(|binary| binary.imports_any(&[crate::mark_layout::HOOK_NAME]))
    }

    /// Also if it is linked statically.
    pub fn has_any_markers(&self) -> bool {
        let has_section = |binary: &Binary| binary.has_section(crate::mark_layout::SECTION_NAME);
        self.has_markers() || self.binary.as_ref().is_some_and(has_section)
    }

    /// A warning, if it has markers that no runtime can reach.
    pub fn static_markers(&self) -> Option<String> {
        (self.is_static() && self.has_any_markers()).then(|| {
            format!(
                "{} is statically linked, so its markers are not recorded: it has no phases or counters, and \
                 cannot pause or reset; link it dynamically",
                self.path.display()
            )
        })
    }

    /// Whether its own code makes the system calls that install a seccomp filter, which the runtime cannot see.
    pub fn hides_filters(&self) -> bool {
        self.binary.as_ref().is_some_and(|binary| !self.is_static() && own_filters::installs_any(binary))
    }

    pub fn is_instrumented(&self) -> bool {
        self.binary.as_ref().is_some_and(tallyprof_rewrite::has_memory_hooks)
    }

    /// Whether it holds glibc's own `-pg` runtime, which cannot be replaced.
    pub fn writes_gmon(&self) -> bool {
        self.binary.as_ref().is_some_and(|binary| binary.defines_any(&["_mcleanup"]))
    }
}

fn not_found(name: &Path) -> Error {
    let shown = name.display();
    Error::NotFound(match name.is_file() {
        true => format!("{shown}: command not found; to run the file in this folder, write ./{shown}"),
        false if name.to_string_lossy().contains(' ') => {
            format!(
                "{shown}: command not found; give the program and its arguments as separate words, without quotes"
            )
        }
        false => format!("{shown}: command not found; check its name, or give its path"),
    })
}
