//! The `ucx_info` command. Scripts search its output, so the lines are shaped like UCX's.

use std::env;
use std::io::{self, Write};
use std::process::ExitCode;

use clap::{ArgGroup, Parser};
use rucx_ucp::Context;
use rucx_ucs::settings::{PrintFlags, Settings};
use rucx_ucs::{Error, Result};

/// The release of UCX that rucx stands in for.
const UCX_VERSION: &str = "1.22.0";

/// Describes rucx, a replacement for UCX.
#[derive(Parser)]
#[command(name = "ucx_info", arg_required_else_help = true, args_override_self = true)]
#[command(group(ArgGroup::new("topic").required(true).multiple(true)))]
struct Options {
    /// Show the version
    #[arg(short, group = "topic")]
    version: bool,
    /// Show the transports and devices of this host, whatever UCX_TLS and UCX_NET_DEVICES allow
    #[arg(short, group = "topic")]
    devices: bool,
    /// With -d: show only this transport
    #[arg(short, value_name = "NAME")]
    transport: Option<String>,
    /// With -d: show only this kind of device
    #[arg(short = 'D', value_parser = ["all", "self", "shm", "net"], default_value = "all")]
    kind: String,
    /// Show the settings in force
    #[arg(short, group = "topic")]
    config: bool,
    /// Show the settings with their meaning and syntax
    #[arg(short, group = "topic")]
    full: bool,
    /// With -c or -f: also show the UCX settings that are set and have no effect
    #[arg(short)]
    all: bool,
    /// With -c or -f: comment out the settings that have their default value
    #[arg(short = 'C')]
    comment_defaults: bool,
    /// With -c or -f: show only the settings with TEXT in their name
    #[arg(short = 'F', value_name = "TEXT")]
    filter: Option<String>,
}

fn main() -> ExitCode {
    match report(&Options::parse()).and_then(|text| print(&text)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("ucx_info: {error}");
            ExitCode::FAILURE
        }
    }
}

fn report(options: &Options) -> Result<String> {
    let mut text = String::new();
    if options.version {
        text += &version();
    }
    if options.devices {
        text += &devices(options)?;
    }
    if options.config || options.full {
        text += &settings(options)?;
    }
    Ok(text)
}

fn print(text: &str) -> Result<()> {
    match io::stdout().write_all(text.as_bytes()) {
        // A reader such as `grep -q` leaves once it has seen enough.
        Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => Err(Error::os("write the output", cause)),
        _ => Ok(()),
    }
}

fn version() -> String {
    let library = env::current_exe().map(|command| rucx_tools::library_folder(&command).join("libucs.so.0"));
    let library = library.ok().filter(|library| library.is_file());
    format!(
        "# Library version: {UCX_VERSION}\n\
         # Library path: {}\n\
         # API headers version: {UCX_VERSION}\n\
         # Implementation: rucx {}\n",
        library.map_or("<not installed>".to_owned(), |library| library.display().to_string()),
        env!("CARGO_PKG_VERSION"),
    )
}

fn devices(options: &Options) -> Result<String> {
    rucx_ucs::logging::init();
    let context = Context::new(Settings::default())?;
    let mut text = String::new();
    for resource in context.resources() {
        let (transport, device) = (resource.transport, &resource.device);
        let (kind, reach) = match transport {
            "self" => ("self", "loopback"),
            "shm" => ("shm", "intra-node"),
            _ => ("net", "network"),
        };
        let named = options.transport.as_deref().is_none_or(|wanted| wanted == transport);
        if named && ["all", kind].contains(&options.kind.as_str()) {
            text +=
                &format!("#\n#      Transport: {transport}\n#         Device: {device}\n#           Type: {reach}\n");
        }
    }
    Ok(format!("# Transports and devices of rucx\n{text}#\n"))
}

fn settings(options: &Options) -> Result<String> {
    let mut flags = PrintFlags::CONFIG;
    flags.set(PrintFlags::HEADER | PrintFlags::DOC, options.full);
    flags.set(PrintFlags::HIDDEN, options.all);
    flags.set(PrintFlags::COMMENT_DEFAULT, options.comment_defaults);
    let filter = options.filter.as_deref().unwrap_or_default();
    Ok(Settings::from_env(None)?.print_matching("rucx configuration", flags, filter))
}
