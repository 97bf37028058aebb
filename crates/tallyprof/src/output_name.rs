//! From the pattern that an option gives to the file of one process.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::{fs, iter, process};

use anyhow::{Context, Result};

/// What `%r`, `%h` and `%p` stand for.
struct Values {
    /// `None` outside a parallel job, where `%r` is 0.
    rank: Option<u32>,
    host: String,
    pid: u32,
}

/// The file to write. Its folder is made if the name stands for many files.
pub fn prepare(pattern: &Path, rank: Option<u32>, has_periods: bool) -> Result<PathBuf> {
    let path = Values { rank, host: host()?, pid: process::id() }.file(pattern);
    if let Some(folder) = path.parent().filter(|_| rank.is_some() || has_periods || path != pattern) {
        let remedy = || format!("cannot make the folder {}; choose another place", folder.display());
        fs::create_dir_all(folder).with_context(remedy)?;
    }
    Ok(path)
}

/// The name of this machine, fit for a file's.
pub fn host() -> Result<String> {
    let system = nix::sys::utsname::uname().context("cannot learn the name of this machine")?;
    Ok(system.nodename().to_string_lossy().replace('/', "_"))
}

/// A pattern for a shell that matches the files of all ranks.
pub fn of_all_ranks(pattern: &Path) -> String {
    // No path holds this.
    const ANY: &str = "\0";
    let mut last = 0;
    let marked = substitute(&one_for_each_rank(pattern), |letter| {
        last = letter;
        ANY.to_owned()
    });
    // A bare star at the end would take in the `.old` files of the job before.
    let ending =
        if marked.as_os_str().as_bytes().ends_with(ANY.as_bytes()) && last != b'h' { "[0-9]" } else { "" };
    let quoted = |part: &str| match part {
        "" => String::new(),
        _ => shlex::try_quote(part).unwrap_or_default().into_owned(),
    };
    marked.to_string_lossy().split(ANY).map(quoted).collect::<Vec<_>>().join("*") + ending
}

impl Values {
    fn file(&self, pattern: &Path) -> PathBuf {
        let pattern = if self.rank.is_some() { &one_for_each_rank(pattern) } else { pattern };
        substitute(pattern, |letter| match letter {
            b'r' => self.rank.unwrap_or(0).to_string(),
            b'h' => self.host.clone(),
            _ => self.pid.to_string(),
        })
    }
}

/// Puts `.%r` before the extension of a name that two ranks could share. Process IDs repeat across hosts.
fn one_for_each_rank(pattern: &Path) -> PathBuf {
    let mut letters = Vec::new();
    substitute(pattern, |letter| {
        letters.push(letter);
        String::new()
    });
    let is_distinct = letters.contains(&b'r') || (letters.contains(&b'h') && letters.contains(&b'p'));
    if is_distinct || is_no_file(pattern) { pattern.to_owned() } else { with_mark(pattern, "%r") }
}

/// Whether it names a folder, a device or a pipe.
pub fn is_no_file(path: &Path) -> bool {
    path.as_os_str().as_bytes().ends_with(b"/") || fs::metadata(path).is_ok_and(|found| !found.is_file())
}

/// `path`, and then where each link leads, whether or not anything is there.
pub fn links(path: &Path) -> impl Iterator<Item = PathBuf> {
    const MOST_LINKS: usize = 40;
    let next = |link: &PathBuf| Some(link.with_file_name(fs::read_link(link).ok()?));
    iter::successors(Some(path.to_owned()), next).take(MOST_LINKS)
}

pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Puts `.mark` before the extension, or at the end if there is none.
pub fn with_mark(path: &Path, mark: &str) -> PathBuf {
    match path.extension() {
        Some(extension) => path.with_extension([OsStr::new(mark), extension].join(OsStr::new("."))),
        None => path.with_added_extension(mark),
    }
}

/// `%%` is one `%`, and a `%` before anything else stays.
fn substitute(pattern: &Path, mut value: impl FnMut(u8) -> String) -> PathBuf {
    let (mut rest, mut path) = (pattern.as_os_str().as_bytes(), Vec::new());
    loop {
        rest = match rest {
            [] => return OsString::from_vec(path).into(),
            [b'%', letter @ (b'r' | b'h' | b'p'), rest @ ..] => {
                path.extend(value(*letter).bytes());
                rest
            }
            [b'%', byte @ b'%', rest @ ..] | [byte, rest @ ..] => {
                path.push(*byte);
                rest
            }
        };
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn file(pattern: &str, rank: Option<u32>, host: &str, pid: u32) -> PathBuf {
        Values { rank, host: host.to_owned(), pid }.file(Path::new(pattern))
    }

    #[test]
    fn patterns_give_these_names() {
        for (pattern, alone, as_rank, all) in [
            ("profile.tally", "profile.tally", "profile.3.tally", "profile.*.tally"),
            ("a.b/out", "a.b/out", "a.b/out.3", "a.b/out.*[0-9]"),
            ("%h/%r.tally", "n%r/0.tally", "n%r/3.tally", "*/*.tally"),
            ("%h-%p", "n%r-77", "n%r-77", "*-*[0-9]"),
            ("p.%p.tally", "p.77.tally", "p.77.3.tally", "p.*.*.tally"),
            ("5% %%r %", "5% %r %", "5% %r %.3", "'5% %r %.'*[0-9]"),
            ("/dev/null", "/dev/null", "/dev/null", "/dev/null"),
        ] {
            assert_eq!(file(pattern, None, "n%r", 77), Path::new(alone));
            assert_eq!(file(pattern, Some(3), "n%r", 77), Path::new(as_rank));
            assert_eq!(of_all_ranks(Path::new(pattern)), all);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn two_ranks_never_share_a_file(pattern in "x[%rhp.a]{0,8}") {
            let first = file(&pattern, Some(0), "a", 1);
            prop_assert_ne!(&first, &file(&pattern, Some(1), "a", 2));
            prop_assert_ne!(&first, &file(&pattern, Some(1), "b", 1));
        }
    }
}
