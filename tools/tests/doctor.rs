//! `rucx doctor`, through the real command, in a network of its own. Each test provokes its findings.
//!
//! Those about Yama need a kernel of their own, and are in `contrib/yama-test`.

mod installed;

use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::Duration;
use std::{env, io};

use installed::Installed;
use rstest::rstest;
use rucx_gtest::{in_private_network, run};

/// `fake NAME TEXT` writes a script into the only folder on the doctor's `PATH`.
const FUNCTIONS: &str = r#"
mkdir mpi
fake() { printf '#!/bin/sh\n%s\n' "$2" >"mpi/$1"; chmod +x "mpi/$1"; }
open_mpi() { fake mpirun 'echo "mpirun (Open MPI) 5.0.1"'; fake ompi_info "echo mca:osc:ucx:version mca:pml:$1:version | /usr/bin/tr ' ' '\n'"; }
mpich() { fake mpirun 'echo "HYDRA build details:"'; fake mpichversion "echo 'MPICH Device: $1'; echo 'MPICH configure: --without-ucx'"; }
card() { ip link add eth0 type veth peer name eth1; ip link set eth1 up; }
up() { ip link set eth0 up; until ip link show eth0 | grep -q 'state UP'; do sleep 0.05; done; }
doctor() { PATH=$PWD/mpi $THROUGH bin/rucx doctor "$@"; echo "status $?"; }
"#;

/// What a seccomp filter does to a system call.
type Rule = (libc::c_long, u32);

const fn fail(call: libc::c_long, errno: i32) -> Rule {
    (call, libc::SECCOMP_RET_ERRNO | errno as u32)
}

fn confine(command: &mut Command, (call, action): Rule) {
    let step = |code: u32, k, jf| libc::sock_filter { code: code as u16, jt: 0, jf, k };
    let mut steps = [
        step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        step(libc::BPF_JMP | libc::BPF_JEQ | libc::BPF_K, call as u32, 1),
        step(libc::BPF_RET | libc::BPF_K, action, 0),
        step(libc::BPF_RET | libc::BPF_K, libc::SECCOMP_RET_ALLOW, 0),
    ];
    let install = move || {
        rustix::thread::set_no_new_privs(true)?;
        let program = libc::sock_fprog { len: steps.len() as u16, filter: steps.as_mut_ptr() };
        // SAFETY: the program and its steps outlive the call, which copies them.
        match unsafe { libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER, &program) } {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        }
    };
    // SAFETY: `install` only makes system calls, so it may run after `fork`.
    unsafe { command.pre_exec(install) };
}

/// Runs `script`, and checks the exit status and that each of `expected` is printed, or with `!` in front is not.
///
/// A finding and its remedy count as one line, with single spaces.
#[track_caller]
fn check(script: &str, rule: Option<Rule>, status: u8, expected: &[&str]) {
    let rucx = Installed::new();
    let mut command = Command::new("bash");
    command.arg("-c").arg(format!("{FUNCTIONS}{script}")).current_dir(&rucx.prefix).env_clear();
    command.env("PATH", format!("{}:/usr/sbin:/sbin", env::var("PATH").unwrap()));
    in_private_network(&mut command);
    rule.inspect(|&rule| confine(&mut command, rule));
    let output = run(&mut command, Duration::from_secs(60)).expect_success();
    let text = output.replace(&rucx.path(""), "").split_whitespace().collect::<Vec<_>>().join(" ");
    for part in expected {
        let (part, wanted) = part.strip_prefix('!').map_or((*part, true), |part| (part, false));
        assert_eq!(text.contains(part), wanted, "{part:?} in:\n{output}");
    }
    assert!(text.ends_with(&format!("status {status}")), "{output}");
}

#[test]
#[cfg_attr(no_private_network, ignore = "this user cannot make a network namespace")]
fn a_sound_host_has_no_problem() {
    let expected = [
        "ok every setting has its default",
        "ok self: from",
        "ok shm: between",
        "ok tcp on lo: 127.0.0.1",
        "note tcp: no usable interface leads to other hosts ->",
        "note rc, dc, ud: RDMA is not in this build -> use tcp",
        "note cuda, rocm, ze: GPUs are not in this build ->",
        "Cross-memory attach ok works",
        "note no mpirun is on the PATH ->",
        "ok self: short and long messages arrived",
        "ok shm: short and long messages arrived",
        "ok tcp: short and long messages arrived",
        "0 problems",
    ];
    check("doctor", None, 0, &expected);
}

#[rstest]
#[case::misspelt("UCX_TSL=tcp UCX_WARN_UNUSED_ENV_VARS=n doctor", 1,
    &["PROBLEM UCX_TSL is not a setting and is ignored -> the nearest name is UCX_TLS"])]
#[case::lower_case("ucx_tls=tcp doctor", 1, &["PROBLEM ucx_tls is not a setting and is ignored -> write UCX_TLS"])]
#[case::invalid("UCX_RNDV_THRESH=lots UCX_TCP_KEEPCNT=0 UCX_TLS=tcp doctor", 1,
    &["PROBLEM UCX_RNDV_THRESH=lots:", "-> use a size", "PROBLEM UCX_TCP_KEEPCNT=0:", "ok tcp: short", "2 problems"])]
#[case::misspelt_transport("UCX_TLS=sm,tpc doctor", 1, &["-> the nearest name is tcp", "!ok UCX_TLS"])]
#[case::only_absent_transports("UCX_TLS=rc,cuda doctor", 1,
    &["PROBLEM UCX_TLS=rc,cuda: the list leaves no transport that rucx has -> use"])]
#[case::absent_and_self("UCX_TLS=rc,self doctor", 1,
    &["warning UCX_TLS=rc,self names rc, which this build lacks ->", "PROBLEM UCX_TLS=rc,self leaves no transport"])]
#[case::absent_left_out("UCX_TLS=^rc doctor", 0, &["ok UCX_TLS=^rc"])]
#[case::without_effect("UCX_IB_SL=1 UCX_HOME=/opt doctor", 0, &["note UCX_IB_SL=1 has no effect in rucx ->", "!UCX_HOME"])]
#[case::tcp_left_out("UCX_TLS=sm UCX_TCP_SNDBUF=1m UCX_NET_DEVICES=lo doctor", 0,
    &["warning UCX_TCP_SNDBUF=1m has no effect, since UCX_TLS=sm leaves tcp out ->", "warning UCX_NET_DEVICES=lo has no",
      "note tcp: UCX_TLS=sm leaves it out ->", "!tcp: short"])]
#[case::shm_left_out("UCX_TLS=tcp doctor", 0,
    &["note shm: UCX_TLS=tcp leaves it out ->", "note not used, since shm is not ->", "!shm: short"])]
#[case::cma_left_out("UCX_TLS=^cma UCX_RNDV_SCHEME=get_zcopy doctor", 0,
    &["warning UCX_RNDV_SCHEME=get_zcopy has no effect", "note UCX_TLS=^cma leaves cma out, so large", "ok shm: short"])]
#[case::one_port("UCX_TCP_PORT_RANGE=4000 doctor", 1,
    &["warning UCX_TCP_PORT_RANGE=4000 has too few ports", "PROBLEM tcp: every port of", "-> widen it"])]
#[case::bad_log("UCX_LOG_FILE=none/log doctor", 0, &["warning UCX_LOG_FILE=none/log cannot be written"])]
#[case::good_log("UCX_LOG_FILE=job.%p doctor >out; ls; cat out", 0, &["ok UCX_LOG_FILE=job.%p", "empty.so lib mpi out"])]
#[case::prefixes("MPI_UCX_TLS=tcp OSHMEM_UCX_TLS=rc MPI_UCX_LOG_LEVEL=info doctor", 1,
    &["note MPI_UCX_TLS=tcp counts for Open MPI alone ->", "PROBLEM OSHMEM_UCX_TLS=rc:", "ok shm: short",
      "PROBLEM MPI_UCX_LOG_LEVEL=info is ignored, since it takes no prefix -> set UCX_LOG_LEVEL"])]
#[case::file(r"printf 'UCX_TLS=sm\nUCX_TSL=sm\nnonsense\nTLS=sm\n' >ucx.conf; HOME=$PWD UCX_TLS=tcp doctor", 1,
    &["note UCX_TLS=sm in ucx.conf:1 is overridden by UCX_TLS=tcp ->", "PROBLEM UCX_TSL in ucx.conf:2 is not",
      "PROBLEM ucx.conf:3 is ignored -> write", "PROBLEM TLS in ucx.conf:4 is not", "3 problems"])]
#[case::unreadable_file("mkdir ucx.conf; doctor", 1, &["PROBLEM cannot read ./ucx.conf", "-> make it a readable file"])]
#[cfg_attr(no_private_network, ignore = "this user cannot make a network namespace")]
fn settings(#[case] script: &str, #[case] status: u8, #[case] expected: &[&str]) {
    check(script, None, status, expected);
}

#[rstest]
#[case::usable("ip address add 192.0.2.1/24 dev eth0; up; UCX_NET_DEVICES=ETH0 doctor", 0,
    &["ok tcp on eth0: 192.0.2.1", "note tcp on lo: UCX_NET_DEVICES=ETH0 leaves it out ->", "!other hosts", "ok tcp: short"])]
#[case::no_address("doctor", 0, &["note tcp on eth0: it has no IP address, or only a link-local IPv6 one ->"])]
#[case::down("ip address add 192.0.2.1/24 dev eth0; doctor", 0, &["note tcp on eth0: it is down -> run `ip link set eth0 up`"])]
#[case::named_and_down("ip address add 192.0.2.1/24 dev eth0; UCX_NET_DEVICES=eth0 UCX_TLS=tcp doctor", 1,
    &["PROBLEM tcp on eth0: UCX_NET_DEVICES names it, but it is down ->", "PROBLEM UCX_TLS=tcp leaves no transport"])]
#[case::missing("UCX_NET_DEVICES=lo,mlx5_0:1 doctor", 1,
    &["PROBLEM UCX_NET_DEVICES names mlx5_0:1, which is no network interface of this host -> choose from", "eth0, eth1"])]
#[case::missing_left_out("UCX_NET_DEVICES=^docker0 doctor", 0, &["note UCX_NET_DEVICES names docker0, which is no"])]
#[case::other_family("ip address add 192.0.2.1/24 dev eth0; up; UCX_TCP_AF_PRIO=inet6 doctor", 0,
    &["note tcp on eth0: UCX_TCP_AF_PRIO leaves out the family of its addresses ->"])]
#[cfg_attr(no_ipv6, ignore = "the host has no IPv6")]
#[case::link_local("ip address add fe80::1/64 dev eth0; up; doctor", 0, &["note tcp on eth0: it has no IP address, or only"])]
#[case::no_loopback("ip address add 192.0.2.1/24 dev eth0; up; ip link set lo down; doctor", 0,
    &["warning tcp: not tested, since lo has no address that it may use ->", "ok shm: short"])]
#[cfg_attr(no_private_network, ignore = "this user cannot make a network namespace")]
fn interfaces(#[case] script: &str, #[case] status: u8, #[case] expected: &[&str]) {
    check(&format!("card; {script}"), None, status, expected);
}

#[rstest]
#[case::read_fails("doctor", fail(libc::SYS_process_vm_readv, libc::EPERM), 0,
    &["warning a seccomp filter blocks it: Operation not permitted", "-> allow process_vm_readv", "ok shm: short"])]
#[case::write_fails("doctor", fail(libc::SYS_process_vm_writev, libc::ENOSYS), 0, &["warning a seccomp filter blocks it"])]
#[case::no_call_and_no_filter_in_sight(
    "touch empty; unshare -m bash -c 'mount --bind empty /proc/$$/status; exec bin/rucx doctor'; echo status $?",
    fail(libc::SYS_process_vm_readv, libc::ENOSYS), 0, &["warning the kernel lacks it", "CONFIG_CROSS_MEMORY_ATTACH"])]
#[case::read_kills("ulimit -c 0; UCX_RNDV_SCHEME=get_zcopy doctor", (libc::SYS_process_vm_readv, libc::SECCOMP_RET_KILL_PROCESS), 1,
    &["PROBLEM a seccomp filter kills the process that tries it ->", "PROBLEM shm: a seccomp filter killed", "ok tcp: short"])]
#[case::its_remedy("UCX_TLS=^cma doctor", (libc::SYS_process_vm_readv, libc::SECCOMP_RET_KILL_PROCESS), 0, &["ok shm: short"])]
#[case::no_shared_memory("doctor", fail(libc::SYS_memfd_create, libc::ENOMEM), 1,
    &["warning not tried, since two processes could not connect", "PROBLEM shm: cannot create", "-> free memory"])]
#[case::no_netlink("doctor", fail(libc::SYS_socket, libc::EPERM), 1,
    &["PROBLEM tcp: cannot list the network interfaces", "-> allow this process netlink"])]
#[case::stuck("UCX_TLS=tcp doctor --timeout 2", fail(libc::SYS_connect, libc::EAGAIN), 1,
    &["PROBLEM tcp: the messages did not arrive within 2s -> check that no firewall"])]
#[cfg_attr(no_private_network, ignore = "this user cannot make a network namespace")]
fn system_calls(#[case] script: &str, #[case] rule: Rule, #[case] status: u8, #[case] expected: &[&str]) {
    check(script, Some(rule), status, expected);
}

#[rstest]
#[case::soft("ulimit -n 4096; ulimit -Sn 60; doctor", 1,
    &["PROBLEM descriptors: 60 for each process", "too few for a rank on each processor -> for more, run `ulimit -n 4096`"])]
#[case::hard("ulimit -n 2000; doctor", 0, &["note descriptors: 2000 for each process, enough for about 968 peers -> for more, raise nofile"])]
#[case::plenty("ulimit -n 4096; doctor", 0, &["ok descriptors: 4096"])]
#[case::locked("ulimit -l 32; doctor", 0, &["note locked memory: 32 KiB", "-> if another library"])]
#[case::few_mappings("mappings 500", 0, &["warning mappings: only 500", "-> as root, run `sysctl vm.max_map_count=65530`"])]
#[case::usual_mappings("mappings 65530", 0, &["ok mappings: 65530"])]
#[case::hidden_mappings("mappings ''", 0, &["warning mappings: cannot read"])]
#[cfg_attr(no_private_network, ignore = "this user cannot make a network namespace")]
fn limits(#[case] script: &str, #[case] status: u8, #[case] expected: &[&str]) {
    // The real value belongs to the whole host.
    let mappings = r#"mappings() {
        echo "$1" >count; export -f doctor
        unshare -m bash -c 'mount --bind count /proc/sys/vm/max_map_count; doctor'
    }"#;
    check(&format!("{mappings}\n{script}"), None, status, expected);
}

#[rstest]
#[case::open_mpi("open_mpi ucx; MPIR_CVAR_CH4_NETMOD=ofi doctor", 0,
    &["ok mpi/mpirun is Open MPI with pml ucx", "note mpirun needs `rucx run`, since the environment lacks OMPI_MCA_pml,",
      "rucx in LD_PRELOAD -> start jobs"])]
#[case::under_rucx_run("open_mpi ucx; THROUGH='bin/rucx run' doctor", 0, &["ok a plain mpirun will use rucx"])]
#[case::open_mpi_without("open_mpi ob1; doctor", 1,
    &["PROBLEM mpi/mpirun is Open MPI without pml ucx, so it cannot use rucx -> use a build that was configured --with-ucx"])]
#[case::other_pml("open_mpi ucx; OMPI_MCA_pml=ob1 doctor", 1,
    &["PROBLEM your OMPI_MCA_pml=ob1 can keep messages from rucx -> remove it"])]
#[case::mpich("mpich 'ch4:ofi ucx'; OMPI_MCA_pml=ob1 doctor", 0, &["is MPICH with the ucx netmod", "lacks MPIR_CVAR_CH4_NETMOD"])]
#[case::mpich_without("mpich ch4:ofi; doctor", 1, &["PROBLEM mpi/mpirun is MPICH without the ucx netmod", "--with-device=ch4:ucx"])]
#[case::other_netmod("mpich ch4:ucx; MPICH_CH4_NETMOD=ofi doctor", 1, &["PROBLEM your MPICH_CH4_NETMOD=ofi can keep"])]
#[case::through_a_link("mpich ch4:ucx; mv mpi real; mkdir mpi; ln -s ../real/mpirun mpi; doctor", 0, &["is MPICH with the"])]
#[case::other_ucx("open_mpi ucx; cp empty.so libucp.so.0; LD_PRELOAD=$PWD/libucp.so.0 doctor", 1,
    &["PROBLEM libucp.so.0 in LD_PRELOAD keeps this rucx out -> remove it"])]
#[case::not_installed("open_mpi ucx; rm lib/libucm.so.0; doctor", 1, &["PROBLEM \"lib/libucm.so.0\" is missing -> install rucx"])]
#[case::unknown("fake mpirun 'echo Other MPI'; doctor", 0, &["warning cannot tell", "neither Open MPI nor MPICH ->"])]
#[case::no_describer("open_mpi ucx; rm mpi/ompi_info; doctor", 0, &["ompi_info is not beside mpi/mpirun -> install"])]
#[case::broken("fake mpirun 'echo no libhwloc; exit 9'; doctor", 0, &["ended with exit status: 9 (no libhwloc) -> repair"])]
#[case::cannot_run("fake mpirun ''; echo '#!/none' >mpi/mpirun; doctor", 0, &["cannot run mpi/mpirun: No such file"])]
#[case::slow("fake mpirun '/bin/sleep 100; :'; doctor --timeout 3 | cat", 0, &["mpirun gave no answer within 3s ->"])]
#[case::endless("fake mpirun /usr/bin/yes; doctor --timeout 3", 0, &["mpirun gave no answer within 3s ->"])]
#[cfg_attr(no_private_network, ignore = "this user cannot make a network namespace")]
fn mpi(#[case] script: &str, #[case] status: u8, #[case] expected: &[&str]) {
    check(script, None, status, expected);
}
