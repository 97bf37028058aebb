//! The functions of the C library that use their callers' data. None differs between its versions.

use core::ffi::CStr;

use crate::libc::c_name;

pub struct Function {
    pub name: &'static CStr,
    /// A letter for each argument:
    ///
    /// - `r`, `w`, `b`: what it points to is read, written, or both.
    /// - `R`, `W`: an array of `struct iovec`, and then its length.
    /// - `p`, `s`: a format of `printf` or `scanf`, and then its arguments. With `P` and `S`, a `va_list`.
    pub arguments: &'static [u8],
}

/// So many at the start are counted by an instrumented module's own hooks.
pub const COUNTED_BY_HOOKS: usize = 3;

macro_rules! functions {
    ($($arguments:literal: $($name:ident)*;)*) => {
        pub const FUNCTIONS: &[Function] = &[$($(
            Function { name: c_name(concat!(stringify!($name), "\0")), arguments: $arguments.as_bytes() },
        )*)*];
    };
}

functions! {
    "wr": memcpy memmove;
    "w": memset;

    // Memory and strings
    "r": strlen strnlen strchr strrchr strchrnul memchr memrchr rawmemchr index rindex strdup strndup
        wcslen wcschr wcsrchr wcsdup wmemchr atoi atol atoll atof getenv;
    "rr": strcmp strncmp strcasecmp strncasecmp strcoll strverscmp memcmp bcmp __memcmpeq strstr strcasestr strspn
        strcspn strpbrk wcscmp wcsncmp wcsstr wmemcmp setenv fnmatch;
    "r.r": memmem;
    "w": bzero explicit_bzero wmemset __memset_chk;
    "wr": strcpy strncpy stpcpy stpncpy mempcpy memccpy strxfrm wcscpy wcsncpy wmemcpy wmemmove mbstowcs wcstombs mbrtowc
        __memcpy_chk __memmove_chk __mempcpy_chk __strcpy_chk __strncpy_chk __stpcpy_chk;
    "br": strcat strncat wcscat wcsncat strtok __strcat_chk __strncat_chk;
    "brb": strtok_r;
    "rw": bcopy strtol strtoul strtoll strtoull strtoimax strtoumax strtod strtof strtold
        __isoc23_strtol __isoc23_strtoul __isoc23_strtoll __isoc23_strtoull;
    "b": qsort qsort_r rand_r erand48 nrand48 mktime timegm mkstemp mkdtemp;

    // Streams
    "w": fread fread_unlocked fgets fgets_unlocked fgetws __fread_chk __fgets_chk;
    "r": fwrite fwrite_unlocked fputs fputs_unlocked puts perror;
    "bb": getline getdelim __getdelim;
    ".b": setvbuf setbuf;
    "p": printf;
    ".p": fprintf dprintf syslog __printf_chk;
    "..p": __fprintf_chk;
    "wp": sprintf asprintf;
    "w.p": snprintf;
    "w..p": __sprintf_chk;
    "w...p": __snprintf_chk;
    "P": vprintf;
    ".P": vfprintf vdprintf;
    "..P": __vfprintf_chk;
    "wP": vsprintf vasprintf;
    "w.P": vsnprintf;
    "w..P": __vsprintf_chk;
    "w...P": __vsnprintf_chk;
    "s": scanf __isoc99_scanf __isoc23_scanf;
    ".s": fscanf __isoc99_fscanf __isoc23_fscanf;
    "rs": sscanf __isoc99_sscanf __isoc23_sscanf;
    ".S": vfscanf __isoc99_vfscanf __isoc23_vfscanf;
    "rS": vsscanf __isoc99_vsscanf __isoc23_vsscanf;

    // Files and sockets
    ".w": read pread pread64 recv __read_chk __pread_chk __pread64_chk __recv_chk
        fstat fstat64 epoll_wait epoll_pwait;
    ".r": write pwrite pwrite64 send openat openat64 bind connect;
    ".W": readv preadv preadv64;
    ".R": writev pwritev pwritev64;
    ".w..wb": recvfrom;
    ".r..r": sendto;
    ".wb": accept accept4 getsockname getpeername;
    "...wb": getsockopt;
    "...r": setsockopt epoll_ctl;
    "...w": socketpair;
    "r": open open64 creat access unlink remove mkdir rmdir chdir opendir;
    "rr": fopen fopen64 freopen rename;
    "rw": stat stat64 lstat lstat64 readlink;
    ".rw": fstatat fstatat64 __xstat __xstat64 __lxstat __lxstat64 inet_pton inet_ntop;
    "..w": __fxstat __fxstat64;
    "w": pipe pipe2 getcwd;
    "b": poll ppoll;
    ".bbbb": select;

    // Time, processes and threads
    "w": time gettimeofday times uname gethostname getrandom getentropy wait sigemptyset sigfillset;
    ".w": clock_gettime clock_getres getrusage getrlimit waitpid strerror_r __xpg_strerror_r pthread_join;
    "rw": nanosleep localtime_r gmtime_r ctime_r asctime_r;
    "r": localtime gmtime ctime;
    "w.rr": strftime;
    "rrb": strptime;
    "b": pthread_mutex_lock pthread_mutex_trylock pthread_rwlock_rdlock pthread_rwlock_wrlock pthread_spin_lock
        pthread_barrier_wait mtx_lock sem_wait sem_post;
}
