//! Finds the files that hold a binary's debugging information, and checks that they belong to it.

use std::ffi::OsStr;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use gimli::{Endianity, Reader};

use crate::elf::{Elf, FileBytes, hex, until_nul};

const SYSTEM_FOLDER: &str = "/usr/lib/debug";
const LARGEST_EMBEDDED_FILE: u64 = 256 << 20;

/// The user's debug folders.
#[derive(Clone, Default)]
pub(crate) struct DebugFolders(pub Vec<PathBuf>);

impl DebugFolders {
    /// The file that `strip` or `objcopy --only-keep-debug` split from `binary`.
    pub fn debug_file(&self, binary: &Elf) -> Option<Elf> {
        let build_id = binary.headers.build_id.as_deref();
        let link = debug_link(binary);
        let mut candidates = build_id.map(|id| self.by_build_id(id)).unwrap_or_default();
        if let Some((name, _)) = &link {
            candidates.extend(self.by_link(binary, name));
        }
        let belongs = |file: &Elf| match (build_id, file.headers.build_id.as_deref()) {
            (Some(ours), Some(theirs)) => ours == theirs,
            _ => link.as_ref().is_some_and(|(_, crc)| *crc == checksum(&file.source)),
        };
        first_that_belongs(binary, candidates, belongs)
    }

    /// The file into which `dwz` moved what `holder` shares with other debug files.
    pub fn supplement(&self, holder: &Elf) -> Option<Elf> {
        let (name, id) = alternate_link(holder).or_else(|| supplement_link(holder))?;
        let mut candidates = self.by_build_id(&id);
        candidates.push(folder_of(holder).join(&name));
        let below_system_folder = name.strip_prefix(SYSTEM_FOLDER).ok();
        let tails = below_system_folder.into_iter().chain(name.file_name().map(Path::new));
        candidates.extend(tails.flat_map(|tail| self.0.iter().map(move |folder| folder.join(tail))));
        let belongs = |file: &Elf| {
            file.headers.build_id.as_ref() == Some(&id)
                || supplement_link(file).is_some_and(|link| link.1 == id)
        };
        let found = first_that_belongs(holder, candidates, belongs);
        if found.is_none() {
            holder.source.problems.report(format!(
                "{} keeps part of its debugging information in {}, which was not found, so its lines \
                 are missing. Install that file, or name its folder with --debug-dir.",
                holder.source.path.display(),
                name.display()
            ));
        }
        found
    }

    /// Where a `.dwo` or `.dwp` file may have been moved to: beside the binary or in a debug folder.
    pub fn beside(&self, binary: &Elf, name: &Path) -> Vec<PathBuf> {
        let folders = std::iter::once(folder_of(binary)).chain(self.0.iter().cloned());
        let base_name = name.file_name().unwrap_or_default();
        let mut paths: Vec<_> =
            folders.flat_map(|folder| [folder.join(name), folder.join(base_name)]).collect();
        paths.dedup();
        paths
    }

    fn all(&self) -> impl Iterator<Item = &Path> {
        self.0.iter().map(PathBuf::as_path).chain([Path::new(SYSTEM_FOLDER)])
    }

    fn by_build_id(&self, id: &[u8]) -> Vec<PathBuf> {
        debug_files_by_build_id(&hex(id), &self.0)
    }

    fn by_link(&self, binary: &Elf, name: &Path) -> Vec<PathBuf> {
        let home = folder_of(binary);
        let mirrored = home.strip_prefix("/").unwrap_or(&home);
        let mut paths = vec![home.join(name), home.join(".debug").join(name)];
        paths.extend(self.all().flat_map(|folder| [folder.join(mirrored).join(name), folder.join(name)]));
        // A link may bear the binary's own name, meaning the one in another folder.
        let itself = home.join(binary.source.path.file_name().unwrap_or_default());
        paths.retain(|path| *path != itself);
        paths
    }
}

/// Where the debug file for a build ID, in hex, may be: in `folders`, in the system's, or among debuginfod's downloads.
pub fn debug_files_by_build_id(id: &str, folders: &[PathBuf]) -> Vec<PathBuf> {
    let Some((first, rest)) = id.split_at_checked(2).filter(|_| id.bytes().all(|it| it.is_ascii_hexdigit()))
    else {
        return Vec::new();
    };
    let folders = folders.iter().map(PathBuf::as_path).chain([Path::new(SYSTEM_FOLDER)]);
    let cached =
        debuginfod_caches().map(|cache| cache.join(id).join("debuginfo")).filter(|path| is_download(path));
    folders.map(|folder| folder.join(format!(".build-id/{first}/{rest}.debug"))).chain(cached).collect()
}

/// Where debuginfod's client, as in gdb, keeps what it has downloaded. The first is the one to write to.
pub fn debuginfod_caches() -> impl Iterator<Item = PathBuf> {
    let named = |variable| std::env::var_os(variable).filter(|path| !path.is_empty()).map(PathBuf::from);
    let home = std::env::home_dir();
    let usual = named("XDG_CACHE_HOME").or_else(|| Some(home.as_ref()?.join(".cache")));
    let usual = usual.map(|cache| cache.join("debuginfod_client"));
    [
        named("DEBUGINFOD_CACHE_PATH"),
        home.map(|home| home.join(".debuginfod_client_cache")).filter(|old| old.is_dir()),
        usual,
    ]
    .into_iter()
    .flatten()
}

/// The client notes a miss with an empty file.
fn is_download(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.len() > 0)
}

/// The small file in `.gnu_debugdata`, whose symbol table has the functions that the dynamic one lacks.
pub(crate) fn embedded_file(binary: &Elf) -> Option<Elf> {
    let (packed, source) = (binary.section_bytes(".gnu_debugdata")?, &binary.source);
    let mut bytes = Vec::new();
    let expanded = lzma_rust2::XzReader::new(&packed[..], false)
        .take(LARGEST_EMBEDDED_FILE)
        .read_to_end(&mut bytes)
        .ok();
    let open = |_| Elf::new(FileBytes::from_bytes(bytes, &source.path, source.problems.clone())).ok();
    expanded.filter(|&size| size as u64 != LARGEST_EMBEDDED_FILE).and_then(open).or_else(|| {
        source.report_damage(".gnu_debugdata");
        None
    })
}

pub(crate) fn needs_supplement(holder: &Elf) -> bool {
    alternate_link(holder).or_else(|| supplement_link(holder)).is_some()
}

/// Candidates that were turned down are worth a word only if none is accepted.
fn first_that_belongs(owner: &Elf, candidates: Vec<PathBuf>, belongs: impl Fn(&Elf) -> bool) -> Option<Elf> {
    let problems = &owner.source.problems;
    let mut complaints = Vec::new();
    for path in candidates.into_iter().filter(|path| path.is_file()) {
        match FileBytes::open(&path, problems.clone()).and_then(Elf::new) {
            Ok(file) if belongs(&file) => return Some(file),
            Ok(_) => complaints.push(format!("{} does not match this build", path.display())),
            Err(error) => complaints.push(error.to_string()),
        }
    }
    for complaint in complaints {
        problems.report(format!(
            "A debug file of {} was ignored: {complaint}. Install the one made with it, or name that \
             one's folder with --debug-dir.",
            owner.source.path.display()
        ));
    }
    None
}

fn folder_of(file: &Elf) -> PathBuf {
    let path = &file.source.path;
    let real = path.canonicalize().or_else(|_| std::path::absolute(path)).unwrap_or_default();
    real.parent().map(Path::to_path_buf).unwrap_or_default()
}

fn checksum(source: &FileBytes) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    source.chunks(0, source.size, 0).for_each(|(_, bytes)| hasher.update(&bytes));
    hasher.finalize()
}

/// A name, padding to four bytes, and the CRC of the file named.
fn debug_link(file: &Elf) -> Option<(PathBuf, u32)> {
    let bytes = file.section_bytes(".gnu_debuglink")?;
    let name = until_nul(&bytes);
    let crc = bytes.get((name.len() + 1).next_multiple_of(4)..)?.get(..4)?;
    Some((OsStr::from_bytes(name).into(), file.endian().read_u32(crc)))
}

/// A name and the build ID of the file named.
fn alternate_link(file: &Elf) -> Option<(PathBuf, Vec<u8>)> {
    let bytes = file.section_bytes(".gnu_debugaltlink")?;
    let name = until_nul(&bytes);
    Some((OsStr::from_bytes(name).into(), bytes.get(name.len() + 1..)?.to_vec()))
}

/// DWARF 5's form of the same: a version, a flag, a name, and a checksum that both files carry.
fn supplement_link(file: &Elf) -> Option<(PathBuf, Vec<u8>)> {
    let mut link = file.reader(".debug_sup");
    link.skip(3).ok()?;
    let name = link.read_null_terminated_slice().ok()?.text().ok()?;
    let length = usize::try_from(link.read_uleb128().ok()?).ok()?;
    Some((name.into(), link.split(length).ok()?.to_slice().ok()?.into_owned()))
}
