//! Damaged files get an error that names the place, and never a panic.

use std::fs;
use std::sync::LazyLock;

use proptest::prelude::*;
use proptest::sample::Index;
use tallyprof_formats::gprof::Command;
use tallyprof_formats::{Export, ExportOptions, Format, Options};

use super::by_hand::{
    CPU_CLOCK, LEAF, MAIN, arc, blocks, gmon, message, perf_data, perf_record, pprof, samples,
};
use super::support::{FIXED_CASE, corpus, gzipped};
use crate::harness::{Folder, seeded};

/// Each with its format.
static SOUND: LazyLock<Vec<(&str, Vec<u8>)>> = LazyLock::new(|| {
    let perf = |is_pipe| perf_data(CPU_CLOCK, "/gone/prog", is_pipe, &super::perf::samples());
    vec![
        ("gmon", gmon(&[samples(LEAF, 9), arc(MAIN, LEAF, 2), arc(LEAF, MAIN, 1), blocks(&[[LEAF, 1]])])),
        ("gmon", fs::read(corpus("x86_64-bsd43", "gmon.out")).unwrap()),
        ("gmon", fs::read(corpus("x86_64-bsd44", "gmon.out")).unwrap()),
        ("pprof", pprof("cpu", "nanoseconds", &[])),
        ("pprof", pprof("calls", "count", &[])),
        ("perf", perf(false)),
        ("perf", perf(true)),
        ("folded", b"main;parse 30\nmain;print 1.5\n".to_vec()),
        ("folded", gzipped(b"main;parse 30\nmain;print 10\n")),
    ]
});

#[track_caller]
fn refused(bytes: &[u8], message: &str) {
    let folder = Folder::with(&[("bad", bytes)]);
    folder.says(
        &format!("tallyprof report bad --exe \"$TESTS\"/foreign/corpus/{FIXED_CASE}/prog"),
        1,
        &format!("bad: {message}"),
    );
}

#[test]
fn a_cut_file_is_refused() {
    let cut = |kind: usize, bytes: usize| &SOUND[kind].1[..SOUND[kind].1.len() - bytes];
    refused(cut(0, 22), "byte 84: the file is cut short in this record");
    refused(cut(2, 5), "byte 3440: the file is cut short in this record");
    refused(cut(3, 3), "byte 159: the file is cut short");
    refused(cut(3, 14), "it refers to text 9, which it does not hold");
    refused(cut(5, 8), "byte 184: a section needs 200 bytes, but the file is cut short");
    refused(cut(6, 8), "byte 216: a record needs 72 bytes, but the file is cut short");
}

#[test]
fn an_unknown_record_is_refused() {
    refused(&gmon(&[samples(LEAF, 1), vec![7]]), "byte 63: a record has the unknown tag 7");
    refused(
        &perf_data(CPU_CLOCK, "/a", true, &[perf_record(999, &[])]),
        "byte 136: a record has the unknown kind 999",
    );
    let folder = Folder::with(&[("bad", &pprof("cpu", "nanoseconds", &[0x0f]))]);
    folder.says("tallyprof report bad --input-format pprof", 1, "bad: byte 173: this is no protobuf field");
}

#[test]
fn a_length_past_the_end_is_refused() {
    let with = |kind: usize, at: usize| {
        let mut bytes = SOUND[kind].1.clone();
        bytes[at..at + 4].fill(0xfe);
        bytes
    };
    refused(&with(0, 37), "byte 20: a histogram of 4278124286 bins needs 8556248572 bytes");
    refused(&with(0, 106), "byte 105: a record of 4278124286 basic blocks needs");
    refused(&with(2, 16), "byte 0: a histogram of");
    refused(&with(5, 52), "byte 184: a section needs");
    refused(&with(5, 180), "byte 0: a section needs");
    let mut mapping = perf_record(10, &[21; 72]);
    mapping[5] = 0x40;
    refused(&perf_data(CPU_CLOCK, "/a", true, &[mapping]), "byte 136: a mapping's build ID is too long");
    refused(&pprof("cpu", "nanoseconds", b"\x32\xff\xff\xff\xff\xff\x7f"), "byte 173: the file is cut short");
}

#[test]
fn a_file_that_expands_without_end_is_refused() {
    let mut endless_histogram = gmon(&[samples(LEAF, 1)]);
    endless_histogram[37..41].fill(0xff);
    for (start, filler) in [
        (endless_histogram, vec![0]),
        (SOUND[3].1.clone(), message(6, b"")),
        (SOUND[6].1.clone(), perf_record(68, &[])),
        (SOUND[7].1.clone(), b"\n".to_vec()),
    ] {
        // Gzip members follow each other, so this holds 8 GiB.
        let member = gzipped(&filler.repeat((1 << 20) / filler.len()));
        let folder = Folder::with(&[("bomb", &[gzipped(&start), member.repeat(8192)].concat())]);
        let command = format!("tallyprof report bomb --exe \"$TESTS\"/foreign/corpus/{FIXED_CASE}/prog");
        folder.says(&command, 1, "may never end");
    }
}

proptest! {
    #![proptest_config(seeded(1500))]

    #[test]
    fn no_damage_makes_anything_panic(
        kind: Index,
        changes in prop::collection::vec((any::<Index>(), prop_oneof![any::<u8>(), Just(0), Just(0xff)], 1..9usize), 0..4),
        cut in prop::option::weighted(0.2, any::<Index>()),
    ) {
        let (format, mut bytes) = kind.get(&SOUND).clone();
        for &(place, byte, count) in &changes {
            // Headers are where most can go wrong.
            let start = place.index(bytes.len().min(400));
            bytes[start..].iter_mut().take(count).for_each(|it| *it = byte);
        }
        bytes.truncate(cut.map_or(usize::MAX, |cut| cut.index(bytes.len())));
        let (folder, program) = (Folder::with(&[("file", &bytes)]), corpus(FIXED_CASE, "prog"));
        let mut options = Options::default();
        (options.search.exe, options.format) = (Some(program.clone()), Format::ALL.iter().copied().find(|it| it.name == format));
        match tallyprof_formats::merge(&[folder.path("file")], &options) {
            Ok(profile) => {
                let (figures, mut options) = (profile.into_figures(), ExportOptions::default());
                options.exe = Some(&program);
                Export::ALL.iter().for_each(|export| drop(export.write(&figures, &options)));
            }
            Err(error) => {
                prop_assert!(!changes.is_empty() || cut.is_some(), "{error}");
                prop_assert!(error.to_string().contains("/file: ") && error.to_string().contains("; "), "{error}");
            }
        }
        let Ok(Command::Run(request)) = Command::parse([program.into(), folder.path("file").into()]) else { panic!() };
        drop(request.run());
    }
}
