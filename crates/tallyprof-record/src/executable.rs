//! What a program's file tells of what can be recorded.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use tallyprof_symbols::{Binary, Cpu};

use crate::cpu;
use crate::mark_layout::{HOOK_NAME, SLOTLESS_SECTION, SLOTS_SECTION};
use crate::runtime::image::Runtime;
use crate::runtime::injection;
use crate::sys::rights;

pub struct Executable {
    pub path: PathBuf,
    /// `None` for a script.
    binary: Option<Binary>,
    /// Whether the recorder has to load the runtime, as it is a static program or the script of one.
    pub needs_injection: bool,
}

fn sets_id(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|file| file.mode() & (libc::S_ISUID | libc::S_ISGID) != 0)
}

fn interpreter_of(script: &Path) -> Option<PathBuf> {
    const LONGEST_LINE: u64 = 256;
    let mut start = Vec::new();
    fs::File::open(script).ok()?.take(LONGEST_LINE).read_to_end(&mut start).ok()?;
    let mut words = start.strip_prefix(b"#!")?.split(u8::is_ascii_whitespace);
    words.find(|word| !word.is_empty()).map(|word| OsStr::from_bytes(word).into())
}

impl Executable {
    pub fn open(path: &Path) -> Executable {
        let open = |path: &Path| path.is_file().then(|| Binary::open(path).ok()).flatten();
        // A program that is traced does not get its privileges.
        let can_inject = |binary: &Binary, path: &Path| {
            binary.is_static_program()
                && injection::refusal(binary).is_none()
                && !sets_id(path)
                && !rights::has_capabilities(path)
        };
        let binary = open(path);
        let needs_injection = match &binary {
            Some(binary) => can_inject(binary, path),
            None if !path.is_file() => false,
            None => interpreter_of(path)
                .is_some_and(|it| open(&it).is_some_and(|binary| can_inject(&binary, &it))),
        };
        Executable { path: path.to_owned(), binary, needs_injection }
    }

    /// Its `LD_PRELOAD`, unless that is to stay as it is.
    pub fn preload(&self, runtime: &Runtime) -> Option<OsString> {
        (!self.has_foreign_loader()).then(|| runtime.preload_list())
    }

    fn is_static(&self) -> bool {
        self.binary.as_ref().is_some_and(Binary::is_static_program)
    }

    /// Such a loader would complain of the runtime on the program's stderr.
    fn has_foreign_loader(&self) -> bool {
        self.binary
            .as_ref()
            .is_some_and(|binary| binary.interpreter().is_some() && binary.cpu() != Some(Cpu::NATIVE))
    }

    /// Why the runtime cannot start in the program, and the remedy, if its file shows that.
    pub fn why_no_runtime(&self) -> Option<(String, &'static str)> {
        let binary = self.binary.as_ref();
        if sets_id(&self.path) {
            Some((
                "is setuid or setgid".to_owned(),
                "record a copy without that bit, as the user that it needs",
            ))
        } else if binary.is_some_and(|binary| binary.cpu() != Some(Cpu::NATIVE)) {
            Some(("is not a 64-bit program for this CPU".to_owned(), "build it as one, or use --emulate"))
        } else {
            let refusal = binary.filter(|it| it.is_static_program()).and_then(injection::refusal)?;
            Some((format!("is statically linked and {refusal}"), "link it dynamically"))
        }
    }

    /// Whether the executable itself has markers. Its libraries and children may have them too.
    pub fn has_markers(&self) -> bool {
        let has_any = |it: &Binary| it.imports_any(&[HOOK_NAME]) || it.has_section(SLOTS_SECTION);
        self.binary.as_ref().is_some_and(has_any)
    }

    /// A warning, if it has markers that no runtime can reach.
    pub fn static_markers(&self) -> Option<String> {
        (self.is_static() && self.binary.as_ref()?.has_section(SLOTLESS_SECTION)).then(|| {
            format!(
                "{} is statically linked with an older tallyprof.h or tallyprof-probe, so those markers are not \
                 recorded; build it with the present one",
                self.path.display()
            )
        })
    }

    /// A warning, if it has hooks for accesses that no runtime can reach.
    pub fn static_hooks(&self) -> Option<String> {
        (self.is_static() && self.is_instrumented()).then(|| {
            format!(
                "{} is instrumented but statically linked, so its hooks count no accesses; record a plain build \
                 with --accesses",
                self.path.display()
            )
        })
    }

    /// Whether its own code makes the system calls that install a seccomp filter, which the runtime cannot see.
    pub fn hides_filters(&self) -> bool {
        self.binary.as_ref().is_some_and(|binary| !self.is_static() && cpu::installs_filters(binary))
    }

    pub fn is_instrumented(&self) -> bool {
        self.binary.as_ref().is_some_and(tallyprof_rewrite::has_memory_hooks)
    }

    /// Whether it holds glibc's own `-pg` runtime, which cannot be replaced.
    pub fn writes_gmon(&self) -> bool {
        self.binary.as_ref().is_some_and(|binary| binary.defines_any(&["_mcleanup"]))
    }
}
