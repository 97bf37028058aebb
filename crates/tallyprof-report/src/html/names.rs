//! What the page calls each function. Other parts refer to one by its position here.

use indexmap::IndexSet;
use rustc_hash::FxHashMap;
use serde::Serialize;
use tallyprof_profile::Kind;

use super::Text;
use crate::call_tree::Label;
use crate::shorten;
use crate::table::Symbol;

const BRIEF_COLUMNS: usize = 72;
/// Follows the functions, and stands for the frames that the page has no room for.
const REST: &str = "[smaller frames]";

/// A list for each field, which compresses well and is quick to parse.
#[derive(Default, Serialize)]
pub(crate) struct Names {
    name: Vec<Text>,
    tag: Vec<Text>,
    /// Shorter forms. Empty where the name itself serves.
    brief: Vec<Text>,
    bare: Vec<Text>,
    /// Positions in `texts`.
    module: Vec<usize>,
    file: Vec<usize>,
    kind: Vec<u8>,
    texts: Vec<Text>,
}

/// `None` if the name is short as it is.
pub(super) fn brief(name: &str) -> Option<String> {
    (name.len() > BRIEF_COLUMNS).then(|| shorten::name(name, BRIEF_COLUMNS))
}

impl Names {
    pub fn new(frames: &[Label<'_>]) -> Names {
        let (mut names, mut texts) = (Names::default(), IndexSet::new());
        let symbol = Symbol { lead: "", name: REST, tag: String::new() };
        let rest = Label { symbol, module: None, file: None, kind: Kind::Placeholder };
        let mut labels = FxHashMap::default();
        for Label { symbol, module, file, kind } in frames.iter().chain([&rest]) {
            names.name.push(symbol.name.into());
            // The page finds a function by its label, which builds of one library may share.
            let copies =
                labels.entry((symbol.name, &symbol.tag)).and_modify(|copies| *copies += 1).or_insert(1);
            let number = if *copies > 1 { format!(" #{copies}") } else { String::new() };
            names.tag.push((symbol.tag.clone() + &number).into());
            names.brief.push(brief(symbol.name).unwrap_or_default().into());
            names.bare.push(shorten::bare(symbol.name).unwrap_or_default().into());
            names.module.push(texts.insert_full(module.unwrap_or_default()).0);
            names.file.push(texts.insert_full(file.unwrap_or_default()).0);
            names.kind.push(match kind {
                Kind::Physical => 0,
                Kind::Inlined => 1,
                Kind::Placeholder => 2,
            });
        }
        Names { texts: texts.into_iter().map(Text::from).collect(), ..names }
    }
}
