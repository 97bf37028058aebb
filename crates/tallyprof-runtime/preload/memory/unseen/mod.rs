//! Notes the data that is handed to the C library, whose accesses no hook reports.
//!
//! The modules' imports of its functions are led through a thunk, which looks at the arguments and goes on
//! to the function. So it is on no stack, and a program that is not instrumented has none of this.

mod calls;
mod formats;
mod functions;
pub mod imports;
mod x86_64_arguments;
mod x86_64_thunks;
