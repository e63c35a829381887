//! An installation with the real `rucx` command and empty libraries.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

pub const SONAMES: [&str; 4] = ["libucp.so.0", "libuct.so.0", "libucs.so.0", "libucm.so.0"];

pub struct Installed {
    pub prefix: PathBuf,
    _folder: TempDir,
}

impl Installed {
    pub fn new() -> Self {
        Self::named("rucx")
    }

    pub fn named(name: &str) -> Self {
        let folder = TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let prefix = folder.path().canonicalize().unwrap().join(name);
        for part in ["bin", "lib"] {
            fs::create_dir_all(prefix.join(part)).unwrap();
        }
        // A copy could not be run while a child of another test still had it open for writing.
        fs::hard_link(env!("CARGO_BIN_EXE_rucx"), prefix.join("bin/rucx")).unwrap();
        let compile = ["-shared", "-xc", "/dev/null", "-o", "empty.so"];
        assert!(Command::new("cc").args(compile).current_dir(&prefix).status().unwrap().success());
        for soname in SONAMES {
            fs::copy(prefix.join("empty.so"), prefix.join("lib").join(soname)).unwrap();
        }
        Self { prefix, _folder: folder }
    }

    pub fn path(&self, file: &str) -> String {
        self.prefix.join(file).to_str().unwrap().to_owned()
    }
}
