//! Says what a file is that no reader takes.

use crate::error::Fault;
use crate::input::FileStart;

const UNPACK: &str = "unpack it first; only gzip is read as it is";
const AS_FOLDED: &str = "convert it to folded stacks or to pprof";

/// How each kind starts, what it is, and what to do.
const BY_START: &[(&[u8], &str, &str)] = &[
    (b"\x7fELF", "a program, a library or a core dump", "name a profile, and give the program with --exe"),
    (
        b"PERFFILE",
        "a perf.data of the first format, from before Linux 3.4",
        "convert it with `perf script` to folded stacks",
    ),
    (b"\x28\xb5\x2f\xfd", "compressed with zstd, as heaptrack's files are", UNPACK),
    (b"\xfd7zXZ\0", "compressed with xz", UNPACK),
    (b"BZh", "compressed with bzip2", UNPACK),
    (b"PK\x03\x04", "a zip archive", UNPACK),
    (b"FLR\0", "a recording of Java's Flight Recorder", AS_FOLDED),
    (b"JAVA PROFILE", "a dump of Java's heap", "it holds no costs; record the JVM, or give its GC log"),
    (
        b"\x81rforpl\xff",
        "LLVM's counts for coverage or optimisation",
        "read it with llvm-profdata, or record with --calls",
    ),
    (b"adcg", "gcov's counts", "read it with gcov, or record with --instructions"),
    (b"PAR1", "a Parquet table", "query it with SQL; reports are made from the profiles that it came from"),
    (
        b"<!doctype html",
        "a web page",
        "open it in a browser; reports are made from the profile that it came from",
    ),
    (
        b"<!DOCTYPE html",
        "a web page",
        "open it in a browser; reports are made from the profile that it came from",
    ),
    (b"desc: ", "the output of Valgrind's massif", "read it with ms_print, or record with --heap"),
    (b"Flat profile:", "the text that gprof prints", "give the gmon.out that it came from, with --exe"),
];

/// The same, by what the start of a text holds.
const BY_TEXT: &[(&str, &str, &str)] = &[
    (
        "\"dhatFileVersion\"",
        "the output of Valgrind's DHAT",
        "read it with dh_view.html, or record with --heap",
    ),
    ("\"traceEvents\"", "a trace in Chrome's format", AS_FOLDED),
    ("\"callFrame\"", "a CPU profile of V8", AS_FOLDED),
    ("speedscope.app", "a profile for speedscope", AS_FOLDED),
    (
        "\"preprocessedProfileVersion\"",
        "a profile for the Firefox Profiler",
        "open it there, or give the profile that it came from",
    ),
    ("# Overhead ", "the text that `perf report` prints", "give the perf.data that it came from"),
    (
        " cpu-clock:",
        "the text that `perf script` prints",
        "give the perf.data that it came from, or fold its stacks",
    ),
    (
        " cycles:",
        "the text that `perf script` prints",
        "give the perf.data that it came from, or fold its stacks",
    ),
];

/// `None` if nothing is known of it.
pub(crate) fn describe(start: &FileStart<'_>) -> Option<Fault> {
    let text = start.text();
    let by_start = BY_START
        .iter()
        .find(|(magic, ..)| start.bytes.starts_with(magic))
        .map(|&(_, what, remedy)| (what, remedy));
    let by_text =
        || BY_TEXT.iter().find(|(part, ..)| text.contains(part)).map(|&(_, what, remedy)| (what, remedy));
    let (what, remedy) = by_start.or_else(by_text)?;
    Some(Fault::whole(format!("not a tallyprof profile: it is {what}, which cannot be read"), remedy))
}
