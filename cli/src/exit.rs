//! How a command ends: its exit code, or the fault that stopped it.

use std::fmt::Display;

use console::style;
use troupe::{Code, Error, Refusal, RunStatus, StoreError, TeamFileError, json};

use crate::{output, password, render::text};

/// What a command gives.
pub(crate) type Ending = Result<Exit, Fault>;

/// An exit code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Exit(i32);

impl Exit {
    pub(crate) const DONE: Self = Self(0);
    pub(crate) const FAILED: Self = Self(1);
    pub(crate) const BAD_INPUT: Self = Self(2);
    pub(crate) const PARKED: Self = Self(3);

    pub(crate) fn of_signal(signal: i32) -> Self {
        Self(128 + signal)
    }

    pub(crate) fn of_run(status: RunStatus) -> Self {
        match status {
            RunStatus::Completed => Self::DONE,
            RunStatus::Failed | RunStatus::Running => Self::FAILED,
            RunStatus::Parked => Self::PARKED,
            RunStatus::BudgetExhausted => Self(4),
            RunStatus::Cancelled => Self(5),
        }
    }

    /// Ends the process.
    pub(crate) fn now(self) -> ! {
        std::process::exit(self.0)
    }
}

/// Why a command has no result. Its message names the cause and the fix.
#[derive(Debug)]
pub(crate) struct Fault {
    exit: Exit,
    status: &'static str,
    code: String,
    message: String,
}

impl Fault {
    /// The command could not be carried out.
    pub(crate) fn failed(code: &str, message: impl Display) -> Self {
        Self { exit: Exit::FAILED, status: "error", code: code.into(), message: message.to_string() }
    }

    /// The command line or the team file is wrong.
    pub(crate) fn bad_input(code: &str, message: impl Display) -> Self {
        Self { exit: Exit::BAD_INPUT, ..Self::failed(code, message) }
    }

    /// The team file that a team last ran with can't be loaded for `command`.
    pub(crate) fn of_origin(error: TeamFileError, command: &str) -> Self {
        match error.line() {
            Some(_) => error.into(),
            None => {
                Self::bad_input("bad_team_file", format!("{error} (`troupe {command} --file` names the team file)"))
            }
        }
    }

    /// A signal stopped the command.
    pub(crate) fn stopped(exit: Exit, message: impl Display) -> Self {
        Self { exit, status: "stopped", ..Self::failed("signal", message) }
    }

    pub(crate) fn report(self, json: bool) -> Exit {
        let Self { exit, status, code, message } = self;
        let message = password::masked(&message);
        output::note(format!("{} {}", style(format!("{status}:")).red().bold().for_stderr(), text::block(&message)));
        if json {
            // If stdout can't be written either, the fault above is still the one to report.
            let _ = output::json(&json!({ "status": status, "code": code, "message": message }));
        }
        exit
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        match error {
            Error::Store(error) => error.into(),
            Error::Refused(refusal) => refusal.into(),
            Error::Setup(_) => Self::bad_input("invalid_definition", error),
            Error::Invalid(_) => Self::bad_input("invalid_request", error),
            Error::UnknownTeam(_) => Self::failed("unknown_team", format!("{error}; `troupe list` shows the teams")),
            Error::UnknownLead(lead) => Self::bad_input(
                "unknown_lead",
                format!("the team is led by `{lead}`, and the team file is not; set `lead = \"{lead}\"` in it"),
            ),
            _ => Self::failed("failed", error),
        }
    }
}

impl From<StoreError> for Fault {
    fn from(error: StoreError) -> Self {
        let (code, fix) = match error {
            StoreError::Busy { .. } => ("store_busy", "; wait longer with --store-wait, or use another with --store"),
            StoreError::Missing(_) => ("store_missing", "; `troupe run` makes one, and --store names another"),
            StoreError::Foreign(_) => ("store_foreign", " with --store"),
            StoreError::Unreachable(_) => {
                ("store_unreachable", "; check that the database is up, and its host and port")
            }
            StoreError::Unusable(_) => return Self::bad_input("store_unusable", error),
            StoreError::Elsewhere(_) => ("store_busy", "; try again once it has come to rest"),
            StoreError::Newer(_) => ("store_newer", ""),
            StoreError::Damaged { .. } => ("store_damaged", " with --store"),
            _ => ("store_failed", "; check that its folder can be written and its disk has room, or use --store"),
        };
        Self::failed(code, format!("{error}{fix}"))
    }
}

impl From<Refusal> for Fault {
    fn from(Refusal { code, message, .. }: Refusal) -> Self {
        let exit = if matches!(code, Code::InvalidRequest | Code::TooLarge) { Exit::BAD_INPUT } else { Exit::FAILED };
        Self { exit, status: "refused", code: code.to_string(), message: format!("{message} ({code})") }
    }
}

impl From<TeamFileError> for Fault {
    fn from(error: TeamFileError) -> Self {
        Self::bad_input("bad_team_file", error)
    }
}
