//! `rucx stat`: what live processes are waiting for.

mod asking;
mod layout;
mod text;
mod waits;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::Args;
use serde::Serialize;

use self::asking::{Answer, Silence};
use self::waits::Wait;

#[derive(Args)]
pub struct Options {
    /// The processes to show. By default, all of yours on this host that use rucx
    #[arg(value_name = "PID", value_parser = clap::value_parser!(i32).range(1..))]
    pids: Vec<i32>,
    /// Prints JSON, with longer lists
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Report {
    processes: Vec<Answer>,
    waits: Vec<Wait>,
    silent: Vec<Silence>,
}

/// Fails if a process could not be shown, or there is none.
pub fn show(options: &Options) -> ExitCode {
    let (processes, silent) = asking::ask(&options.pids);
    let report = Report { waits: waits::explain(&processes), processes, silent };
    let mut output = io::BufWriter::new(io::stdout().lock());
    let written = match options.json {
        true => {
            serde_json::to_writer_pretty(&mut output, &report).map_err(io::Error::from).and_then(|()| writeln!(output))
        }
        false => text::write(&mut output, &report.processes, &report.waits),
    };
    if let Err(cause) = written.and_then(|()| output.flush())
        && cause.kind() != io::ErrorKind::BrokenPipe
    {
        eprintln!("rucx: cannot write the report: {cause}");
        return ExitCode::FAILURE;
    }
    report.silent.iter().for_each(|Silence { pid, reason }| eprintln!("rucx: process {pid} {reason}"));
    if report.processes.is_empty() && report.silent.is_empty() {
        eprintln!("rucx: no process of yours on this host has a rucx worker; start MPI jobs with `rucx run`");
    }
    if report.processes.is_empty() || !report.silent.is_empty() { ExitCode::FAILURE } else { ExitCode::SUCCESS }
}
