//! The peak resident memory of a tool's own process.

use std::io;
use std::process::{Child, ExitStatus};
use std::time::Duration;

use anyhow::{Context, Result};

use crate::jobs::Job;
use crate::machine::proc_field;
use crate::runner::{Contender, Failure, Runner, Trial};

/// The kernel keeps the mark, so only growth in the last such interval before exit can be missed.
const POLL_INTERVAL: Duration = Duration::from_millis(1);

pub struct Peaks {
    pub short_bytes: u64,
    pub long_bytes: u64,
}

/// One outcome for each of the job's contenders.
pub fn measure(job: &Job, longer_arguments: &[&str], runner: &Runner) -> Result<Vec<Result<Peaks, Failure>>> {
    let short = Trial::new(runner, job.program, job.arguments)?;
    let long = Trial::new(runner, job.program, longer_arguments)?;
    let peaks = |contender| {
        Ok(Peaks { short_bytes: peak_bytes(&short, contender)?, long_bytes: peak_bytes(&long, contender)? })
    };
    Ok(job.contenders.iter().map(peaks).collect())
}

fn peak_bytes(trial: &Trial, contender: &Contender) -> Result<u64, Failure> {
    let mut peak = None;
    trial.run(contender, |child| watch(child, &mut peak))?;
    Ok(peak.context("its memory could not be read while it ran")?)
}

/// Polls, because the peak that `wait4` reports includes the profiled program's.
pub fn watch(child: &mut Child, peak: &mut Option<u64>) -> io::Result<ExitStatus> {
    loop {
        *peak = high_water_mark(child.id()).or(*peak);
        if let Some(status) = child.try_wait()? {
            return Ok(status);
        }
        std::thread::sleep(POLL_INTERVAL);
    }
}

/// `None` once the process has exited.
fn high_water_mark(process: u32) -> Option<u64> {
    let field = proc_field(&format!("/proc/{process}/status"), "VmHWM")?;
    Some(field.strip_suffix(" kB")?.parse::<u64>().ok()? * 1024)
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn the_mark_remembers_freed_memory() {
        const BYTES: usize = 64 << 20;
        drop(std::hint::black_box(vec![1_u8; BYTES]));
        let mark = high_water_mark(std::process::id()).unwrap() as usize;
        assert!((BYTES / 2..BYTES * 4).contains(&mark), "{mark}");
    }
}
