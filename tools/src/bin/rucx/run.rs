//! `rucx run`: builds the environment, then becomes the command, so that signals and the exit status
//! need no passing on.

use std::convert::Infallible;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::{env, io};

use crate::installation::{Installation, InstallationError};
use crate::{mpi_choices, other_hosts};

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error(transparent)]
    Installation(#[from] InstallationError),
    #[error("cannot run {program:?}: {cause}; check its name, its permissions and PATH")]
    Exec { program: OsString, cause: io::Error },
}

impl Failure {
    /// The same codes as `env` gives.
    pub fn exit_code(&self) -> ExitCode {
        ExitCode::from(match self {
            Self::Installation(_) => 125,
            Self::Exec { cause, .. } if cause.kind() == io::ErrorKind::NotFound => 127,
            Self::Exec { .. } => 126,
        })
    }
}

/// Becomes a launcher such as `mpirun`, or any other program. `line` is not empty.
pub fn job(line: &[OsString]) -> Result<Infallible, Failure> {
    let installation = Installation::find()?;
    let preload = env::var_os("LD_PRELOAD").unwrap_or_default();
    let mut command = Command::new(&line[0]);
    command.env("LD_PRELOAD", installation.added_to(&preload));
    let notices = [
        Vec::from_iter(installation.rival_in(&preload)),
        mpi_choices::apply(&mut command, line),
        Vec::from_iter(other_hosts::prepare(&mut command, &installation)),
    ];
    notices.iter().flatten().for_each(|notice| eprintln!("rucx: {notice}"));
    Err(exec(command, line))
}

/// Becomes one rank of an Open MPI job. `line` is not empty.
pub fn rank(line: &[OsString]) -> Result<Infallible, Failure> {
    let installation = Installation::find()?;
    let missing = other_hosts::left_behind();
    let carried_preload = missing.iter().find(|(name, _)| name == "LD_PRELOAD").map(|(_, value)| value.clone());
    let preload = env::var_os("LD_PRELOAD").or(carried_preload).unwrap_or_default();
    let mut command = Command::new(find_as_open_mpi_does(&line[0]));
    command.arg0(&line[0]).envs(missing).env("LD_PRELOAD", installation.added_to(&preload));
    Err(exec(command, line))
}

fn exec(mut command: Command, line: &[OsString]) -> Failure {
    Failure::Exec { program: line[0].clone(), cause: command.args(&line[1..]).exec() }
}

/// Open MPI looks in the folders of `mpirun --path`, then in `PATH`, then in the current folder.
fn find_as_open_mpi_does(program: &OsStr) -> PathBuf {
    if program.as_bytes().contains(&b'/') {
        return program.into();
    }
    let lists: Vec<_> = ["OMPI_exec_path", "PATH"].into_iter().filter_map(env::var_os).collect();
    let mut files = lists.iter().flat_map(env::split_paths).chain([".".into()]).map(|folder| folder.join(program));
    files.find(|file| is_program(file)).unwrap_or_else(|| program.into())
}

pub fn is_program(file: &Path) -> bool {
    file.is_file() && rustix::fs::access(file, rustix::fs::Access::EXEC_OK).is_ok()
}
