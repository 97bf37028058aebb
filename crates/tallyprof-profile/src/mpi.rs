//! Tells the time that a rank spends in MPI from its own work.

use crate::ids::FunctionId;
use crate::metric::Metric;
use crate::names::{Names, StackKey};
use crate::profile::Profile;

/// The starts, up to a `.` or `_`, of the file names of the libraries of Open MPI, MPICH and their kin.
const MPI_LIBRARIES: [&str; 6] =
    ["libmpich", "libmpifort", "libmpichfort", "libopen-pal", "libopen-rte", "libpmix"];
/// How the word after `libmpi_` starts in bindings and vendors' builds. Users name their own libraries so too.
const MPI_VARIANTS: [&str; 11] =
    ["mpifh", "usempi", "cxx", "java", "gnu", "cray", "intel", "nvidia", "aocc", "gtl", "ibm"];
/// The standard reserves these.
const MPI_PREFIXES: [&str; 2] = ["MPI_", "PMPI_"];

/// Time outside MPI's functions, and in or under them.
pub(crate) fn time_outside_and_inside(profile: &Profile, metric: &Metric) -> [u64; 2] {
    let mut is_inside = Vec::with_capacity(profile.names.stacks.len());
    for &StackKey { parent, function, .. } in profile.names.stacks.keys() {
        is_inside.push(parent.is_some_and(|it| is_inside[it.0 as usize]) || is_mpi(function, &profile.names));
    }
    let mut times = [0_u64; 2];
    for (stack, [ns]) in profile.breakdowns_of(metric).flat_map(|breakdown| &breakdown.stacks) {
        let time = &mut times[usize::from(is_inside[stack.0 as usize])];
        *time = time.saturating_add(ns.get().try_into().unwrap_or(u64::MAX));
    }
    times
}

pub(crate) fn is_mpi(function: FunctionId, names: &Names) -> bool {
    let key = names.key(function);
    key.module.is_some_and(|module| is_mpi_library(names.module_name(module)))
        || MPI_PREFIXES.iter().any(|prefix| key.name.starts_with(prefix))
}

pub(crate) fn is_mpi_library(file_name: &str) -> bool {
    let mut words = file_name.split('.').next().unwrap_or_default().split('_');
    match words.next().unwrap_or_default() {
        "libmpi" => words.next().is_none_or(|word| MPI_VARIANTS.iter().any(|it| word.starts_with(it))),
        first => MPI_LIBRARIES.contains(&first),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_users_library_is_not_taken_for_mpi() {
        let real = ["libmpi.so.40", "libmpi_usempif08.so.40", "libmpi_gnu_91.so.12", "libmpifort_cray.so"];
        assert_eq!(real.map(is_mpi_library), [true; 4]);
        assert_eq!(["libmpi_solver.so", "libmpint.so", "mpi"].map(is_mpi_library), [false; 3]);
    }
}
