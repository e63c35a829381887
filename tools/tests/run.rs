//! `rucx run`, through the real command, in an installation whose libraries are empty.

mod installed;

use std::collections::HashMap;
use std::fs;
use std::os::unix::fs::symlink;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Output};

use installed::{Installed, SONAMES};
use rstest::rstest;

type Environment = HashMap<String, String>;

impl Installed {
    fn libraries(&self) -> String {
        SONAMES.map(|soname| self.path(&format!("lib/{soname}"))).join(":")
    }

    fn command(&self, line: &[&str]) -> Command {
        let mut command = Command::new(line[0]);
        command.args(&line[1..]).current_dir(&self.prefix).env_clear().env("PATH", "/usr/bin:/bin");
        command
    }

    fn run(&self, line: &[&str], environment: &[(&str, &str)]) -> Output {
        let mut command = self.command(&[&self.path("bin/rucx"), "run"]);
        command.args(line).envs(environment.iter().copied()).output().unwrap()
    }

    /// Starts `program` as Open MPI does, through the agent that `job` names, with the variables `arriving`.
    fn start_rank(&self, job: &Environment, arriving: &Environment, program: &str) -> Output {
        assert_eq!(job["OMPI_MCA_orte_fork_agent"], job["PRTE_MCA_odls_base_exec_agent"]);
        let agent: Vec<_> = job["OMPI_MCA_orte_fork_agent"].split(' ').collect();
        self.command(&agent).arg(program).envs(arriving).output().unwrap()
    }
}

fn stderr(output: &Output) -> &str {
    str::from_utf8(&output.stderr).unwrap()
}

/// Reads what `env` printed.
#[track_caller]
fn variables(output: &Output) -> Environment {
    assert!(output.status.success(), "{output:?}");
    let lines = str::from_utf8(&output.stdout).unwrap().lines();
    lines.map(|line| line.split_once('=').unwrap()).map(|(name, value)| (name.into(), value.into())).collect()
}

/// What Open MPI 4 brings to another host.
fn passed_on(job: &Environment) -> Environment {
    job.clone().into_iter().filter(|(name, _)| name.starts_with("OMPI_")).collect()
}

#[test]
fn both_mpis_are_told_to_use_ucx() {
    let rucx = Installed::new();
    let output = rucx.run(&["env"], &[("OMPI_MCA_pml", "")]);
    assert_eq!(stderr(&output), "");
    let job = variables(&output);
    for (name, value) in [
        ("LD_PRELOAD", rucx.libraries().as_str()),
        ("OMPI_MCA_pml", "ucx"),
        ("OMPI_MCA_opal_common_ucx_tls", "any"),
        ("OMPI_MCA_opal_common_ucx_devices", "any"),
        ("MPIR_CVAR_CH4_NETMOD", "ucx"),
        ("MPIR_CVAR_NOLOCAL", "1"),
    ] {
        assert_eq!(job[name], value, "{name}");
    }
    assert!(job["PMIX_MCA_pmdl_ompi_include_envars"].split(',').any(|pattern| pattern == "UCX_*"));
}

#[test]
fn the_libraries_are_loaded_also_through_a_link_to_the_command() {
    let rucx = Installed::new();
    symlink("bin/rucx", rucx.path("link")).unwrap();
    let maps = rucx.command(&[&rucx.path("link"), "run", "cat", "/proc/self/maps"]).output().unwrap().stdout;
    assert!(rucx.libraries().split(':').all(|library| str::from_utf8(&maps).unwrap().contains(library)));
}

#[test]
fn an_existing_preload_stays_first_and_nesting_adds_nothing() {
    let rucx = Installed::new();
    let output = rucx.run(&["bin/rucx", "run", "env"], &[("LD_PRELOAD", &rucx.path("empty.so"))]);
    assert_eq!(variables(&output)["LD_PRELOAD"], format!("{}:{}", rucx.path("empty.so"), rucx.libraries()));
    assert_eq!(stderr(&output), "");
}

#[rstest]
#[case("OMPI_MCA_pml", "ob1", true)]
#[case("OMPI_MCA_pml", "^cm,ucx", true)]
#[case("OMPI_MCA_pml", "ucx,ob1", false)]
#[case("OMPI_MCA_opal_common_ucx_tls", "rc_verbs", true)]
#[case("OMPI_MCA_orte_fork_agent", "nice", true)]
#[case("MPIR_CVAR_CH4_NETMOD", "ofi", true)]
#[case("MPIR_CVAR_NOLOCAL", "0", true)]
#[case("MPIR_CVAR_NOLOCAL", "true", false)]
fn a_users_variable_is_kept(#[case] name: &str, #[case] value: &str, #[case] in_the_way: bool) {
    let output = Installed::new().run(&["env"], &[(name, value)]);
    assert_eq!(variables(&output)[name], value);
    assert_eq!(stderr(&output).lines().count(), usize::from(in_the_way));
    assert_eq!(stderr(&output).contains(name), in_the_way);
}

#[test]
fn a_users_variable_is_kept_under_its_other_name() {
    let output = Installed::new().run(&["env"], &[("MPICH_NO_LOCAL", "0")]);
    assert!(!variables(&output).contains_key("MPIR_CVAR_NOLOCAL"));
    assert!(stderr(&output).contains("MPICH_NO_LOCAL=0"));
}

#[test]
fn an_option_or_a_preload_in_the_way_gets_a_notice() {
    let rucx = Installed::new();
    assert!(stderr(&rucx.run(&["true", "--mca", "pml", "ob1"], &[])).contains("pml=ob1"));
    let rival = rucx.path("libucp.so.0");
    symlink("empty.so", &rival).unwrap();
    assert!(stderr(&rucx.run(&["true"], &[("LD_PRELOAD", &rival)])).contains(&format!("{rival} in LD_PRELOAD keeps")));
}

#[test]
fn arguments_status_and_signals_pass_through() {
    let rucx = Installed::new();
    let output = rucx.run(&["printf", "[%s]", "--help", "--", "a b", "", "-V"], &[]);
    assert_eq!(output.stdout, b"[--help][--][a b][][-V]");
    assert_eq!(rucx.run(&["echo", "--", "x"], &[]).stdout, b"-- x\n");
    assert_eq!(rucx.run(&["sh", "-c", "exit 42"], &[]).status.code(), Some(42));
    assert_eq!(rucx.run(&["sh", "-c", "kill -PIPE $$"], &[]).status.signal(), Some(13));
}

#[rstest]
#[case("no-such-program", 127)]
#[case("./lib", 126)]
fn a_program_that_cannot_run_is_named(#[case] program: &str, #[case] code: i32) {
    let output = Installed::new().run(&[program], &[]);
    assert_eq!(output.status.code(), Some(code));
    assert!(stderr(&output).contains(program));
}

#[test]
fn a_missing_library_is_an_error() {
    let rucx = Installed::new();
    fs::remove_file(rucx.path("lib/libucm.so.0")).unwrap();
    let output = rucx.run(&["true"], &[]);
    assert_eq!(output.status.code(), Some(125));
    assert!(stderr(&output).contains("lib/libucm.so.0\" is missing"));
}

#[rstest]
fn a_path_that_cannot_be_preloaded_is_an_error(#[values("my rucx", "rucx:1", "$LIB")] name: &str) {
    let output = Installed::named(name).run(&["true"], &[]);
    assert_eq!(output.status.code(), Some(125));
    assert!(stderr(&output).contains("cannot stand in LD_PRELOAD"));
}

#[test]
fn a_rank_on_another_host_gets_the_libraries_and_settings() {
    let rucx = Installed::new();
    let profiler = rucx.path("empty.so");
    let users = [("UCX_TLS", "tcp"), ("MPI_UCX_TLS", "sm"), ("LD_PRELOAD", &profiler), ("OTHER", "1")];
    let job = variables(&rucx.run(&["env"], &users));
    let rank = variables(&rucx.start_rank(&job, &passed_on(&job), "env"));
    for name in ["UCX_TLS", "MPI_UCX_TLS", "LD_PRELOAD"] {
        assert_eq!(rank[name], job[name]);
    }
    assert!(!rank.contains_key("OTHER"));
}

#[test]
fn a_rank_keeps_what_the_user_exported_with_x() {
    let rucx = Installed::new();
    let job = variables(&rucx.run(&["env"], &[("UCX_TLS", "tcp")]));
    let mut arriving = passed_on(&job);
    arriving.extend([("UCX_TLS".into(), "sm".into()), ("LD_PRELOAD".into(), rucx.path("empty.so"))]);
    let rank = variables(&rucx.start_rank(&job, &arriving, "env"));
    assert_eq!(rank["UCX_TLS"], "sm");
    assert_eq!(rank["LD_PRELOAD"], format!("{}:{}", rucx.path("empty.so"), rucx.libraries()));
}

#[test]
fn a_setting_that_a_script_removed_stays_removed() {
    let rucx = Installed::new();
    let job = variables(&rucx.run(&["env", "-u", "UCX_TLS"], &[("UCX_TLS", "tcp")]));
    assert!(!variables(&rucx.start_rank(&job, &job, "env")).contains_key("UCX_TLS"));
}

#[rstest]
#[case::current_folder("app")]
#[case::path_option("bin/app")]
fn a_rank_finds_its_program_where_open_mpi_does(#[case] file: &str) {
    let rucx = Installed::new();
    symlink("/bin/sh", rucx.path(file)).unwrap();
    let job = variables(&rucx.run(&["env"], &[("OMPI_exec_path", "bin")]));
    assert!(rucx.start_rank(&job, &job, "app").status.success());
}
