//! Tables that only grow and take no lock, so that any thread or signal handler may use them at any time.

mod arena;
mod hash_trie;
mod owner_map;
mod page_map;
mod page_set;

pub(crate) use arena::zeroed;
pub use arena::{Arena, Zeroed, allocate, allocate_words};
pub use hash_trie::HashTrie;
pub use owner_map::OwnerMap;
pub use page_map::{PageLinks, PageMap};
pub use page_set::PageSet;
