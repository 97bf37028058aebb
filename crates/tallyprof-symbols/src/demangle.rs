//! Turns symbols into the names that people write.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::fmt;

/// Each is followed by a number that makes a name unique and changes from build to build.
const UNIQUE_MARKS: [&str; 3] = [".llvm.", ".lto_priv.", ".__uniq."];

/// Back-references let a short C++ symbol stand for a name of exponential length.
const LONGEST_NAME: usize = 1 << 16;

/// Each that may start a suffix costs a parse.
const MOST_DOTS: usize = 8;

/// Deep enough for expression templates, and shallow enough for a thread's stack.
const DEEPEST_NESTING: u32 = 192;

/// The name that `symbol` stands for in C, C++, Rust or Fortran.
///
/// Hashes, symbol versions and suffixes that change between builds are dropped. The suffixes of
/// compiler clones stay, and so does `@plt`. A symbol in no known mangling is otherwise unchanged.
///
/// ```
/// use tallyprof_symbols::demangle;
///
/// assert_eq!(demangle("_Z1fi.constprop.0"), "f(int) [clone .constprop.0]");
/// assert_eq!(demangle("__grid_MOD_refine"), "grid::refine");
/// ```
pub fn demangle(symbol: &str) -> String {
    let stable = stable_symbol(symbol);
    let (stem, suffix) = stable.split_at(stable.find('.').unwrap_or(stable.len()));
    let name = rust(&stable)
        .or_else(|| cpp_with_suffix(&stable))
        .or_else(|| Some(fortran(stem)? + suffix))
        .filter(|name| !name.is_empty())
        .unwrap_or_else(|| stable.to_string());
    if symbol.ends_with("@plt") && !name.ends_with("@plt") { name + "@plt" } else { name }
}

/// `symbol` without its version and without the suffixes that change between builds.
pub(crate) fn stable_symbol(symbol: &str) -> Cow<'_, str> {
    let unversioned = symbol.find('@').filter(|&at| at > 0).map_or(symbol, |at| &symbol[..at]);
    // glibc adds this prefix for calls from within, and its clones have no other name.
    let public = unversioned.strip_prefix("__GI_").filter(|rest| !rest.is_empty());
    let mut stable = Cow::Borrowed(public.unwrap_or(unversioned));
    let mut searched = 0;
    while let Some(dot) = stable[searched..].find('.').map(|dot| searched + dot) {
        match unique_suffix_length(&stable[dot..]).filter(|_| dot > 0) {
            Some(length) => stable.to_mut().replace_range(dot..dot + length, ""),
            None => searched = dot + 1,
        }
    }
    stable
}

fn unique_suffix_length(text: &str) -> Option<usize> {
    let mark = UNIQUE_MARKS.iter().find(|mark| text.starts_with(**mark))?;
    let number = text[mark.len()..].split('.').next()?;
    is_number(number).then_some(mark.len() + number.len())
}

fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// A symbol in Rust's older mangling, as its path and the hash that stands for its type arguments.
pub(crate) fn split_rust_hash(symbol: &str) -> Option<(&str, &str)> {
    let (path, rest) = symbol.strip_prefix("_ZN")?.rsplit_once("17h")?;
    Some((path, rest.get(..17)?.strip_suffix('E')?))
}

fn rust(symbol: &str) -> Option<String> {
    if !symbol.starts_with("_R") && !symbol.starts_with("_ZN") {
        return None;
    }
    // LLVM numbers the local copies of a function when it links modules together.
    let unnumbered = match symbol.rsplit_once('.') {
        Some((stem, number)) if is_number(number) && (stem.ends_with('E') || !stem.contains('.')) => stem,
        _ => symbol,
    };
    Some(format!("{:#}", rustc_demangle::try_demangle(unnumbered).ok()?))
}

/// A dot starts the suffix of a clone, unless it is within a name, as in those that g++ gives to coroutines' frames.
fn cpp_with_suffix(symbol: &str) -> Option<String> {
    let dots = symbol.match_indices('.').map(|(dot, _)| dot).take(MOST_DOTS);
    let mut ends = dots.chain([symbol.len()]).filter(|_| symbol.starts_with("_Z"));
    ends.find_map(|end| Some(cpp_beyond_ascii(&symbol[..end])? + &clone_notes(&symbol[end..])))
}

/// The demangler takes only ASCII, and names are prefixed by their lengths. So each byte of other characters is `$` meanwhile,
/// but for the last, which numbers the character.
fn cpp_beyond_ascii(stem: &str) -> Option<String> {
    if stem.is_ascii() {
        return cpp(stem);
    }
    let others: BTreeSet<char> = stem.chars().filter(|it| !it.is_ascii() || *it == '$').collect();
    let stand_in =
        |(other, mark): (char, char)| (other, "$".repeat(other.len_utf8() - 1) + &mark.to_string());
    let marks = ('a'..='z').chain('A'..='Z').chain('0'..='9');
    let mut stand_ins: Vec<_> = others.iter().copied().zip(marks).map(stand_in).collect();
    if others.contains(&'$') || stand_ins.len() < others.len() {
        return None;
    }
    stand_ins.sort_by_key(|(_, text)| Reverse(text.len()));
    let ascii = stand_ins.iter().fold(stem.to_owned(), |symbol, (other, text)| symbol.replace(*other, text));
    Some(stand_ins.iter().fold(cpp(&ascii)?, |name, (other, text)| name.replace(text, &other.to_string())))
}

/// g++ writes `Class<T>::member` in an expression as `sr`, a type and a name, which the demangler does not take. A cast has
/// that form too, so one stands in for it.
fn cpp(stem: &str) -> Option<String> {
    let as_cast = |next: fn(&str) -> bool| {
        let mut symbol = stem.to_owned();
        stem.match_indices("sr")
            .filter(|&(at, _)| next(&stem[at + 2..]))
            .for_each(|(at, _)| symbol.replace_range(at..at + 2, "dc"));
        with_casts_as_members(standard_cpp(Some(&symbol).filter(|it| **it != stem)?)?)
    };
    let is_scoped = |rest: &str| rest.starts_with("St") || rest.starts_with('N');
    let is_any = |rest: &str| rest.starts_with(|first: char| "SN".contains(first) || first.is_ascii_digit());
    standard_cpp(stem).or_else(|| as_cast(is_scoped)).or_else(|| as_cast(is_any))
}

/// `dynamic_cast<A<int> >(b)` becomes `A<int>::b`.
fn with_casts_as_members(mut name: String) -> Option<String> {
    const CAST: &str = "dynamic_cast<";
    while let Some(start) = name.rfind(CAST) {
        let rest = &name[start + CAST.len()..];
        let is_paired = |class: &&str| class.matches('<').count() <= class.matches('>').count();
        let class = rest.match_indices(">(").map(|(end, _)| &rest[..end]).find(is_paired)?;
        let (member, tail) = rest[class.len() + 2..].split_once(')')?;
        name = format!("{}{}::{member}{tail}", &name[..start], class.trim_end());
    }
    Some(name)
}

fn standard_cpp(stem: &str) -> Option<String> {
    let parsing = cpp_demangle::ParseOptions::default().recursion_limit(DEEPEST_NESTING);
    let printing = cpp_demangle::DemangleOptions::default().recursion_limit(DEEPEST_NESTING);
    let mut name = BoundedName(String::new());
    let symbol = cpp_demangle::Symbol::new_with_options(stem, &parsing).ok()?;
    symbol.structured_demangle(&mut name, &printing).ok()?;
    Some(name.0)
}

struct BoundedName(String);

impl fmt::Write for BoundedName {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.push_str(text);
        if self.0.len() > LONGEST_NAME { Err(fmt::Error) } else { Ok(()) }
    }
}

/// Writes `.isra.0.cold` as binutils does: ` [clone .isra.0] [clone .cold]`.
fn clone_notes(suffix: &str) -> String {
    let mut notes = String::new();
    for part in suffix.split('.').skip(1) {
        let continues_a_note = is_number(part) && notes.pop().is_some();
        notes += &format!("{}.{part}]", if continues_a_note { "" } else { " [clone " });
    }
    notes
}

fn fortran(stem: &str) -> Option<String> {
    let gfortran = || stem.strip_prefix("__")?.split_once("_MOD_");
    let flang = || stem.strip_prefix("_QM")?.split_once('P');
    let intel = || stem.strip_suffix('_')?.split_once("_mp_");
    let (module, procedure) = gfortran().or_else(flang).or_else(intel)?;
    // All three write names in lower case, which keeps most C names out.
    let is_module = module.starts_with(|c: char| c.is_ascii_lowercase())
        && !module.contains(|c: char| c.is_ascii_uppercase());
    (is_module && !procedure.is_empty()).then(|| format!("{module}::{procedure}"))
}
