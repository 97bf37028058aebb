//! Reads the call sites of a function's table in `.gcc_except_table`, as C++, Rust and C's cleanups use it.

use std::ops::Range;

use gimli::{DwEhPe, EndianSlice, LittleEndian, Reader, constants};

type Bytes<'a> = EndianSlice<'a, LittleEndian>;

fn number(bytes: &mut Bytes<'_>, encoding: DwEhPe) -> Option<u64> {
    match encoding.format() {
        constants::DW_EH_PE_uleb128 => bytes.read_uleb128(),
        constants::DW_EH_PE_udata4 => bytes.read_u32().map(u64::from),
        constants::DW_EH_PE_sdata4 => bytes.read_i32().map(|it| i64::from(it).cast_unsigned()),
        constants::DW_EH_PE_absptr | constants::DW_EH_PE_udata8 | constants::DW_EH_PE_sdata8 => {
            bytes.read_u64()
        }
        _ => return None,
    }
    .ok()
}

/// `table` lies at `address`. `None` if it is of another form.
pub(crate) fn landing_pads(table: &[u8], address: u64, function: &Range<u64>) -> Option<Vec<u64>> {
    let bytes = &mut Bytes::new(table, LittleEndian);
    let encoding = |bytes: &mut Bytes<'_>| bytes.read_u8().ok().map(DwEhPe);
    let base = match encoding(bytes)? {
        constants::DW_EH_PE_omit => function.start,
        it if it.application() == constants::DW_EH_PE_pcrel => (address + 1).wrapping_add(number(bytes, it)?),
        it => number(bytes, it)?,
    };
    if !encoding(bytes)?.is_absent() {
        bytes.read_uleb128().ok()?;
    }
    let (of_sites, length) = (encoding(bytes)?, bytes.read_uleb128().ok()?);
    let (sites, mut pads) = (&mut bytes.split(usize::try_from(length).ok()?).ok()?, Vec::new());
    while !sites.is_empty() {
        let [start, length, pad] = [0; 3].map(|_| number(sites, of_sites));
        // The table of a function in several sections runs on into that of its next section.
        if start?.checked_add(length?)? > function.end - function.start {
            break;
        }
        sites.read_uleb128().ok()?;
        pads.extend(pad.filter(|&pad| pad != 0).map(|pad| base.wrapping_add(pad)));
    }
    pads.dedup();
    Some(pads)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pads_count_from_the_function_and_a_cut_table_is_refused() {
        // No base, no types, and three call sites in ULEB128, of which the second has no pad.
        let table = [0xff, 0xff, 1, 13, 4, 5, 0x20, 0, 9, 5, 0, 0, 14, 5, 0x81, 1, 1];
        assert_eq!(landing_pads(&table, 0x9000, &(0x1000..0x1100)), Some(vec![0x1020, 0x1081]));
        assert!((0..table.len()).all(|cut| landing_pads(&table[..cut], 0x9000, &(0x1000..0x1100)).is_none()));
    }
}
