//! A hash table that never has to be resized.

use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;

use super::arena::{self, Zeroed};
use crate::link::Link;

/// A value for each key, zeroed at first. With about as many keys as `ROOTS`, most are found in one step.
pub struct HashTrie<V: 'static, const ROOTS: usize = 1> {
    roots: [Link<TrieNode<V>>; ROOTS],
}

struct TrieNode<V: 'static> {
    key: [AtomicU64; 2],
    value: V,
    below: [Link<TrieNode<V>>; 4],
}

// SAFETY: as its fields.
unsafe impl<V: Zeroed> Zeroed for TrieNode<V> {}

impl<V: Zeroed, const ROOTS: usize> HashTrie<V, ROOTS> {
    pub const fn new() -> Self {
        HashTrie { roots: [const { Link::new() }; ROOTS] }
    }

    #[inline]
    pub fn slot(&self, key: u64) -> Option<&'static V> {
        self.slot_of([key, 0])
    }

    #[inline]
    pub fn slot_of(&self, key: [u64; 2]) -> Option<&'static V> {
        const FACTOR: u64 = 0x9e37_79b9_7f4a_7c15;
        let hash = (key[0] ^ key[1].wrapping_mul(FACTOR).rotate_left(32)).wrapping_mul(FACTOR);
        let (mut link, mut hash) =
            (&self.roots[hash.unbounded_shr(64 - ROOTS.ilog2()) as usize], hash << ROOTS.ilog2());
        loop {
            let node = link.get().or_else(|| Self::add(link, key))?;
            if node.key[0].load(Relaxed) == key[0] && node.key[1].load(Relaxed) == key[1] {
                return Some(&node.value);
            }
            link = &node.below[(hash >> 62) as usize];
            hash <<= 2;
        }
    }

    #[cold]
    fn add(link: &Link<TrieNode<V>>, key: [u64; 2]) -> Option<&'static TrieNode<V>> {
        let fill =
            |node: &&TrieNode<V>| node.key.iter().zip(key).for_each(|(word, it)| word.store(it, Relaxed));
        link.get_or_init(|| arena::allocate().inspect(fill))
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
