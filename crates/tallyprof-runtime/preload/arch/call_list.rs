//! Makes a type of the system calls that the runtime makes.

macro_rules! calls {
    ($($name:ident = $number:expr,)*) => {
        #[derive(Clone, Copy)]
        pub enum Syscall { $($name,)* }

        impl Syscall {
            pub const ALL: &[Syscall] = &[$(Syscall::$name,)*];

            pub const fn number(self) -> u32 {
                match self { $(Syscall::$name => $number,)* }
            }

            pub const fn bit(self) -> u64 {
                1 << self as u32
            }

            /// A word of `struct seccomp_data`, if it is the same whenever the runtime makes this call.
            pub fn filtered_word(self, offset: u32) -> Option<u32> {
                const READ_WRITE: u32 = 3;
                match (self, offset) {
                    (_, 0) => Some(self.number()),
                    (_, 4) => Some(AUDIT_ARCH),
                    (Syscall::GetName, 16) => Some(PR_GET_NAME),
                    (Syscall::Mmap, 32) => Some(READ_WRITE),
                    (Syscall::GetName, 20) | (Syscall::Mmap, 36) => Some(0),
                    _ => None,
                }
            }
        }

        pub const PR_GET_NAME: u32 = 16;
    };
}
