//! The owner of each page, such that resizing a block takes time only for the pages that it gains.
//!
//! The pages of a block that has been resized do not name its owner. They refer to its extent, which does.

use core::ops::Range;
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::SeqCst;

use super::arena::{self, zeroed};
use super::maps::{HashTrie, PageMap};
use crate::access_layout::{Owner, PAGE_BYTES, Site, SiteKind};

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
    extents: HashTrie,
}

impl OwnerMap {
    pub const fn new() -> OwnerMap {
        OwnerMap { words: PageMap::new(), extents: HashTrie::new() }
    }

    /// The extent in use that `page` is part of, if its word is a reference.
    fn extent(&self, word: u64, page: u64) -> Option<&'static Extent> {
        let link = (word != 0 && Owner(word).site() == REFERENCE).then(|| self.extents.slot(word))??;
        arena::follow::<Extent>(link).filter(|it| it.owner.load(SeqCst) != 0 && page < it.end.load(SeqCst))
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
        let extent = arena::follow_or::<Extent>(self.extents.slot(word)?, arena::private)?;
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
