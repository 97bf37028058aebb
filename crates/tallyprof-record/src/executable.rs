//! What a program's file tells of what can be recorded.

use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use iced_x86::{Decoder, DecoderOptions, Mnemonic};
use tallyprof_symbols::Binary;

use crate::runtime::image::Runtime;

pub struct Executable {
    pub path: PathBuf,
    /// `None` for a script.
    binary: Option<Binary>,
}

impl Executable {
    pub fn open(path: &Path) -> Executable {
        let binary = path.is_file().then(|| Binary::open(path).ok()).flatten();
        Executable { path: path.to_owned(), binary }
    }

    /// Its `LD_PRELOAD`, unless that is to stay as it is.
    pub fn preload(&self, runtime: &Runtime) -> Option<OsString> {
        (!self.has_foreign_loader()).then(|| runtime.preload_list())
    }

    fn is_static(&self) -> bool {
        self.binary.as_ref().is_some_and(|binary| binary.interpreter().is_none())
    }

    /// Such a loader would complain of the runtime on the program's stderr.
    fn has_foreign_loader(&self) -> bool {
        let Some(binary) = &self.binary else { return false };
        binary.interpreter().is_some_and(|loader| !binary.is_x86_64() || loader.contains("ld-musl"))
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
        self.binary.as_ref().is_some_and(|binary| !self.is_static() && installs_filters(binary))
    }

    pub fn is_instrumented(&self) -> bool {
        self.binary.as_ref().is_some_and(tallyprof_rewrite::has_memory_hooks)
    }

    /// Whether it holds glibc's own `-pg` runtime, which cannot be replaced.
    pub fn writes_gmon(&self) -> bool {
        self.binary.as_ref().is_some_and(|binary| binary.defines_any(&["_mcleanup"]))
    }
}

const SYSCALL: [u8; 2] = [0x0f, 0x05];
/// How far from its instruction a call's number and first argument are looked for.
const NEAR_BYTES: u64 = 128;
const LONGEST_FUNCTION: u64 = 1 << 20;

fn installs_filters(binary: &Binary) -> bool {
    let Some(text) = binary.sections().into_iter().find(|section| section.name == ".text") else {
        return false;
    };
    let start = text.addresses.start;
    let code = binary.bytes_at(start, text.addresses.end - start).unwrap_or_default();
    let has_number = |at: &usize| {
        let before = &code[at.saturating_sub(NEAR_BYTES as usize)..*at];
        let numbers = [libc::SYS_seccomp, libc::SYS_prctl].map(|number| (number as u32).to_le_bytes());
        numbers.iter().any(|number| memchr::memmem::find(before, number).is_some())
    };
    memchr::memmem::find_iter(&code, &SYSCALL).filter(has_number).any(|at| {
        let entry = binary.entry_at(start + at as u64).and_then(|entry| entry.checked_sub(start));
        let function = entry.and_then(|entry| code.get(entry as usize..at + SYSCALL.len()));
        function.is_some_and(|code| code.len() as u64 <= LONGEST_FUNCTION && ends_by_installing(code))
    })
}

/// `code` reaches from a function's entry to what may be a `syscall`, or the middle of another instruction.
fn ends_by_installing(code: &[u8]) -> bool {
    let near_end = |it: &iced_x86::Instruction| it.ip() + NEAR_BYTES >= code.len() as u64;
    let last = Vec::from_iter(Decoder::new(64, code, DecoderOptions::NONE).into_iter().filter(near_end));
    let has = |number: i64| {
        last.iter()
            .any(|it| (0..it.op_count()).any(|operand| it.try_immediate(operand).ok() == Some(number as u64)))
    };
    last.last().is_some_and(|it| it.mnemonic() == Mnemonic::Syscall)
        && (has(libc::SYS_seccomp) || (has(libc::SYS_prctl) && has(libc::PR_SET_SECCOMP.into())))
}
