//! Whether the `mpirun` on the `PATH` will use rucx. It is asked about itself, and no job is started.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{env, iter};

use super::child;
use super::report::{Level, Report};
use crate::installation::Installation;
use crate::mpi_choices;
use crate::run::is_program;

struct Mpi {
    name: &'static str,
    /// `mpirun --version` has one of these.
    marks: &'static [&'static str],
    /// The program beside `mpirun` that describes the build, and its arguments.
    describer: (&'static str, &'static [&'static str]),
    /// Whether a line of that description shows `part`.
    shows_ucx: fn(&str) -> bool,
    part: &'static str,
    configure: &'static str,
    /// How the names of its variables start.
    prefix: &'static str,
}

const KNOWN: [Mpi; 2] = [
    Mpi {
        name: "Open MPI",
        marks: &["Open MPI", "OpenRTE"],
        describer: ("ompi_info", &["--parsable"]),
        shows_ucx: |line| line.starts_with("mca:pml:ucx:"),
        part: "pml ucx",
        configure: "--with-ucx",
        prefix: "OMPI_",
    },
    Mpi {
        name: "MPICH",
        marks: &["HYDRA"],
        describer: ("mpichversion", &[]),
        shows_ucx: |line| line.split_once("Device:").is_some_and(|(_, device)| device.contains("ucx")),
        part: "the ucx netmod",
        configure: "--with-device=ch4:ucx",
        prefix: "MPIR_",
    },
];

pub fn check(limit: Duration, report: &mut Report) {
    let path = env::var_os("PATH").unwrap_or_default();
    let Some(mpirun) = find("mpirun", env::split_paths(&path)) else {
        return report.add(Level::Note, "no mpirun is on the PATH", "to check an MPI, add its bin folder");
    };
    match identify(&mpirun, limit) {
        Err(why) => report.relay(Level::Warning, &format!("cannot tell whether MPI will use rucx: {why}")),
        Ok((mpi, false)) => report.add(
            Level::Problem,
            format_args!("{} is {} without {}, so it cannot use rucx", mpirun.display(), mpi.name, mpi.part),
            format_args!("use a build that was configured {}", mpi.configure),
        ),
        Ok((mpi, true)) => {
            report.ok(format_args!("{} is {} with {}", mpirun.display(), mpi.name, mpi.part));
            check_environment(mpi, report);
        }
    }
}

/// Which MPI it is, and whether that was built with UCX.
fn identify(mpirun: &Path, limit: Duration) -> Result<(&'static Mpi, bool), String> {
    let version = ask(mpirun, &["--version"], limit)?;
    let mpi = KNOWN.iter().find(|mpi| mpi.marks.iter().any(|mark| version.contains(mark))).ok_or_else(|| {
        format!("{} is neither Open MPI nor MPICH; if it can use UCX, select that and use `rucx run`", mpirun.display())
    })?;
    // One from elsewhere on the `PATH` could describe another build.
    let (name, arguments) = mpi.describer;
    let places = iter::once(mpirun.to_owned()).chain(mpirun.canonicalize());
    let describer = find(name, places.filter_map(|file| Some(file.parent()?.to_owned())))
        .ok_or_else(|| format!("{name} is not beside {}; install it from the same build", mpirun.display()))?;
    Ok((mpi, ask(&describer, arguments, limit)?.lines().any(mpi.shows_ucx)))
}

fn check_environment(mpi: &Mpi, report: &mut Report) {
    let installation = match Installation::find() {
        Ok(installation) => installation,
        Err(error) => return report.relay(Level::Problem, &error.to_string()),
    };
    let preload = env::var_os("LD_PRELOAD").unwrap_or_default();
    let (mut unset, mut obstacles) = mpi_choices::review(mpi.prefix);
    obstacles.extend(installation.rival_in(&preload));
    unset.extend((!installation.is_in(&preload)).then_some("rucx in LD_PRELOAD"));
    if !obstacles.is_empty() {
        obstacles.iter().for_each(|obstacle| report.relay(Level::Problem, obstacle));
    } else if unset.is_empty() {
        report.ok("a plain mpirun will use rucx on this host");
    } else {
        let finding = format!("mpirun needs `rucx run`, since the environment lacks {}", unset.join(", "));
        report.add(Level::Note, finding, "start jobs as in `rucx run mpirun -n 4 ./app`");
    }
}

fn find(name: &str, folders: impl Iterator<Item = PathBuf>) -> Option<PathBuf> {
    folders.map(|folder| Path::new(".").join(folder).join(name)).find(|file| is_program(file))
}

/// What `program` prints, or else "cause; remedy".
fn ask(program: &Path, arguments: &[&str], limit: Duration) -> Result<String, String> {
    let mut command = Command::new(program);
    // The question is what was built, whatever the user has selected.
    command.args(arguments).stdin(Stdio::null()).env_remove("OMPI_MCA_pml");
    // Open MPI hides a component whose libraries are missing, and rucx may be the only UCX here.
    if let Ok(installation) = Installation::find() {
        command.env("LD_PRELOAD", installation.added_to(&env::var_os("LD_PRELOAD").unwrap_or_default()));
    }
    let program = program.display();
    let repair = "repair that installation of MPI";
    let ended = child::run(vec![command], limit).map_err(|cause| format!("cannot run {program}: {cause}; {repair}"))?;
    let child::Ended { status, output } = &ended[0];
    match status {
        Some(status) if status.success() => Ok(output.clone()),
        Some(status) => {
            let said = output.lines().find(|line| line.contains(char::is_alphabetic)).unwrap_or("no message");
            Err(format!("{program} ended with {status} ({said}); {repair}"))
        }
        None => Err(format!("{program} gave no answer within {limit:?}; give a longer --timeout")),
    }
}
