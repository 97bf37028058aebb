//! References that any thread or signal handler may set and follow. Both sides compile this file.

use core::marker::PhantomData;
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::{Relaxed, Release, SeqCst};

use crate::lock_free;

/// An atomic `Option<&'static T>`. Only the runtime can follow one: to the recorder it is an address to check.
#[repr(transparent)]
pub struct Link<T: 'static>(AtomicU64, PhantomData<&'static T>);

/// A member of a list, whose head is a [`Link`].
pub trait ListNode: Sized + 'static {
    fn next(&self) -> &Link<Self>;
}

macro_rules! list_nodes {
    ($($type:ty),*) => {$(
        impl $crate::link::ListNode for $type {
            fn next(&self) -> &$crate::link::Link<Self> {
                &self.next
            }
        }
    )*};
}
pub(crate) use list_nodes;

pub(crate) fn address_of<T>(target: &'static T) -> u64 {
    core::ptr::from_ref(target) as u64
}

impl<T> Link<T> {
    pub(crate) const fn new() -> Link<T> {
        Link(AtomicU64::new(0), PhantomData)
    }

    /// 0 for none.
    pub fn address(&self) -> u64 {
        self.0.load(SeqCst)
    }

    /// `address` must be a value of the private word.
    fn at(address: u64) -> Option<&'static T> {
        // SAFETY: every method here stores either 0 or a `&'static T`.
        unsafe { (address as *const T).as_ref() }
    }

    pub(crate) fn get(&self) -> Option<&'static T> {
        Link::at(self.address())
    }

    pub(crate) fn set(&self, target: &'static T) {
        self.0.store(address_of(target), Release);
    }

    pub(crate) fn take(&self) -> Option<&'static T> {
        Link::at(self.0.swap(0, SeqCst))
    }

    /// Returns whether it still had that address, and so was set.
    pub(crate) fn set_if_at(&self, address: u64, target: &'static T) -> bool {
        self.0.compare_exchange(address, address_of(target), SeqCst, Relaxed).is_ok()
    }

    #[inline]
    pub(crate) fn get_or_init(&self, make: impl FnOnce() -> Option<&'static T>) -> Option<&'static T> {
        Link::at(lock_free::get_or_init(&self.0, || make().map(address_of))?)
    }
}

impl<T: ListNode> Link<T> {
    pub(crate) fn push(&self, node: &'static T) {
        lock_free::push(&self.0, address_of(node), |first| node.next().0.store(first, Relaxed));
    }

    /// Only one thread at a time may.
    pub(crate) fn pop(&self) -> Option<&'static T> {
        let rest = |first| Some(Self::at(first)?.next().address());
        Link::at(self.0.fetch_update(SeqCst, SeqCst, rest).ok()?)
    }

    /// Latest first.
    pub(crate) fn iter(&self) -> impl Iterator<Item = &'static T> + use<T> {
        core::iter::successors(self.get(), |node| node.next().get())
    }
}
