//! The installation that this command belongs to, and how its libraries get into `LD_PRELOAD`.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{env, io};

const SONAMES: [&str; 4] = ["libucp.so.0", "libuct.so.0", "libucs.so.0", "libucm.so.0"];

/// The loader splits `LD_PRELOAD` at spaces and colons, and expands `$`. Open MPI passes the command's
/// path to other hosts through a shell.
const UNUSABLE_IN_PATH: &[u8] = b" \t\n:$\"'`\\";

#[derive(Debug, thiserror::Error)]
pub enum InstallationError {
    #[error("cannot find where rucx is installed: {0}; mount /proc")]
    Unknown(#[from] io::Error),
    #[error("{0:?} is missing; install rucx with `contrib/install PREFIX`, and run PREFIX/bin/rucx")]
    Missing(PathBuf),
    #[error("the path {0:?} has {1:?} in it, so it cannot stand in LD_PRELOAD; move rucx to a path without that")]
    Unusable(PathBuf, char),
}

pub struct Installation {
    pub command: PathBuf,
    libraries: [PathBuf; 4],
}

impl Installation {
    pub fn find() -> Result<Self, InstallationError> {
        let command = env::current_exe()?;
        let libraries = SONAMES.map(|soname| rucx_tools::library_folder(&command).join(soname));
        if let Some(missing) = libraries.iter().find(|library| !library.is_file()) {
            return Err(InstallationError::Missing(missing.clone()));
        }
        match command.as_os_str().as_bytes().iter().find(|byte| UNUSABLE_IN_PATH.contains(byte)) {
            Some(&byte) => Err(InstallationError::Unusable(command, byte.into())),
            None => Ok(Self { command, libraries }),
        }
    }

    /// `preload` with rucx's libraries at its end: sanitizers and profilers have to come first.
    pub fn added_to(&self, preload: &OsStr) -> OsString {
        let all = self.others_in(preload).chain(self.libraries.iter().map(PathBuf::as_path));
        all.map(Path::as_os_str).collect::<Vec<_>>().join(OsStr::new(":"))
    }

    /// Whether `preload` has all of rucx's libraries.
    pub fn is_in(&self, preload: &OsStr) -> bool {
        self.libraries.iter().all(|ours| entries(preload).any(|file| file == ours))
    }

    /// A notice, if `preload` has another UCX, which would be found first.
    pub fn rival_in(&self, preload: &OsStr) -> Option<String> {
        let is_ucp = |file: &&Path| file.file_name().is_some_and(|name| name.as_bytes().starts_with(b"libucp.so"));
        let rival = self.others_in(preload).find(is_ucp)?;
        Some(format!("{} in LD_PRELOAD keeps this rucx out; remove it", rival.display()))
    }

    fn others_in<'a>(&'a self, preload: &'a OsStr) -> impl Iterator<Item = &'a Path> {
        entries(preload).filter(|file| self.libraries.iter().all(|ours| ours != file))
    }
}

fn entries(preload: &OsStr) -> impl Iterator<Item = &Path> {
    let entries = preload.as_bytes().split(|byte| b" :".contains(byte)).filter(|entry| !entry.is_empty());
    entries.map(|entry| Path::new(OsStr::from_bytes(entry)))
}
