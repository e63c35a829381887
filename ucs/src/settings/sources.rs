//! Where values come from: the `ucx.conf` files, and the environment, which is stronger.

use std::path::PathBuf;
use std::{env, fmt};

use super::conf_file::ConfFiles;

/// One `NAME=value`.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Assignment {
    /// In full, with any prefix.
    pub name: String,
    /// Trimmed.
    pub value: String,
    /// The file and line, unless it comes from the environment or from the program.
    pub origin: Option<(PathBuf, usize)>,
}

impl Assignment {
    pub fn new(name: &str, value: &str) -> Self {
        Self { name: name.trim().to_owned(), value: value.trim().to_owned(), origin: None }
    }

    /// What a message adds to the name, so that the user can find the line.
    pub fn place(&self) -> String {
        self.origin.as_ref().map_or_else(String::new, |(file, line)| format!(" in {}:{line}", file.display()))
    }
}

impl fmt::Display for Assignment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}={}{}", self.name, self.value, self.place())
    }
}

pub(super) struct Sources<'a> {
    pub files: &'a ConfFiles,
    pub environment: Vec<Assignment>,
}

impl Sources<'_> {
    pub fn of_process() -> Self {
        let environment = env::vars_os().filter_map(|(name, value)| {
            let name = name.to_string_lossy();
            name.contains("UCX_").then(|| Assignment::new(&name, &value.to_string_lossy()))
        });
        Self { files: ConfFiles::of_process(), environment: environment.collect() }
    }

    /// What could not be read.
    pub fn problems(&self) -> &[String] {
        &self.files.problems
    }

    /// The assignments whose names start with `prefix`, each with the rest of its name, weakest first.
    pub fn with_prefix(&self, prefix: &str) -> impl DoubleEndedIterator<Item = (&str, &Assignment)> {
        let all = self.files.assignments.iter().chain(&self.environment);
        all.filter_map(move |assignment| Some((assignment.name.strip_prefix(prefix)?, assignment)))
    }

    pub fn strongest(&self, prefix: &str, name: &str) -> Option<&Assignment> {
        self.with_prefix(prefix).rfind(|&(found, _)| found == name).map(|(_, assignment)| assignment)
    }
}
