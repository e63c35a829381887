//! The `rucx` command.

mod installation;
mod mpi_choices;
mod other_hosts;
mod run;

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
    };
    eprintln!("rucx: {failure}");
    failure.exit_code()
}
