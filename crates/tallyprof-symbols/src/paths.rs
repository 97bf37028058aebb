//! Paths of source files, as text: they belong to the machine that compiled the program.

/// Joins `parts`, starting again at an absolute one, and removes `.` and `..` where it can.
pub(crate) fn join(parts: &[&str]) -> String {
    let root = parts.iter().rposition(|part| part.starts_with('/'));
    let mut kept: Vec<&str> = Vec::new();
    for component in parts[root.unwrap_or(0)..].iter().flat_map(|part| part.split('/')) {
        match component {
            "" | "." => {}
            ".." if kept.last().is_some_and(|last| *last != "..") => kept.truncate(kept.len() - 1),
            ".." if root.is_some() => {}
            _ => kept.push(component),
        }
    }
    format!("{}{}", if root.is_some() { "/" } else { "" }, kept.join("/"))
}

/// The fewest trailing components of `path` that tell it from each different path among `others`.
pub fn distinguishing_tail<'a>(path: &'a str, others: &[impl AsRef<str>]) -> &'a str {
    let shared = |other: &str| path.rsplit('/').zip(other.rsplit('/')).take_while(|(a, b)| a == b).count();
    let most_shared =
        others.iter().map(AsRef::as_ref).filter(|&other| other != path).map(shared).max().unwrap_or(0);
    path.rmatch_indices('/').nth(most_shared).map_or(path, |(slash, _)| &path[slash + 1..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn joining_normalises() {
        assert_eq!(join(&["/build", "../src/.", "a.c"]), "/src/a.c");
        assert_eq!(join(&["/build", "/usr//include", "a.h"]), "/usr/include/a.h");
        assert_eq!(join(&["./csu", "../../x", "a.c"]), "../x/a.c");
        assert_eq!(join(&["/", "..", "a.c"]), "/a.c");
    }

    #[test]
    fn a_tail_is_as_long_as_the_closest_rival_requires() {
        let tail = |others: &[&str]| distinguishing_tail("/p/a/src/u.c", others);
        assert_eq!(tail(&["/p/a/src/u.c", "/p/a/src/v.c"]), "u.c");
        assert_eq!(tail(&["/p/u.c"]), "src/u.c");
        assert_eq!(tail(&["/p/u.c", "/p/b/src/u.c"]), "a/src/u.c");
        assert_eq!(tail(&["p/a/src/u.c"]), "/p/a/src/u.c");
    }
}
