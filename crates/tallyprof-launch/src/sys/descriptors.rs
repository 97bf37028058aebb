//! Keeps a standard stream that was closed for the recorder closed for all that it starts.

// Rust opens /dev/null in such a place before `main`, for good. One that is closed on `exec` holds
// the place as well, and no program inherits it.
#[used]
#[unsafe(link_section = ".init_array")]
static BEFORE_MAIN: extern "C" fn() = {
    extern "C" fn hold_places() {
        for descriptor in 0..=libc::STDERR_FILENO {
            // SAFETY: the path ends in null. The lowest free descriptor is this one, which nothing owns.
            unsafe {
                if libc::fcntl(descriptor, libc::F_GETFD) == -1 {
                    libc::open(c"/dev/null".as_ptr(), libc::O_RDWR | libc::O_CLOEXEC);
                }
            }
        }
    }
    hold_places
};
