//! Generates the C headers from the Rust declarations, and holds both to the layout table.
//!
//! `UPDATE_HEADERS=1 cargo test -p rucx-capi --test headers` rewrites `include/`.

mod c_syntax;
mod declarations;
mod header;
#[path = "../support/mod.rs"]
mod support;
mod table;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;
use std::{env, fs};

use declarations::Api;
use rstest::rstest;
use support::{capi, files_under, run};

/// The folder of committed headers, brought up to date first if that was asked for.
static INCLUDE: LazyLock<PathBuf> = LazyLock::new(|| {
    let include = capi("include");
    if env::var_os("UPDATE_HEADERS").is_some() {
        for (path, text) in generated() {
            let path = include.join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
    }
    include
});

fn generated() -> BTreeMap<String, String> {
    header::generate(&Api::read(&capi("src")), &files_under(&capi("templates")))
}

#[test]
fn committed_headers_are_current() {
    let (committed, generated) = (files_under(&INCLUDE), generated());
    let paths = committed.keys().chain(generated.keys());
    let stale: BTreeSet<_> = paths.filter(|&path| committed.get(path) != generated.get(path)).collect();
    assert!(stale.is_empty(), "stale: {stale:?}; run UPDATE_HEADERS=1 cargo test -p rucx-capi --test headers");
}

#[test]
fn layout_table_lists_exactly_what_is_declared() {
    let declared = table::rows(&Api::read(&capi("src")), &files_under(&capi("templates")));
    let table = fs::read_to_string(capi("layout.tsv")).unwrap();
    let without_numbers = |row: &str| row.rsplit_once('\t').expect("a row has four columns").0.to_owned();
    let listed: Vec<_> = table.lines().filter(|row| !row.starts_with('#')).map(without_numbers).collect();
    let only_in = |rows: &[String], others: &[String]| -> String {
        rows.iter().filter(|row| !others.contains(row)).map(|row| format!("{row}\n")).collect()
    };
    let (unlisted, undeclared) = (only_in(&declared, &listed), only_in(&listed, &declared));
    assert!(
        unlisted.is_empty() && undeclared.is_empty(),
        "declared, but not in layout.tsv:\n{unlisted}\nin layout.tsv, but not declared so:\n{undeclared}\n\
         Correct the declaration, or add its rows and run `capi/check-layout --record` on UCX's headers."
    );
}

#[test]
fn headers_match_the_layout_table() {
    run(Command::new(capi("check-layout")).arg(&*INCLUDE));
}

#[rstest]
#[case::offset("ucp/api/ucp_def.h", "    ucp_tag_t sender_tag;", "    int pad; ucp_tag_t sender_tag;")]
#[case::constant("ucp/api/ucp_def.h", "UCP_FEATURE_AM = 1 << 6", "UCP_FEATURE_AM = 1 << 9")]
#[case::prototype("ucp/api/ucp.h", "unsigned ucp_worker_progress(", "int ucp_worker_progress(")]
#[case::extra_name("ucp/api/ucp.h", "END_C_DECLS", "void ucp_novelty(void); END_C_DECLS")]
fn layout_check_notices_a_difference(#[case] path: &str, #[case] ours: &str, #[case] theirs: &str) {
    let copy = tempfile::tempdir().unwrap();
    run(Command::new("cp").arg("-R").arg(INCLUDE.join(".")).arg(copy.path()));
    let path = copy.path().join(path);
    fs::write(&path, fs::read_to_string(&path).unwrap().replace(ours, theirs)).unwrap();
    let output = Command::new(capi("check-layout")).arg(copy.path()).output().unwrap();
    assert_eq!(output.status.code(), Some(1));
}

#[rstest]
fn each_header_compiles_alone(#[values("-std=c99", "-std=gnu17")] standard: &str) {
    for path in files_under(&INCLUDE).keys() {
        let strict = ["-fsyntax-only", "-Wall", "-Wextra", "-Wpedantic", "-Wconversion", "-Werror"];
        let includer = capi("tests/c/one_header.c");
        let header = format!("-DHEADER=<{path}>");
        run(Command::new("cc").arg(standard).args(strict).arg("-I").arg(&*INCLUDE).arg(header).arg(includer));
    }
}
