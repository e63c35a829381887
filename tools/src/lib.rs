//! What the `rucx` and `ucx_info` commands share.

use std::path::{Path, PathBuf};

/// The folder of rucx's libraries, for a command in the `bin` folder of the same installation.
///
/// No path is built in, so an installation can be moved.
pub fn library_folder(command: &Path) -> PathBuf {
    command.ancestors().nth(2).unwrap_or(Path::new("/")).join("lib")
}
