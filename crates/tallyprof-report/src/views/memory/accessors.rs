//! The code that touches an object most.

use std::cmp::Reverse;

use tallyprof_profile::{Accessor, Object};

use super::bucket_tables::if_known;
use crate::fields::Fields;
use crate::table::{Cell, Content};
use crate::units::Unit;

/// Further ones have too few samples to be ranked.
const KEPT: usize = 10;

/// With its reads and writes.
pub(super) type Counted<'a> = (&'a Accessor, [u128; 2]);

pub(super) fn busiest<'a>(object: &Object<'a>) -> Vec<Counted<'a>> {
    let mut all =
        Vec::from_iter(object.used.accessors.iter().map(|(name, counts)| (name, counts.map(|it| it.get()))));
    all.sort_by_key(|&(_, [reads, writes])| Reverse(reads + writes));
    all.truncate(KEPT);
    all
}

/// Those of any list of code.
pub(super) fn add_names<'a, T>(fields: &mut Fields<'a, 'a, (&'a Accessor, T)>) {
    let function = fields.text("function", |(it, _)| Some(&it.function));
    function.shown(9, "code").drawn(|(it, _)| Cell::text(it.to_string()));
    fields.text("file", |(it, _)| if_known(&it.file));
    fields.total("line", Unit::Ordinal, |(it, _)| Some(it.line).filter(|&line| line > 0));
}

pub(super) fn fields<'a>(object: &Object<'_>) -> Fields<'a, 'a, Counted<'a>> {
    let (mut fields, all) = (Fields::<Counted<'a>>::new(), object.used.heat.total().total());
    fields.show(0, "share", Content::Number, move |(_, [reads, writes])| {
        Cell::share(Some(reads + writes), all.into())
    });
    add_names(&mut fields);
    fields.total("reads", Unit::Count, |(_, [reads, _])| Some(*reads)).shown(1, "reads");
    fields.total("writes", Unit::Count, |(_, [_, writes])| Some(*writes)).shown(1, "writes");
    fields
}
