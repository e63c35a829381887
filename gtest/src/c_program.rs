//! C clients of the installed ABI.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{env, fs};

use crate::lock::{once_per_run, scratch};
use crate::{Install, run};

const COMPILE_LIMIT: Duration = Duration::from_secs(5 * 60);

/// Builds the C files in `folders` of `gtest/c` against the install under test, once for the run, as the program `name`.
pub fn compile_c(name: &str, folders: &[&str]) -> PathBuf {
    let (install, program) = (Install::get(), scratch(name));
    once_per_run(name, || {
        let mut cc = Command::new(env::var_os("CC").unwrap_or("cc".into()));
        cc.args(["-std=gnu11", "-D_GNU_SOURCE", "-O2", "-g", "-pthread"]);
        cc.args(["-Wall", "-Wextra", "-Wno-missing-field-initializers", "-Wno-deprecated-declarations"]);
        // A user's newer compiler may know more warnings.
        cc.arg(if env::var_os("CI").is_some() { "-Werror" } else { "-Werror=implicit-function-declaration" });
        for folder in folders.iter().map(|folder| Path::new(env!("CARGO_MANIFEST_DIR")).join("c").join(folder)) {
            let entries = fs::read_dir(&folder).map_err(|error| format!("{}: {error}", folder.display()))?;
            let files = entries.flatten().map(|entry| entry.path());
            cc.args(files.filter(|file| file.extension().is_some_and(|extension| extension == "c")));
            cc.arg("-I").arg(folder);
        }
        cc.arg("-isystem").arg(install.path("include")).arg("-L").arg(install.path("lib"));
        cc.args(["-Xlinker", "-rpath", "-Xlinker"]).arg(install.path("lib"));
        cc.args(["-lucp", "-lucs", "-lucm", "-ldl", "-o"]).arg(&program);
        run(&mut cc, COMPILE_LIMIT).into_result().map(drop)
    });
    program
}
