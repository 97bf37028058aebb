//! Shortens text to a display width. A C++ or Rust name gives up its least telling parts first.

use unicode_truncate::UnicodeTruncateStr;
use unicode_width::UnicodeWidthStr;

use crate::table::Symbol;
use crate::visible::visible;

const ELLIPSIS: &str = "…";
/// Brackets nested deeper than this are the first to be emptied.
const DEEPEST: usize = 3;
/// Longest first. They hold brackets that pair with nothing.
const OPERATORS: [&str; 12] = ["<=>", "<<=", ">>=", "->*", "<<", ">>", "<=", ">=", "->", "()", "<", ">"];

/// Cuts the end.
pub(crate) fn end(text: &str, width: usize) -> String {
    if text.width() <= width {
        return text.to_owned();
    }
    format!("{}{ELLIPSIS}", text.unicode_truncate(width.saturating_sub(1)).0)
}

/// Cuts the start.
pub(super) fn start(text: &str, width: usize) -> String {
    if text.width() <= width {
        return text.to_owned();
    }
    format!("{ELLIPSIS}{}", text.unicode_truncate_start(width.saturating_sub(1)).0)
}

fn middle(text: &str, width: usize) -> String {
    let head = end(text, width.div_ceil(2));
    format!("{head}{}", text.unicode_truncate_start(width.saturating_sub(head.width())).0)
}

/// The tag tells namesakes apart, so it may take up to half of the room.
pub(crate) fn symbol(symbol: &Symbol<'_>, width: usize) -> String {
    let room = width.saturating_sub(symbol.lead.width());
    let (full, tag) = (visible(symbol.name), visible(&symbol.tag));
    let tag_room = room.saturating_sub(full.width()).max(room / 2);
    let tag = if tag.width() <= tag_room { tag.into_owned() } else { middle(&tag, tag_room) };
    format!("{}{}{tag}", symbol.lead, name(&full, room.saturating_sub(tag.width())))
}

/// With all its brackets emptied. `None` if it has none, or they do not pair.
pub(crate) fn bare(full: &str) -> Option<String> {
    let tokens = full.contains(['<', '(']).then(|| tokens(&with_short_namespaces(full)))??;
    Some(with_bare_type(&down_to(&without_inner_paths(tokens), 0)))
}

/// For a narrow box, where the start of the function's own name says the most.
pub(crate) fn label(full: &str, width: usize) -> String {
    let barest = bare(full).unwrap_or_else(|| full.to_owned());
    if barest.width() <= width {
        return name(full, width);
    }
    let plain = barest.split(" [clone ").next().unwrap_or_default();
    let tails = plain.match_indices("::").map(|(at, _)| &plain[at + 2..]);
    let tails = tails.filter(|tail| !tail.starts_with('{') && !tail.starts_with("operator"));
    let tails: Vec<_> = [plain].into_iter().chain(tails).collect();
    end(tails.iter().find(|tail| tail.width() <= width).unwrap_or(&tails[tails.len() - 1]), width)
}

fn with_short_namespaces(full: &str) -> String {
    full.replace("(anonymous namespace)", "{anon}")
}

pub(crate) fn name(full: &str, width: usize) -> String {
    if full.width() <= width {
        return full.to_owned();
    }
    let Some(tokens) = tokens(&with_short_namespaces(full)) else {
        return middle(full, width);
    };
    let tokens = without_inner_paths(tokens);
    let forms = [usize::MAX].into_iter().chain((1..=DEEPEST).rev()).map(|depth| down_to(&tokens, depth));
    // A template's arguments tell its instances apart, and its parameters seldom do.
    let forms = forms.chain([without_parameters(&down_to(&tokens, 1)), down_to(&tokens, 0)]);
    let barest = with_bare_type(&down_to(&tokens, 0));
    let plain = without_brackets(&tokens);
    let tails = |form: &str| {
        let tails =
            form.match_indices("::").map(|(at, _)| &form[at + 2..]).filter(|tail| names_something(tail));
        Vec::from_iter(tails.map(|tail| format!("{ELLIPSIS}::{tail}")))
    };
    let last =
        |form: &str| tails(form).pop().map_or(form.to_owned(), |tail| tail[ELLIPSIS.len() + 2..].to_owned());
    let (unmarked, own) = (without_marks(&barest), last(&plain));
    let scoped =
        [barest.clone(), unmarked.clone()].into_iter().chain(tails(&unmarked)).chain([last(&unmarked)]);
    let shortest = own.split("::").next().map(str::to_owned);
    // A closure must not pass for the function that holds it.
    let marked = shortest
        .iter()
        .filter(|&it| *it != own)
        .flat_map(|it| [format!("{it}::{ELLIPSIS}"), format!("{it}{ELLIPSIS}")]);
    let mut all = forms.chain(scoped).chain([own.clone()]).chain(marked).chain(shortest.clone());
    all.find(|form| form.width() <= width).unwrap_or_else(|| middle(&shortest.unwrap_or(own), width))
}

/// `{{closure}}`, `operator()` or `<T>` alone names nothing.
fn names_something(tail: &str) -> bool {
    !["{", "<", "operator()", "$_", "'lambda"].iter().any(|start| tail.starts_with(start))
}

/// Without the type that a template returns, and what follows the parameters.
fn without_marks(name: &str) -> String {
    let name = name.split(" [clone ").next().unwrap_or(name);
    let name = ["&", " ", " volatile", " const"].iter().fold(name, |name, mark| name.trim_end_matches(mark));
    let head = name.find("operator").or(name.rfind('(')).map_or("", |end| &name[..end]);
    let start = head.rmatch_indices(' ').map(|(at, _)| at + 1).find(|&at| !head[at..].starts_with("const::"));
    name[start.unwrap_or(0)..].to_owned()
}

fn without_parameters(name: &str) -> String {
    match name.rsplit_once('(').and_then(|(head, rest)| Some((head, rest.split_once(')')?))) {
        Some((head, (parameters, tail))) if !parameters.is_empty() => format!("{head}({ELLIPSIS}){tail}"),
        _ => name.to_owned(),
    }
}

/// What is left of a name, or of a shortened form of it, without its brackets.
pub(crate) fn plain(full: &str) -> Option<String> {
    let tokens = tokens(&with_short_namespaces(full.trim_start_matches("…::")))?;
    Some(without_brackets(&tokens).replace("()", ""))
}

/// Scopes and the name alone.
fn without_brackets(tokens: &[Token]) -> String {
    let form = without_marks(&with_bare_type(&down_to(tokens, 0)));
    ["::<…>", "<…>", "(…)", " const"].iter().fold(form, |form, part| form.replace(part, ""))
}

/// A piece of a name, and the number of brackets around it.
struct Token {
    text: String,
    depth: usize,
}

/// Words, `::` and single signs. `None` if the brackets do not pair.
fn tokens(name: &str) -> Option<Vec<Token>> {
    let (mut tokens, mut open, mut rest) = (Vec::new(), Vec::new(), name);
    while let Some(first) = rest.chars().next() {
        let word = rest.find(|next: char| !next.is_alphanumeric() && next != '_').unwrap_or(rest.len());
        let length = match &rest[..word] {
            "operator" => {
                word + OPERATORS.into_iter().find(|sign| rest[word..].starts_with(sign)).map_or(0, str::len)
            }
            "" if rest.starts_with("::") || rest.starts_with("->") => 2,
            "" if rest.starts_with("{anon}") => "{anon}".len(),
            "" => first.len_utf8(),
            _ => word,
        };
        let text;
        (text, rest) = rest.split_at(length);
        // In an expression, `<` and `>` may compare. Only parentheses always pair.
        if text == ")" {
            open.truncate(open.iter().rposition(|&bracket| bracket == "(")?);
        } else if text == ">" && (open.pop_if(|bracket| *bracket == "<").is_none() && open.is_empty()) {
            return None;
        }
        tokens.push(Token { text: text.to_owned(), depth: open.len() });
        open.extend(matches!(text, "<" | "(").then_some(text));
    }
    open.is_empty().then_some(tokens)
}

/// `f(std::vector<ns::T>)` becomes `f(vector<T>)`.
fn without_inner_paths(tokens: Vec<Token>) -> Vec<Token> {
    let mut kept: Vec<Token> = Vec::new();
    for token in tokens {
        let is_word = |last: &mut Token| {
            last.text == "{anon}" || last.text.ends_with(|end: char| end.is_alphanumeric() || end == '_')
        };
        let is_inner_path = token.depth > 0 && token.text == "::" && kept.pop_if(is_word).is_some();
        if !is_inner_path {
            kept.push(token);
        }
    }
    kept
}

/// Empties the brackets that are nested deeper than `depth`. The leading `<Type as Trait>` of a
/// Rust method is its name rather than an argument, and does not count.
fn down_to(tokens: &[Token], depth: usize) -> String {
    let mut text = String::new();
    let mut in_receiver = tokens.first().is_some_and(|first| first.text == "<");
    for (index, token) in tokens.iter().enumerate() {
        in_receiver &= index == 0 || token.depth > 0;
        if token.depth <= depth.saturating_add(in_receiver.into()) {
            text += &token.text;
        } else if !text.ends_with(ELLIPSIS) {
            text += ELLIPSIS;
        }
    }
    text
}

/// `<Vec<…> as Drop>::drop` becomes `Vec<…>::drop`.
fn with_bare_type(name: &str) -> String {
    let bare = || {
        let (receiver, rest) = name.strip_prefix('<')?.split_once(" as ")?;
        Some(format!("{receiver}::{}", rest.split_once(">::")?.1))
    };
    bare().unwrap_or_else(|| name.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    const CPP: &str =
        "geo::Mesh<std::pair<int, std::vector<geo::Point> > >::refine(std::vector<geo::Point> const&)";
    const RUST: &str = "<alloc::vec::Vec<app::model::Item> as core::ops::drop::Drop>::drop";

    #[test]
    fn a_cpp_name_loses_inner_paths_then_arguments_then_scopes() {
        assert_eq!(name(CPP, 80), "geo::Mesh<pair<int, vector<Point> > >::refine(vector<Point> const&)");
        assert_eq!(name(CPP, 50), "geo::Mesh<pair<…> >::refine(vector<…> const&)");
        assert_eq!(name(CPP, 30), "geo::Mesh<pair<…> >::refine(…)");
        assert_eq!(name(CPP, 29), "geo::Mesh<…>::refine(…)");
        assert_eq!(name(CPP, 21), "…::Mesh<…>::refine(…)");
        assert_eq!(name(CPP, 10), "refine(…)");
    }

    #[test]
    fn a_rust_method_keeps_its_type() {
        assert_eq!(name(RUST, 30), "<Vec<Item> as Drop>::drop");
        assert_eq!(name(RUST, 15), "Vec<…>::drop");
        assert_eq!(name("app::solver::relax::{{closure}}", 22), "…::relax::{{closure}}");
        assert_eq!(name("app::solver::relax::{{closure}}", 12), "relax::…");
    }

    #[test]
    fn the_functions_own_name_is_the_last_to_go() {
        for (full, own) in [
            (
                "v8::Index v8::StringTable::Data::FindEntry<v8::Isolate>(v8::Isolate*) const [clone .isra.0]",
                "FindEntry",
            ),
            ("std::enable_if<((sizeof (int))>(2)), void>::type geo::relax_all<int>(int&, int&)", "relax_all"),
            ("geo::solve_grid(int)::{lambda(int)#1}::operator()(int) const", "solve_grid"),
            ("app::solver::relax_rows::<app::Cell<f64>>::{{closure}}::{{closure}}", "relax_rows"),
            ("<app::Grid<T> as core::iter::Iterator>::next_cell::<u32>", "next_cell"),
        ] {
            (own.len()..100).for_each(|width| {
                assert!(name(full, width).contains(own), "{} at {width}", name(full, width))
            });
        }
    }

    #[test]
    fn a_label_keeps_the_start_of_the_functions_own_name() {
        assert_eq!([20, 9, 5].map(|width| label(CPP, width)), ["Mesh<…>::refine(…)", "refine(…)", "refi…"]);
        assert_eq!(label("void std::__move_merge<int>(int) [clone .isra.0]", 8), "__move_…");
    }

    #[test]
    fn operators_are_not_brackets() {
        assert_eq!(name("io::operator<<(std::ostream&, io::Record const&)", 20), "io::operator<<(…)");
        assert_eq!(
            name("(anonymous namespace)::Less::operator()(int, int)", 28),
            "{anon}::Less::operator()(…)"
        );
    }

    #[test]
    fn every_name_fits_every_width() {
        for full in
            [CPP, RUST, "计算::矩阵<数>::乘法(数)", "a>b<c_with_a_long_tail", "plain_but_rather_long_name"]
        {
            for width in 1..100 {
                assert!(name(full, width).width() <= width, "{full} at {width}");
            }
        }
    }
}
