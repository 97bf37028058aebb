//! Chooses among the symbols at one address.

use object::elf;

use crate::elf::Symbol;

/// The alias of the lowest rank is the one that a user would write. The order is total.
pub(crate) fn rank<'a>(symbol: &Symbol, name: &'a [u8]) -> impl Ord + use<'a> {
    let unversioned = &name[..memchr::memchr(b'@', name).unwrap_or(name.len())];
    let underscores = unversioned.iter().take_while(|&&byte| byte == b'_').count();
    (
        name.is_empty(),
        // An indirect function's symbol stands at its resolver, which is another function.
        symbol.kind != elf::STT_FUNC,
        symbol.binding == elf::STB_LOCAL,
        name.starts_with(b"__GI_"),
        underscores,
        // Libraries keep historical names as weak aliases: `index` of `strchr`.
        symbol.binding == elf::STB_WEAK,
        unversioned.len(),
        name,
    )
}
