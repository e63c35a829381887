//! Prints findings as they come, so that a slow check shows where it is.

use std::fmt::{Arguments, Display};
use std::io::{self, Write};
use std::process::ExitCode;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Level {
    /// Worth knowing, and usual on a sound host.
    Note,
    /// Jobs run, but not as well as they could, or not as the settings ask. Or a check could not be made.
    Warning,
    /// Jobs fail, or do not use rucx, or a setting is wrong.
    Problem,
}

#[derive(Default)]
pub struct Report {
    warnings: usize,
    problems: usize,
}

impl Report {
    pub fn section(&mut self, title: &str) -> &mut Self {
        print(format_args!("{title}"));
        self
    }

    pub fn ok(&mut self, fact: impl Display) {
        print(format_args!("  ok       {fact}"));
    }

    pub fn add(&mut self, level: Level, finding: impl Display, remedy: impl Display) {
        self.warnings += usize::from(level == Level::Warning);
        self.problems += usize::from(level == Level::Problem);
        let label = match level {
            Level::Note => "note",
            Level::Warning => "warning",
            Level::Problem => "PROBLEM",
        };
        print(format_args!("  {label:<8} {finding}\n           -> {remedy}"));
    }

    /// Adds one of the library's messages, which have the form "cause; remedy".
    pub fn relay(&mut self, level: Level, message: &str) {
        let fallback = (message, "run the job with UCX_LOG_LEVEL=debug to see more");
        let (finding, remedy) = message.rsplit_once("; ").unwrap_or(fallback);
        self.add(level, finding, remedy);
    }

    pub fn conclude(self) -> ExitCode {
        let count = |number, what| format!("{number} {what}{}", if number == 1 { "" } else { "s" });
        print(format_args!("\n{}, {}", count(self.problems, "problem"), count(self.warnings, "warning")));
        ExitCode::from(u8::from(self.problems > 0))
    }
}

/// A reader such as `grep -q` may leave early, and the exit status still has to be right.
fn print(line: Arguments<'_>) {
    // A file in the wrong encoding would otherwise put control characters on the terminal.
    let line = line.to_string().replace(|character: char| character.is_control() && character != '\n', "?");
    _ = writeln!(io::stdout(), "{line}");
}
