//! The `rucx` command.

mod doctor;
mod installation;
mod mpi_choices;
mod other_hosts;
mod run;
mod stat;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::{Args, Parser};

/// Runs programs on rucx, a replacement for UCX.
#[derive(Parser)]
#[command(name = "rucx", version)]
enum Action {
    /// Runs an MPI job on rucx, as in: rucx run mpirun -n 4 ./app
    ///
    /// Preloads rucx's libraries and tells Open MPI and MPICH to use UCX, on other hosts too.
    /// Variables that you have set are kept.
    Run(CommandLine),
    /// Starts one rank. Open MPI calls this, on each host.
    #[command(hide = true)]
    Rank(CommandLine),
    /// Shows what running processes wait for, with no debugger
    ///
    /// Lists their workers, peers, waiting sends and receives, and the messages that nearly match those.
    /// Exits with 1 if a process cannot be shown.
    Stat(stat::Options),
    /// Checks this host and the UCX settings, and prints each finding with its remedy
    ///
    /// Exits with 1 if it finds a problem.
    Doctor(doctor::Options),
    /// One of the two processes of a test. `rucx doctor` calls this.
    #[command(hide = true)]
    Probe { trial: doctor::Trial },
}

#[derive(Args)]
struct CommandLine {
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

fn main() -> ExitCode {
    let Err(failure) = match Action::parse() {
        Action::Run(line) => run::job(&line.command),
        Action::Rank(line) => run::rank(&line.command),
        Action::Stat(options) => return stat::show(&options),
        Action::Doctor(options) => return doctor::examine(&options),
        Action::Probe { trial } => return doctor::probe(trial),
    };
    eprintln!("rucx: {failure}");
    failure.exit_code()
}
