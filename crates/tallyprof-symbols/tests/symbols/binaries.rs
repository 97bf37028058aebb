//! Builds the test programs, and asks other tools about them.

use tallyprof_symbols::Binary;

use crate::folder::Folder;

pub const SHAPES: &str = "shapes.c left/util.c right/util.c";

impl Folder {
    /// With `app` built from the shapes program by `compiler`, which may include flags.
    pub fn shapes(compiler: &str) -> Folder {
        Folder::build(&format!("{compiler} -O2 {SHAPES} -o app"))
    }

    pub fn open(&self, name: &str) -> Binary {
        Binary::open(&self.path(name)).unwrap()
    }

    /// By `nm`.
    pub fn address(&self, file: &str, symbol: &str) -> u64 {
        let listing = self.run(&format!("nm {file}"));
        let line = listing.lines().find(|line| line.ends_with(&format!(" {symbol}")));
        hex(line.unwrap_or_else(|| panic!("{file} lacks {symbol}")).split(' ').next().unwrap())
    }

    /// Checks all that DWARF should tell about the inlined code in `outer`.
    pub fn assert_full_frames(&self, binary: &Binary, in_inner: u64) {
        let place = |file: &str, mark: &str| {
            let source = self.read(file);
            let index = source.lines().position(|line| line.contains(&format!("mark: {mark}"))).unwrap();
            let path = Some(self.path(file).display().to_string());
            (mark.to_owned(), path.clone(), file.to_owned(), path, Some(index as u32 + 1))
        };
        let frames = binary.frames_at(in_inner);
        assert!(frames[0].inlined.is_none());
        let found = frames.into_iter().map(|frame| {
            let function =
                frame.inlined.unwrap_or_else(|| binary.function(binary.entry_at(in_inner).unwrap()));
            (function.name, function.path, function.file_key, frame.path, frame.line)
        });
        let expected = [place("shapes.c", "outer"), place("shapes.h", "middle"), place("shapes.h", "inner")];
        assert_eq!(found.collect::<Vec<_>>(), expected);
        assert_eq!(binary.problems(), [""; 0]);
    }
}

pub fn hex(text: &str) -> u64 {
    u64::from_str_radix(text, 16).unwrap()
}

pub fn name_at(binary: &Binary, address: u64) -> String {
    binary.entry_at(address).map_or("?".into(), |entry| binary.function(entry).name)
}

pub fn names(binary: &Binary, entries: Vec<u64>) -> Vec<String> {
    let mut names: Vec<_> = entries.into_iter().map(|entry| binary.function(entry).name).collect();
    names.sort();
    names
}

pub fn assert_one_problem(binary: &Binary, words: &str) {
    let problems = binary.problems();
    assert!(matches!(&problems[..], [problem] if problem.contains(words)), "{problems:?}");
}
