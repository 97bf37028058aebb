//! Tells the processes that will write one file about each other.
//!
//! Each holds a read lock, which ends with it however it ends. The lock is on the folder, so that
//! the program finds no new file there.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use nix::fcntl::{FcntlArg, fcntl};
use nix::libc;
use nix::sys::statfs::statfs;
use twox_hash::XxHash3_128;

use crate::output_name::folder_of;

/// NFS, Lustre, GPFS, BeeGFS, PanFS, Ceph, CIFS, SMB2, GFS2 and OCFS2, by their magic numbers. Only the
/// locks of files reach other hosts there.
const NETWORK_FILE_SYSTEMS: [u32; 10] = [
    0x6969,
    0x0bd0_0bd0,
    0x4750_4653,
    0x1983_0326,
    0xaad7_aaea,
    0x00c3_6400,
    0xff53_4d42,
    0xfe53_4d42,
    0x0116_1970,
    0x7461_636f,
];

pub struct Presence {
    locked: File,
    /// The byte that stands for the file's name.
    offset: libc::off_t,
    lock_file: Option<PathBuf>,
    /// Whether another process was there already.
    pub is_late: bool,
}

fn name_hash(path: &Path) -> u64 {
    XxHash3_128::oneshot(path.file_name().unwrap_or_default().as_encoded_bytes()) as u64
}

/// A hidden file that belongs to `path`. Its name is short, however long that one is.
pub fn companion(path: &Path, extension: &str) -> PathBuf {
    path.with_file_name(format!(".tally-{:016x}.{extension}", name_hash(path)))
}

impl Presence {
    /// `None` where there are no locks.
    pub fn announce(path: &Path) -> Option<Presence> {
        let magic = statfs(folder_of(path)).ok()?.filesystem_type().0 as u32;
        Presence::lock(path, NETWORK_FILE_SYSTEMS.contains(&magic).then(|| companion(path, "lock")))
    }

    fn lock(path: &Path, lock_file: Option<PathBuf>) -> Option<Presence> {
        let locked = match &lock_file {
            Some(file) => File::options().read(true).append(true).create(true).open(file),
            None => File::open(folder_of(path)),
        };
        let offset = (name_hash(path) >> 34) as libc::off_t;
        let mut presence = Presence { locked: locked.ok()?, offset, lock_file, is_late: false };
        // Asking comes first, or two that start together could each give way to the other.
        presence.is_late = presence.has_company();
        fcntl(&presence.locked, FcntlArg::F_OFD_SETLK(&presence.range(libc::F_RDLCK))).ok()?;
        Some(presence)
    }

    fn has_company(&self) -> bool {
        let mut found = self.range(libc::F_WRLCK);
        fcntl(&self.locked, FcntlArg::F_OFD_GETLK(&mut found)).is_ok() && found.l_type != libc::F_UNLCK as i16
    }

    fn range(&self, kind: libc::c_int) -> libc::flock {
        let l_whence = libc::SEEK_SET as i16;
        libc::flock { l_type: kind as i16, l_whence, l_start: self.offset, l_len: 1, l_pid: 0 }
    }
}

impl Drop for Presence {
    fn drop(&mut self) {
        // A forked child may still have the descriptor, so closing it is not enough.
        let _ = fcntl(&self.locked, FcntlArg::F_OFD_SETLK(&self.range(libc::F_UNLCK)));
        if let Some(file) = self.lock_file.as_ref().filter(|_| !self.has_company()) {
            let _ = fs::remove_file(file);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn writers_of_one_name_see_each_other_and_leave_nothing() {
        for has_lock_file in [false, true] {
            let folder = tempfile::tempdir().unwrap();
            let arrive = |name: &str| {
                let path = folder.path().join(name);
                Presence::lock(&path, has_lock_file.then(|| companion(&path, "lock"))).unwrap()
            };
            let (first, second) = (arrive("a"), arrive("a"));
            assert_eq!([first.is_late, second.is_late, arrive("b").is_late], [false, true, false]);
            drop(first);
            assert!(arrive("a").is_late);
            drop(second);
            assert!(!arrive("a").is_late);
            assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
        }
    }
}
