//! Random traces in every format, against plain counting; and damaged ones.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::fs;

use proptest::prelude::*;
use tallyprof_formats::{Format, Options};
use tallyprof_profile::metrics::{FETCHES, READS, WRITES};
use tallyprof_profile::{Direction, Figures};

use super::{SAMPLES, records, sample, with_trace};
use crate::harness::seeded;

/// Read, write or fetch; address; log of the width.
type Access = (usize, u64, u32);

fn read(bytes: &[u8], format: &str, exe: Option<&str>) -> Result<Figures, String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();
    let mut options = Options::default();
    options.format = Format::ALL.iter().copied().find(|it| it.name == format);
    options.search.exe = exe.map(|exe| format!("{SAMPLES}/{exe}").into());
    let profile =
        tallyprof_formats::merge(&[file.path().into()], &options).map_err(|error| error.to_string())?;
    Ok(profile.into_figures())
}

fn written(accesses: &[Access], format: &str) -> Vec<u8> {
    let mut text = String::new();
    for &(kind, address, width) in accesses {
        match format {
            "lackey" => writeln!(text, "{}{address:08x},{}", [" L ", " S ", "I  "][kind], 1 << width),
            _ => writeln!(text, "{} {address:x} {:x}", ["r", "w", "i"][kind], 1 << width),
        }
        .unwrap();
    }
    let record = |&(kind, address, width): &Access| {
        (address as u32, if kind == 2 { 0x24 } else { 1 << kind | 8 << width })
    };
    if format == "or1ksim-le" { records(accesses.iter().map(record)) } else { text.into_bytes() }
}

fn accesses() -> impl Strategy<Value = Vec<Access>> {
    // Few enough addresses to repeat, and far enough apart to share the reader's slots.
    let near = (0..8u64, 0..8u64).prop_map(|(high, low)| high << 56 | high << 16 | low);
    let address = prop_oneof![near, 0x2000..0x2200u64, any::<u64>(), Just(u64::MAX)];
    prop::collection::vec((0..3usize, address, 0..3u32), 1..3000)
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn every_format_gives_the_counts_that_were_written(accesses in accesses()) {
        for (format, mask) in [("lackey", u64::MAX), ("din", u64::MAX), ("or1ksim-le", u32::MAX.into())] {
            let mut expected = BTreeMap::<u64, [u64; 4]>::new();
            for &(kind, address, width) in &accesses {
                let counts = expected.entry(address & mask).or_default();
                counts[kind] += 1;
                counts[3] += if kind == 1 { 1 << width } else { 0 };
            }
            let figures = read(&written(&accesses, format), format, Some("or1ksim/prog.elf")).unwrap();
            let found = figures.regions().flat_map(|(_, heat)| heat.grouped(0)).map(|(address, it)| {
                (address, [it.count(Direction::Read), it.count(Direction::Write), it.fetches(), it.bytes(Direction::Write)])
            });
            prop_assert_eq!(found.collect::<BTreeMap<_, _>>(), expected);

            // `mix` lies at these addresses, and a data access is the last fetch's.
            let (mut in_mix, mut is_running) = ([0; 3], false);
            for &(kind, address, _) in &accesses {
                is_running = if kind == 2 { (0x208c..0x209c).contains(&(address & mask)) } else { is_running };
                in_mix[kind] += u128::from(is_running);
            }
            let mix = figures.functions().find(|function| function.name() == "mix");
            let count = |metric| mix.map_or(0, |mix| figures.metric(metric).unwrap().over_runs(mix).self_cost.unwrap().sum());
            prop_assert_eq!([&*READS, &WRITES, &FETCHES].map(count), in_mix);
        }
    }

    #[test]
    fn damage_gives_a_profile_or_an_error_with_a_remedy(
        changes in prop::collection::vec((0..2000usize, any::<u8>()), 0..40),
        length in 0..2000usize,
    ) {
        for file in ["lackey/lackey.trace", "or1ksim/sim.mprofile", "or1ksim/sim.profile"] {
            let mut bytes = sample(file);
            changes.iter().for_each(|&(at, byte)| bytes[at] = byte);
            for format in ["by content", "lackey", "din", "or1ksim", "or1ksim-profile"] {
                match read(&bytes[..length], format, None) {
                    Ok(figures) => prop_assert_eq!(figures.runs(), 1),
                    Err(error) => prop_assert!(error.contains("; "), "{}", error),
                }
            }
        }
    }
}

#[test]
fn lines_across_the_ends_of_chunks_and_endless_ones_are_read() {
    let accesses: Vec<_> =
        (0..100_000).map(|index| (index as usize % 3, index << (index % 40), index as u32 % 6)).collect();
    for format in ["lackey", "din"] {
        let bytes =
            [written(&accesses, format), vec![b'x'; 3 << 20], b"\n".to_vec(), written(&accesses, format)];
        let figures = read(&bytes.concat(), format, None).unwrap();
        let total = figures.regions().next().unwrap().1.total();
        let written_bytes: u64 = accesses.iter().filter(|it| it.0 == 1).map(|it| 2 << it.2).sum();
        assert_eq!((total.total(), total.bytes(Direction::Write)), (200_000, written_bytes));
        assert!(figures.warnings()[0].contains("(line 100001)"));
    }
}

#[test]
fn memory_does_not_follow_the_length_of_a_trace() {
    // 200 MB pass through a process that may take 80 MB.
    let trace = with_trace(records((0..1 << 17).map(|index| (index * 4, 0x24))));
    let pipe = "for i in $(seq 200); do cat trace; done | (ulimit -d 81920; tallyprof";
    let table = trace.run(&format!("{pipe} mprofile -m a -g 20 -f -)"));
    assert!(table.ends_with(&format!(" {}\n", 200 << 17)), "{table}");
    let report = trace.run(&format!("{pipe} report - --view memory --group-bits 20 --format csv)"));
    assert!(report.contains(&format!(",{},", 200 << 17)), "{report}");
}

#[test]
fn scattered_accesses_of_several_batches_are_each_counted_once() {
    // An odd factor visits each of these words once, so every 64 KiB has 16,384 reads.
    let scattered = (0..1 << 20).map(|index: u32| (index.wrapping_mul(0x9e37_79b9) % (1 << 20) * 4, 0x21));
    let figures = read(&records(scattered), "or1ksim-le", None).unwrap();
    let buckets = figures.regions().next().unwrap().1.grouped(16);
    assert_eq!(buckets.values().map(|it| it.count(Direction::Read)).collect::<Vec<_>>(), [16_384; 64]);
}
