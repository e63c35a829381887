//! Prints results in UCX's columns, which scripts parse.

use std::io::{self, Write};

use anyhow::Result;
use indicatif::HumanCount;

use crate::batch::Case;
use crate::options::Options;
use crate::params::Params;
use crate::recorder::Figures;

/// UCX's "MB".
pub const MIB: f64 = (1 << 20) as f64;
pub const MICROSECONDS: f64 = 1e6;

pub const PLAIN_RULE: &str =
    "+----------------------------------------------------------------------------------------------------------+";
const GROUP_RULE: &str =
    "+--------------+--------------+------------------------------+---------------------+-----------------------+";
const COLUMN_RULE: &str =
    "+--------------+--------------+----------+---------+---------+----------+----------+-----------+-----------+";
const WIDTHS: [usize; 8] = [18, 10, 9, 9, 11, 10, 11, 11];

/// A box that describes a test, but for its last rule.
pub fn description(params: &Params) -> String {
    let measure = if params.test.measures_latency() { "latency" } else { "bandwidth" };
    let rows = [
        ("API:", "protocol layer"),
        ("Test:", &format!("{} {measure}", params.test.kind.description())),
        ("Data layout:", "(automatic)"),
        ("Send memory:", "host"),
        ("Recv memory:", "host"),
        ("Message size:", &params.size().to_string()),
        ("Window size:", &params.window.to_string()),
    ];
    format!("{PLAIN_RULE}\n{}", rows.map(|(label, value)| format!("| {label:<14}{value:<91}|\n")).concat())
}

pub fn csv_line(fields: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Result<String> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(fields)?;
    Ok(String::from_utf8(writer.into_inner()?)?.trim_end_matches('\n').to_owned())
}

/// Keeps a spreadsheet from taking a name for a formula.
fn as_text(name: &str) -> String {
    if name.starts_with(['=', '+', '-', '@']) { format!("'{name}") } else { name.to_owned() }
}

fn print(line: &str) -> Result<()> {
    Ok(writeln!(io::stdout(), "{line}")?)
}

pub struct Report<'a> {
    options: &'a Options,
}

impl<'a> Report<'a> {
    pub fn new(options: &'a Options) -> Self {
        Self { options }
    }

    pub fn header(&self, first: &Params) -> Result<()> {
        let Options { percentile, batch_files, .. } = self.options;
        if self.options.csv {
            let files = batch_files.iter().map(|file| as_text(&file.file_name().unwrap_or_default().to_string_lossy()));
            let rank = format!("{percentile:.1}_percentile_lat");
            let columns =
                ["iterations", &rank, "avg_lat", "overall_lat", "avg_bw", "overall_bw", "avg_mr", "overall_mr"];
            return print(&csv_line(files.chain(columns.map(String::from)))?);
        }
        let is_single = batch_files.is_empty();
        let description = if is_single && self.options.loopback { description(first) } else { String::new() };
        let time = if is_single && first.test.measures_latency() { "latency" } else { "overhead" };
        let stage = if self.options.final_only { "Test" } else { "Stage" };
        print(&format!(
            "{description}{GROUP_RULE}\n\
             |              |              |       {time:>8} (usec)        |   bandwidth (MB/s)  |  message rate (msg/s) |\n\
             {COLUMN_RULE}\n\
             |    {stage:>5}     | # iterations | {percentile:4.1}%ile | average | overall |  average |  overall |  \
             average  |  overall  |\n\
             {COLUMN_RULE}"
        ))
    }

    /// Names a test from a batch, where its result line will not.
    pub fn begin(&self, case: &Case) -> Result<()> {
        if case.names.is_empty() || self.options.csv || self.options.final_only {
            return Ok(());
        }
        let title = format!("+{}", case.names.join("/"));
        print(&format!("{title}{}", COLUMN_RULE.get(title.chars().count()..).unwrap_or_default()))
    }

    pub fn interval(&self, case: &Case, figures: &Figures) -> Result<()> {
        if self.options.final_only { Ok(()) } else { print(&self.line("[thread 0]", case, figures)?) }
    }

    pub fn result(&self, case: &Case, figures: &Figures, transport: &str) -> Result<()> {
        let label = if self.options.final_only { case.names.join("/") + &" ".repeat(10) } else { "Final:    ".into() };
        let line = self.line(&label, case, figures)?;
        print(&if self.options.extra { format!("{line}  {transport}") } else { line })
    }

    fn line(&self, label: &str, case: &Case, figures: &Figures) -> Result<String> {
        let Options { csv, thousands, percentile, .. } = *self.options;
        let whole = |count: u64| if thousands && !csv { HumanCount(count).to_string() } else { count.to_string() };
        let time = |seconds: f64| format!("{:.3}", seconds * MICROSECONDS);
        let bandwidth = |rate: f64| format!("{:.2}", rate * case.params.size() as f64 / MIB);
        let (recent, overall) = (figures.rate(figures.recent), figures.rate(figures.overall));
        let columns = [
            whole(figures.overall.iterations),
            time(figures.percentile(percentile)),
            time(figures.mean(figures.recent)),
            time(figures.mean(figures.overall)),
            bandwidth(recent),
            bandwidth(overall),
            whole(recent.round() as u64),
            whole(overall.round() as u64),
        ];
        if csv {
            return csv_line(case.names.iter().map(|name| as_text(name)).chain(columns));
        }
        let columns: Vec<_> = columns.iter().zip(WIDTHS).map(|(column, width)| format!("{column:>width$}")).collect();
        Ok(format!("{label}{}", columns.join(" ")))
    }
}
