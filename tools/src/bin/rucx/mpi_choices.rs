//! The variables that make Open MPI and MPICH choose UCX. What the user has set always stays.

use std::env;
use std::ffi::OsString;
use std::process::Command;

struct Choice {
    /// The variable to set, then the other names that the MPI reads it under.
    names: &'static [&'static str],
    value: &'static str,
    /// Whether a value of the user's still brings the messages to rucx.
    suffices: fn(&str) -> bool,
}

const fn choice(names: &'static [&'static str], value: &'static str, suffices: fn(&str) -> bool) -> Choice {
    Choice { names, value, suffices }
}

const CHOICES: [Choice; 5] = [
    choice(&["OMPI_MCA_pml"], "ucx", lists_ucx),
    // Otherwise Open MPI uses UCX only with some network cards and GPUs.
    choice(&["OMPI_MCA_opal_common_ucx_tls", "OMPI_MCA_pml_ucx_tls"], "any", |value| value == "any"),
    choice(&["OMPI_MCA_opal_common_ucx_devices", "OMPI_MCA_pml_ucx_devices"], "any", |value| value == "any"),
    choice(&["MPIR_CVAR_CH4_NETMOD", "MPICH_CH4_NETMOD", "MPIR_PARAM_CH4_NETMOD"], "ucx", |value| {
        value.eq_ignore_ascii_case("ucx")
    }),
    // Otherwise MPICH uses its own shared memory within a host.
    choice(
        &["MPIR_CVAR_NOLOCAL", "MPIR_CVAR_NO_LOCAL", "MPICH_NOLOCAL", "MPICH_NO_LOCAL", "MPIR_PARAM_NOLOCAL"],
        "1",
        |value| ["1", "yes", "true", "on"].iter().any(|yes| yes.eq_ignore_ascii_case(value)),
    ),
];

impl Choice {
    fn in_environment(&self) -> Option<(&'static str, OsString)> {
        self.names.iter().find_map(|&name| Some((name, env::var_os(name)?))).filter(|(_, value)| !value.is_empty())
    }

    /// A notice, if the user's value is in the way.
    fn obstacle(&self, line: &[OsString]) -> Option<String> {
        let (name, value) = self.names.iter().find_map(|name| mca_option(line, name)).or(self.in_environment())?;
        let (value, wanted) = (value.to_string_lossy(), self.value);
        (!(self.suffices)(&value))
            .then(|| format!("your {name}={value} can keep messages from rucx; remove it, or set it to {wanted}"))
    }
}

/// Sets the variables that the user has not. Returns a notice for each of theirs that is in the way.
pub fn apply(command: &mut Command, line: &[OsString]) -> Vec<String> {
    for choice in CHOICES.iter().filter(|choice| choice.in_environment().is_none()) {
        command.env(choice.names[0], choice.value);
    }
    CHOICES.iter().filter_map(|choice| choice.obstacle(line)).collect()
}

/// Of the variables that start with `prefix`: those that are not set, and a notice for each that is in the way.
pub fn review(prefix: &str) -> (Vec<&'static str>, Vec<String>) {
    let choices = || CHOICES.iter().filter(|choice| choice.names[0].starts_with(prefix));
    let unset = choices().filter(|choice| choice.in_environment().is_none()).map(|choice| choice.names[0]);
    (unset.collect(), choices().filter_map(|choice| choice.obstacle(&[])).collect())
}

/// The parameter and value of the `--mca` option that overrides `variable`.
fn mca_option(line: &[OsString], variable: &'static str) -> Option<(&'static str, OsString)> {
    let parameter = variable.strip_prefix("OMPI_MCA_")?;
    let is_mca = |word: &OsString| ["--mca", "-mca", "--gmca", "-gmca"].iter().any(|option| word == option);
    let option = line.windows(3).find(|words| is_mca(&words[0]) && words[1] == parameter)?;
    Some((parameter, option[2].clone()))
}

/// Whether an Open MPI list of components, `a,b` or `^a,b`, lets in `ucx`.
fn lists_ucx(list: &str) -> bool {
    list.trim_start_matches('^').split(',').any(|name| name == "ucx") != list.starts_with('^')
}
