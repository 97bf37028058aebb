//! The flags for gcc, g++, gfortran and clang.

use std::ffi::{OsStr, OsString};
use std::process::{Command, Stdio};

use tallyprof_launch::inheriting_command;
use tallyprof_runtime::CLANG_MARK;

use crate::error::Error;
use crate::hooks::{file_in_memory, link_flag};

/// A call in last place would take its function off the stack of an allocation. With link-time
/// optimisation, hooks would be added or undone after these flags have had their effect.
const EVERY_COMPILER: [&str; 2] = ["-fno-optimize-sibling-calls", "-fno-lto"];
/// These would be done inline, with no hook.
const C_AND_CPP: [&str; 4] =
    ["-fno-builtin-memcpy", "-fno-builtin-memmove", "-fno-builtin-memset", "-Wp,-U_FORTIFY_SOURCE"];
/// Identical functions stay apart, and copies are calls. gcc adds its hooks before it vectorises.
const GCC: [&str; 3] = ["-fno-ipa-icf", "-mstringop-strategy=libcall", "-Wno-tsan"];
/// On the command line, the flag would link libtsan too.
const GCC_SPECS: &str = "*cc1_options:\n+ -fsanitize=thread\n";
const GCC_WITHOUT_ENTRY_HOOKS: u32 = 11;
/// clang adds its hooks after it vectorises, and has none for wide or masked vectors.
const CLANG: [&str; 9] = [
    "-fsanitize=thread",
    "-fno-sanitize-link-runtime",
    "-fno-sanitize-thread-func-entry-exit",
    "-mllvm",
    "-tsan-instrument-read-before-write",
    "-fno-vectorize",
    "-fno-slp-vectorize",
    "-Qunused-arguments",
    "-Wno-unused-command-line-argument",
];
/// Under clang every sanitizer conflicts, since its library is left out with ThreadSanitizer's.
const CONFLICTING_SANITIZERS: [&str; 5] = ["address", "thread", "memory", "leak", "hwaddress"];
const NO_LINK: [&str; 7] = ["-c", "-S", "-E", "-M", "-MM", "-fsyntax-only", "-r"];
const TAKE_A_VALUE: [&str; 17] = [
    "-o", "-x", "-I", "-L", "-D", "-U", "-J", "-B", "-MF", "-MT", "-MQ", "-include", "-imacros", "-isystem",
    "-iquote", "-target", "--param",
];
const HEADER_ENDINGS: [&str; 5] = [".h", ".hh", ".hpp", ".hxx", ".H"];

enum Compiler {
    Gcc { version: u32, is_fortran: bool },
    Clang,
}

/// By what it says of itself, since `cc` and `mpicc` may be either.
fn identify(compiler: &OsStr) -> Result<Compiler, Error> {
    let asked =
        inheriting_command(compiler).arg("--version").env("LC_ALL", "C").stdin(Stdio::null()).output();
    let output = asked.map_err(|cause| Error::NotStarted(compiler.to_owned(), cause))?;
    let text = String::from_utf8_lossy(&output.stdout);
    let first_line = text.lines().next().unwrap_or_default();
    if first_line.contains("clang version") {
        return Ok(Compiler::Clang);
    }
    let version = first_line.split_once(") ").and_then(|(_, rest)| rest.split('.').next()?.parse().ok());
    // Other GNU programs word the rest of it differently.
    let version = version.filter(|_| text.contains("see the source for copying conditions.  There is NO"));
    let version = version.ok_or_else(|| Error::NotACompiler(compiler.to_owned()))?;
    Ok(Compiler::Gcc { version, is_fortran: first_line.contains("Fortran") })
}

/// The arguments that name what to compile or link.
fn inputs(arguments: &[String]) -> impl Iterator<Item = &str> {
    let previous = std::iter::once("").chain(arguments.iter().map(String::as_str));
    let is_option = |it: &str| it.starts_with('-') && it != "-";
    let is_input = move |it: &str| !is_option(it) || it.starts_with("-l") || it.starts_with("-Wl,");
    let pairs = previous.zip(arguments.iter().map(String::as_str));
    pairs.filter(move |(previous, it)| is_input(it) && !TAKE_A_VALUE.contains(previous)).map(|(_, it)| it)
}

fn links(arguments: &[String]) -> bool {
    let is_header = |input: &str| HEADER_ENDINGS.iter().any(|ending| input.ends_with(ending));
    let stops_early = |it: &String| {
        NO_LINK.contains(&it.as_str()) || it.ends_with("c-header") || it.ends_with("c++-header")
    };
    !arguments.iter().any(stops_early) && !inputs(arguments).all(is_header)
}

/// gcc expands these inline whatever the flags, unless the size may be large. The term is some reserved
/// bits of a register, which are 0. It has no cast, which warnings would object to.
fn opaque_sizes() -> [String; 3] {
    let define = |name| {
        format!("-D__builtin_{name}(...)=__builtin_{name}(__VA_ARGS__+(__builtin_ia32_stmxcsr()>>18))")
    };
    ["memcpy", "memmove", "memset"].map(define)
}

fn is_fortran_source(input: &str) -> bool {
    let ending = input.rsplit('.').next().unwrap_or_default().to_ascii_lowercase();
    ["f", "for", "fpp", "ftn", "f90", "f95", "f03", "f08"].contains(&ending.as_str())
}

pub fn command(compiler: &OsStr, arguments: &[OsString]) -> Result<Command, Error> {
    let (kind, mut command) = (identify(compiler)?, inheriting_command(compiler));
    let words: Vec<_> = arguments.iter().map(|argument| argument.to_string_lossy().into_owned()).collect();
    let conflicts = |word: &&String| {
        let names = word.strip_prefix("-fsanitize=").unwrap_or_default().split(',');
        names.into_iter().any(|name| {
            CONFLICTING_SANITIZERS.contains(&name) || (!name.is_empty() && matches!(kind, Compiler::Clang))
        })
    };
    if let Some(flag) = words.iter().find(conflicts) {
        return Err(Error::Sanitizer(flag.clone()));
    }
    // A question, such as `--version`.
    if inputs(&words).next().is_none() {
        command.args(arguments);
        return Ok(command);
    }
    // Before the user's own, which may ask for less debugging information.
    command.arg("-g").args(links(&words).then(link_flag).transpose()?).args(arguments).args(EVERY_COMPILER);
    let Compiler::Gcc { version, is_fortran } = kind else {
        let mark = links(&words).then(|| format!("-Wl,--defsym={CLANG_MARK}=1"));
        command.args(C_AND_CPP).args(CLANG).args(mark);
        return Ok(command);
    };
    command.args(GCC).arg(format!("-specs={}", file_in_memory("tallyprof-specs", GCC_SPECS.as_bytes())?));
    command.args((version >= GCC_WITHOUT_ENTRY_HOOKS).then_some("--param=tsan-instrument-func-entry-exit=0"));
    let is_traditional = words.iter().any(|word| word.starts_with("-traditional"));
    if !is_fortran && !is_traditional && !inputs(&words).any(is_fortran_source) {
        // Headers are not to take the program for sanitized, and change what it does.
        command.args(C_AND_CPP).arg("-U__SANITIZE_THREAD__").args(opaque_sizes()).arg("-Wno-variadic-macros");
    }
    Ok(command)
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_a_command_that_links_gets_the_hooks() {
        let links = |line: &str| super::links(&line.split(' ').map(str::to_owned).collect::<Vec<_>>());
        for line in
            ["a.c", "-o p a.o b.o", "-shared a.o -o liba.so", "-include x.h a.c", "-x c -", "@objects"]
        {
            assert!(links(line), "{line}");
        }
        for line in
            ["-c a.c", "-E a.c", "-o x.gch x.h", "-x c++-header all.cpp", "-r a.o -o b.o", "-I src -v"]
        {
            assert!(!links(line), "{line}");
        }
    }
}
