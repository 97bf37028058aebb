//! Gzipped traces whose writer was stopped, and traces that only seem gzipped.

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;

use super::{buckets, records, statistic, with_trace};
use crate::harness::{Folder, Report};

/// All of `bytes` can be expanded, but the stream has no end.
fn unfinished(bytes: &[u8]) -> Folder {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.flush().unwrap();
    with_trace(encoder.get_ref().clone())
}

#[test]
fn the_whole_records_before_a_cut_are_kept() {
    // The cut comes within the bytes that tell the format, and far after them.
    for count in [20, 100_000] {
        let binary = records(std::iter::repeat_n((0x100, 0x24), count));
        let traces = [
            [binary.as_slice(), &binary[..3]].concat(),
            // These last lines parse, and are as long as the others.
            ("I  00000100,4\n".repeat(count) + "I  00000200,1").into_bytes(),
            ("2 100\n".repeat(count) + "2 200").into_bytes(),
        ];
        for bytes in traces {
            let trace = unfinished(&bytes);
            let view = trace.trace_view("memory");
            assert_eq!(buckets(&view), [(0x100, [0, 0, count as u64])]);
            assert!(view.warnings().contains("the gzip data is cut short"));
            assert_eq!(statistic(&trace, "trace_records_cut"), Some(1));
        }
    }
}

#[test]
fn a_first_address_that_looks_like_gzip_is_an_address() {
    // Its last byte would be gzip's flags.
    for first in [0x0008_8b1f, 0x0408_8b1f, 0x0808_8b1f, 0xf008_8b1f] {
        for fetches in [2, 10_000] {
            let bytes = records([(first, 0x09)].into_iter().chain((0..fetches).map(|it| (it % 2 * 4, 0x24))));
            let half = u64::from(fetches / 2);
            let expected = [(0, [0, 0, half]), (4, [0, 0, half]), (first.into(), [1, 0, 0])];
            for trace in [with_trace(&bytes), unfinished(&bytes)] {
                assert_eq!(buckets(&trace.trace_view("memory")), expected);
                assert_eq!(buckets(&trace.trace_view("memory --input-format or1ksim-le")), expected);
            }
        }
    }
}

#[test]
fn gzip_whose_own_bytes_look_like_records_is_expanded() {
    // Without compression, 15 bytes come before the data, so its sixth bytes stand where types do.
    let mut encoder = GzEncoder::new(Vec::new(), Compression::none());
    encoder.write_all(&[0, 1, 0, 0, 0x24, 0x24, 0, 0].repeat(100)).unwrap();
    assert_eq!(buckets(&with_trace(encoder.finish().unwrap()).trace_view("memory")), [(0x100, [0, 0, 100])]);
}

#[test]
fn a_wrong_checksum_is_an_error() {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all("2 100\n".repeat(100_000).as_bytes()).unwrap();
    let mut bytes = encoder.finish().unwrap();
    let checksum = bytes.len() - 8;
    bytes[checksum] ^= 1;
    with_trace(bytes).assert_refused("tallyprof report trace", &["the gzip data is damaged"]);
}
