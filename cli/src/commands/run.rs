//! `run` and `resume`.

use std::{
    io::{self, Read},
    path::{Path, PathBuf},
};

use clap::ValueHint;
use troupe::{Budget, Code, Error, Lead, Prompt, RunStatus, Runtime, Store, Team, TeamFile, size};

use super::name;
use crate::{
    args::{self, Globals},
    drive::{self, Resumable},
    exit::{Ending, Fault},
    output,
    render::outcome,
    store::{self, IfMissing},
};

const PRICE_EXAMPLE: &str = "in dollars for a million tokens: its [models] table needs `name` and a line like `price = { input = 0.25, output = 2.0 }`";

#[derive(clap::Args)]
pub(crate) struct Run {
    /// The team file
    #[arg(value_hint = ValueHint::FilePath)]
    file: PathBuf,
    /// What to tell the lead, or - to read it from stdin
    prompt: String,
    /// The team's name. An existing one goes on with its conversations [default: a fresh name]
    #[arg(long, value_name = "NAME")]
    team: Option<String>,
    #[command(flatten)]
    settings: Settings,
}

#[derive(clap::Args)]
pub(crate) struct Resume {
    /// The team's name
    team: String,
    /// The team file [default: the one that it last ran with]
    #[arg(long, value_hint = ValueHint::FilePath)]
    file: Option<PathBuf>,
    #[command(flatten)]
    settings: Settings,
}

/// What takes the place of the team file's own settings.
#[derive(clap::Args, Default)]
pub(super) struct Settings {
    /// The root of the file tools
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    workspace: Option<PathBuf>,
    /// The most that the run may cost, in US dollars
    #[arg(long, value_name = "DOLLARS", value_parser = dollars, allow_negative_numbers = true)]
    usd: Option<Budget>,
    /// The most tokens that the run may use
    #[arg(long, value_name = "N", value_parser = positive, allow_negative_numbers = true)]
    tokens: Option<u64>,
    /// The most model calls that the run may make
    #[arg(long, value_name = "N", value_parser = positive, allow_negative_numbers = true)]
    turns: Option<u64>,
    /// The longest that the run may be at work, such as 20m
    #[arg(long, value_name = "TIME", value_parser = time)]
    time: Option<Budget>,
}

fn dollars(text: &str) -> Result<Budget, &'static str> {
    let budget = text
        .strip_prefix('$')
        .unwrap_or(text)
        .parse()
        .ok()
        .filter(|dollars: &f64| dollars.is_finite())
        .map(|it| Budget::new().usd(it));
    budget.filter(|budget| budget.zero_part().is_none()).ok_or("give a number above zero, such as 0.50")
}

fn positive(text: &str) -> Result<u64, &'static str> {
    text.replace('_', "")
        .parse()
        .ok()
        .filter(|count| *count > 0)
        .ok_or("give a whole number above zero, such as 10_000")
}

fn time(text: &str) -> Result<Budget, &'static str> {
    let budget = Budget::new().time(args::duration(text)?);
    Some(budget).filter(|budget| budget.zero_part().is_none()).ok_or("give a time above zero, such as 20m")
}

impl Settings {
    fn budget(&self) -> Budget {
        let mut budget = self.usd.unwrap_or_default();
        (budget.tokens, budget.turns) = (self.tokens, self.turns);
        budget.time_ms = self.time.and_then(|it| it.time_ms);
        budget
    }

    fn lead(&self, file: TeamFile) -> Result<Lead, Fault> {
        let lead = self.workspace.iter().fold(file, TeamFile::workspace).lead()?;
        // The flags' budget is judged as the file's is, so that `--usd` with no price is refused before the run.
        lead.clone().budget(self.budget()).check().map_err(|error| {
            Fault::bad_input("invalid_definition", format!("{error} in the team file, {PRICE_EXAMPLE}"))
        })?;
        Ok(lead)
    }
}

pub(crate) async fn run(globals: &Globals, Run { file, prompt, team, settings }: Run) -> Ending {
    // What can be checked without a store is checked first, so that a mistake makes none.
    let lead = settings.lead(TeamFile::load(file)?)?;
    let prompt = Prompt::new(read_prompt(prompt)?).budget(settings.budget());
    check_names(globals, team.as_deref()).await?;

    let (store, led_by) = (store::hold(globals, IfMissing::Create).await?, lead.name().to_owned());
    let name = match team {
        Some(name) => name,
        None => {
            let name = name::fresh(&store::without_leads(globals, store.clone())?).await?;
            // Said before the run, since after a crash it is the way back.
            output::note(format!("New team: {name}"));
            name
        }
    };
    if !settings.budget().is_empty() {
        check_not_spent(globals, &store, &name).await?;
    }
    let runtime = store::host(globals, store, lead, &name)?;
    drive::run(globals, &runtime, &runtime.team(&led_by, &name).await?, prompt, Resumable::Yes).await
}

/// A new prompt's budget can't raise that of the run before it, so the prompt would only wait, and later be paid for too.
async fn check_not_spent(globals: &Globals, store: &Store, name: &str) -> Result<(), Error> {
    match store::without_leads(globals, store.clone())?.existing(name).view().await {
        Ok(view) if view.status == RunStatus::BudgetExhausted => {
            let (ways_on, cancel) =
                (outcome::ways_on(globals, &view).join("\n"), globals.command_line(&["cancel", name]));
            let why = "the team's last run has spent its budget, and a new prompt can't raise that";
            Err(Code::Conflict.because(format!("{why}\n{ways_on}\nOr give that run up first: {cancel}")).into())
        }
        Ok(_) | Err(Error::UnknownTeam(_)) => Ok(()),
        Err(error) => Err(error),
    }
}

pub(crate) async fn resume(globals: &Globals, Resume { team: name, file, settings }: Resume) -> Ending {
    let stored = Stored::hold(globals, &name).await?;
    let view = stored.team.view().await?;
    if view.status.has_ended() {
        stored.store.close().await;
        return drive::conclude(globals, &view, Resumable::Yes);
    }
    let (runtime, team) = stored.take_up(globals, file.as_deref(), &settings).await?;
    let resuming = store::patiently(globals, async || team.resume_with(settings.budget()).await);
    let view = drive::attend(globals, &runtime, &team, resuming, Resumable::Yes).await?;
    drive::conclude(globals, &view, Resumable::Yes)
}

/// A team in a store that is held, before its team file is read.
pub(super) struct Stored {
    store: Store,
    team: Team,
}

impl Stored {
    pub(super) async fn hold(globals: &Globals, name: &str) -> Result<Self, Fault> {
        let store = store::hold(globals, IfMissing::Fail).await?;
        Ok(Self { team: store::without_leads(globals, store.clone())?.existing(name), store })
    }

    /// Gives the team a runtime, with `file` or else the team file that it last ran with.
    pub(super) async fn take_up(
        self,
        globals: &Globals,
        file: Option<&Path>,
        settings: &Settings,
    ) -> Result<(Runtime, Team), Fault> {
        let file = TeamFile::from_origin(&self.team.origin().await?.unwrap_or_default(), file);
        let file = file.map_err(|error| Fault::of_origin(error, "resume"))?;
        let runtime = store::host(globals, self.store, settings.lead(file)?, self.team.name())?;
        let team = runtime.existing(self.team.name());
        Ok((runtime, team))
    }
}

fn read_prompt(argument: String) -> Result<String, Fault> {
    let bad = |message: String| Fault::bad_input("invalid_request", message);
    let mut bytes = argument.into_bytes();
    if bytes == b"-" {
        bytes.clear();
        let read = io::stdin().take(size::TEXT_BYTES as u64 + 1).read_to_end(&mut bytes);
        read.map_err(|error| bad(format!("can't read the prompt from stdin: {error}")))?;
    }
    if bytes.len() > size::TEXT_BYTES {
        let limit = size::TEXT_BYTES >> 20;
        return Err(bad(format!("the prompt is over the limit of {limit} MiB; let the team read it from a file")));
    }
    match String::from_utf8(bytes) {
        Ok(prompt) if prompt.trim().is_empty() => Err(bad("the prompt is empty; say what the team is to do".into())),
        Ok(prompt) => Ok(prompt),
        Err(_) => Err(bad("the prompt is not UTF-8 text; convert it first".into())),
    }
}

/// Has the library judge the tenant's and the team's names, by looking them up where there are no teams.
async fn check_names(globals: &Globals, team: Option<&str>) -> Result<(), Error> {
    name::is_free(&store::without_leads(globals, Store::memory())?, team.unwrap_or("any")).await.map(drop)
}
