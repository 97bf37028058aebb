//! The command to run: finding it, and telling why it does not start.

use std::env;
use std::ffi::{CString, OsStr, OsString};
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use nix::unistd::{AccessFlags, access};
use tallyprof_symbols::Binary;

use crate::error::Error;
use crate::sys::helper::Invocation;

const DEFAULT_PATH: &str = "/bin:/usr/bin";
const PRELOAD: &str = "LD_PRELOAD";

/// A program that exists, with its arguments.
pub struct Program {
    /// Its file.
    pub path: PathBuf,
    /// Whether it and its children run without address randomisation, where the system allows that.
    pub has_fixed_addresses: bool,
    words: Vec<OsString>,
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
        Ok(Program { path, has_fixed_addresses: false, words: words.to_vec() })
    }

    pub(crate) fn invocation(&self, preload: Option<OsString>) -> io::Result<Invocation> {
        let mut variables: Vec<_> = env::vars_os().collect();
        if let Some(preload) = preload {
            variables.retain(|(name, _)| name != PRELOAD);
            variables.push((PRELOAD.into(), preload));
            if self.has_fixed_addresses {
                self.align_stack(&mut variables);
            }
        }
        let c_string = |text: &OsStr| CString::new(text.as_bytes());
        let environment =
            variables.into_iter().map(|(name, value)| c_string(&[name, value].join("=".as_ref())));
        Ok(Invocation {
            path: c_string(self.path.as_os_str())?,
            arguments: self.words.iter().map(|word| c_string(word)).collect::<Result<_, _>>()?,
            environment: environment.collect::<Result<_, _>>()?,
            may_be_script: self.starts_as_text(),
            has_fixed_addresses: self.has_fixed_addresses,
        })
    }

    /// Pads the last variable with spaces, so that the stack starts at one place within a page whatever the others hold.
    /// The C library's string functions take other paths at other alignments.
    fn align_stack(&self, variables: &mut [(OsString, OsString)]) {
        const PAGE_BYTES: usize = 4096;
        let texts = variables.iter().flat_map(|(name, value)| [name, value]).chain(&self.words);
        let text_bytes: usize =
            texts.map(|text| text.len() + 1).sum::<usize>() + self.path.as_os_str().len() + 1;
        // The kernel rounds the pointers to pairs.
        let pointer_bytes = (variables.len() + self.words.len() + 3) / 2 * 16;
        let padding = 8usize.wrapping_sub(text_bytes + pointer_bytes) % PAGE_BYTES;
        variables.last_mut().into_iter().for_each(|(_, value)| value.push(" ".repeat(padding)));
    }

    fn starts_as_text(&self) -> bool {
        let mut start = Vec::new();
        let read = || File::open(&self.path)?.take(128).read_to_end(&mut start);
        self.path.is_file() && { read }().is_ok() && !start.contains(&0)
    }

    pub(crate) fn failure_to_start(&self, cause: io::Error) -> Error {
        if cause.kind() != io::ErrorKind::NotFound {
            return Error::NotExecutable(self.path.clone(), cause);
        }
        let missing = match Binary::open(&self.path).ok().as_ref().and_then(Binary::interpreter) {
            Some(loader) => format!("its loader, {loader}, is not installed"),
            None => "the interpreter on its #! line is not there; check that line, and that it does not end in CRLF"
                .to_owned(),
        };
        Error::NotFound(format!("cannot run {}: {missing}", self.path.display()))
    }
}

fn not_found(name: &Path) -> Error {
    let shown = name.display();
    let remedy = match name.is_file() {
        true => &format!("to run the file in this folder, write ./{shown}"),
        false if name.to_string_lossy().contains(' ') => {
            "give the program and its arguments as separate words, without quotes"
        }
        false => "check its name, or give its path",
    };
    Error::NotFound(format!("{shown}: command not found; {remedy}"))
}
