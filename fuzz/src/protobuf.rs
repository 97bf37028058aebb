//! Mutates a protobuf message field by field, and keeps the lengths around the change true.
//!
//! Changing bytes alone seldom makes a nested number longer, so it never reaches the largest ones.

use fastrand::Rng;

const VARINT: u64 = 0;
const LENGTH_DELIMITED: u64 = 2;
/// Those of our widest integers.
const BYTES_OF_NUMBERS: [usize; 5] = [7, 8, 9, 16, 24];

#[derive(Clone)]
struct Field {
    key: u64,
    /// Without its length.
    value: Vec<u8>,
}

fn take_varint(bytes: &mut &[u8]) -> Option<u64> {
    let varint = bytes.split_off(..=bytes.iter().take(10).position(|byte| byte & 0x80 == 0)?)?;
    Some(varint.iter().rev().fold(0, |number, byte| number << 7 | u64::from(byte & 0x7f)))
}

fn varint(number: u64) -> Vec<u8> {
    match number {
        ..0x80 => vec![number as u8],
        _ => [vec![number as u8 | 0x80], varint(number >> 7)].concat(),
    }
}

fn parse(mut bytes: &[u8]) -> Option<Vec<Field>> {
    let mut fields = Vec::new();
    while !bytes.is_empty() {
        let (key, number) = (take_varint(&mut bytes)?, take_varint(&mut bytes)?);
        let value = match key & 7 {
            VARINT => varint(number),
            LENGTH_DELIMITED => bytes.split_off(..number.try_into().ok()?)?.to_vec(),
            _ => return None,
        };
        fields.push(Field { key, value });
    }
    Some(fields)
}

fn any_number(random: &mut Rng) -> Vec<u8> {
    let choices =
        [random.u64(..4), random.u64(..200), u64::MAX, u64::MAX >> 1, 1 << 63, 1 << random.u32(..64)];
    varint(choices[random.usize(..choices.len())])
}

/// A wide integer, or a packed list with one number changed.
fn any_bytes(mut old: &[u8], random: &mut Rng) -> Vec<u8> {
    let mut numbers: Vec<_> = std::iter::from_fn(|| take_varint(&mut old).map(varint)).collect();
    if numbers.is_empty() || random.bool() {
        return vec![0xff; BYTES_OF_NUMBERS[random.usize(..BYTES_OF_NUMBERS.len())]];
    }
    let place = random.usize(..numbers.len());
    numbers[place] = any_number(random);
    numbers.concat()
}

/// `None` if it is no message.
fn mutated(message: &[u8], random: &mut Rng) -> Option<Vec<u8>> {
    let mut fields = parse(message).filter(|fields| !fields.is_empty())?;
    // By number first, so that a long list does not take all the changes.
    let mut keys: Vec<_> = fields.iter().map(|field| field.key).collect();
    keys.dedup();
    let key = random.choice(keys)?;
    let place = random.choice(Vec::from_iter((0..fields.len()).filter(|&it| fields[it].key == key)))?;
    let Field { value, .. } = fields[place].clone();
    match random.u8(..16) {
        0 => drop(fields.remove(place)),
        1 => fields.push(Field { key, value }),
        2 => fields.push(Field { key: random.u64(1..24) << 3 | key & 7, value }),
        3 => fields.push(Field { key: random.u64(1..24) << 3 | VARINT, value: any_number(random) }),
        _ if key & 7 == VARINT => fields[place].value = any_number(random),
        _ => fields[place].value = mutated(&value, random).unwrap_or_else(|| any_bytes(&value, random)),
    }
    let encoded = |Field { key, value }| {
        let length = if key & 7 == VARINT { Vec::new() } else { varint(Vec::len(&value) as u64) };
        [varint(key), length, value].concat()
    };
    Some(fields.into_iter().flat_map(encoded).collect())
}

/// For `fuzz_mutator!`. Leaves one change in three to libFuzzer.
pub fn mutate_message(buffer: &mut [u8], size: usize, most: usize, seed: u32) -> usize {
    let mut random = Rng::with_seed(seed.into());
    let message = (random.u8(..3) > 0).then(|| mutated(&buffer[..size], &mut random)).flatten();
    match message.filter(|message| message.len() <= most) {
        Some(message) => {
            buffer[..message.len()].copy_from_slice(&message);
            message.len()
        }
        None => libfuzzer_sys::fuzzer_mutate(buffer, size, most),
    }
}
