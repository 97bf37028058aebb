//! Merges the profiles on many machines' disks, over MPI, to the same bytes as `tallyprof merge`.
//!
//! Every rank makes the same calls of MPI whatever happens to it, so none is left waiting: a failure
//! travels up the tree as data, and the verdict comes back down.

#![forbid(unsafe_code)]

mod local;
mod outcome;

use std::path::PathBuf;
use std::process::{self, ExitCode};
use std::{iter, panic};

use clap::Parser;
use mpi::Threading;
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, CommunicatorCollectives, Destination as _, Root, Source};
use tallyprof_profile::Destination;

use crate::local::Files;
use crate::outcome::{Outcome, say};

/// Merge the .tally files that each rank sees. Start it with mpirun or srun
#[derive(Parser)]
#[command(version, max_term_width = 100)]
#[command(after_help = "Example:\n  mpirun --map-by node tallyprof-mpi-merge /tmp/job -o job.tally")]
struct Arguments {
    /// Profiles, or folders of them. Each needs to exist on some node only
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,

    /// Where rank 0 writes the result; a file that is there is kept as FILE.old
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,

    /// Skip the files that cannot be read, and list them
    #[arg(short, long)]
    keep_going: bool,
}

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    // Unwinding would finalise MPI, which waits for the other ranks. A death has the launcher end them.
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |cause| {
        report(cause);
        process::abort();
    }));
    let (universe, _) = mpi::initialize_with_threading(Threading::Funneled).expect("this is the only call");
    let world = universe.world();
    let is_root = world.rank() == 0;

    let destination = is_root.then(|| Destination::check(&arguments.output));
    let destination = destination.and_then(|checked| checked.inspect_err(|cause| say("error: ", cause)).ok());
    if !root_says(&world, destination.is_some()) {
        return ExitCode::FAILURE;
    }
    let outcome = reduce(&world, read_share(&world, &arguments));
    let is_written = destination.zip(outcome).is_some_and(|(to, all)| all.conclude(&to, &arguments.output));
    if root_says(&world, is_written) { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn root_says(world: &SimpleCommunicator, mut answer: bool) -> bool {
    world.process_at_rank(0).broadcast_into(&mut answer);
    answer
}

/// Ranks that see the very same files, on one node or on a shared disk, take turns with them.
fn read_share(world: &SimpleCommunicator, arguments: &Arguments) -> Outcome {
    let (rank, host) = (world.rank() as usize, mpi::environment::processor_name().unwrap_or_default());
    let files = Files::list(&arguments.files);
    let mut views = vec![0_u64; world.size() as usize];
    world.all_gather_into(&files.fingerprint(), &mut views[..]);
    let alike = |ranks: &[u64]| ranks.iter().filter(|&&view| view == views[rank]).count();
    files.read(alike(&views[..rank]), alike(&views), arguments.keep_going, &format!("rank {rank} on {host}"))
}

/// A binomial tree: in each round, half of the ranks that are left hand theirs to a neighbour.
fn reduce(world: &SimpleCommunicator, mut outcome: Outcome) -> Option<Outcome> {
    let (rank, size) = (world.rank(), world.size());
    for distance in iter::successors(Some(1_i32), |it| it.checked_mul(2)).take_while(|&it| it < size) {
        if rank & distance != 0 {
            world.process_at_rank(rank - distance).send(&outcome.into_message()[..]);
            return None;
        }
        if rank + distance < size {
            let (message, _) = world.process_at_rank(rank + distance).receive_vec::<u8>();
            outcome.absorb(&message, rank + distance..size.min(rank + 2 * distance));
        }
    }
    Some(outcome)
}
