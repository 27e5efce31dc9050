//! Confining a thread, and all that it starts, on Linux.
//!
//! Landlock rules files, signals and the inspection of other processes. Only its newest versions know UDP and named Unix
//! sockets, so a seccomp filter rules sockets. Where there are no read-only mounts, one rules permissions and owners too.

use std::{collections::BTreeMap, io};

use caps::{CapSet, Capability};
use landlock::{
    ABI, Access, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreatedAttr, Scope, path_beneath_rules,
};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
};
use troupe_actors::ToolError;

use super::{mounts, reach::Reach};

/// The first version that keeps signals inside.
const LANDLOCK: ABI = ABI::V6;
/// Marks a call's second number on x86-64, which a filter must refuse as well.
const X32: i64 = 0x4000_0000;
/// The calls that change the mode, owner or attributes of a file that they name by its path.
const CHANGES_BY_PATH: &[i64] = &[
    #[cfg(target_arch = "x86_64")]
    libc::SYS_chmod,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_chown,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_lchown,
    libc::SYS_fchmodat,
    libc::SYS_fchownat,
    libc::SYS_setxattr,
    libc::SYS_lsetxattr,
    libc::SYS_removexattr,
    libc::SYS_lremovexattr,
    // These have one number on every machine, and `libc` does not name them all.
    452, // fchmodat2
    463, // setxattrat
    466, // removexattrat
    469, // file_setattr
];
/// The calls that open a file, and which argument has the flags.
const OPENS: &[(i64, u8)] = &[
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_open, 1),
    (libc::SYS_openat, 2),
];

/// A call, and the conditions that must all hold for it to be refused.
type Refusal = (i64, Vec<SeccompCondition>);

/// Confines this thread for good. Unless it is `strict`, what the machine can't enforce is passed over.
pub(super) fn enter(reach: &Reach, strict: bool) -> io::Result<()> {
    // Mounts come first, since each of the next two steps takes away the right to change them.
    let frozen = mounts::freeze_all_but(&reach.write);
    let may_chmod = reach.chmod_anywhere || matches!(frozen, Ok(true));
    let parts = [
        ("other files can't be made read-only", frozen.map(drop).map_err(Into::into)),
        ("root's privileges can't be given up", drop_privileges()),
        ("this system lacks Landlock as of Linux 6.12", restrict_files(reach, strict)),
        ("this system can't filter system calls", restrict_calls(reach.network)),
        ("this system can't filter system calls", if may_chmod { Ok(()) } else { restrict_permissions() }),
    ];
    match parts.into_iter().find_map(|(what, result)| Some((what, result.err()?))) {
        Some((what, error)) if strict => Err(io::Error::other(format!("{what} ({error})"))),
        _ => Ok(()),
    }
}

/// Whether a command would lack read-only mounts, and so be refused `chmod` unless that is allowed.
pub(super) fn refuses_chmod() -> bool {
    let probe = std::thread::Builder::new().spawn(mounts::detach);
    !probe.is_ok_and(|probe| super::joined(probe.join()))
}

/// Root could otherwise read the runtime's environment, or load a module. It keeps its rights over the files in reach.
fn drop_privileges() -> Result<(), ToolError> {
    for set in [CapSet::Effective, CapSet::Permitted] {
        let mut held = caps::read(None, set)?;
        held.retain(|right| matches!(right, Capability::CAP_DAC_OVERRIDE | Capability::CAP_FOWNER));
        caps::set(None, set, &held)?;
    }
    Ok(())
}

fn restrict_files(reach: &Reach, strict: bool) -> Result<(), ToolError> {
    let all = AccessFs::from_all(LANDLOCK);
    Ruleset::default()
        .set_compatibility(if strict { CompatLevel::HardRequirement } else { CompatLevel::BestEffort })
        .handle_access(all)?
        .scope(Scope::from_all(LANDLOCK))?
        .create()?
        .add_rules(path_beneath_rules(&reach.read, AccessFs::from_read(LANDLOCK)))?
        .add_rules(path_beneath_rules(&reach.write, all & !(AccessFs::MakeChar | AccessFs::MakeBlock)))?
        .restrict_self()?;
    Ok(())
}

fn restrict_calls(network: bool) -> Result<(), ToolError> {
    let other_family =
        [libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK].map(|kind| argument(0, SeccompCmpOp::Ne, kind));
    let refused = [
        (libc::SYS_socket, if network { other_family.into_iter().collect::<Result<_, _>>()? } else { Vec::new() }),
        // One of a pair of datagram sockets can still send to a named one. The mask takes in `SOCK_RAW`, its synonym.
        (libc::SYS_socketpair, vec![argument(1, SeccompCmpOp::MaskedEq(0xe), libc::SOCK_DGRAM)?]),
        // A ring opens sockets without `socket`.
        (libc::SYS_io_uring_setup, Vec::new()),
        // Lowering the runtime's limits would kill it.
        (libc::SYS_prlimit64, vec![argument(0, SeccompCmpOp::Ne, 0)?]),
        (libc::SYS_keyctl, Vec::new()),
        (libc::SYS_add_key, Vec::new()),
        (libc::SYS_request_key, Vec::new()),
    ];
    refuse(refused, libc::EACCES)
}

/// A filter can't read a path, so this holds in the workspace too. The calls on an open file are left to Landlock's
/// rules for opening it.
fn restrict_permissions() -> Result<(), ToolError> {
    let mut refused: Vec<_> = CHANGES_BY_PATH.iter().map(|call| (*call, Vec::new())).collect();
    // Landlock lets any file be opened in the mode that neither reads nor writes, which is enough for `fchmod`.
    for (call, flags) in OPENS {
        refused.push((*call, vec![argument(*flags, SeccompCmpOp::MaskedEq(3), 3)?]));
    }
    refuse(refused, libc::EPERM)?;
    // Its flags are behind a pointer. Told that it does not exist, programs use `openat`.
    refuse([(libc::SYS_openat2, Vec::new())], libc::ENOSYS)
}

fn argument(index: u8, test: SeccompCmpOp, value: i32) -> Result<SeccompCondition, seccompiler::BackendError> {
    SeccompCondition::new(index, SeccompCmpArgLen::Dword, test, value as u64)
}

fn refuse(refused: impl IntoIterator<Item = Refusal>, error: i32) -> Result<(), ToolError> {
    let mut rules = BTreeMap::new();
    for (call, conditions) in refused {
        let rule = if conditions.is_empty() { Vec::new() } else { vec![SeccompRule::new(conditions)?] };
        rules.extend([(call, rule), (call | X32, Vec::new())]);
    }
    let (refuse, machine) = (SeccompAction::Errno(error.cast_unsigned()), std::env::consts::ARCH.try_into()?);
    let filter = BpfProgram::try_from(SeccompFilter::new(rules, SeccompAction::Allow, refuse, machine)?)?;
    Ok(seccompiler::apply_filter(&filter)?)
}
