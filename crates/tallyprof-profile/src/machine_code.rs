//! The instructions of one function, kept so that they can be shown where its binary is gone.

/// A function's code. Addresses are those that its module's file states.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct MachineCode {
    /// ELF's number for the CPU.
    pub machine: u32,
    /// The unbroken parts of the function, each with its first address.
    pub pieces: Vec<(u64, Box<[u8]>)>,
    /// The source files that `lines` refer to.
    pub files: Vec<String>,
    /// In order, each address at which another line begins: a position in `files`, and the line, or 0 for none.
    pub lines: Vec<(u64, (u32, u32))>,
    /// In order, the names of the addresses outside it that it calls or jumps to.
    pub targets: Vec<(u64, String)>,
}

impl MachineCode {
    /// The file and the line of an instruction.
    pub fn line_at(&self, address: u64) -> Option<(&str, u32)> {
        let &(_, (file, line)) = self.lines[..self.lines.partition_point(|it| it.0 <= address)].last()?;
        Some((self.files.get(file as usize).filter(|_| line > 0)?, line))
    }

    /// The name of an address outside it.
    pub fn target(&self, address: u64) -> Option<&str> {
        Some(&self.targets[self.targets.binary_search_by_key(&address, |it| it.0).ok()?].1)
    }

    /// The number of its bytes.
    pub fn size(&self) -> usize {
        self.pieces.iter().map(|(_, bytes)| bytes.len()).sum()
    }
}
