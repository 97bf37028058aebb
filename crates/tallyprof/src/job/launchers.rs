//! What each launcher tells its ranks.
//!
//! Launchers nest: `mpirun` has Slurm start its daemons, whose variables the ranks inherit. So Slurm is
//! asked last. A job's names must be the same on every node, which rules out most ports and paths.

use anyhow::{Result, anyhow, ensure};

use super::rank::Rank;
use super::surroundings::Surroundings;

/// Slurm's numbers from here on are for the batch script, the shell of `salloc` and the like.
const FIRST_SPECIAL_STEP: u32 = 0xffff_fff0;
/// Launchers hand their own environment to all ranks, so those agree on these.
const BATCH_JOBS: [&str; 3] = ["SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID"];

/// The variables that hold the rank and the size, and the job's names.
pub struct Launch {
    rank: &'static str,
    size: Option<&'static str>,
    names: Vec<String>,
}

pub fn launch_of(around: &dyn Surroundings) -> Option<Launch> {
    let launchers = [open_mpi, mvapich, hydra, flux, pmi, jsrun, pmix, cray, pmi_port, slurm];
    launchers.iter().find_map(|launcher| launcher(around))
}

pub fn rank(around: &dyn Surroundings) -> Result<Option<Rank>> {
    let Some(Launch { rank, size, names }) = launch_of(around) else { return Ok(None) };
    let remedy = "unset it, or give --no-job";
    let read = |name: &str| {
        let text = around.variable(name).unwrap_or_default();
        text.trim().parse::<u32>().map_err(|_| anyhow!("{name} is {text:?}, which is no number; {remedy}"))
    };
    let (number, size) = (read(rank)?, size.map(read).transpose()?);
    if let Some(size) = size {
        ensure!(number < size, "{rank} is {number}, but the job has {size} ranks; {remedy}");
    }
    // The only task of a launch is often a shell or a script, which may record many times.
    Ok((size != Some(1)).then_some(Rank { number, size, names, is_own_run: false }))
}

fn launch(
    around: &dyn Surroundings,
    rank: &'static str,
    size: &'static str,
    names: &[&str],
) -> Option<Launch> {
    around.variable(rank)?;
    Some(Launch { rank, size: around.variable(size).map(|_| size), names: values(around, names) })
}

fn values(around: &dyn Surroundings, names: &[&str]) -> Vec<String> {
    names.iter().filter_map(|name| around.variable(name)).collect()
}

fn is_on_one_node(around: &dyn Surroundings, local_size: &str, size: &str) -> bool {
    around.variable(local_size).is_some_and(|local| Some(local) == around.variable(size))
}

fn open_mpi(around: &dyn Surroundings) -> Option<Launch> {
    // Before version 5 the job's number has only 16 bits of its own, but the key of the transports is random.
    let names = ["PMIX_NAMESPACE", "OMPI_MCA_ess_base_jobid", "OMPI_MCA_orte_precondition_transports"];
    let mut launch = launch(around, "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", &names)?;
    // Since then the namespace is mpirun's host and process ID, which a container gives out again and again.
    if is_on_one_node(around, "OMPI_COMM_WORLD_LOCAL_SIZE", "OMPI_COMM_WORLD_SIZE") {
        launch.names.extend(around.variable("PMIX_SERVER_URI4"));
    }
    Some(launch)
}

/// MPICH's and its relatives'. No variable names the job. Asking through `PMI_FD` would, but Hydra then
/// expects `MPI_Finalize`, which the program may never call.
fn hydra(around: &dyn Surroundings) -> Option<Launch> {
    around.variable("MPI_LOCALNRANKS")?;
    let names = ["I_MPI_HYDRA_UUID"];
    let mut launch = match pmi_port(around) {
        Some(launch) => Launch { names: values(around, &names), ..launch },
        None => launch(around, "PMI_RANK", "PMI_SIZE", &names)?,
    };
    if let Some(proxy) = around.ancestor("pmi_proxy") {
        if is_on_one_node(around, "MPI_LOCALNRANKS", "PMI_SIZE") {
            launch.names.push(proxy.birth);
        }
        let after = |option: &str| proxy.arguments.iter().skip_while(|&word| word != option).nth(1).cloned();
        if let Some(mpiexec) = after("--control-port") {
            launch.names.extend([Some(mpiexec), after("--pgid")].into_iter().flatten());
            launch.names.extend(values(around, &BATCH_JOBS));
        }
    }
    Some(launch)
}

/// PMI over a port, as with Hydra's `-pmi-port`, tells the size only to the MPI library.
fn pmi_port(around: &dyn Surroundings) -> Option<Launch> {
    let launch = launch(around, "PMI_ID", "PMI_SIZE", &["PMI_JOBID"])?;
    match around.variable("PMI_RANK") {
        None => Some(launch),
        // That rank and its size are an outer launcher's.
        Some(_) => around.variable("PMI_PORT").map(|_| Launch { size: None, ..launch }),
    }
}

/// MVAPICH's `mpirun_rsh`.
fn mvapich(around: &dyn Surroundings) -> Option<Launch> {
    let names = [&["MPIRUN_ID", "MPISPAWN_MPIRUN_ID"][..], &BATCH_JOBS].concat();
    launch(around, "MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE", &names)
}

/// It sets PMI's variables too, but they do not name the job. Its IDs are unique only in one instance,
/// which is often a batch job.
fn flux(around: &dyn Surroundings) -> Option<Launch> {
    let names = [&["FLUX_JOB_ID", "FLUX_JOB_ID_PATH"][..], &BATCH_JOBS].concat();
    launch(around, "FLUX_TASK_RANK", "FLUX_JOB_SIZE", &names)
}

/// LSF's. Its namespaces are numbered within a batch job.
fn jsrun(around: &dyn Surroundings) -> Option<Launch> {
    launch(around, "JSM_NAMESPACE_RANK", "JSM_NAMESPACE_SIZE", &["LSB_JOBID", "PMIX_NAMESPACE"])
}

/// PALS and ALPS tell no size. `srun` sets the variables of PALS too, and knows more.
fn cray(around: &dyn Surroundings) -> Option<Launch> {
    let launch = |(rank, name)| {
        around.variable(rank).map(|_| Launch { rank, size: None, names: values(around, &[name]) })
    };
    let launchers = [("PALS_RANKID", "PALS_APID"), ("ALPS_APP_PE", "ALPS_APP_ID")];
    launchers.into_iter().find_map(launch).filter(|_| around.variable("SLURM_STEP_ID").is_none())
}

fn pmi(around: &dyn Surroundings) -> Option<Launch> {
    let job = around.variable("PMI_JOBID").map(|it| it.split('.').next().unwrap_or_default().to_owned());
    let is_slurms = match job {
        Some(_) => job == around.variable("SLURM_JOB_ID"),
        None => {
            around.variable("SLURM_STEP_NUM_TASKS").is_some_and(|it| Some(it) == around.variable("PMI_SIZE"))
        }
    };
    let names = ["PMI_JOBID", "PMIX_NAMESPACE", "PALS_APID"];
    launch(around, "PMI_RANK", "PMI_SIZE", &names).filter(|_| !is_slurms)
}

/// Only its library can ask for the size.
fn pmix(around: &dyn Surroundings) -> Option<Launch> {
    let name = around.variable("PMIX_NAMESPACE").filter(|name| !name.starts_with("slurm.pmix."))?;
    around.variable("PMIX_RANK").map(|_| Launch { rank: "PMIX_RANK", size: None, names: vec![name] })
}

/// A batch script has `SLURM_PROCID` and `SLURM_NTASKS` too, but no step.
fn slurm(around: &dyn Surroundings) -> Option<Launch> {
    let step = around.variable("SLURM_STEP_ID").or(around.variable("SLURM_STEPID"))?;
    step.parse().ok().filter(|&step: &u32| step < FIRST_SPECIAL_STEP)?;
    // What is typed into the shell of `srun --pty` runs once. An `srun` typed there passes the variable on,
    // but not the terminal.
    let is_typed = around.variable("SLURM_PTY_PORT").is_some()
        && around.variable("SLURM_TASK_PID") != Some(around.pid().to_string())
        && around.has_terminal();
    let size = around.variable("SLURM_STEP_NUM_TASKS").map_or("SLURM_NTASKS", |_| "SLURM_STEP_NUM_TASKS");
    let names = ["SLURM_CLUSTER_NAME", "SLURM_JOB_ID", "SLURM_RESTART_COUNT"];
    let mut launch = launch(around, "SLURM_PROCID", size, &names).filter(|_| !is_typed)?;
    launch.names.push(format!("step {step}"));
    Some(launch)
}

#[cfg(test)]
mod tests {
    use super::super::surroundings::Ancestor;
    use super::*;

    /// Variables, as the launchers named below set them. `tty` and `proxy` stand for the rest.
    struct Fake(String);

    impl Surroundings for Fake {
        fn variable(&self, name: &str) -> Option<String> {
            self.0.split(' ').rev().find_map(|it| it.strip_prefix(name)?.strip_prefix('=')).map(str::to_owned)
        }

        fn pid(&self) -> u32 {
            100
        }

        fn has_terminal(&self) -> bool {
            self.variable("tty").is_some()
        }

        fn ancestor(&self, _: &str) -> Option<Ancestor> {
            let arguments = self.variable("proxy")?.split(',').map(str::to_owned).collect();
            Some(Ancestor { arguments, birth: self.variable("birth").unwrap_or_default() })
        }
    }

    // Slurm 22.05, Open MPI 4.1 and 5.0, and MPICH 4.0.
    const BATCH: &str =
        "SLURM_CLUSTER_NAME=test SLURM_JOB_ID=4 SLURM_NTASKS=8 SLURM_PROCID=0 SLURM_TASK_PID=9";
    const STEP: &str = "SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=2 SLURM_SRUN_COMM_PORT=36775";
    const OPEN_MPI_4: &str = "OMPI_COMM_WORLD_RANK=2 OMPI_COMM_WORLD_SIZE=3 PMIX_RANK=2 PMIX_NAMESPACE=1358168065 \
        OMPI_MCA_orte_precondition_transports=bbbd27f93c9fa9c0-e294a01272f70d23";
    const OPEN_MPI_5: &str = "OMPI_COMM_WORLD_RANK=2 OMPI_COMM_WORLD_SIZE=3 PMIX_NAMESPACE=prterun-a-7@1";
    const HYDRA: &str =
        "PMI_RANK=2 PMI_SIZE=3 MPI_LOCALNRANKS=1 proxy=--control-port,a:36361,--pgid,0,--proxy-id,0";

    fn found(parts: &[&str]) -> Option<Rank> {
        rank(&Fake(parts.join(" "))).unwrap()
    }

    fn place(parts: &[&str]) -> Option<(u32, Option<u32>)> {
        found(parts).map(|rank| (rank.number, rank.size))
    }

    #[test]
    fn the_innermost_launcher_gives_the_rank() {
        assert_eq!(place(&[BATCH, STEP, "SLURM_PROCID=1"]), Some((1, Some(2))));
        assert_eq!(place(&[BATCH, STEP, "PMIX_NAMESPACE=slurm.pmix.4.0 PMIX_RANK=0"]), Some((0, Some(2))));
        assert_eq!(place(&[BATCH, STEP, "PMIX_NAMESPACE=prterun-a-7@1 PMIX_RANK=5"]), Some((5, None)));
        for inner in [OPEN_MPI_4, OPEN_MPI_5, HYDRA, "PMI_RANK=2 PMI_SIZE=3"] {
            assert_eq!(place(&[BATCH, STEP, inner]), Some((2, Some(3))), "{inner}");
        }
    }

    #[test]
    fn other_launchers_give_ranks_and_name_their_jobs() {
        let flux = "FLUX_TASK_RANK=2 FLUX_JOB_SIZE=3";
        let port = "PMI_ID=2 PMI_PORT=a:33847 MPI_LOCALNRANKS=3";
        for (launcher, size, name) in [
            (port, None, "proxy=--control-port,a:"),
            (&format!("{STEP} PMI_RANK=0 PMI_SIZE=2 {port}"), None, "proxy=--control-port,a:"),
            ("PMI_ID=2", None, "PMI_JOBID="),
            (flux, Some(3), "FLUX_JOB_ID=f"),
            (&format!("{STEP} {flux} PMI_RANK=2 PMI_SIZE=3"), Some(3), "FLUX_JOB_ID=f"),
            ("MV2_COMM_WORLD_RANK=2 MV2_COMM_WORLD_SIZE=3 PMI_ID=2", Some(3), "MPIRUN_ID="),
            ("JSM_NAMESPACE_RANK=2 JSM_NAMESPACE_SIZE=3 PMIX_RANK=2", Some(3), "PMIX_NAMESPACE="),
            ("PALS_RANKID=2", None, "PALS_APID="),
            ("ALPS_APP_PE=2", None, "ALPS_APP_ID="),
        ] {
            let [first, second] =
                [1, 2].map(|job| found(&[BATCH, launcher, &format!("{name}{job}")]).unwrap());
            assert_eq!((first.number, first.size), (2, size), "{launcher}");
            assert_ne!(first.names, second.names, "{launcher}");
        }
        assert_eq!(place(&[BATCH, STEP, "PALS_RANKID=0"]), Some((0, Some(2))));
    }

    #[test]
    fn scripts_and_shells_of_slurm_are_no_ranks() {
        let pty = "SLURM_PTY_PORT=4000 PMI_JOBID=4.0 PMI_RANK=0 PMI_SIZE=2";
        assert_eq!(place(&[BATCH]), None);
        assert_eq!(place(&[BATCH, STEP, "SLURM_STEP_ID=4294967290"]), None);
        assert_eq!(place(&[BATCH, STEP, "SLURM_STEP_NUM_TASKS=1"]), None);
        assert_eq!(place(&[BATCH, STEP, pty, "tty=1"]), None);
        assert_eq!(place(&[BATCH, STEP, pty]), Some((0, Some(2))));
        assert_eq!(place(&[BATCH, STEP, pty, "tty=1 SLURM_TASK_PID=100"]), Some((0, Some(2))));
    }

    #[test]
    fn names_are_shared_by_nodes_and_not_by_jobs() {
        let slurm = &[BATCH, STEP].join(" ")[..];
        let local_5 = &[OPEN_MPI_5, "OMPI_COMM_WORLD_LOCAL_SIZE=3 PMIX_SERVER_URI4=1"].join(" ")[..];
        let local_hydra = &[HYDRA, "MPI_LOCALNRANKS=3 birth=1"].join(" ")[..];
        for (job, other_rank, other_job) in [
            (slurm, "SLURM_PROCID=1 SLURM_SRUN_COMM_PORT=1", "SLURM_STEP_ID=1"),
            (slurm, "SLURM_TASK_PID=1", "SLURM_RESTART_COUNT=1"),
            (slurm, "SLURM_PROCID=1", "SLURM_CLUSTER_NAME=other"),
            (OPEN_MPI_4, "SLURM_JOB_ID=1", "OMPI_MCA_orte_precondition_transports=1"),
            (OPEN_MPI_5, "PMIX_SERVER_URI4=2", "PMIX_NAMESPACE=prterun-a-8@1"),
            (local_5, "OMPI_COMM_WORLD_RANK=0", "PMIX_SERVER_URI4=2"),
            (HYDRA, "birth=2 proxy=--control-port,a:36361,--pgid,0,--proxy-id,1", "proxy=--control-port,a:1"),
            (HYDRA, "PMI_RANK=0", "PBS_JOBID=1"),
            (local_hydra, "PMI_RANK=0", "birth=2"),
        ] {
            let names = |change| found(&[job, change]).unwrap().names;
            assert_eq!(names(""), names(other_rank), "{other_rank}");
            assert_ne!(names(""), names(other_job), "{other_job}");
        }
    }

    #[test]
    fn nonsense_is_refused_by_name() {
        let error = |change: &str| rank(&Fake([HYDRA, change].join(" "))).unwrap_err().to_string();
        assert!(error("PMI_RANK=3").starts_with("PMI_RANK is 3, but the job has 3 ranks"));
        assert!(error("PMI_SIZE=-1").starts_with("PMI_SIZE is \"-1\", which is no number"));
    }
}
