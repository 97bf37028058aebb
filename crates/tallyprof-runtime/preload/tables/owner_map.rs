//! The owner of each page, such that resizing a block takes time only for the pages that it gains.
//!
//! The pages of a block that has been resized do not name its owner. They refer to its extent, which does.

use core::ops::Range;
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::SeqCst;

use super::arena::{self, zeroed};
use super::hash_trie::HashTrie;
use super::page_map::PageMap;
use crate::access_layout::{Owner, PAGE_BYTES, Site, SiteKind};
use crate::link::Link;

/// No memory has this site. With it, an [`Owner`] refers to the extent that begins at its start.
const REFERENCE: Site = Site::new(Site::NOWHERE, SiteKind::Module);

/// Pages go on referring to it when they are given up, and are nobody's then.
struct Extent {
    owner: AtomicU64,
    /// The page after its last.
    end: AtomicU64,
}

zeroed!(Extent);

pub struct OwnerMap {
    /// Owners and references.
    pub words: PageMap,
    extents: HashTrie<Link<Extent>>,
}

impl OwnerMap {
    pub const fn new() -> OwnerMap {
        OwnerMap { words: PageMap::new(), extents: HashTrie::new() }
    }

    /// The extent in use that `page` is part of, if its word is a reference.
    fn extent(&self, word: u64, page: u64) -> Option<&'static Extent> {
        let link = (word != 0 && Owner(word).site() == REFERENCE).then(|| self.extents.slot(word))??;
        link.get().filter(|it| it.owner.load(SeqCst) != 0 && page < it.end.load(SeqCst))
    }

    #[inline]
    pub fn owner(&self, word: u64, page: u64) -> Owner {
        match Owner(word).site() {
            REFERENCE if word != 0 => Owner(self.extent(word, page).map_or(0, |it| it.owner.load(SeqCst))),
            _ => Owner(word),
        }
    }

    #[inline]
    pub fn get(&self, page: u64) -> Owner {
        self.owner(self.words.get(page), page)
    }

    /// Makes `pages` an extent, and returns the word that they must hold.
    pub fn begin_extent(&self, pages: Range<u64>, owner: Owner) -> Option<u64> {
        let word = Owner::new(REFERENCE, pages.start * PAGE_BYTES).0;
        let extent = self.extents.slot(word)?.get_or_init(arena::allocate)?;
        let end = extent.end.load(SeqCst);
        // A mapping whose start was unmapped still uses it.
        if extent.owner.load(SeqCst) != 0 && end > pages.end && self.words.get(end - 1) == word {
            return None;
        }
        extent.end.store(pages.end, SeqCst);
        extent.owner.store(owner.0, SeqCst);
        Some(word)
    }

    /// If `pages` include the end of an extent, it loses them. Returns its pages if it had no others.
    pub fn cut_extent(&self, pages: Range<u64>) -> Option<Range<u64>> {
        let word = self.words.get(pages.start);
        let extent = self.extent(word, pages.start).filter(|it| it.end.load(SeqCst) <= pages.end)?;
        if Owner(word).start() != pages.start * PAGE_BYTES {
            extent.end.store(pages.start, SeqCst);
            return None;
        }
        let whole = pages.start..extent.end.load(SeqCst);
        extent.owner.store(0, SeqCst);
        Some(whole)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn owner(location: u32) -> Owner {
        Owner::new(Site::new(location, SiteKind::Block), 100 * PAGE_BYTES)
    }

    fn with_extent(pages: Range<u64>) -> OwnerMap {
        let map = OwnerMap::new();
        map.words.fill(pages.clone(), map.begin_extent(pages, owner(5)).unwrap()).unwrap();
        map
    }

    fn owned_by(map: &OwnerMap, owner: Owner) -> Vec<u64> {
        (90..130).filter(|&page| map.get(page) == owner).collect()
    }

    #[test]
    fn a_resized_block_changes_its_owner_with_no_change_to_the_pages_that_it_keeps() {
        let map = with_extent(100..110);
        assert_eq!(map.cut_extent(100..u64::MAX), Some(100..110));
        assert_eq!(owned_by(&map, Owner::NOBODY).len(), 40);
        map.words.fill(110..120, map.begin_extent(100..120, owner(6)).unwrap()).unwrap();
        assert_eq!(owned_by(&map, owner(6)), Vec::from_iter(100..120));
    }

    #[test]
    fn only_a_cut_that_reaches_its_end_shortens_an_extent() {
        let map = with_extent(100..110);
        assert_eq!((map.cut_extent(102..104), map.cut_extent(106..110)), (None, None));
        assert_eq!(owned_by(&map, owner(5)), Vec::from_iter(100..106));
    }

    #[test]
    fn an_extent_is_not_taken_from_a_mapping_that_has_lost_only_its_start() {
        let map = with_extent(100..110);
        map.words.fill(100..105, 0).unwrap();
        assert_eq!(map.begin_extent(100..103, owner(6)), None);
        assert_eq!(owned_by(&map, owner(5)), Vec::from_iter(105..110));
    }
}
