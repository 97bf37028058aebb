//! A temporary folder, and scripts that run in it. The tests of other crates include this file.
//!
//! In a script, `tallyprof` is the build under test and `$TESTS` the crate's folder of tests.

use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::Arc;
use std::{env, fmt, fs};

use tempfile::TempDir;

pub const TESTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests");
const TALLYPROF: Option<&str> = option_env!("CARGO_BIN_EXE_tallyprof");

/// If this names a conda environment with another glibc, the programs are built and run with that.
pub const SYSROOT: &str = "TALLYPROF_TEST_SYSROOT";
const CC_FOR_SYSROOT: &str = r#"gcc=$TALLYPROF_TEST_SYSROOT/lib; r=$TALLYPROF_TEST_SYSROOT/x86_64-conda-linux-gnu/sysroot; cc=$(command -v cc)
    printf '#!/bin/sh\nexec %s "$@" %s\n' "$cc" "--sysroot=$r -B$r/usr/lib64 -L$r/lib64 -L$r/usr/lib64 -L$gcc -w \
        -Wl,--dynamic-linker=$r/lib64/ld-linux-x86-64.so.2,--disable-new-dtags,-rpath=$r/lib64:$gcc" > bin/cc
    chmod +x bin/cc"#;

/// It is removed with its last clone.
#[derive(Clone)]
pub struct Folder(Arc<TempDir>);

impl Folder {
    pub fn new() -> Folder {
        Folder(Arc::new(tempfile::tempdir_in(env::temp_dir().canonicalize().unwrap()).unwrap()))
    }

    pub fn with(files: &[(&str, &[u8])]) -> Folder {
        let folder = Folder::new();
        files.iter().for_each(|(name, bytes)| folder.write(name, bytes));
        folder
    }

    /// Runs `script` among copies of the crate's test programs. Any user may then work in the folder.
    #[track_caller]
    pub fn build(script: &str) -> Folder {
        let folder = Folder::new();
        folder.run(r#"cp -R "$TESTS/programs/." .; mkdir bin; chmod -R a+rwX ."#);
        if let Some(tallyprof) = TALLYPROF {
            // Another user may not be able to reach the build folder.
            folder.run(&format!("ln '{tallyprof}' bin || cp '{tallyprof}' bin"));
        }
        if env::var_os(SYSROOT).is_some() {
            folder.run(CC_FOR_SYSROOT);
        }
        folder.run(script);
        folder
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    #[track_caller]
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// The sorted names in one of its folders.
    pub fn list(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(folder)).unwrap();
        let mut names: Vec<_> = entries.map(|it| it.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// Programs in the folder's `bin` come first in its `PATH`.
    pub fn command(&self, program: &str) -> Command {
        let build = TALLYPROF.map(|path| Path::new(path).parent().unwrap().to_owned());
        let inherited = env::var_os("PATH").unwrap_or_default();
        let path = [self.path("bin")].into_iter().chain(build).chain(env::split_paths(&inherited));
        let mut command = Command::new(program);
        command.current_dir(self.0.path()).stdin(Stdio::null()).env_remove("COLUMNS");
        command.env("PATH", env::join_paths(path).unwrap()).env("TESTS", TESTS);
        command
    }

    /// It stops at the first command that fails.
    pub fn shell(&self, script: &str) -> Command {
        let mut shell = self.command("sh");
        shell.args(["-ec", script]);
        shell
    }

    pub fn outcome(&self, script: &str) -> Outcome {
        Outcome::of(&mut self.shell(script))
    }

    #[track_caller]
    pub fn exits(&self, script: &str, status: i32) -> Outcome {
        self.outcome(script).exits(status)
    }

    /// The standard output of a script that must succeed.
    #[track_caller]
    pub fn run(&self, script: &str) -> String {
        self.exits(script, 0).stdout
    }

    #[track_caller]
    pub fn says(&self, script: &str, status: i32, message: &str) {
        self.outcome(script).says(status, message);
    }
}

/// How a process ended, and what it printed.
pub struct Outcome {
    /// `None` if a signal killed it.
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    command: String,
}

impl Outcome {
    pub fn new(command: String, output: Output) -> Outcome {
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|it| String::from_utf8_lossy(&it).into_owned());
        Outcome { status: output.status.code(), stdout, stderr, command }
    }

    pub fn of(command: &mut Command) -> Outcome {
        let words = [command.get_program()].into_iter().chain(command.get_args());
        let words = Vec::from_iter(words.map(|word| word.to_string_lossy())).join(" ");
        Outcome::new(words, command.output().unwrap())
    }

    #[track_caller]
    pub fn exits(self, status: i32) -> Outcome {
        assert_eq!(self.status, Some(status), "{self}{}", self.stdout);
        self
    }

    /// The message is on the standard error.
    #[track_caller]
    pub fn says(&self, status: i32, message: &str) -> &Outcome {
        assert!(self.stderr.contains(message), "no {message:?} from {self}");
        assert_eq!(self.status, Some(status), "{self}");
        self
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}\n{}", self.command, self.stderr)
    }
}
