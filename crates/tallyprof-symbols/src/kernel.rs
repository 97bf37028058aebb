//! The kernel's functions, as `/proc/kallsyms` lists them.

use std::ops::Range;

use crate::demangle::demangle;
use crate::symbols::owner_name;

/// The list has no sizes, so an address this far past a symbol is in none.
const LONGEST_FUNCTION: u64 = 1 << 18;

/// The symbols of one boot of one kernel.
#[derive(Debug, Default)]
pub struct KernelSymbols {
    text: Vec<u8>,
    /// By address. The rest of each line, for a function; an empty range ends the function before it.
    starts: Vec<(u64, Range<usize>)>,
}

impl KernelSymbols {
    /// A user who may not see addresses reads zeros, and gets no symbols.
    pub fn parse(text: Vec<u8>) -> KernelSymbols {
        let (mut starts, mut start) = (Vec::new(), 0);
        for end in memchr::memchr_iter(b'\n', &text) {
            starts.extend(symbol(&text, std::mem::replace(&mut start, end + 1)..end));
        }
        // Of aliases, the last stays: linkers' marks, such as `_stext`, come first.
        starts.sort_by_key(|(address, name)| (*address, !name.is_empty()));
        KernelSymbols { text, starts }
    }

    /// The address of a symbol of code.
    pub fn address_of(&self, name: &str) -> Option<u64> {
        self.starts
            .iter()
            .find(|(_, line)| self.text[line.clone()] == *name.as_bytes())
            .map(|&(address, _)| address)
    }

    /// The function at an address, and whether a loadable module holds it.
    pub fn find(&self, address: u64) -> Option<(String, bool)> {
        let (start, line) = self.starts[..self.starts.partition_point(|it| it.0 <= address)].last()?;
        let line = String::from_utf8_lossy(&self.text[line.clone()]);
        let mut words = line.split_ascii_whitespace();
        let name = words.next().filter(|_| address - start < LONGEST_FUNCTION)?;
        Some((
            demangle(&name[..owner_name(name.as_bytes()).map_or(name.len(), <[u8]>::len)]),
            words.next().is_some(),
        ))
    }
}

fn symbol(text: &[u8], line: Range<usize>) -> Option<(u64, Range<usize>)> {
    let digits = memchr::memchr(b' ', &text[line.clone()])?;
    let address = u64::from_str_radix(str::from_utf8(&text[line.start..][..digits]).ok()?, 16)
        .ok()
        .filter(|&it| it != 0)?;
    let name = line.start + digits + 3..line.end;
    let is_code = b"tTwW".contains(text.get(line.start + digits + 1)?) && name.start < name.end;
    Some((address, if is_code { name } else { 0..0 }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_function_reaches_to_the_next_symbol() {
        let text = "f000 T _stext\nf000 T first\nf020 t read.cold\nf040 D data\nf010 t second\t[ext4]\n0000 T hidden\nf\nf050 T\n";
        let symbols = KernelSymbols::parse(text.into());
        let names = [0xf00f, 0xf010, 0xf03f, 0xf040, 0].map(|address| symbols.find(address));
        let named = |name: &str, is_in_module| Some((name.to_owned(), is_in_module));
        assert_eq!(names, [named("first", false), named("second", true), named("read", false), None, None]);
        assert_eq!(symbols.address_of("_stext"), Some(0xf000));
    }
}
