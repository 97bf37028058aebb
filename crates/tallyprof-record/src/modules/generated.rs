//! Code that has no file: what a runtime makes, and the kernel's. Its names may come later than its samples.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};
use tallyprof_launch::clock_ns;
use tallyprof_launch::procfs;
use tallyprof_profile::{Frame, FunctionId, Placeholder, RunBuilder};
use tallyprof_symbolize::{JitFiles, MapsEntry, is_jitdump, jit_function, kernel_function, running_kernel};

use super::files::ModuleFile;
use super::space::Space;
use crate::ids::Pid;

/// Reading the kernel's symbols would double the time of a short command, so they are read at this many samples in it.
const KERNEL_SAMPLES: u64 = 8;
/// Times of places that wait are this fine at first, and half as fine after each so many places.
const FINEST_NS: u64 = 1 << 20;
const PLACES_PER_DOUBLING: usize = 100_000;
/// How often a process's mappings are listed: at most, and while it runs such code at least.
const LISTING_NS: [u64; 2] = [20_000_000, 1_000_000_000];
/// File times and a process's start are each known to a tick.
const CLOCK_SLACK: Duration = Duration::from_millis(30);

/// An address that is in no module, in one process at one time.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct JitPlace(u32);

#[derive(Clone, PartialEq, Eq, Hash)]
enum Place {
    Named(Box<str>),
    /// With the position of its process.
    Waiting {
        process: usize,
        address: u64,
        time_ns: u64,
    },
}

struct Process {
    pid: Pid,
    files: JitFiles,
    /// Its own `/tmp`, which outlives it so.
    _folder: Option<File>,
    refreshed_ns: u64,
    /// Its executable memory, and when that was listed.
    regions: Vec<MapsEntry>,
    listed_ns: u64,
}

impl Process {
    fn new(pid: Pid) -> Process {
        let folder = File::open(procfs::folder(pid).join("root/tmp")).ok();
        let path = folder
            .as_ref()
            .map_or("/tmp".into(), |it| PathBuf::from(format!("/proc/self/fd/{}", it.as_raw_fd())));
        let user = procfs::folder(pid)
            .metadata()
            .or_else(|_| Path::new("/proc/self").metadata())
            .map_or(0, |it| it.uid());
        let started = SystemTime::now() - procfs::age(pid).unwrap_or(Duration::from_secs(1)) - CLOCK_SLACK;
        let files =
            JitFiles::new(&path, procfs::own_tid(pid).unwrap_or(pid.into()), vec![0, user], Some(started));
        Process { pid, files, _folder: folder, refreshed_ns: 0, regions: Vec::new(), listed_ns: 0 }
    }

    fn list(&mut self) {
        let folder = procfs::folder(self.pid);
        self.listed_ns = clock_ns();
        MapsEntry::code_in(&folder)
            .into_iter()
            .filter(|now| !now.is_empty())
            .for_each(|now| self.regions = now);
        if let Some(dump) = self.regions.iter().find(|region| is_jitdump(&region.path)) {
            self.files.set_dump(folder.join("root").join(dump.path.strip_prefix("/").unwrap_or(&dump.path)));
        }
    }

    fn region(&self, address: u64) -> Option<&MapsEntry> {
        self.regions[..self.regions.partition_point(|it| it.start <= address)]
            .last()
            .filter(|it| address < it.end)
    }

    fn refresh(&mut self) {
        let (now_ns, now) = (clock_ns(), SystemTime::now());
        self.files.refresh(|written| {
            now_ns.saturating_sub(now.duration_since(written).unwrap_or_default().as_nanos() as u64)
        });
        self.refreshed_ns = now_ns;
    }
}

#[derive(Default)]
pub struct GeneratedCode {
    /// `None` once it has ended, and its samples have their names.
    processes: Vec<Option<Process>>,
    running: FxHashMap<Pid, usize>,
    places: IndexSet<Place, FxBuildHasher>,
    /// Of this period.
    functions: FxHashMap<JitPlace, FunctionId>,
    kernel_functions: FxHashMap<u64, Option<FunctionId>>,
    kernel_samples: u64,
}

impl GeneratedCode {
    /// Whether a process has told of such code.
    pub fn is_in(&self, pid: Pid) -> bool {
        self.running
            .get(&pid)
            .and_then(|&at| self.processes[at].as_ref())
            .is_some_and(|it| it.files.has_code())
    }

    /// It has ended, or started another program.
    pub fn forget(&mut self, pid: Pid) {
        self.running.remove(&pid);
    }

    /// With its position.
    fn process(&mut self, pid: Pid) -> (usize, &mut Process) {
        let position = *self.running.entry(pid).or_insert_with(|| {
            self.processes.push(Some(Process::new(pid)));
            self.processes.len() - 1
        });
        (position, self.processes[position].as_mut().expect("it is running"))
    }

    /// The module and the offset in it of code that a process has mapped again by itself, as V8 does with its built-in
    /// functions. Only perf tells of that.
    pub fn mapped_again<'s>(
        &mut self,
        (pid, time_ns): (Pid, u64),
        address: u64,
        space: &'s Space,
    ) -> Option<(&'s Arc<ModuleFile>, u64)> {
        let (_, process) = self.process(pid);
        if process.listed_ns == 0
            || time_ns.saturating_sub(process.listed_ns)
                > LISTING_NS[usize::from(process.region(address).is_some())]
        {
            process.list();
        }
        let region = process.region(address).filter(|region| region.inode != 0)?;
        Some((
            space.modules.files().find(|file| file.path == region.path)?,
            region.file_offset + (address - region.start),
        ))
    }

    pub fn place(&mut self, (pid, time_ns): (Pid, u64), address: u64) -> JitPlace {
        let step_ns = FINEST_NS << (self.places.len() / PLACES_PER_DOUBLING).min(32);
        let (position, process) = self.process(pid);
        if process.refreshed_ns < time_ns {
            process.refresh();
        }
        let files = &process.files;
        let place = match files.find(address, time_ns).filter(|_| files.is_complete_at(time_ns)) {
            Some(found) => Place::Named(found.name.into()),
            // What a map first says of an address holds for all earlier times.
            None => Place::Waiting {
                process: position,
                address,
                time_ns: if files.has_dump() { time_ns | (step_ns - 1) } else { 0 },
            },
        };
        JitPlace(self.places.insert_full(place).0 as u32)
    }

    pub fn frame(&mut self, place: JitPlace, run: &mut RunBuilder) -> Frame {
        match &self.places[place.0 as usize] {
            Place::Named(name) => {
                (*self.functions.entry(place).or_insert_with(|| jit_function(name, run))).into()
            }
            Place::Waiting { .. } => run.pending_frame(place.0.into()),
        }
    }

    /// `addresses` are a sample's, innermost first. Their frames are added outermost first.
    pub fn add_kernel_frames(&mut self, addresses: &[u64], frames: &mut Vec<Frame>, run: &mut RunBuilder) {
        self.kernel_samples += u64::from(!addresses.is_empty());
        for &address in addresses.iter().rev() {
            frames.extend(match self.kernel_samples < KERNEL_SAMPLES {
                true => Some(run.pending_frame(address)),
                false => self.kernel_function(address, run).map(Frame::from),
            });
        }
    }

    fn kernel_function(&mut self, address: u64, run: &mut RunBuilder) -> Option<FunctionId> {
        (self.kernel_samples >= KERNEL_SAMPLES).then_some(())?;
        *self
            .kernel_functions
            .entry(address)
            .or_insert_with(|| running_kernel().find(address).map(|(name, _)| kernel_function(&name, run)))
    }

    /// Call it once all threads have ended theirs.
    pub fn end_period(&mut self, run: &mut RunBuilder) {
        for (position, process) in self.processes.iter_mut().enumerate() {
            let Some(process) = process else { continue };
            process.refresh();
            if self.running.get(&process.pid) != Some(&position) {
                process.files.finish();
            }
        }
        // The kernel's addresses are far above the positions of places.
        run.name_pending(|key, run| match self.places.get_index(key as usize) {
            Some(&Place::Waiting { process, address, time_ns }) => {
                let found = self.processes[process].as_ref().and_then(|it| it.files.find(address, time_ns));
                Some(match found {
                    Some(found) => jit_function(found.name, run),
                    None => run.placeholder(Placeholder::Unknown),
                })
            }
            _ => self.kernel_function(key, run),
        });
        (self.functions, self.kernel_functions) = Default::default();
        for (position, process) in self.processes.iter_mut().enumerate() {
            process.take_if(|it| self.running.get(&it.pid) != Some(&position));
        }
    }
}
