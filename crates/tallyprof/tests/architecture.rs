//! Holds the source to what docs/architecture.md says: the table of crates, and imports that run one way.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use proc_macro2::{TokenStream, TokenTree};
use syn::visit::{self, Visit};

/// The segments of a path. A module's are those after `crate`.
type Segments = Vec<String>;

#[derive(Default)]
struct Module {
    /// The items that it defines, apart from modules.
    items: BTreeSet<String>,
    imports: BTreeMap<String, Segments>,
    globs: Vec<Segments>,
    /// The paths in its code and its private imports. A re-export alone is no use.
    mentions: BTreeSet<Segments>,
}

impl Module {
    fn import(&mut self, mut path: Segments, tree: &syn::UseTree, is_private: bool) {
        let (name, alias) = match tree {
            syn::UseTree::Path(it) => {
                path.push(it.ident.to_string());
                return self.import(path, &it.tree, is_private);
            }
            syn::UseTree::Group(it) => {
                return it.items.iter().for_each(|tree| self.import(path.clone(), tree, is_private));
            }
            syn::UseTree::Glob(_) => return self.globs.push(path),
            syn::UseTree::Name(it) => (&it.ident, None),
            syn::UseTree::Rename(it) => (&it.ident, Some(it.rename.to_string())),
        };
        path.extend((name != "self").then(|| name.to_string()));
        self.mentions.extend(is_private.then(|| path.clone()));
        self.imports.insert(alias.unwrap_or_else(|| path[path.len() - 1].clone()), path);
    }

    /// A macro's arguments have no syntax, so any `a::b` in them counts as a path.
    fn scan(&mut self, tokens: TokenStream) {
        let (mut path, mut colons) = (Segments::new(), 0);
        for token in tokens {
            if matches!(&token, TokenTree::Punct(it) if it.as_char() == ':') {
                colons += 1;
                continue;
            }
            if std::mem::take(&mut colons) != 2 || !matches!(token, TokenTree::Ident(_)) {
                self.mentions.insert(std::mem::take(&mut path));
            }
            match token {
                TokenTree::Ident(it) => path.push(it.to_string()),
                TokenTree::Group(it) => self.scan(it.stream()),
                _ => {}
            }
        }
        self.mentions.insert(path);
    }
}

impl Visit<'_> for Module {
    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.import(Vec::new(), &item.tree, matches!(item.vis, syn::Visibility::Inherited));
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.mentions.insert(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        visit::visit_path(self, path);
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        self.scan(call.tokens.clone());
        visit::visit_macro(self, call);
    }

    fn visit_visibility(&mut self, _: &syn::Visibility) {}
}

fn item_name(item: &syn::Item) -> Option<&syn::Ident> {
    match item {
        syn::Item::Const(it) => Some(&it.ident),
        syn::Item::Enum(it) => Some(&it.ident),
        syn::Item::Fn(it) => Some(&it.sig.ident),
        syn::Item::Macro(it) => it.ident.as_ref(),
        syn::Item::Static(it) => Some(&it.ident),
        syn::Item::Struct(it) => Some(&it.ident),
        syn::Item::Trait(it) => Some(&it.ident),
        syn::Item::Type(it) => Some(&it.ident),
        syn::Item::Union(it) => Some(&it.ident),
        _ => None,
    }
}

fn is_for_tests(module: &syn::ItemMod) -> bool {
    let mut lists = module.attrs.iter().filter_map(|it| it.meta.require_list().ok());
    lists.any(|list| list.path.is_ident("cfg") && list.tokens.to_string() == "test")
}

fn path_attribute(module: &syn::ItemMod) -> Option<String> {
    let attribute = module.attrs.iter().find(|it| it.path().is_ident("path"))?;
    match &attribute.meta.require_name_value().ok()?.value {
        syn::Expr::Lit(syn::ExprLit { lit: syn::Lit::Str(path), .. }) => Some(path.value()),
        _ => None,
    }
}

/// The modules of one crate, without its unit tests.
#[derive(Default)]
struct Crate(BTreeMap<Segments, Module>);

/// For each module, those that it uses, each with an example.
type Graph = BTreeMap<Segments, BTreeMap<Segments, String>>;

impl Crate {
    fn read(root: &Path) -> Crate {
        let mut modules = Crate::default();
        modules.add_file(Vec::new(), root, root.parent().unwrap());
        modules
    }

    /// `folder` holds the files of the module's children.
    fn add_file(&mut self, name: Segments, file: &Path, folder: &Path) {
        let text = fs::read_to_string(file).unwrap_or_else(|error| panic!("{}: {error}", file.display()));
        let parsed = syn::parse_file(&text).unwrap_or_else(|error| panic!("{}: {error}", file.display()));
        self.add(name, &parsed.items, file, folder);
    }

    fn add(&mut self, name: Segments, items: &[syn::Item], file: &Path, folder: &Path) {
        for item in items {
            let module = self.0.entry(name.clone()).or_default();
            let syn::Item::Mod(child) = item else {
                module.items.extend(item_name(item).map(ToString::to_string));
                module.visit_item(item);
                continue;
            };
            if is_for_tests(child) {
                continue;
            }
            let name = [&name[..], &[child.ident.to_string()]].concat();
            let folder = folder.join(child.ident.to_string());
            if let Some((_, items)) = &child.content {
                self.add(name, items, file, &folder);
            } else if let Some(path) = path_attribute(child) {
                let file = file.with_file_name(path);
                self.add_file(name, &file, file.parent().unwrap());
            } else {
                let file = Some(folder.with_extension("rs")).filter(|file| file.exists());
                self.add_file(name, &file.unwrap_or_else(|| folder.join("mod.rs")), &folder);
            }
        }
    }

    /// What `path` means in the module `from`: a module, and the item that this defines, if the path goes on
    /// to one. `None` for other crates and local names. `depth` ends the search where globs import each other.
    fn resolve(&self, from: &[String], path: &[String], depth: u32) -> Option<(Segments, Option<String>)> {
        let Some((first, rest)) = path.split_first() else { return Some((from.to_vec(), None)) };
        let (module, deeper) = (self.0.get(from)?, depth.checked_sub(1)?);
        let child = [from, &path[..1]].concat();
        let has_child = self.0.contains_key(&child);
        let through = |import: &Segments, rest| match self.resolve(from, import, deeper)? {
            (module, None) => self.resolve(&module, rest, deeper),
            item => Some(item),
        };
        match first.as_str() {
            "crate" => self.resolve(&[], rest, depth),
            "self" => self.resolve(from, rest, depth),
            "super" => self.resolve(from.split_last()?.1, rest, depth),
            // A function may share its name with a module.
            _ if has_child && !rest.is_empty() => self.resolve(&child, rest, depth),
            _ if module.items.contains(first) && !has_child => Some((from.to_vec(), Some(first.clone()))),
            _ if module.imports.contains_key(first) => through(&module.imports[first], rest),
            _ if has_child => Some((child, None)),
            _ => module.globs.iter().filter(|glob| glob[0] != *first).find_map(|glob| through(glob, path)),
        }
    }

    /// Each use of an item: the module that uses it, the one that defines it, and its name.
    fn uses(&self) -> impl Iterator<Item = (&Segments, Segments, String)> {
        let mentions = self.0.iter().flat_map(|(user, it)| it.mentions.iter().map(move |path| (user, path)));
        mentions.filter_map(|(user, path)| {
            let (owner, item) = self.resolve(user, path, 8)?;
            Some((user, owner, item?))
        })
    }

    /// A use within a folder is also a use by the folder. So `a::x` using `b::y` leads from `a` to `b`.
    fn graph(&self) -> Graph {
        let mut graph = Graph::new();
        for (user, owner, item) in self.uses() {
            let shared = user.iter().zip(&owner).take_while(|(a, b)| a == b).count();
            let [from, to] = [user, &owner].map(|it| it[..it.len().min(shared + 1)].to_vec());
            if from != to {
                let example = format!("{} uses {}::{item}", shown(user), shown(&owner));
                graph.entry(from).or_default().entry(to).or_insert(example);
            }
        }
        graph
    }
}

fn shown(module: &[String]) -> String {
    if module.is_empty() { "crate".to_owned() } else { module.join("::") }
}

fn shortest_way<'a>(graph: &'a Graph, from: &'a Segments, to: &Segments) -> Option<Vec<&'a Segments>> {
    let (mut ways, mut seen) = (VecDeque::from([vec![from]]), BTreeSet::from([from]));
    while let Some(way) = ways.pop_front() {
        let end = way[way.len() - 1];
        if end == to {
            return Some(way);
        }
        let next = graph.get(end).into_iter().flat_map(BTreeMap::keys).filter(|next| seen.insert(next));
        ways.extend(next.map(|next| [&way[..], &[next]].concat()));
    }
    None
}

/// The shortest circle through each use that lies on one, shortest first.
fn circles(root: &Path) -> Vec<String> {
    let (graph, mut circles) = (Crate::read(root).graph(), BTreeSet::new());
    for (user, used) in &graph {
        for mut circle in used.keys().filter_map(|used| shortest_way(&graph, used, user)) {
            let first = (0..circle.len()).min_by_key(|&index| circle[index]).unwrap();
            circle.rotate_left(first);
            circle.push(circle[0]);
            circles.insert((circle.len(), circle));
        }
    }
    let describe = |(_, circle): (_, Vec<&Segments>)| {
        let names: Vec<_> = circle.iter().map(|module| shown(module)).collect();
        let examples: Vec<_> = circle.windows(2).map(|pair| graph[pair[0]][pair[1]].as_str()).collect();
        format!("{}: {}", names.join(" -> "), examples.join("; "))
    };
    circles.into_iter().map(describe).collect()
}

/// The files that crates start from, with those that only a build script compiles.
fn roots(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let roots_at = |path: PathBuf| match path.file_name().unwrap().to_str().unwrap() {
        "lib.rs" | "main.rs" => vec![path],
        name if path.is_dir() && !["tests", "examples", "target"].contains(&name) => roots(&path),
        _ => Vec::new(),
    };
    entries.flat_map(roots_at).collect()
}

fn workspace() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap()
}

#[test]
fn no_imports_run_in_a_circle() {
    let (roots, mut found) = (roots(&workspace().join("crates")), Vec::new());
    assert!(roots.contains(&workspace().join("crates/tallyprof/src/main.rs")), "{roots:?}");
    for root in roots {
        found.extend(circles(&root).iter().map(|circle| format!("{}: {circle}", root.display())));
    }
    assert!(
        found.is_empty(),
        "move what these modules share to one that uses neither:\n{}",
        found.join("\n")
    );
}

#[test]
fn a_circle_is_found_however_it_is_written() {
    let circles_in = |source: &str| {
        let root = tempfile::NamedTempFile::new().unwrap();
        fs::write(&root, source).unwrap();
        circles(root.path())
    };
    let with_b = |b: &str| {
        circles_in(&format!("pub use a::A; mod a {{ use crate::b::B; pub struct A(B); }} mod b {{ {b} }}"))
    };
    for b in [
        "use super::a::{self as x}; pub struct B(x::A);",
        "pub struct B(crate::A);",
        "use crate::*; pub struct B(A);",
        "pub struct B; fn f() { dbg!(size_of::<crate::a::A>()); }",
    ] {
        assert_eq!(with_b(b), ["a -> b -> a: a uses b::B; b uses a::A"], "{b}");
    }
    assert_eq!(with_b("pub struct B; mod c { use crate::A; }"), ["a -> b -> a: a uses b::B; b::c uses a::A"]);
    assert!(with_b("pub struct B; #[cfg(test)] mod tests { use crate::A; }").is_empty());

    let parent = "pub use a::A; struct Shared; mod a { pub struct A(super::Shared); }";
    assert!(circles_in(parent).is_empty());
    assert_eq!(
        circles_in(&format!("{parent} fn f(_: A) {{}}")),
        ["crate -> a -> crate: crate uses a::A; a uses crate::Shared"]
    );
}

#[test]
fn no_format_uses_another() {
    let modules = Crate::read(&workspace().join("crates/tallyprof-formats/src/lib.rs"));
    let is_only_written = |name: &Segments| ["callgrind", "parquet"].contains(&&*shown(name));
    let is_format =
        |(name, module): &(&Segments, &Module)| module.items.contains("FORMAT") || is_only_written(name);
    let formats: Vec<_> = modules.0.iter().filter(is_format).map(|(name, _)| name).collect();
    assert!(formats.iter().any(|name| shown(name) == "traces::din"), "{formats:?}");
    let format_of = |module: &Segments| formats.iter().find(|format| module.starts_with(format));
    for (user, owner, item) in modules.uses() {
        let is_foreign = format_of(user).zip(format_of(&owner)).is_some_and(|(ours, theirs)| ours != theirs);
        assert!(!is_foreign, "{} uses {}::{item}; move that to a shared module", shown(user), shown(&owner));
    }
}

/// By crate, the others of the workspace that it uses. Names are without `tallyprof-`.
type Uses = BTreeMap<String, BTreeSet<String>>;

fn short(name: &str) -> String {
    name.strip_prefix("tallyprof-").unwrap_or(name).to_owned()
}

fn uses_in_manifests() -> Uses {
    let arguments = ["metadata", "--format-version=1", "--no-deps", "--offline"];
    let output = Command::new(env!("CARGO")).args(arguments).current_dir(workspace()).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let metadata: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    let name = |it: &serde_json::Value| short(it["name"].as_str().unwrap());
    let uses = |package: &serde_json::Value| {
        let all = package["dependencies"].as_array().unwrap().iter();
        (name(package), all.filter(|it| it["path"].is_string() && it["kind"] != "dev").map(name).collect())
    };
    metadata["packages"].as_array().unwrap().iter().map(uses).collect()
}

fn uses_in_table() -> Uses {
    let page = fs::read_to_string(workspace().join("docs/architecture.md")).unwrap();
    let rows = page.lines().skip_while(|&line| line != "| Crate | Job | Uses |").skip(2);
    let names = |cell: &str| cell.split('`').skip(1).step_by(2).map(short).collect::<BTreeSet<_>>();
    let mut uses = Uses::new();
    for row in rows.take_while(|line| line.starts_with('|')) {
        let cells: Vec<_> = row.split('|').collect();
        uses.extend(names(cells[1]).into_iter().map(|name| (name, names(cells[3]))));
    }
    uses
}

#[test]
fn the_table_of_crates_fits_the_manifests() {
    let (table, manifests) = (uses_in_table(), uses_in_manifests());
    assert_eq!(
        Vec::from_iter(table.keys()),
        Vec::from_iter(manifests.keys()),
        "the table's crates, then Cargo's"
    );
    for (name, uses) in &manifests {
        assert_eq!(&table[name], uses, "what {name} uses in the table, then in its manifest");
    }
}
