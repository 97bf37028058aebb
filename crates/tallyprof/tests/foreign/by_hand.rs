//! Files for a little-endian 64-bit program, put together from their documented layouts.

/// Addresses in the program of the fixed case, as `nm` lists them.
pub const LEAF: u64 = 0x40_11b6;
pub const HEAVY: u64 = 0x40_11ff;
pub const FIB: u64 = 0x40_12ce;
pub const MAIN: u64 = 0x40_163b;

pub fn words(values: &[u64]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}

pub fn gmon(records: &[Vec<u8>]) -> Vec<u8> {
    [b"gmon\x01\0\0\0".to_vec(), vec![0; 12], records.concat()].concat()
}

pub fn histogram(low: u64, bin_bytes: u64, rate: u32, bins: &[u16]) -> Vec<u8> {
    let mut record = [vec![0], words(&[low, low + bin_bytes * bins.len() as u64])].concat();
    record.extend([bins.len() as u32, rate].map(u32::to_le_bytes).concat());
    record.extend(b"seconds\0\0\0\0\0\0\0\0s");
    record.extend(bins.iter().flat_map(|bin| bin.to_le_bytes()));
    record
}

/// So many samples at one address, at 100 Hz.
pub fn samples(address: u64, count: u16) -> Vec<u8> {
    histogram(address & !1, 2, 100, &[count])
}

pub fn arc(from: u64, to: u64, calls: u32) -> Vec<u8> {
    [vec![1], words(&[from, to]), calls.to_le_bytes().to_vec()].concat()
}

pub fn blocks(pairs: &[[u64; 2]]) -> Vec<u8> {
    [vec![2], (pairs.len() as u32).to_le_bytes().to_vec(), words(pairs.as_flattened())].concat()
}

/// 700 s and 2^32 + 5 calls of `leaf`, each more than its field can hold.
pub fn overflowing_gmon() -> Vec<u8> {
    gmon(&[samples(LEAF, u16::MAX), samples(LEAF, 4465), arc(MAIN, LEAF, u32::MAX), arc(MAIN, LEAF, 6)])
}

fn varint(mut value: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    while value > 127 {
        bytes.push(value as u8 | 128);
        value >>= 7;
    }
    [bytes, vec![value as u8]].concat()
}

/// Protobuf fields that hold numbers, by tag.
pub fn numbers(fields: &[(u64, u64)]) -> Vec<u8> {
    fields.iter().flat_map(|&(tag, value)| [varint(tag << 3), varint(value)].concat()).collect()
}

pub fn message(tag: u64, body: &[u8]) -> Vec<u8> {
    [varint(tag << 3 | 2), varint(body.len() as u64), body.to_vec()].concat()
}

/// In `prog`, `main` calls `work`, into which `step` is inlined. The values are 3 there and 1 in `main`.
pub fn pprof(name: &str, unit: &str, more: &[u8]) -> Vec<u8> {
    let texts = ["", name, unit, "/bin/prog", "main", "_Z4worki", "step", "src/a.cc", "cpu", "microseconds"];
    let line = |function, line| message(4, &numbers(&[(1, function), (2, line)]));
    let function = |id| message(5, &numbers(&[(1, id), (2, id + 3), (4, 7)]));
    let fields = [
        message(1, &numbers(&[(1, 1), (2, 2)])),
        message(2, &numbers(&[(1, 20), (1, 10), (2, 3)])),
        message(2, &[message(1, &[10]), message(2, &[1])].concat()),
        message(3, &numbers(&[(1, 1), (5, 3)])),
        message(4, &[numbers(&[(1, 10), (2, 1)]), line(1, 5)].concat()),
        message(4, &[numbers(&[(1, 20), (2, 1)]), line(3, 30), line(2, 12)].concat()),
        (1..=3).flat_map(function).collect(),
        message(11, &numbers(&[(1, 8), (2, 9)])),
        numbers(&[(12, 250)]),
        texts.iter().flat_map(|text| message(6, text.as_bytes())).collect(),
    ];
    [&fields.concat(), more].concat()
}

/// A kind of event, and its number within the kind.
pub const CPU_CLOCK: [u64; 2] = [1, 0];
pub const CYCLES: [u64; 2] = [0, 0];
pub const CACHE_MISSES: [u64; 2] = [0, 3];
const USER_MODE: u64 = 2;

pub fn perf_record(kind: u64, body: &[u8]) -> Vec<u8> {
    [words(&[kind | USER_MODE << 32 | (body.len() as u64 + 8) << 48]), body.to_vec()].concat()
}

/// Of process 7. The chain is innermost first.
pub fn perf_sample(thread: u64, period: u64, chain: &[u64]) -> Vec<u8> {
    let start = [chain[0], 7 | thread << 32, period, chain.len() as u64 + 1, -512i64 as u64];
    perf_record(9, &[words(&start), words(chain)].concat())
}

/// A perf.data at 1,000 Hz in which process 7 has mapped the code of the fixed case from `path`.
pub fn perf_data(event: [u64; 2], path: &str, is_pipe: bool, records: &[Vec<u8>]) -> Vec<u8> {
    let (ip_thread_chain_period, by_frequency) = (1 | 2 | 32 | 256, 1 << 10);
    let attributes =
        words(&[event[0] | 64 << 32, event[1], 1000, ip_thread_chain_period, 0, by_frequency, 0, 0]);
    let mut map = [words(&[7 | 7 << 32, 0x40_1000, 0x1000, 0x1000]), path.into()].concat();
    map.resize((map.len() + 1).next_multiple_of(8), 0);
    let data = [perf_record(1, &map), records.concat()].concat();
    let start = match is_pipe {
        true => [words(&[16]), perf_record(64, &attributes)].concat(),
        false => {
            [words(&[104, 80, 104, 80, 184, data.len() as u64, 0, 0, 0, 0, 0, 0]), attributes, vec![0; 16]]
                .concat()
        }
    };
    [b"PERFILE2".to_vec(), start, data].concat()
}
