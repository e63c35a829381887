//! What the fuzz targets need of this module's insides.

use std::path::Path;

use super::conf_file::ConfFiles;
use super::sources::{Assignment, Sources};
use super::{Result, Settings};

/// What [`Settings::from_env`] would give with this `ucx.conf` and this environment, without the warnings.
pub fn load(conf: &str, environment: &[(&str, &str)], prefix: Option<&str>) -> Result<Settings> {
    let mut files = ConfFiles::default();
    files.add(Path::new("ucx.conf"), conf);
    let environment = environment.iter().map(|(name, value)| Assignment::new(name, value)).collect();
    Settings::from_sources(&Sources { files: &files, environment }, prefix, drop)
}
