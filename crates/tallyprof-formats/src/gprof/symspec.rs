//! Symspecs: `name`, `file.c`, `123`, `file:name`, `file:123`, `file:` and `:name.with.dots`.

use std::path::Path;

use super::data::Symbol;

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Symspec {
    pub text: String,
    file: Option<String>,
    name: Option<String>,
    line: Option<u32>,
}

impl Symspec {
    pub fn new(text: &str) -> Symspec {
        let (file, rest) = match text.rsplit_once(':') {
            Some(parts) => parts,
            None if text.contains('.') => (text, ""),
            None => ("", text),
        };
        let line = rest.parse().ok();
        let given = |part: &str| (!part.is_empty()).then(|| part.to_owned());
        let name = given(rest).filter(|_| line.is_none());
        Symspec { text: text.to_owned(), file: given(file), name, line }
    }

    pub fn needs_lines(&self) -> bool {
        self.file.is_some() || self.line.is_some()
    }

    /// A name as it is listed matches too, whatever dots and colons it has.
    pub fn matches(&self, symbol: &Symbol) -> bool {
        let is_in = |file: &String| symbol.path.as_ref().is_some_and(|path| Path::new(path).ends_with(file));
        self.text == symbol.name
            || (self.file.as_ref().is_none_or(is_in)
                && self.name.as_ref().is_none_or(|name| *name == symbol.raw_name || *name == symbol.name)
                && self.line.is_none_or(|line| symbol.line == Some(line)))
    }
}

/// A pair of options such as `-p` and `-P`.
#[derive(Debug)]
pub(super) struct Filter<T> {
    pub included: Vec<T>,
    pub excluded: Vec<T>,
}

impl<T> Default for Filter<T> {
    fn default() -> Self {
        Filter { included: Vec::new(), excluded: Vec::new() }
    }
}

impl<T> Filter<T> {
    /// Whether to keep something. Including beats excluding; `is_inherited` is whether a caller was kept.
    pub fn keeps(&self, matches: impl Fn(&T) -> bool, is_inherited: bool, is_hook: bool) -> bool {
        self.included.iter().any(&matches)
            || ((is_inherited || self.included.is_empty()) && !is_hook && !self.excluded.iter().any(&matches))
    }

    pub fn all(&self) -> impl Iterator<Item = &T> {
        self.included.iter().chain(&self.excluded)
    }
}

impl Filter<Symspec> {
    pub fn keeps_symbol(&self, symbol: &Symbol, is_inherited: bool) -> bool {
        let is_hook = crate::gmon::HOOKS.contains(&symbol.raw_name.trim_end_matches("@plt"));
        self.keeps(|spec| spec.matches(symbol), is_inherited, is_hook)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_matches_what_it_names() {
        let (name, raw_name) = ("geo::f(int)".to_owned(), "_ZN3geo1fEi.isra.0".to_owned());
        let symbol =
            Symbol { name, raw_name, path: Some("/src/a.cc".into()), line: Some(12), ..<_>::default() };
        let matches = |text: &str| Symspec::new(text).matches(&symbol);
        for text in ["a.cc", "src/a.cc", "a.cc:", "12", "a.cc:12", ":_ZN3geo1fEi.isra.0", "geo::f(int)"] {
            assert!(matches(text), "{text}");
        }
        for text in ["b.cc", "rc/a.cc", "13", "a.cc:13", "b.cc:12", "a.cc:g", "f", "_ZN3geo1fEi.isra.0"] {
            assert!(!matches(text), "{text}");
        }
    }
}
