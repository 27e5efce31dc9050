//! `events`.

use std::pin::pin;

use futures_util::{StreamExt, TryStreamExt, stream};
use troupe::{Code, Cursor, Event, Team};

use crate::{
    args::Globals,
    exit::{Ending, Exit},
    output,
    render::feed,
    store::{self, IfMissing},
};

#[derive(clap::Args)]
pub(crate) struct Events {
    /// The team's name
    team: String,
    /// Begin after this cursor, such as 1:42
    #[arg(long, value_name = "CURSOR")]
    after: Option<Cursor>,
    /// Keep printing until the team closes
    #[arg(long, short)]
    follow: bool,
    /// Print only this member's log
    #[arg(long, value_name = "NAME")]
    member: Option<String>,
}

pub(crate) async fn events(globals: &Globals, args: Events) -> Ending {
    let runtime = store::visit(globals, IfMissing::Fail).await?;
    let printed = print(globals, &runtime.existing(&args.team), args).await;
    runtime.shutdown().await;
    printed
}

async fn print(globals: &Globals, team: &Team, Events { after, follow, member, .. }: Events) -> Ending {
    let items = match (&member, after) {
        // A follower may name a member that has yet to start.
        _ if follow => team.follow(after).boxed(),
        (Some(member), None) => stream::iter(team.log(member).await?).map(Ok).boxed(),
        (Some(member), Some(_)) if team.view().await?.member(member).is_none() => {
            return Err(Code::UnknownMember
                .because(format!("no member is named `{member}`; `troupe show` lists them"))
                .into());
        }
        _ => team.events(after).boxed(),
    };
    let mut items = pin!(items);
    while let Some(item) = items.try_next().await? {
        let is_wanted = member.as_deref().is_none_or(|name| *name == *item.member);
        if is_wanted || matches!(item.event, Event::EpochRestarted {}) {
            let line = if globals.json { output::to_json(&item)? } else { feed::line(&item) };
            if output::offer(&line)?.is_break() {
                break;
            }
        }
    }
    Ok(Exit::DONE)
}
