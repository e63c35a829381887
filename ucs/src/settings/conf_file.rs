//! The `ucx.conf` files, from the places where UCX looks. A process reads them once.

use std::ffi::{CStr, OsStr};
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::{env, fs, io};

use super::sources::Assignment;
use super::table::Setting;

/// Keys with which UCX limits the rest of a section to some machines. It compares them with its own
/// list of processors, which rucx does not keep.
const CONDITIONS: [&str; 3] = ["CPU vendor", "CPU model", "Product name"];

#[derive(Default)]
pub(super) struct ConfFiles {
    /// Weakest first.
    pub assignments: Vec<Assignment>,
    /// A warning for each file or line that could not be used.
    pub problems: Vec<String>,
}

impl ConfFiles {
    pub fn of_process() -> &'static Self {
        static FILES: OnceLock<ConfFiles> = OnceLock::new();
        FILES.get_or_init(|| {
            let named = |variable| env::var_os(variable).filter(|folder| !folder.is_empty()).map(PathBuf::from);
            let installed = own_file().and_then(|file| Some(file.parent()?.join("../etc/ucx")));
            let folders =
                [Some("/etc/ucx".into()), installed, named("HOME"), named("UCX_CONFIG_DIR"), Some(".".into())];
            let mut files = Self::default();
            folders.into_iter().flatten().for_each(|folder| files.read(&folder.join("ucx.conf")));
            files
        })
    }

    fn read(&mut self, file: &Path) {
        match fs::read(file) {
            // Under one name, a file that is reached twice gives its warnings once.
            Ok(bytes) => self.add(fs::canonicalize(file).as_deref().unwrap_or(file), &String::from_utf8_lossy(&bytes)),
            // A folder that is closed to this user, such as another's home, is no mistake.
            Err(cause) if cause.kind() == io::ErrorKind::NotFound || !file.exists() => {}
            Err(cause) => self
                .problems
                .push(format!("cannot read {}, so it is ignored: {cause}; make it a readable file", file.display())),
        }
    }

    pub fn add(&mut self, file: &Path, text: &str) {
        let mut conditional = false;
        // A lone carriage return ends a line too, or a comment would swallow the rest of such a file.
        let lines = text.trim_start_matches('\u{feff}').lines().flat_map(|line| line.split('\r'));
        for (line, number) in lines.map(without_comment).zip(1..) {
            match line.split_once(['=', ':']).map(|(name, value)| (name.trim(), value)) {
                _ if line.is_empty() => {}
                _ if line.starts_with('[') => conditional = false,
                Some((name, _)) if CONDITIONS.contains(&name) => conditional = true,
                Some((name, value)) if !name.contains(char::is_whitespace) => {
                    let origin = Some((file.to_owned(), number));
                    let assignment = Assignment { origin, ..Assignment::new(name, value) };
                    if !conditional {
                        self.assignments.push(assignment);
                    } else if name.split_once("UCX_").is_some_and(|(_, name)| Setting::named(name).is_some()) {
                        self.problems.push(format!(
                            "{assignment} is ignored, because its section is only for some machines; \
                             move it to a section without conditions"
                        ));
                    }
                }
                _ => self.problems.push(format!("{}:{number} is ignored; write it as UCX_NAME=value", file.display())),
            }
        }
    }
}

/// A comment starts with `#` or `;`, at the start of a line or after a space.
fn without_comment(line: &str) -> &str {
    let starts_word = |&at: &usize| at == 0 || line[..at].ends_with(char::is_whitespace);
    line[..line.match_indices(['#', ';']).map(|(at, _)| at).find(starts_word).unwrap_or(line.len())].trim()
}

/// The library or program that holds this code.
fn own_file() -> Option<PathBuf> {
    let mut info = MaybeUninit::<libc::Dl_info>::uninit();
    // SAFETY: `dladdr` takes any address. On success it has filled `info`, whose file name is a C
    // string that lasts as long as this code is loaded.
    let name = unsafe {
        let found = libc::dladdr(own_file as *const libc::c_void, info.as_mut_ptr()) != 0;
        found.then(|| CStr::from_ptr(info.assume_init().dli_fname))
    };
    // For a program, the loader knows only its `argv[0]`.
    let library = name.map(|name| Path::new(OsStr::from_bytes(name.to_bytes())));
    let library = library.filter(|file| file.file_name().is_some_and(|name| name.as_bytes().starts_with(b"lib")));
    library.map(Path::to_owned).or_else(|| env::current_exe().ok())
}
