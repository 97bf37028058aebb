//! Stands in front of the functions that start programs, to hand the runtime on. See `preload`.

use core::ffi::c_int;

use crate::libc::{self, Next, Strings};
use crate::preload;

macro_rules! pass_environment {
    ($($next:ident = $symbol:literal $name:ident($($before:ident),* ; $environment:ident $(, $after:ident)?);)*) => {
        $(
            static $next: Next = Next::new($symbol);

            #[unsafe(no_mangle)]
            unsafe extern "C" fn $name($($before: usize,)* $environment: Strings $(, $after: usize)?) -> c_int {
                // SAFETY: the program's own arguments, with an environment that differs in one variable.
                unsafe {
                    preload::with_child_environment($environment, |environment| {
                        $next.call([$($before,)* environment as usize $(, $after)?]) as c_int
                    })
                }
            }
        )*
    };
}

pass_environment! {
    EXECVE = c"execve" execve(path, arguments; environment);
    EXECVPE = c"execvpe" execvpe(name, arguments; environment);
    FEXECVE = c"fexecve" fexecve(file, arguments; environment);
    POSIX_SPAWN = c"posix_spawn" posix_spawn(pid, path, actions, attributes, arguments; environment);
    POSIX_SPAWNP = c"posix_spawnp" posix_spawnp(pid, name, actions, attributes, arguments; environment);
}

static SYSTEM: Next = Next::new(c"system");
static POPEN: Next = Next::new(c"popen");

/// The `exec` family is called in children of `vfork` and in signal handlers, too late to look it up.
pub fn prepare() {
    for next in [&EXECVE, &EXECVPE, &FEXECVE, &POSIX_SPAWN, &POSIX_SPAWNP, &SYSTEM, &POPEN] {
        next.resolve();
    }
}

#[unsafe(export_name = "execv")]
pub unsafe extern "C" fn with_inherited_environment(path: usize, arguments: usize) -> c_int {
    // SAFETY: the program's own arguments and environment.
    unsafe { execve(path, arguments, libc::environ) }
}

#[unsafe(export_name = "execvp")]
pub unsafe extern "C" fn searching_with_inherited_environment(name: usize, arguments: usize) -> c_int {
    // SAFETY: as above.
    unsafe { execvpe(name, arguments, libc::environ) }
}

pub unsafe extern "C" fn with_environment_after_arguments(path: usize, arguments: Strings) -> c_int {
    // SAFETY: `execle` takes the environment after the null that ends its arguments.
    unsafe {
        execve(path, arguments as usize, arguments.add(preload::as_slice(arguments).len() + 1).read().cast())
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn system(command: usize) -> c_int {
    // SAFETY: the program's own argument; `system` reads the environment as we do.
    unsafe {
        preload::mend_own_environment();
        SYSTEM.call([command]) as c_int
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn popen(command: usize, mode: usize) -> usize {
    // SAFETY: as in `system`.
    unsafe {
        preload::mend_own_environment();
        POPEN.call([command, mode])
    }
}
