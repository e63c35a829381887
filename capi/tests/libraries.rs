//! The four sonames, used in each way that clients use them.

mod support;

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use rstest::{fixture, rstest};
use support::{capi, files_under, run};
use tempfile::TempDir;

const LIBRARIES: [&str; 4] = ["libucp", "libuct", "libucs", "libucm"];
const LINK_ALL: [&str; 5] = ["-Wl,--no-as-needed", "-lucp", "-luct", "-lucs", "-lucm"];

/// Cargo does not build a cdylib for its package's tests.
static LIBRUCX: LazyLock<PathBuf> = LazyLock::new(|| {
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap();
    run(Command::new(env!("CARGO")).args(["build", "--locked", "--target-dir"]).arg(target).current_dir(capi("")));
    target.join("debug/librucx.so")
});

/// A folder with our libraries in `lib/`, in which C programs are built and run.
struct Prefix(TempDir);

#[fixture]
fn prefix() -> Prefix {
    let prefix = Prefix(tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap());
    // Linked in one place and used in another, so that every test shows that the libraries can be moved.
    let first_place = prefix.path("first place");
    fs::create_dir(&first_place).unwrap();
    run(Command::new(capi("link-libraries")).arg(&*LIBRUCX).arg(&first_place));
    fs::rename(first_place, prefix.path("lib")).unwrap();
    prefix
}

impl Prefix {
    fn path(&self, path: &str) -> PathBuf {
        self.0.path().join(path)
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.0).env_remove("LD_LIBRARY_PATH");
        command
    }

    fn compile(&self, source: &str, output: &str, flags: &[&str]) {
        let mut cc = self.command("cc");
        cc.args(["-O2", "-Wall", "-Wextra", "-Werror", "-Llib", "-o", output, "-I"]).arg(capi("include"));
        run(cc.arg(capi("tests/c").join(source)).args(flags));
    }

    /// Builds `source` against our libraries, and returns the command that runs it on them.
    fn client(&self, source: &str, flags: &[&str]) -> Command {
        self.compile(source, "client", &[flags, &LINK_ALL, &["-Wl,-rpath,$ORIGIN/lib"]].concat());
        self.command("./client")
    }

    /// The names that `library` offers to the linker, each with its size if it is data.
    fn offered_by(&self, library: &str) -> BTreeSet<(String, Option<usize>)> {
        let listing = run(self.command("nm").args(["-DP", "--defined-only", "-td", &format!("lib/{library}.so.0")]));
        let symbol = |line: &str| {
            let words: Vec<_> = line.split(' ').collect();
            (words[0].to_owned(), (words[1] != "T").then(|| words[3].parse().unwrap()))
        };
        listing.lines().map(symbol).collect()
    }
}

/// What real clients import from `library`: names, each with its size if it is data.
fn imported_from(library: &str) -> BTreeSet<(String, Option<usize>)> {
    let table = fs::read_to_string(capi("symbols.tsv")).unwrap();
    let rows = table.lines().map(|row| row.split('\t').collect::<Vec<_>>()).filter(|row| row[1] == library);
    let imports: BTreeSet<_> =
        rows.map(|row| (row[0].into(), row[2].strip_prefix("data:").map(|size| size.parse().unwrap()))).collect();
    assert!(!imports.is_empty());
    imports
}

#[rstest]
fn every_import_links_from_its_library_at_its_size(prefix: Prefix) {
    for library in LIBRARIES {
        let missing = &imported_from(library) - &prefix.offered_by(library);
        assert!(missing.is_empty(), "{library} lacks {missing:?}");
    }
}

#[rstest]
fn every_import_resolves_straight_into_librucx(prefix: Prefix) {
    prefix.compile("look_up.c", "look_up", &["-ldl"]);
    for library in LIBRARIES {
        let imports = imported_from(library);
        let names = imports.iter().map(|(name, _)| name);
        let found = run(prefix.command("./look_up").arg(format!("lib/{library}.so.0")).args(names));
        for (name, size) in imports {
            let expected = format!("{name} librucx.so.0 {}", size.map(|size| format!("{size}\n")).unwrap_or_default());
            assert!(found.split_inclusive('\n').any(|line| line.starts_with(&expected)), "{expected}not in:\n{found}");
        }
    }
}

#[rstest]
fn the_libraries_share_out_every_export_and_nothing_else(prefix: Prefix) {
    let offered: BTreeSet<_> = LIBRARIES.iter().flat_map(|library| prefix.offered_by(library)).collect();
    assert_eq!(offered, prefix.offered_by("librucx"));
}

#[rstest]
#[case::position_independent(&["-fPIE", "-pie"])]
#[case::at_a_fixed_address(&["-fno-PIE", "-no-pie"])]
fn a_linked_client_works_and_prints_nothing(prefix: Prefix, #[case] flags: &[&str]) {
    assert_eq!(run(&mut prefix.client("without_context.c", flags)), "");
}

#[rstest]
fn preloading_displaces_a_ucx_that_the_client_names_by_rpath(prefix: Prefix) {
    fs::create_dir(prefix.path("other")).unwrap();
    for library in LIBRARIES {
        let soname = format!("-Wl,-soname,{library}.so.0");
        prefix.compile("other_ucx.c", &format!("other/{library}.so.0"), &["-shared", "-fPIC", &soname]);
    }
    prefix.compile("wrapper.c", "wrapper.so", &["-shared", "-fPIC", "-ldl"]);
    let bound_to_other = ["-Wl,-z,now,--disable-new-dtags,-rpath,$ORIGIN/other"];
    prefix.compile("without_context.c", "client", &[&LINK_ALL[..], &bound_to_other].concat());
    assert!(!prefix.command("./client").output().unwrap().status.success(), "the other UCX was not chosen");

    let ours = LIBRARIES.map(|library| format!("lib/{library}.so.0")).join(":");
    assert_eq!(run(prefix.command("./client").env("LD_PRELOAD", &ours)), "");
    assert_eq!(run(prefix.command("./client").env("LD_PRELOAD", format!("./wrapper.so:{ours}"))), "wrapped\n");
}

#[rstest]
fn an_unsupported_call_fails_and_logs_its_name(prefix: Prefix) {
    let log = run(prefix.client("unsupported.c", &[]).env_clear());
    assert!(log.contains("ucp_device_local_mem_list_create is not supported"), "{log}");
}

#[rstest]
fn the_utilities_work_and_print_nothing(prefix: Prefix) {
    assert_eq!(run(&mut prefix.client("utilities.c", &[])), "");
}

#[rstest]
fn a_client_logs_under_its_own_name_and_level(prefix: Prefix) {
    let log = run(prefix.client("log.c", &[]).env_clear());
    assert!(log.ends_with(&format!("] MINE DEBUG client.cpp:42 text 2.5 1 2 3 {}\n", usize::MAX)), "{log}");
}

#[rstest]
fn a_panic_aborts_with_its_message(prefix: Prefix) {
    let output = prefix.client("panic.c", &[]).output().unwrap();
    assert_eq!(output.status.signal(), Some(libc::SIGABRT));
    assert!(String::from_utf8_lossy(&output.stderr).contains("marked as unreachable"));
}

#[rstest]
#[ignore = "needs a C++ compiler"]
fn a_cpp_client_links_with_every_header_included(prefix: Prefix) {
    let mut compiler = prefix.command("c++");
    compiler.args(["-std=c++11", "-Wall", "-Wextra", "-Wpedantic", "-Werror", "-I"]).arg(capi("include"));
    for header in files_under(&capi("include")).keys() {
        compiler.args(["-include", header]);
    }
    compiler.args(["-x", "c++"]).arg(capi("tests/c/without_context.c"));
    run(compiler.args(["-o", "client", "-Llib", "-Wl,-rpath,$ORIGIN/lib"]).args(LINK_ALL));
    run(&mut prefix.command("./client"));
}
