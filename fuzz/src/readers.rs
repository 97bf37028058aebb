//! The readers of profiles, logs and traces.

use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;
use std::sync::LazyLock;

use tallyprof_formats::mprofile::{Mode, Request, TraceCounts};
use tallyprof_formats::{Error, Format, Options, gprof};
use tallyprof_profile::Profile;

use crate::files::{MemoryFile, test_file};
use crate::laws;

/// Divides an input into files, which are merged, or joined as the parts of a rotated log.
const NEXT_FILE: &[u8] = b"<next file>";
const MOST_FILES: usize = 4;
const SAMPLED_PROGRAM: &str = "foreign/corpus/x86_64-pie-O2/prog";
const OR1KSIM_PROGRAM: &str = "traces/samples/or1ksim/prog.elf";
const LACKEY_PROGRAM: &str = "traces/samples/lackey/prog.elf";

/// Of every CPU, in the order in which `seed` numbers them.
static GMON_PROGRAMS: LazyLock<Vec<PathBuf>> = LazyLock::new(|| {
    let cases = fs::read_dir(test_file("foreign/corpus")).unwrap();
    let mut folders: Vec<_> = cases.map(|case| case.unwrap().path()).collect();
    folders.sort();
    folders.iter().map(|folder| folder.join("prog")).filter(|program| program.exists()).collect()
});

fn files_of(mut input: &[u8]) -> Vec<MemoryFile> {
    let mut files = Vec::new();
    while files.len() + 1 < MOST_FILES
        && let Some(end) = memchr::memmem::find(input, NEXT_FILE)
    {
        files.push(MemoryFile::new(&input[..end]));
        input = &input[end + NEXT_FILE.len()..];
    }
    files.push(MemoryFile::new(input));
    files
}

fn read(format: &str, input: &[u8], program: Option<PathBuf>) {
    let files = files_of(input);
    let paths: Vec<_> = files.iter().map(MemoryFile::path).collect();
    let mut options = Options::default();
    options.format = Some(Format::ALL.iter().find(|it| it.name == format).unwrap());
    options.search.exe = program;
    let mut profiles = Vec::new();
    let outcome = tallyprof_formats::for_each_run(&paths, &options, |_, profile| {
        profiles.push(profile);
        Ok::<_, Error>(())
    });
    let checksum = crc32fast::hash(input);
    match outcome {
        // They take longer than reading, and `tally` checks them for every input.
        Ok(()) if checksum >> 30 != 0 => {}
        Ok(()) => laws::check(profiles, options.search.exe.as_deref(), checksum),
        Err(error) => assert!(error.to_string().contains("; "), "no remedy: {error}"),
    }
}

/// Takes a whole file, or a bare body, which gets the compression and checksum that no mutation would hit.
pub fn tally(input: &[u8]) {
    if input.starts_with(b"\x89TALLY") {
        return read("tally", input, None);
    }
    let stored = deflated_as_is(input);
    for version in [1_u32, 2] {
        let mut file = [&b"\x89TALLY\r\n"[..], &version.to_le_bytes()].concat();
        file.extend([stored.len() as u64, input.len() as u64].map(u64::to_le_bytes).as_flattened());
        file.extend(crc32fast::hash(&[&file[..], &stored].concat()).to_le_bytes());
        file.extend(&stored);
        if let Ok(profile) = Profile::from_bytes(&file) {
            laws::check(vec![profile], None, crc32fast::hash(input));
        }
    }
}

fn deflated_as_is(body: &[u8]) -> Vec<u8> {
    let block = |is_last: bool, bytes: &[u8]| {
        let length = bytes.len() as u16;
        [&[is_last.into()][..], &length.to_le_bytes(), &(!length).to_le_bytes(), bytes].concat()
    };
    body.chunks(u16::MAX.into()).flat_map(|bytes| block(false, bytes)).chain(block(true, &[])).collect()
}

/// The first byte picks the program.
pub fn gmon(input: &[u8]) {
    const FLAGS: [&str; 6] = ["-b", "-bz", "-bl", "-blC", "-bs", "-bEfib"];
    let Some((&choice, input)) = input.split_first() else { return };
    let program = &GMON_PROGRAMS[usize::from(choice) % GMON_PROGRAMS.len()];
    let choice = crc32fast::hash(input) as usize % (2 * FLAGS.len());
    let Some(&flags) = FLAGS.get(choice) else { return read("gmon", input, Some(program.clone())) };
    let files = files_of(input);
    let paths = files.iter().map(|file| OsString::from(file.path()));
    let arguments = [flags.into(), program.into()].into_iter().chain(paths);
    let Ok(gprof::Command::Run(request)) = gprof::Command::parse(arguments) else { panic!("{flags}") };
    drop(request.run());
}

pub fn pprof(input: &[u8]) {
    read("pprof", input, Some(test_file(SAMPLED_PROGRAM)));
}

pub fn perf(input: &[u8]) {
    read("perf", input, Some(test_file(SAMPLED_PROGRAM)));
}

pub fn callgrind(input: &[u8]) {
    read("callgrind", input, None);
}

pub fn gperftools(input: &[u8]) {
    read("gperftools", input, Some(test_file(SAMPLED_PROGRAM)));
}

pub fn folded(input: &[u8]) {
    read("folded", input, None);
}

pub fn hotspot(input: &[u8]) {
    read("hotspot", input, None);
}

pub fn openj9(input: &[u8]) {
    read("openj9", input, None);
}

/// Both as `report` reads it, and as `mprofile` does.
pub fn mprofile(input: &[u8]) {
    let choice = crc32fast::hash(input);
    if choice & 1 == 0 {
        return read("or1ksim", input, (choice & 2 == 0).then(|| test_file(OR1KSIM_PROGRAM)));
    }
    let mut request = Request::default();
    request.mode = [Mode::Detail, Mode::Pretty, Mode::Access, Mode::Width][(choice >> 1) as usize % 4];
    request.group_bits = (choice >> 3) % 33;
    if let Ok(table) = TraceCounts::read(&MemoryFile::new(input).path(), request) {
        // It has a line for each empty group too, so it ends only when the buffer is full.
        drop(table.write(&mut &mut [0; 1 << 14][..]));
    }
}

pub fn profile(input: &[u8]) {
    read("or1ksim-profile", input, input.len().is_multiple_of(2).then(|| test_file(OR1KSIM_PROGRAM)));
}

pub fn lackey(input: &[u8]) {
    read("lackey", input, input.len().is_multiple_of(2).then(|| test_file(LACKEY_PROGRAM)));
}

pub fn din(input: &[u8]) {
    read("din", input, input.len().is_multiple_of(2).then(|| test_file(LACKEY_PROGRAM)));
}
