//! `tallyprof mprofile`, against the output of or1ksim's own.

use std::fs;

use super::{SAMPLES, from_big_endian_host, hex, records, sample, sample_text, with_trace};
use crate::harness::Outcome;

const DATA: &str = "or1ksim/expected/mprofile.detail.g4.data.txt";

#[test]
fn every_expected_output_is_matched_byte_for_byte() {
    let little = sample("or1ksim/sim.mprofile");
    let traces = [with_trace(from_big_endian_host(little.clone())), with_trace(little)];
    let mut checked = 0;
    for entry in fs::read_dir(format!("{SAMPLES}/or1ksim/expected")).unwrap().map(Result::unwrap) {
        let (name, expected) =
            (entry.file_name().into_string().unwrap(), fs::read_to_string(entry.path()).unwrap());
        let ["mprofile", mode, bits, ..] = name.split('.').collect::<Vec<_>>()[..] else { continue };
        let header: Vec<_> = expected.split([' ', ';']).collect();
        let (from, to) = (hex(header[2]), hex(header[7]));
        for trace in &traces {
            let stdout = trace.run(&format!("tallyprof mprofile -m {mode} -{bits} -f trace {from} {to}"));
            assert_eq!(stdout, expected, "{name}");
        }
        checked += 1;
    }
    assert_eq!(checked, 24);
}

#[test]
fn defaults_hex_long_flags_and_any_spelling_of_a_mode_work() {
    let trace = with_trace(sample("or1ksim/sim.mprofile"));
    for script in [
        "cp trace sim.mprofile; tallyprof mprofile -g 4 0x10000 0X104FF",
        "tallyprof mprofile --mode=detailed --group=4 --filename=trace 65536 0x104ff",
        "gzip < trace | tallyprof mprofile -m D -g 4 -f - 0x10000 0x104ff",
    ] {
        let Outcome { stdout, stderr, .. } = trace.exits(script, 0);
        assert_eq!((stdout, stderr), (sample_text(DATA), String::new()));
    }
    let width = trace.run("tallyprof mprofile -m W -g 4 -f trace 0x10000 0x104ff");
    assert_eq!(width, sample_text("or1ksim/expected/mprofile.width.g4.data.txt"));
    let whole = trace.run("tallyprof mprofile -m a -g 8 -f trace");
    assert!(whole.starts_with("start = 00000100 (00000100); end = 000207ff;"), "{whole}");
    let data_only = trace.run("tallyprof mprofile -m w -g 8 --data-only -f trace 0x2000 0x20ff");
    assert!(data_only.ends_with("00002000:            B            H            W\n"), "{data_only}");
}

#[test]
fn the_top_of_the_address_space_and_one_bucket_for_all_work() {
    let trace = with_trace(records([(0, 0x24), (4, 0x24), (u32::MAX, 0x09), (u32::MAX, 0x0a)]));
    let lines =
        |arguments: &str| trace.run(&format!("tallyprof mprofile -m a -f trace {arguments} | tail -n +2"));
    assert_eq!(lines("0xfffffffe 4294967295"), "fffffffe:          0\nffffffff:          2\n");
    assert_eq!(lines("-g 31"), "00000000:          2\n80000000:          2\n");
    assert_eq!(lines("-g 32 0 0xffffffff"), "00000000:          4\n");
}

#[test]
fn buckets_never_coarsen() {
    let trace = with_trace(records((0..300_000).map(|index| (index * 7 % 150_000, 0x09))));
    let stdout = trace.run("tallyprof mprofile -m a -f trace --byte-order little");
    let expected = (0..150_000).map(|address| format!("{address:08x}:          2"));
    assert!(stdout.lines().skip(1).eq(expected));
}

#[test]
fn what_the_original_passes_over_is_said() {
    let trace = with_trace(sample("or1ksim/sim.mprofile"));
    let Outcome { stdout, stderr, .. } =
        trace.exits("(cat trace; printf abc) | tallyprof mprofile -g 4 -f - 0x10000 0x104ff", 0);
    assert!(stdout == sample_text(DATA) && stderr.contains("cut after 3 of 8 bytes"), "{stderr}");
    let Outcome { stdout, stderr, .. } =
        trace.exits("tallyprof mprofile -m a -g 4 -f trace 0x10008 0x1000f", 0);
    assert!(
        stdout.ends_with("00010000:         16\n") && stderr.contains("only part of a bucket"),
        "{stderr}"
    );

    trace.assert_refused("tallyprof mprofile -f /dev/null 0 9", &["no whole record"]);
    trace.assert_refused("tallyprof mprofile 0 9", &["there is no sim.mprofile"]);
    trace.assert_refused(
        "tallyprof mprofile -f $TESTS/traces/samples/lackey/lackey.trace 0 9",
        &["lackey.trace", "format lackey"],
    );
    trace.assert_refused(
        "tallyprof mprofile -f $TESTS/traces/samples/or1ksim/sim.profile 0 9",
        &["format or1ksim-profile"],
    );
    trace.assert_refused(
        "tallyprof mprofile -f $TESTS/traces/samples/or1ksim/prog.elf 0 9",
        &["prog.elf", "byte 4"],
    );
    trace.assert_refused(
        "(cat trace; printf 12345678) | tallyprof mprofile -f - 0 9",
        &["byte 114164", "0x35"],
    );
    for usage in ["9 0", "-g 33", "-m bars", "0 0x100000000", "5", "0 1e3"] {
        trace.exits(&format!("tallyprof mprofile -f trace {usage}"), 2);
    }
}
