//! Four ranks of Open MPI on this machine. A working folder stands for a node's disk.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use tallyprof_formats::Options;
use tallyprof_profile::metrics::CPU;
use tallyprof_profile::{Definition, Origin, RunBuilder, RunId, ThreadCosts};
use tempfile::TempDir;

const PROGRAM: &str = env!("CARGO_BIN_EXE_tallyprof-mpi-merge");
const NODES: [&str; 4] = ["a", "b", "c", "d"];
/// Past the timeout, mpirun ends with a status of its own.
const MPIRUN: &str = "--allow-run-as-root --oversubscribe --timeout 120 --mca oob_tcp_if_include lo \
    --mca btl self,vader --mca mpi_yield_when_idle 1";

/// Runs, imports, and the ranks of one job.
fn profile(number: u32) -> Vec<u8> {
    let (mut run, mut thread) = (RunBuilder::default(), ThreadCosts::default());
    let module = run.module("prog", "build");
    let names = ["main".to_owned(), format!("f{}", number % 7)];
    let stack = names.map(|name| run.function(&Definition::physical(module, &name)).into());
    run.sample(&mut thread, &CPU, &stack, 1000 + u64::from(number));
    run.end_thread(thread, "prog", "prog", 1);
    let origin = match number % 3 {
        0 => Origin::Recorded(RunId(number.into())),
        1 => Origin::Rank { job: RunId(1), rank: number / 3, size: 10 },
        _ => Origin::Imported,
    };
    run.finish(origin).to_bytes()
}

struct Cluster {
    root: TempDir,
    files: Vec<PathBuf>,
}

impl Cluster {
    /// Deals `count` files out to the folders `in` of some nodes.
    fn with(count: u32, nodes: &[&str]) -> Cluster {
        let root = tempfile::tempdir().unwrap();
        NODES.iter().for_each(|node| fs::create_dir(root.path().join(node)).unwrap());
        let file = |(number, node): (u32, &&str)| {
            let path = root.path().join(format!("{node}/in/{}.tally", number as usize / nodes.len()));
            fs::create_dir_all(path.parent().unwrap())
                .and_then(|()| fs::write(&path, profile(number)))
                .unwrap();
            path
        };
        Cluster { files: (0..count).zip(nodes.iter().cycle()).map(file).collect(), root }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }

    /// For each rank, its node and its command, in which `merge` is the program.
    #[track_caller]
    fn launch(&self, ranks: [(&str, &str); 4], status: i32, message: &str) {
        let mut mpirun = Command::new("mpirun");
        mpirun.args(MPIRUN.split_whitespace());
        for (rank, (node, command)) in ranks.into_iter().enumerate() {
            mpirun.args((rank > 0).then_some(":")).args(["-n", "1", "-wdir"]).arg(self.path(node));
            mpirun.args(command.split(' ').map(|word| if word == "merge" { PROGRAM } else { word }));
        }
        let output = mpirun.output().unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(status), "{stderr}");
        assert_eq!(stderr.matches(message).count(), 1, "{message:?} in {stderr}");
        let local =
            (status == 0).then(|| tallyprof_formats::merge(&self.files, &Options::default()).unwrap());
        assert!(fs::read(self.path("out")).ok() == local.map(|it| it.to_bytes()), "{stderr}");
    }

    #[track_caller]
    fn merge(&self, nodes: [&str; 4], arguments: &str, status: i32, message: &str) {
        let command = format!("merge -o ../out {arguments}");
        self.launch(nodes.map(|node| (node, &command[..])), status, message);
    }
}

#[test]
fn each_file_is_read_once_however_many_ranks_see_it() {
    let all = "wrote ../out (runs: 21, ranks: 30, files: 30, skipped: 0)";
    Cluster::with(30, &NODES).merge(NODES, "in", 0, all);
    Cluster::with(30, &["a", "b"]).merge(["a", "b", "b", "a"], "in", 0, all);
    Cluster::with(30, &["a"]).merge(["a"; 4], "in", 0, all);
}

#[test]
fn ranks_may_be_idle() {
    Cluster::with(1, &["a"]).merge(["a"; 4], "in/0.tally", 0, "runs: 1,");
    let cluster = Cluster::with(8, &["d"]);
    fs::create_dir(cluster.path("b/in")).unwrap();
    cluster.merge(NODES, "in", 0, "no files were seen by rank 0 on");
}

#[test]
fn a_bad_file_stops_all_ranks_unless_they_keep_going() {
    let cluster = Cluster::with(12, &NODES);
    fs::write(cluster.path("d/in/cut.tally"), &profile(99)[..50]).unwrap();
    cluster.merge(NODES, "in", 1, "in/cut.tally: the profile is cut short");
    cluster.merge(NODES, "in --keep-going", 0, "skipped: rank 3 on");
}

#[test]
fn a_rank_that_dies_ends_the_others() {
    let cluster = Cluster::with(12, &NODES);
    assert!(Command::new("mkfifo").arg(cluster.path("c/pipe")).status().unwrap().success());
    fs::write(cluster.path("c/die"), "\"$@\" & exec 3>pipe; kill -9 $!; echo was killed >&2; wait $!")
        .unwrap();
    let usual = "merge in -o ../out";
    let ranks = [("a", usual), ("b", usual), ("c", "sh die merge pipe -o ../out"), ("d", usual)];
    cluster.launch(ranks, 137, "was killed");
}

#[test]
fn nothing_is_counted_twice_or_silently_left_out() {
    let cluster = Cluster::with(12, &NODES);
    cluster.merge(NODES, "in typo", 1, "no rank finds a profile at typo");
    cluster.launch([("a", "merge in -o nowhere/out"); 4], 1, "cannot write nowhere/out");
    fs::write(cluster.path("imported"), profile(2)).unwrap();
    cluster.merge(NODES, "in ../imported", 1, "some ranks see the same files");
    fs::write(cluster.path("d/in/copy.tally"), profile(0)).unwrap();
    cluster.merge(NODES, "in", 1, "what ranks 2 to 3 read: it repeats run");
}
