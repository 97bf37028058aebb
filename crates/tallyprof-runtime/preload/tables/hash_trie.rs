//! A hash table that never has to be resized.

use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;

use super::arena::{self, Zeroed};
use crate::link::Link;

/// A value for each key, zeroed at first.
pub struct HashTrie<V: 'static> {
    root: Link<TrieNode<V>>,
}

struct TrieNode<V: 'static> {
    key: AtomicU64,
    value: V,
    below: [Link<TrieNode<V>>; 4],
}

// SAFETY: as its fields.
unsafe impl<V: Zeroed> Zeroed for TrieNode<V> {}

impl<V: Zeroed> HashTrie<V> {
    pub const fn new() -> HashTrie<V> {
        HashTrie { root: Link::new() }
    }

    #[inline]
    pub fn slot(&self, key: u64) -> Option<&'static V> {
        let (mut link, mut hash) = (&self.root, key.wrapping_mul(0x9e37_79b9_7f4a_7c15));
        loop {
            let new = || arena::allocate::<TrieNode<V>>().inspect(|node| node.key.store(key, Relaxed));
            let node = link.get_or_init(new)?;
            if node.key.load(Relaxed) == key {
                return Some(&node.value);
            }
            link = &node.below[(hash >> 62) as usize];
            hash <<= 2;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{THREADS, in_threads};

    #[test]
    fn threads_that_add_the_same_keys_get_one_slot_for_each() {
        let trie = HashTrie::<AtomicU64>::new();
        let keys = (0..20_000).chain((1..1000).map(|it| it << 48)).chain([u64::MAX]);
        in_threads(|_| keys.clone().for_each(|key| _ = trie.slot(key).unwrap().fetch_add(1, Relaxed)));
        for key in keys {
            assert_eq!(trie.slot(key).unwrap().load(Relaxed), THREADS, "{key:#x}");
        }
    }
}
