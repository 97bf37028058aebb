//! From commands that were each given as one argument to the words to run.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use anyhow::{Result, bail};

/// Outside quotes, these need a shell. So does `=` in the first word.
const SHELL_SIGNS: &[u8] = b"|&;<>()$`*?[~\n";

/// Refuses what is no command at all.
pub fn checked(text: OsString) -> Result<OsString> {
    match shlex::bytes::split(text.as_bytes()) {
        Some(words) if words.is_empty() => {
            bail!("the command is empty; give one in quotes, such as './program input'")
        }
        None => bail!("the command ends inside quotes or after a backslash; close the quote"),
        Some(_) => Ok(text),
    }
}

/// If either command needs a shell, both get one, so that both bear its cost.
pub fn words(commands: [&OsStr; 2]) -> [Vec<OsString>; 2] {
    match commands.map(plain_words) {
        [Some(old), Some(new)] => [old, new],
        _ => commands.map(|command| vec!["/bin/sh".into(), "-c".into(), command.into()]),
    }
}

pub fn needs_shell(command: &OsStr) -> bool {
    plain_words(command).is_none()
}

fn plain_words(command: &OsStr) -> Option<Vec<OsString>> {
    let words = shlex::bytes::split(command.as_bytes())?;
    let is_plain = !words.first()?.contains(&b'=') && !has_shell_sign(command.as_bytes());
    is_plain.then(|| words.into_iter().map(OsString::from_vec).collect())
}

fn has_shell_sign(command: &[u8]) -> bool {
    let (mut bytes, mut quote) = (command.iter(), None);
    while let Some(&byte) = bytes.next() {
        match (quote, byte) {
            (Some(open), _) if open == byte => quote = None,
            (Some(b'\''), _) => {}
            (_, b'\\') => drop(bytes.next()),
            (Some(_), b'$' | b'`') => return true,
            (None, b'\'' | b'"') => quote = Some(byte),
            (None, _) if SHELL_SIGNS.contains(&byte) => return true,
            _ => {}
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_command_that_needs_a_shell_gives_both_one() {
        for command in ["a > out", "a | b", "X=1 a", "a \"$X\"", "a *.c", "~/a", "a 'b'; c"] {
            let [old, new] = words(["plain".as_ref(), command.as_ref()]);
            assert_eq!(
                (old, new),
                (
                    vec!["/bin/sh".into(), "-c".into(), "plain".into()],
                    vec!["/bin/sh".into(), "-c".into(), command.into()]
                )
            );
        }
        assert_eq!(
            words(["a --x=1 '$b'".as_ref(), r#"c "d|e" \;"#.as_ref()]),
            [["a", "--x=1", "$b"], ["c", "d|e", ";"]]
        );
    }

    #[cfg(unix)]
    #[test]
    fn whatever_runs_without_a_shell_gets_the_words_that_a_shell_would_give() {
        let mut random = fastrand::Rng::with_seed(2);
        let mut random_command = || {
            let letters = std::iter::repeat_with(|| random.choice("ab  ''\"\"\\$*;#=".as_bytes()).copied());
            OsString::from_vec([b"x ".to_vec(), letters.flatten().take(8).collect()].concat())
        };
        let commands = std::iter::repeat_with(&mut random_command);
        for (words, command) in commands.filter_map(|it| Some((plain_words(&it)?, it))).take(150) {
            let script = [r"printf '%s\0' ".into(), command.clone()].join(OsStr::new(""));
            let printed =
                std::process::Command::new("/bin/sh").arg("-c").arg(script).output().unwrap().stdout;
            assert_eq!(printed, [words.join(OsStr::new("\0")).as_bytes(), b"\0"].concat(), "{command:?}");
        }
    }
}
