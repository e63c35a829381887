//! A reading of the settings that goes on after a mistake, and accounts for every assignment.

use std::env;

use super::sources::{Assignment, Sources};
use super::table::{Scope, Setting};
use super::{Settings, misspelt, ucx_names};

const PLAIN: &str = "UCX_";
/// Each prefix that clients are known to read, with the client.
const PREFIXES: [(&str, &str); 2] = [("MPI_UCX_", "Open MPI"), ("OSHMEM_UCX_", "OpenSHMEM")];

/// What the environment and the `ucx.conf` files say. Each message has the form "cause; remedy".
#[derive(Debug, Default)]
pub struct Audit {
    /// Those of a client without a prefix. A setting with a bad value has its default.
    pub settings: Settings,
    /// Each assignment that went into `settings`: the name without `UCX_`, and the assignment with its place.
    pub given: Vec<(&'static str, String)>,
    /// What is invalid, misspelt or unreadable.
    pub mistakes: Vec<String>,
    /// What is valid, and overridden or without effect.
    pub remarks: Vec<String>,
}

impl Audit {
    /// Reads this process's sources. Nothing is logged.
    pub fn of_process() -> Self {
        let sources = Sources::of_process();
        let mut audit = Self { mistakes: sources.problems().to_vec(), ..Self::default() };
        let clients = PREFIXES.map(|(prefix, client)| (prefix, Some(client)));
        for (prefix, client) in [(PLAIN, None)].into_iter().chain(clients) {
            for (name, assignment) in sources.with_prefix(prefix) {
                let strongest = sources.strongest(prefix, name).unwrap_or(assignment);
                if std::ptr::eq(strongest, assignment) {
                    audit.judge(assignment, prefix, name, client);
                } else if strongest.value != assignment.value {
                    audit.remarks.push(format!("{assignment} is overridden by {strongest}; remove one of them"));
                }
            }
        }
        audit.find_bad_prefixes(&sources);
        // A file can be reached twice, as when the current folder is the home folder.
        for messages in [&mut audit.mistakes, &mut audit.remarks] {
            messages.sort();
            messages.dedup();
        }
        audit
    }

    fn judge(&mut self, assignment: &Assignment, prefix: &str, name: &str, client: Option<&str>) {
        match (Setting::named(name), client) {
            (Some(setting), Some(_)) if setting.scope == Scope::Process => {
                self.mistakes.push(format!("{assignment} is ignored, since it takes no prefix; set UCX_{name}"));
            }
            (Some(setting), _) => {
                let settings = if client.is_some() { &mut Settings::default() } else { &mut self.settings };
                match (settings.assign(setting, assignment, |warning| self.mistakes.push(warning)), client) {
                    (Err(error), _) => self.mistakes.push(error.message),
                    (Ok(()), None) => self.given.push((setting.name, assignment.to_string())),
                    (Ok(()), Some(client)) => self.remarks.push(format!(
                        "{assignment} counts for {client} alone; to check what it does, give its value to UCX_{name}"
                    )),
                }
            }
            (None, _) if ucx_names::is_location(name) => {}
            (None, _) if ucx_names::contains(name) => {
                self.remarks.push(format!("{assignment} has no effect in rucx; remove it, unless UCX needs it too"));
            }
            (None, _) => self.mistakes.push(misspelt(assignment, prefix, name)),
        }
    }

    /// Names that no client reads: `ucx_tls` anywhere, and a bare `TLS` in a file.
    fn find_bad_prefixes(&mut self, sources: &Sources) {
        let in_files = sources.files.assignments.iter().map(|assignment| (assignment.name.clone(), assignment.place()));
        let variables = env::vars_os().filter_map(|(name, _)| name.into_string().ok());
        let variables = variables.filter(|name| name.to_ascii_uppercase().starts_with(PLAIN));
        for (name, place) in in_files.chain(variables.map(|name| (name, String::new()))) {
            let capitals = name.to_ascii_uppercase();
            let meant = capitals.strip_prefix(PLAIN).unwrap_or(&capitals);
            if !name.contains(PLAIN) && Setting::named(meant).is_some() {
                self.mistakes.push(format!("{name}{place} is not a setting and is ignored; write UCX_{meant}"));
            }
        }
    }
}
