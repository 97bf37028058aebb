//! Finds and reads the source files that a profile names.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};
use std::sync::LazyLock;
use std::time::SystemTime;

const LARGEST_MIB: u64 = 64;
const TAB_STOP: usize = 4;

pub(crate) struct Source {
    /// Where it was found.
    pub path: PathBuf,
    pub modified: Option<SystemTime>,
    lines: Vec<String>,
}

impl Source {
    /// Where the file that was recorded as `recorded` is to be read from: one of `folders`, if it is there.
    pub fn find(recorded: &str, folders: &[PathBuf]) -> PathBuf {
        moved(Path::new(recorded), folders).or_else(|| in_rustup(recorded)).unwrap_or_else(|| recorded.into())
    }

    pub fn read(recorded: &str, folders: &[PathBuf]) -> io::Result<Source> {
        let path = Source::find(recorded, folders);
        // A profile can name any path, and opening a pipe or a device may never return.
        let metadata = fs::metadata(&path)?;
        if !metadata.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        if metadata.len() > LARGEST_MIB << 20 {
            return Err(io::Error::other(format!("it is larger than {LARGEST_MIB} MiB")));
        }
        let mut bytes = Vec::new();
        File::open(&path)?.take(metadata.len()).read_to_end(&mut bytes)?;
        let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
        // Compilers count a lone carriage return as the end of a line too.
        let lines = text.replace("\r\n", "\n").split_terminator(['\n', '\r']).map(str::to_owned).collect();
        Ok(Source { path, modified: metadata.modified().ok(), lines })
    }

    pub fn line_count(&self) -> u32 {
        self.lines.len() as u32
    }

    /// Line `number`, from 1 to [`Source::line_count`], with its tabs expanded.
    pub fn line(&self, number: u32) -> String {
        let mut text = String::new();
        let mut column = 0;
        for piece in self.lines[number as usize - 1].trim_end().split('\t') {
            column += unicode_width::UnicodeWidthStr::width(piece);
            let gap = TAB_STOP - column % TAB_STOP;
            text.push_str(piece);
            text.push_str(&" ".repeat(gap));
            column += gap;
        }
        text.trim_end().to_owned()
    }
}

/// The file under one of `folders` that has the longest end of `recorded` as its path.
fn moved(recorded: &Path, folders: &[PathBuf]) -> Option<PathBuf> {
    let mut names: Vec<_> =
        recorded.components().rev().take_while(|part| matches!(part, Component::Normal(_))).collect();
    names.reverse();
    let tails = (0..names.len()).map(|skipped| names[skipped..].iter().collect::<PathBuf>());
    tails.flat_map(|tail| folders.iter().map(move |folder| folder.join(&tail))).find(|path| path.is_file())
}

/// Whether a path is one that rustc gives the files of its own library.
pub(crate) fn is_rusts(recorded: &str) -> bool {
    recorded.starts_with("/rustc/") || recorded.starts_with("/rust/deps/")
}

/// In the toolchain of the commit that the path names. That of a dependency has its version, so any toolchain's will do.
fn in_rustup(recorded: &str) -> Option<PathBuf> {
    /// Each one's `rustlib`, and its manifest.
    static TOOLCHAINS: LazyLock<Vec<(PathBuf, String)>> = LazyLock::new(|| {
        let home = std::env::var_os("RUSTUP_HOME")
            .map(PathBuf::from)
            .or_else(|| Some(std::env::home_dir()?.join(".rustup")));
        let all =
            home.and_then(|home| fs::read_dir(home.join("toolchains")).ok()).into_iter().flatten().flatten();
        let with_sources = all.map(|it| it.path().join("lib/rustlib")).filter(|it| it.join("src").is_dir());
        with_sources
            .map(|it| {
                (
                    it.clone(),
                    fs::read_to_string(it.join("multirust-channel-manifest.toml")).unwrap_or_default(),
                )
            })
            .collect()
    });
    let (commit, tail) = match recorded.strip_prefix("/rust/deps/") {
        Some(rest) => ("", format!("library/vendor/{rest}")),
        None => recorded
            .strip_prefix("/rustc/")?
            .split_once('/')
            .map(|(commit, rest)| (commit, rest.to_owned()))?,
    };
    let fitting = TOOLCHAINS.iter().filter(|(_, manifest)| manifest.contains(commit));
    fitting.map(|(folder, _)| folder.join("src/rust").join(&tail)).find(|path| path.is_file())
}
