//! `ucx_perftest` measures rucx's latency, bandwidth and message rate, with UCX's flags and columns.
//!
//! A test is a kind of [`traffic`] sent in a [`pattern`]. The client, or initiator, decides and measures. The server,
//! or responder, does as it is told.

#![forbid(unsafe_code)]

mod batch;
mod control;
mod link;
mod options;
mod params;
mod pattern;
mod recorder;
mod report;
mod session;
mod sweep;
mod test_options;
mod threads;
mod traffic;

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Context as _, Result};
use clap::Parser;
use rucx_ucp::{Context, Settings};
use rustix::thread::{CpuSet, sched_setaffinity};

use crate::batch::Case;
use crate::control::Control;
use crate::options::Options;
use crate::report::Report;
use crate::session::{Length, Outcome};

fn main() -> ExitCode {
    let options = Options::parse();
    match run(&options) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            if !options.quiet {
                eprintln!("ucx_perftest: {error:#}");
            }
            ExitCode::FAILURE
        }
    }
}

fn run(options: &Options) -> Result<()> {
    bind_to(&options.cpus)?;
    let settings = Settings::from_env(None)?;
    if options.sweep {
        return sweep::run(&settings, options.csv);
    }
    let context = Context::new(settings)?;
    if options.sweep_responder {
        return Control::on_stdin()?.converse(|control| session::respond(&context, control, |_| Ok(())));
    }
    if options.server.is_none() && !options.loopback {
        return serve(&context, options);
    }

    let cases = batch::plan(&options.test, &options.batch_files)?;
    match &options.server {
        Some(host) => Control::connect(host, options.port, options.ipv6)?
            .converse(|control| measure(&context, Some(control), &cases, options)),
        None => measure(&context, None, &cases, options),
    }
}

fn bind_to(cpus: &[u16]) -> Result<()> {
    if cpus.is_empty() {
        return Ok(());
    }
    let mut set = CpuSet::new();
    cpus.iter().for_each(|&cpu| set.set(cpu.into()));
    sched_setaffinity(None, &set)
        .with_context(|| format!("-c: cannot run on CPUs {cpus:?}; `taskset -pc $$` lists those that you may use"))
}

fn serve(context: &Context, options: &Options) -> Result<()> {
    if options.test != Default::default() || !options.batch_files.is_empty() {
        eprintln!("ucx_perftest: with no server named and no -l, this is the server: the client's test options apply");
    }
    let listener = control::listen(options.port, options.ipv6)?;
    writeln!(io::stdout(), "Waiting for connection...")?;
    let (control, client) = Control::accept(listener)?;
    writeln!(io::stdout(), "Accepted connection from {client}")?;
    control.converse(|control| {
        session::respond(context, control, |params| {
            Ok(writeln!(io::stdout(), "{}{}", report::description(params), report::PLAIN_RULE)?)
        })
    })
}

/// Runs `cases` against the server at the end of `control`, or else in loopback.
fn measure(context: &Context, mut control: Option<&mut Control>, cases: &[Case], options: &Options) -> Result<()> {
    let report = Report::new(options);
    report.header(&cases[0].params)?;
    for case in cases {
        report.begin(case)?;
        let length = Length::Iterations(case.params.iterations);
        let mut on_interval = |figures: &_| report.interval(case, figures);
        let Outcome { figures, transport } =
            session::initiate(context, control.as_deref_mut(), &case.params, length, &mut on_interval)?;
        report.result(case, &figures, transport)?;
    }
    control.map_or(Ok(()), session::dismiss)
}
