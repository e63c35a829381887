//! Gets the libraries and the settings to Open MPI's ranks on other hosts.
//!
//! MPICH and Slurm pass on the whole environment, but Open MPI only the `OMPI_` variables. Adding `-x`
//! would miss an `mpirun` inside a script, and version 4 refuses `mca_base_env_list` beside a user's
//! `-x`. So `mpirun` is told to start each rank through `rucx rank`, which adds the libraries, even to a
//! user's `-x LD_PRELOAD=...`, and fails aloud on a host that lacks them.
//!
//! Version 5 can be told to pass on more variables. For version 4, copies travel under `OMPI_` names.

use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::process::Command;

use crate::installation::Installation;

const AGENT_IN_VERSION_4: &str = "OMPI_MCA_orte_fork_agent";
const AGENT_IN_VERSION_5: &str = "PRTE_MCA_odls_base_exec_agent";
const PASSED_ON_IN_VERSION_5: &str = "PMIX_MCA_pmdl_ompi_include_envars";

/// How the names of the variables that ranks need start.
const NEEDED: [&str; 4] = ["LD_PRELOAD", "UCX_", "MPI_UCX_", "OSHMEM_UCX_"];
const COPY_PREFIX: &str = "OMPI_RUCX_";
/// A rank that has this variable got the others from `mpirun` too. They are newer than the copies.
const MARKER: &str = "RUCX_RUN";

/// Adds what `mpirun` needs. Returns a notice if a variable of the user's is in the way.
pub fn prepare(command: &mut Command, installation: &Installation) -> Option<String> {
    for (name, value) in env::vars_os() {
        if NEEDED.iter().any(|start| name.as_bytes().starts_with(start.as_bytes())) {
            command.env([OsStr::new(COPY_PREFIX), &name].join(OsStr::new("")), value);
        }
    }
    command.env(MARKER, "1");

    let agent = [installation.command.as_os_str(), OsStr::new("rank")].join(OsStr::new(" "));
    let passed_on = OsString::from(format!("OMPI_*,{MARKER},{}*", NEEDED.join("*,")));
    let users = |name| env::var_os(name).filter(|value| !value.is_empty());
    for (name, value) in
        [(AGENT_IN_VERSION_4, &agent), (AGENT_IN_VERSION_5, &agent), (PASSED_ON_IN_VERSION_5, &passed_on)]
    {
        if users(name).is_none() {
            command.env(name, value);
        }
    }
    users(AGENT_IN_VERSION_4).filter(|theirs| *theirs != agent).map(|_| {
        format!("your {AGENT_IN_VERSION_4} keeps rucx from Open MPI 4's other hosts; give mpirun -x LD_PRELOAD")
    })
}

/// In a rank: the variables that `rucx run` saw and `mpirun` did not bring here.
pub fn left_behind() -> Vec<(OsString, OsString)> {
    if env::var_os(MARKER).is_some() {
        return Vec::new();
    }
    let copies = env::vars_os().filter_map(|(copy, value)| {
        let name = OsStr::from_bytes(copy.as_bytes().strip_prefix(COPY_PREFIX.as_bytes())?);
        env::var_os(name).is_none().then(|| (name.to_owned(), value))
    });
    copies.collect()
}
