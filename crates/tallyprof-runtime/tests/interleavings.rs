//! Runs the lock-free steps under loom, which tries the orders in which threads can run and see each other's writes.

#![cfg(all(target_arch = "x86_64", target_os = "linux"))]

#[allow(dead_code, reason = "some of it is for the recorder")]
#[path = "../src/lock_free.rs"]
mod lock_free;

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, SeqCst};

use loom::sync::atomic::AtomicU64;
use loom::thread;

use crate::lock_free::FreeList;

const UNIT: u64 = 256;
const ITEMS: [u64; 3] = [UNIT, 2 * UNIT, 3 * UNIT];

#[derive(Default)]
struct Item {
    next: AtomicU64,
    /// Without any ordering of its own, so only the list's can make it visible.
    content: AtomicU64,
}

struct World {
    head: AtomicU64,
    free: FreeList<UNIT, 32>,
    items: [Item; ITEMS.len()],
}

impl World {
    fn item(&self, item: u64) -> &Item {
        &self.items[(item / UNIT) as usize - 1]
    }

    fn fill(&self, item: u64) -> u64 {
        self.item(item).content.store(item, Relaxed);
        item
    }

    fn check(&self, item: u64) -> u64 {
        assert_eq!(self.item(item).content.load(Relaxed), item, "an item was seen before its content");
        item
    }

    fn push(&self, item: u64) {
        lock_free::push(&self.head, self.fill(item), |first| self.item(item).next.store(first, Relaxed));
    }

    fn list_from(&self, first: u64) -> Vec<u64> {
        let some = |item: u64| (item != 0).then(|| self.check(item));
        std::iter::successors(some(first), |&item| some(self.item(item).next.load(Relaxed)))
            .take(10)
            .collect()
    }

    fn free(&self, item: u64) {
        self.free.push(self.fill(item), &self.item(item).next);
    }

    fn take(&self) -> Option<u64> {
        self.free.pop(|item| Some(&self.item(item).next)).map(|item| self.check(item))
    }

    fn take_all(&self) -> Vec<u64> {
        std::iter::from_fn(|| self.take()).take(10).collect()
    }
}

type Step = fn(&World) -> Vec<u64>;

/// Runs `first`, then `together` in a thread each, then `last`. `check` gets all the items that they return, sorted.
fn model(first: fn(&World), together: &'static [Step], last: Step, check: fn(&[u64])) {
    loom::model(move || {
        let world = Arc::new(World {
            head: AtomicU64::new(0),
            free: FreeList(AtomicU64::new(0)),
            items: Default::default(),
        });
        first(&world);
        let spawn = |&step: &Step| {
            let world = Arc::clone(&world);
            thread::spawn(move || step(&world))
        };
        let threads = Vec::from_iter(together.iter().map(spawn));
        let mut items = Vec::from_iter(threads.into_iter().flat_map(|thread| thread.join().unwrap()));
        items.extend(last(&world));
        items.sort_unstable();
        check(&items);
    });
}

#[test]
fn a_reader_that_empties_a_list_while_two_push_gets_each_item_once_and_whole() {
    let empty: Step = |world| world.list_from(world.head.swap(0, SeqCst));
    const STEPS: &[Step] = &[
        |world| {
            world.push(ITEMS[1]);
            Vec::new()
        },
        |world| {
            world.push(ITEMS[2]);
            Vec::new()
        },
        |world| world.list_from(world.head.swap(0, SeqCst)),
    ];
    model(|world| world.push(ITEMS[0]), STEPS, empty, |items| assert_eq!(items, ITEMS));
}

#[test]
fn threads_that_set_a_link_at_once_agree_on_one_whole_item() {
    fn get(world: &World, own: u64) -> Vec<u64> {
        vec![world.check(lock_free::get_or_init(&world.head, || Some(world.fill(own))).unwrap())]
    }
    const STEPS: &[Step] = &[|world| get(world, ITEMS[0]), |world| get(world, ITEMS[1])];
    model(|_| {}, STEPS, |world| vec![world.head.load(Acquire)], |items| assert_eq!(items, [items[0]; 3]));
}

#[test]
fn a_pop_that_was_overtaken_fails_though_the_same_item_is_first_again() {
    const STEPS: &[Step] = &[
        |world| Vec::from_iter(world.take()),
        |world| {
            let (first, second) = (world.take().unwrap(), world.take().unwrap());
            world.free(first);
            vec![second]
        },
    ];
    let free_all = |world: &World| ITEMS.into_iter().for_each(|item| world.free(item));
    model(free_all, STEPS, World::take_all, |items| assert_eq!(items, ITEMS));
}

#[test]
fn items_that_are_freed_while_another_thread_takes_arrive_once_and_whole() {
    const STEPS: &[Step] = &[
        |world| {
            world.free(ITEMS[1]);
            Vec::new()
        },
        |world| {
            world.free(ITEMS[2]);
            Vec::new()
        },
        |world| Vec::from_iter(world.take()),
    ];
    model(|world| world.free(ITEMS[0]), STEPS, World::take_all, |items| assert_eq!(items, ITEMS));
}
