//! Confining a thread, and all that it starts, on Linux.
//!
//! Landlock rules files, signals and the inspection of other processes. Only its newest versions know UDP and named Unix
//! sockets, so a seccomp filter rules sockets.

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

/// Confines this thread for good. Unless it is `strict`, what the machine can't enforce is passed over.
pub(super) fn enter(reach: &Reach, strict: bool) -> io::Result<()> {
    // Mounts come first, since each of the next two steps takes away the right to change them.
    let parts = [
        ("other files can't be made read-only", mounts::freeze_all_but(&reach.write).map_err(Into::into)),
        ("root's privileges can't be given up", drop_privileges()),
        ("this system lacks Landlock as of Linux 6.12", restrict_files(reach, strict)),
        ("this system can't filter system calls", restrict_calls(reach.network)),
    ];
    match parts.into_iter().find_map(|(what, result)| Some((what, result.err()?))) {
        Some((what, error)) if strict => Err(io::Error::other(format!("{what} ({error})"))),
        _ => Ok(()),
    }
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
    let argument = |index, test, value: i32| SeccompCondition::new(index, SeccompCmpArgLen::Dword, test, value as u64);
    let other_family =
        [libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK].map(|kind| argument(0, SeccompCmpOp::Ne, kind));
    // A call is refused when all of its conditions hold.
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
    let mut rules = BTreeMap::new();
    for (call, conditions) in refused {
        let rule = if conditions.is_empty() { Vec::new() } else { vec![SeccompRule::new(conditions)?] };
        rules.extend([(call, rule), (call | X32, Vec::new())]);
    }
    let (refuse, machine) = (SeccompAction::Errno(libc::EACCES.cast_unsigned()), std::env::consts::ARCH.try_into()?);
    let filter = BpfProgram::try_from(SeccompFilter::new(rules, SeccompAction::Allow, refuse, machine)?)?;
    Ok(seccompiler::apply_filter(&filter)?)
}
