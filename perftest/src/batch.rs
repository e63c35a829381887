//! Turns the command line and its batch files into the list of tests to run.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, anyhow, ensure};
use clap::Parser;

use crate::params::Params;
use crate::test_options::TestOptions;

/// One test to run.
pub struct Case {
    /// The name of its line in each batch file.
    pub names: Vec<String>,
    pub params: Params,
}

struct Line {
    name: String,
    /// As `file:line`.
    place: String,
    options: TestOptions,
}

#[derive(Parser)]
#[command(no_binary_name = true, args_override_self = true, disable_help_flag = true)]
struct LineParser {
    #[command(flatten)]
    options: TestOptions,
}

/// Every combination of one line from each file, on top of `base`. There is at least one, and all have been checked.
pub fn plan(base: &TestOptions, files: &[PathBuf]) -> Result<Vec<Case>> {
    base.check()?;
    base.warnings().for_each(|warning| eprintln!("ucx_perftest: {warning}"));
    let files = files.iter().map(|file| read(file)).collect::<Result<Vec<_>>>()?;
    let mut combinations = vec![Vec::new()];
    for lines in &files {
        combinations = combinations
            .iter()
            .flat_map(|earlier| lines.iter().map(move |line| [&earlier[..], &[line]].concat()))
            .collect();
    }
    combinations.iter().map(|lines| case(base, lines)).collect()
}

fn case(base: &TestOptions, lines: &[&Line]) -> Result<Case> {
    let layers: Vec<_> = [base].into_iter().chain(lines.iter().map(|line| &line.options)).collect();
    let params = TestOptions::combine(&layers)
        .map_err(|error| lines.iter().rev().fold(error, |error, line| error.context(line.place.clone())))?;
    Ok(Case { names: lines.iter().map(|line| line.name.clone()).collect(), params })
}

fn read(file: &Path) -> Result<Vec<Line>> {
    let bytes = fs::read(file).with_context(|| format!("cannot read the batch file {}", file.display()))?;
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    let mut lines = Vec::new();
    for (number, line) in (1..).zip(text.lines().flat_map(|line| line.split('\r'))) {
        let mut words = line.split_whitespace().take_while(|word| !word.starts_with('#'));
        let Some(name) = words.next() else { continue };
        let place = format!("{}:{number}", file.display());
        let options = parse(name, words).with_context(|| place.clone())?;
        options.warnings().for_each(|warning| eprintln!("ucx_perftest: {place}: {warning}"));
        lines.push(Line { name: name.to_owned(), place, options });
    }
    ensure!(!lines.is_empty(), "{} has no tests; add a line such as: small -t tag_lat -s 8", file.display());
    Ok(lines)
}

fn parse<'a>(name: &str, words: impl Iterator<Item = &'a str>) -> Result<TestOptions> {
    ensure!(!name.starts_with('-'), "the line starts with {name}; put a name for the test first");
    ensure!(!name.contains(char::REPLACEMENT_CHARACTER), "the name {name} is not UTF-8; save the file as UTF-8");
    let LineParser { options } = LineParser::try_parse_from(words).map_err(|error| {
        let text = error.to_string();
        let problem = text.lines().next().unwrap_or_default().trim_start_matches("error: ");
        match error.kind() {
            clap::error::ErrorKind::UnknownArgument => {
                anyhow!("{problem}; a line has a name of one word, then the test options that -h lists")
            }
            _ => anyhow!("{problem}"),
        }
    })?;
    options.check()?;
    Ok(options)
}
