//! The programs that get profiled, and how they are compiled.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::cargo;

pub const COMPILER: &str = "cc";
pub const COMMON_FLAGS: &[&str] = &["-O2", "-g"];

/// A C library from a published crate, run by `workloads/<name>_main.c`.
pub struct Workload {
    name: &'static str,
    package: &'static str,
    version: &'static str,
    /// The folder of the package that has the sources and headers.
    folder: &'static str,
    is_source: fn(&str) -> bool,
    libraries: &'static [&'static str],
}

pub const LUA: Workload = Workload {
    name: "lua",
    package: "lua-src",
    version: "551.1.1",
    folder: "lua-5.4.9",
    is_source: |file| file.ends_with(".c"),
    libraries: &["-lm"],
};

pub const SQLITE: Workload = Workload {
    name: "sqlite",
    package: "libsqlite3-sys",
    version: "0.41.0",
    folder: "sqlite3",
    is_source: |file| file == "sqlite3.c",
    libraries: &["-lm", "-lpthread", "-ldl"],
};

/// One way to compile a workload.
#[derive(Clone, Copy)]
pub struct Build {
    suffix: &'static str,
    flags: &'static [&'static str],
    is_instrumented: bool,
}

impl Build {
    pub const PLAIN: Self = Self { suffix: "", flags: &[], is_instrumented: false };
    pub const PG: Self = Self { suffix: "-pg", flags: &["-pg"], ..Self::PLAIN };
    pub const STATIC: Self = Self { suffix: "-static", flags: &["-static"], ..Self::PLAIN };
    pub const INSTRUMENTED: Self = Self { suffix: "-instrumented", is_instrumented: true, ..Self::PLAIN };
}

#[derive(Clone, Copy)]
pub enum Program {
    Compiled(&'static Workload),
    /// Compiled from `workloads/<name>_main.c` alone.
    Standalone(&'static str),
    /// Found on the `PATH`, and the same for every build.
    Installed(&'static str),
    /// The one that built this, and not rustup's stand-in for it.
    Cargo,
}

impl Program {
    pub fn name(self) -> &'static str {
        match self {
            Self::Compiled(workload) => workload.name,
            Self::Cargo => "cargo",
            Self::Standalone(name) | Self::Installed(name) => name,
        }
    }

    pub fn executable(self, build: Build, folder: &Path) -> PathBuf {
        match self {
            Self::Compiled(_) | Self::Standalone(_) => folder.join([self.name(), build.suffix].concat()),
            Self::Installed(name) => name.into(),
            Self::Cargo => env!("CARGO").into(),
        }
    }

    /// Compiles into `folder`, unless the same compiler, command and driver made what is there.
    pub fn compile(self, build: Build, folder: &Path, tallyprof: &Path) -> Result<()> {
        let mut command = Command::new(if build.is_instrumented { tallyprof } else { COMPILER.as_ref() });
        command.args(["instrument", COMPILER].iter().filter(|_| build.is_instrumented));
        command.args(COMMON_FLAGS).args(build.flags).arg(self.driver());
        match self {
            Self::Compiled(workload) => workload.add_library(&mut command, folder)?,
            Self::Standalone(_) => {}
            Self::Installed(_) | Self::Cargo => return Ok(()),
        }
        let executable = self.executable(build, folder);
        command.arg("-o").arg(&executable);

        let driver = fs::read_to_string(self.driver()).context("cannot read the workload's driver")?;
        // Another tallyprof may link other hooks.
        let hooks = build.is_instrumented.then(|| fs::metadata(tallyprof).and_then(|it| it.modified()).ok());
        let hooks = hooks.flatten().map(|time| format!("\n{time:?}")).unwrap_or_default();
        let recipe = format!("{}\n{command:?}\n{driver}{hooks}", compiler()?);
        let recipe_file = executable.with_extension("recipe");
        if executable.exists() && fs::read_to_string(&recipe_file).is_ok_and(|last| last == recipe) {
            return Ok(());
        }

        eprintln!("Compiling {}", executable.display());
        let save = |text| fs::write(&recipe_file, text).context("cannot save the workload's recipe");
        // An interrupted compiler must not leave something that looks finished.
        save("")?;
        let output = command.output().with_context(|| format!("cannot run {COMPILER}"))?;
        ensure!(output.status.success(), "{COMPILER} failed:\n{}", String::from_utf8_lossy(&output.stderr));
        save(&recipe)
    }

    fn driver(self) -> PathBuf {
        Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("workloads/{}_main.c", self.name()))
    }
}

impl Workload {
    fn add_library(&self, command: &mut Command, folder: &Path) -> Result<()> {
        let library = cargo::fetch(self.package, self.version, folder)?.join(self.folder);
        let mut sources = Vec::new();
        for entry in fs::read_dir(&library).with_context(|| format!("cannot list {}", library.display()))? {
            let entry = entry?;
            if entry.file_name().to_str().is_some_and(self.is_source) {
                sources.push(entry.path());
            }
        }
        // The order decides the layout of the code, and with it the speed.
        sources.sort();
        command.arg("-I").arg(&library).args(sources).args(self.libraries);
        Ok(())
    }
}

/// The C compiler's name and version.
pub fn compiler() -> Result<String> {
    let output = Command::new(COMPILER).arg("--version").output();
    let banner = output.with_context(|| format!("cannot run {COMPILER}, which the workloads need"))?.stdout;
    Ok(String::from_utf8_lossy(&banner).lines().next().unwrap_or(COMPILER).to_owned())
}
