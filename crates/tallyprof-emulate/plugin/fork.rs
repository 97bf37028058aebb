//! Gives each process counters of its own, and tells the recorder of it.

use std::cell::RefCell;
use std::ffi::c_int;
use std::sync::MutexGuard;

use crate::counting::{self, Threads};
use crate::layout::kind;
use crate::process::{self, Process};
use crate::{first, shared};

unsafe extern "C" {
    safe fn pthread_atfork(before: extern "C" fn(), parent: extern "C" fn(), child: extern "C" fn())
    -> c_int;
}

type Locks = (MutexGuard<'static, Threads>, MutexGuard<'static, Process>);

thread_local! {
    static HELD_FOR_FORK: RefCell<Option<Locks>> = const { RefCell::new(None) };
}

fn announce() {
    shared::append(kind::PROCESS, &[std::process::id().into()], 0);
}

pub fn start() {
    extern "C" fn before_fork() {
        HELD_FOR_FORK.set(Some((counting::lock(), process::lock())));
    }
    extern "C" fn in_parent() {
        HELD_FOR_FORK.take();
    }
    extern "C" fn in_child() {
        let Some((mut threads, _process)) = HELD_FOR_FORK.take() else { return };
        threads.abandon();
        first::end();
        announce();
    }
    pthread_atfork(before_fork, in_parent, in_child);
    announce();
    first::start();
}
