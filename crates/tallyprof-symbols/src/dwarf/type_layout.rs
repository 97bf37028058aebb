//! How a type is laid out, as far as naming the field at an offset needs.

use std::fmt::Write;
use std::sync::Arc;

#[derive(Default)]
pub(super) struct TypeLayout {
    pub bytes: u64,
    pub parts: Parts,
}

#[derive(Default)]
pub(super) enum Parts {
    #[default]
    Nothing,
    Members(Vec<Member>),
    Elements(Array),
}

pub(super) struct Member {
    pub offset: u64,
    /// Empty for a base class, an anonymous union, or the inside of a library's wrapper.
    pub name: String,
    pub layout: Arc<TypeLayout>,
}

pub(super) struct Array {
    pub element: Arc<TypeLayout>,
    /// The first index and the length of each, as the source lists them.
    pub dimensions: Vec<(i64, u64)>,
    /// Fortran's arrays vary fastest in their first index.
    pub is_fortran: bool,
}

impl TypeLayout {
    /// Appends the path to the innermost field at `offset`, such as `.rows[3].key`.
    pub fn name(&self, offset: u64, path: &mut String) {
        match &self.parts {
            Parts::Nothing => {}
            Parts::Members(members) => {
                let holds =
                    |it: &&Member| offset.checked_sub(it.offset).is_some_and(|rest| rest < it.layout.bytes);
                // Bit fields overlap by their types, so the one that starts last is the one meant.
                let Some(member) = members.iter().rev().filter(holds).max_by_key(|it| it.offset) else {
                    return;
                };
                if !member.name.is_empty() {
                    let _ = write!(path, ".{}", member.name);
                }
                member.layout.name(offset - member.offset, path);
            }
            Parts::Elements(array) => {
                let Some(index) = offset.checked_div(array.element.bytes) else { return };
                *path += &array.subscripts(index);
                array.element.name(offset % array.element.bytes, path);
            }
        }
    }
}

impl Array {
    fn subscripts(&self, mut index: u64) -> String {
        let mut dimensions = self.dimensions.clone();
        if !self.is_fortran {
            dimensions.reverse();
        }
        let subscript = |(position, &(first, length)): (usize, &(i64, u64))| {
            let length = if position + 1 == dimensions.len() { u64::MAX } else { length.max(1) };
            let place = index % length;
            index /= length;
            (i128::from(first) + i128::from(place)).to_string()
        };
        let mut subscripts: Vec<_> = dimensions.iter().enumerate().map(subscript).collect();
        if self.is_fortran {
            return format!("({})", subscripts.join(","));
        }
        subscripts.reverse();
        format!("[{}]", subscripts.join("]["))
    }
}
