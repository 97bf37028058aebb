//! The hooks that stand in for atomic operations. Each counts its accesses and does the operation, with
//! the strictest ordering.
//!
//! They count first where they can: once the operation is done, another thread may free the object.

use core::arch::global_asm;
use core::ffi::c_int;
use core::sync::atomic::Ordering::SeqCst;
use core::sync::atomic::{self, AtomicU8, AtomicU16, AtomicU32, AtomicU64};

use crate::x86_64::{AtomicU128, with_caller};

trait Atomic {
    type Value: Copy + PartialEq;

    /// Returns the value that was there.
    fn replace_if(&self, expected: Self::Value, new: Self::Value) -> Self::Value;
    fn get(&self) -> Self::Value;

    fn change(&self, change: impl Fn(Self::Value) -> Self::Value) -> Self::Value {
        let mut old = self.get();
        loop {
            match self.replace_if(old, change(old)) {
                found if found == old => return old,
                found => old = found,
            }
        }
    }
}

macro_rules! native {
    ($($atomic:ty: $value:ty),*) => {$(
        impl Atomic for $atomic {
            type Value = $value;

            fn replace_if(&self, expected: $value, new: $value) -> $value {
                self.compare_exchange(expected, new, SeqCst, SeqCst).unwrap_or_else(|found| found)
            }

            fn get(&self) -> $value {
                self.load(SeqCst)
            }
        }
    )*};
}

native!(AtomicU8: u8, AtomicU16: u16, AtomicU32: u32, AtomicU64: u64);

impl Atomic for AtomicU128 {
    type Value = u128;

    fn replace_if(&self, expected: u128, new: u128) -> u128 {
        self.compare_exchange(expected, new)
    }

    fn get(&self) -> u128 {
        self.compare_exchange(0, 0)
    }
}

macro_rules! hook {
    ($bits:literal, $name:ident $signature:tt $(-> $result:ty)? $body:block) => {
        #[unsafe(export_name = concat!("__tsan_callers_atomic", $bits, "_", stringify!($name)))]
        extern "C" fn $name $signature $(-> $result)? $body
        global_asm!(concat!(".hidden __tsan_callers_atomic", $bits, "_", stringify!($name)));
        with_caller!(concat!("__tsan_atomic", $bits, "_", stringify!($name)), $name);
    };
}

macro_rules! changes {
    ($bits:literal, $($name:ident $operation:expr,)*) => {$(
        hook!($bits, $name(caller: u64, cell: &Cell, operand: Value) -> Value {
            read(cell, caller);
            write(cell, caller);
            cell.change(|old| ($operation)(old, operand))
        });
    )*};
}

macro_rules! hooks {
    ($($module:ident: $atomic:ty, $bits:literal, $bytes:literal;)*) => {$(
        mod $module {
            use super::*;

            type Cell = $atomic;
            type Value = <Cell as Atomic>::Value;

            #[allow(improper_ctypes, reason = "only the address is passed")]
            unsafe extern "C" {
                #[link_name = concat!("__tsan_callers_read", $bytes)]
                safe fn read(cell: &Cell, caller: u64);
                #[link_name = concat!("__tsan_callers_write", $bytes)]
                safe fn write(cell: &Cell, caller: u64);
            }

            hook!($bits, load(caller: u64, cell: &Cell) -> Value {
                read(cell, caller);
                cell.get()
            });
            hook!($bits, store(caller: u64, cell: &Cell, new: Value) {
                write(cell, caller);
                cell.change(|_| new);
            });
            changes!(
                $bits,
                exchange |_, new| new,
                fetch_add Value::wrapping_add,
                fetch_sub Value::wrapping_sub,
                fetch_and |old, operand| old & operand,
                fetch_or |old, operand| old | operand,
                fetch_xor |old, operand| old ^ operand,
                fetch_nand |old: Value, operand: Value| !(old & operand),
            );
            hook!($bits, compare_exchange_val(caller: u64, cell: &Cell, expected: Value, new: Value) -> Value {
                read(cell, caller);
                let found = cell.replace_if(expected, new);
                if found == expected {
                    write(cell, caller);
                }
                found
            });
            hook!($bits, compare_exchange_strong(caller: u64, cell: &Cell, expected: &mut Value, new: Value) -> c_int {
                let wanted = *expected;
                let found = compare_exchange_val(caller, cell, wanted, new);
                // After success, `expected` may be part of what was just published.
                if found != wanted {
                    *expected = found;
                }
                (found == wanted).into()
            });
            hook!($bits, compare_exchange_weak(caller: u64, cell: &Cell, expected: &mut Value, new: Value) -> c_int {
                compare_exchange_strong(caller, cell, expected, new)
            });
        }
    )*};
}

hooks! {
    one: AtomicU8, 8, 1;
    two: AtomicU16, 16, 2;
    four: AtomicU32, 32, 4;
    eight: AtomicU64, 64, 8;
    sixteen: AtomicU128, 128, 16;
}

hook!("", thread_fence() {
    atomic::fence(SeqCst);
});
hook!("", signal_fence() {
    atomic::compiler_fence(SeqCst);
});
