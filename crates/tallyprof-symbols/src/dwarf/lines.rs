//! The line table of one unit.

use std::num::NonZeroU32;

use gimli::{IncompleteLineProgram, Result};

use crate::elf::{Elf, SectionReader};
use crate::range_map::RangeMap;

/// Sequences of rows, each sorted by address.
#[derive(Default)]
pub(super) struct LineTable(RangeMap<Vec<LineRow>>);

#[derive(Clone, Copy)]
pub(super) struct LineRow {
    address: u64,
    pub file: u32,
    pub line: Option<NonZeroU32>,
}

impl LineTable {
    pub fn read(
        program: Option<IncompleteLineProgram<SectionReader>>,
        dwarf_file: &Elf,
    ) -> Result<LineTable> {
        let Some(program) = program else { return Ok(LineTable::default()) };
        let mut sequences = Vec::new();
        let mut sequence: Vec<LineRow> = Vec::new();
        let mut rows = program.rows();
        while let Some((_, row)) = rows.next_row()? {
            let address = row.address();
            if row.end_sequence() {
                let range = sequence.first().map_or(address, |first| first.address)..address;
                if dwarf_file.is_live_code(&range) {
                    sequences.push((range, sequence.clone()));
                }
                sequence.clear();
                continue;
            }
            // Of several rows at one address, only the last covers any code.
            sequence.pop_if(|last| last.address == address);
            let line = row.line().and_then(|line| line.try_into().ok());
            sequence.push(LineRow { address, file: row.file_index().try_into().unwrap_or(u32::MAX), line });
        }
        Ok(LineTable(RangeMap::new(sequences)))
    }

    pub fn row_at(&self, address: u64) -> Option<LineRow> {
        let (_, rows) = self.0.holding(address).next()?;
        rows[..rows.partition_point(|row| row.address <= address)].last().copied()
    }
}
