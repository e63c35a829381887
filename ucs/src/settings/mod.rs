//! Every setting, with UCX's names, units and syntax.
//!
//! - `table` declares each setting once. Parsing, defaults, printing and the manual follow from it.
//! - Of several values for one setting only the strongest is parsed, so a mistake can be overridden.
//! - Errors are returned and not logged. Each warning is logged once in the life of the process.
//! - Reading is part of start-up: nothing is built for the names that the user has not set.

mod audit;
mod conf_file;
#[cfg(fuzzing)]
pub mod fuzzing;
#[cfg(test)]
mod manual;
mod name_list;
mod print;
mod sources;
mod syntax;
mod table;
#[cfg(test)]
mod tests;
mod tls;
mod ucx_names;
mod units;

use std::time::Duration;

pub use self::audit::Audit;
pub use self::name_list::NameList;
pub use self::print::PrintFlags;
use self::sources::{Assignment, Sources};
pub use self::syntax::{Family, LogLevel, RndvScheme, Threshold};
pub use self::table::Settings;
use self::table::{Scope, Setting, TABLE};
pub use self::tls::{Tls, Transports};
pub use self::units::parse_size;
use crate::fork::PerProcess;
use crate::{Error, Result, Status, logging};

impl Settings {
    /// Reads the environment and the `ucx.conf` files, and starts logging.
    ///
    /// With a `prefix` such as `MPI`, `MPI_UCX_TLS` overrides `UCX_TLS`.
    ///
    /// # Errors
    /// `INVALID_PARAM` for a bad value, with what was found and what would work.
    pub fn from_env(prefix: Option<&str>) -> Result<Self> {
        logging::init();
        Self::from_sources(&Sources::of_process(), prefix, warn_once)
    }

    /// Changes one setting, as `ucp_config_modify` does. `name` has no `UCX_` in front.
    ///
    /// `LOG_LEVEL` takes effect at once, for the whole process.
    ///
    /// # Errors
    /// `INVALID_PARAM` for a bad value, for a name that UCX does not have either, and for
    /// `LOG_FILE`, which is open already. Nothing is changed then.
    pub fn set(&mut self, name: &str, value: &str) -> Result<()> {
        match Setting::named(name) {
            Some(setting) if setting.name == "LOG_FILE" => {
                let message = "UCX_LOG_FILE cannot change once the process runs; set it in the environment";
                return Err(Error::new(Status::INVALID_PARAM, message));
            }
            Some(setting) => self.assign(setting, &Assignment::new(&format!("UCX_{name}"), value), warn_once)?,
            None if ucx_names::contains(name) => {
                self.without_effect.insert(name.to_owned(), value.trim().to_owned());
            }
            None => {
                let message = format!("{name:?} is not a setting; the nearest name is {}", nearest_name(name));
                return Err(Error::new(Status::INVALID_PARAM, message));
            }
        }
        if name == "LOG_LEVEL" {
            logging::set_level(self.log_level);
        }
        Ok(())
    }

    /// The settings that the logger needs. A bad one keeps its default, and `from_env` reports it.
    pub(crate) fn for_logging() -> Self {
        let (mut settings, sources) = (Self::default(), Sources::of_process());
        for setting in TABLE.iter().filter(|setting| setting.scope == Scope::Process) {
            if let Some(assignment) = sources.strongest("UCX_", setting.name) {
                let _ = settings.assign(setting, assignment, drop);
            }
        }
        settings
    }

    fn from_sources(sources: &Sources, prefix: Option<&str>, mut warn: impl FnMut(String)) -> Result<Self> {
        let own_prefix = prefix.filter(|prefix| !prefix.is_empty()).map(|prefix| format!("{prefix}_UCX_"));
        let own_prefix = own_prefix.as_deref();
        let mut settings = Self::default();
        sources.problems().iter().cloned().for_each(&mut warn);

        for setting in TABLE {
            let own = own_prefix.filter(|_| setting.scope == Scope::Context);
            let own = own.and_then(|prefix| sources.strongest(prefix, setting.name));
            if let Some(assignment) = own.or_else(|| sources.strongest("UCX_", setting.name)) {
                settings.assign(setting, assignment, &mut warn)?;
            }
        }
        for prefix in ["UCX_"].into_iter().chain(own_prefix) {
            for (name, assignment) in sources.with_prefix(prefix) {
                if Setting::named(name).is_some() || ucx_names::is_location(name) {
                    continue;
                }
                if ucx_names::contains(name) {
                    settings.without_effect.insert(name.to_owned(), assignment.value.clone());
                } else if settings.warn_unused_env_vars {
                    let mistake = misspelt(assignment, prefix, name);
                    warn(format!("{mistake} (UCX_WARN_UNUSED_ENV_VARS=n hides this warning)"));
                }
            }
        }
        Ok(settings)
    }

    fn assign(&mut self, setting: &Setting, assignment: &Assignment, mut warn: impl FnMut(String)) -> Result<()> {
        let value = assignment.value.as_str();
        if value.is_empty() || value.eq_ignore_ascii_case("auto") {
            (setting.reset)(self);
            return Ok(());
        }
        (setting.parse)(self, value).map_err(|problem| {
            Error::new(Status::INVALID_PARAM, format!("{assignment}: {problem}; use {}", setting.expects))
        })?;
        if setting.name == "TLS" {
            self.tls.mistakes().for_each(|mistake| warn(format!("{assignment}: {mistake}")));
        }
        self.settle_keepalive();
        Ok(())
    }

    /// `inf` in any of the three keepalive settings turns it off, which only `tcp_keepidle` can say.
    fn settle_keepalive(&mut self) {
        if self.tcp_keepintvl == Duration::MAX || self.tcp_keepcnt == u32::MAX {
            let Self { tcp_keepintvl, tcp_keepcnt, .. } = Self::default();
            (self.tcp_keepidle, self.tcp_keepintvl, self.tcp_keepcnt) = (None, tcp_keepintvl, tcp_keepcnt);
        }
    }
}

/// The complaint about an assignment to `prefix` and `name`, which is no setting.
fn misspelt(assignment: &Assignment, prefix: &str, name: &str) -> String {
    let (place, nearest) = (assignment.place(), nearest_name(name));
    format!("{}{place} is not a setting and is ignored; the nearest name is {prefix}{nearest}", assignment.name)
}

/// The setting whose name is most like `name`. Of two that are as near, one that has an effect wins.
fn nearest_name(name: &str) -> String {
    let ours = TABLE.iter().map(|setting| setting.name.to_owned());
    nearest(&name.to_ascii_uppercase(), ours.chain(ucx_names::all()))
}

fn nearest<T: AsRef<str> + Default>(word: &str, candidates: impl Iterator<Item = T>) -> T {
    candidates.min_by_key(|candidate| strsim::osa_distance(word, candidate.as_ref())).unwrap_or_default()
}

/// One process reads its settings several times: Open MPI does for each component that uses UCX.
fn warn_once(warning: String) {
    static GIVEN: PerProcess<Vec<String>> = PerProcess::new();
    let mut given = GIVEN.get().lock();
    if !given.contains(&warning) {
        given.push(warning.clone());
        drop(given);
        log::warn!("{warning}");
    }
}
