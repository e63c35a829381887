//! The installed libraries, headers and tools under test.

use std::env;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::time::Duration;

use crate::lock::{once_per_run, scratch};
use crate::{Tl, in_private_network, run};

const BUILD_LIMIT: Duration = Duration::from_secs(30 * 60);

/// A prefix with `bin`, `lib` and `include`.
#[derive(Debug)]
pub struct Install {
    prefix: PathBuf,
    is_stock: bool,
}

impl Install {
    /// The prefix in `RUCX_TEST_PREFIX`, which may be stock UCX's. Without it, this tree, installed once for the run.
    pub fn get() -> &'static Self {
        static INSTALL: OnceLock<Install> = OnceLock::new();
        INSTALL.get_or_init(|| env::var_os("RUCX_TEST_PREFIX").map_or_else(Self::build, |prefix| Self::at(&prefix)))
    }

    fn at(prefix: &OsStr) -> Self {
        let prefix = Path::new(prefix).canonicalize().expect("RUCX_TEST_PREFIX is an absolute path to a folder");
        Self { is_stock: !prefix.join("lib/librucx.so.0").exists(), prefix }
    }

    fn build() -> Self {
        let prefix = scratch("install");
        once_per_run("install", || {
            // What an earlier install left could hide a file that this one lacks.
            if prefix.exists() {
                std::fs::remove_dir_all(&prefix).map_err(|error| format!("{}: {error}", prefix.display()))?;
            }
            let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
            let mut install = Command::new(root.join("contrib/install"));
            run(install.arg(&prefix).current_dir(root), BUILD_LIMIT).into_result().map(drop)
        });
        Self { prefix, is_stock: false }
    }

    /// A path in the prefix, such as `bin/ucx_info`.
    pub fn path(&self, relative: &str) -> PathBuf {
        self.prefix.join(relative)
    }

    /// The file, with no links in its path, that UCP's functions have to come from.
    pub fn ucp_library(&self) -> PathBuf {
        let library = self.path(if self.is_stock { "lib/libucp.so.0" } else { "lib/librucx.so.0" });
        library.canonicalize().unwrap_or_else(|error| panic!("{}: {error}", library.display()))
    }

    /// The names that `ucp_ep_query` may report over `tl`, between commas.
    pub fn lane_names(&self, tl: Tl) -> &'static str {
        match tl {
            _ if !self.is_stock => tl.name(),
            Tl::Shm => "sysv,posix,cma",
            Tl::Tcp => "tcp,rdmacm", // its name for the lane that any listener's connection is set up on
        }
    }

    /// A command for `program` in a private network, limited to `tl`, with none of the user's settings or libraries.
    pub fn command(&self, program: &Path, tl: Tl) -> Command {
        let mut command = Command::new(program);
        for (name, _) in env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"UCX_")) {
            command.env_remove(name);
        }
        command.env_remove("LD_PRELOAD").env("LD_LIBRARY_PATH", self.path("lib")).envs(tl.environment());
        in_private_network(&mut command);
        command
    }
}
