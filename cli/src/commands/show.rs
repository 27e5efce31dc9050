//! `show`.

use troupe::{Runtime, TeamView, json};

use super::steps;
use crate::{
    args::Globals,
    exit::{Ending, Exit, Fault},
    output,
    render::{outcome, text, tree},
    store::{self, IfMissing},
};

#[derive(clap::Args)]
pub(crate) struct Show {
    /// The team's name
    team: String,
    /// The member whose steps to show
    member: Option<String>,
}

pub(crate) async fn show(globals: &Globals, Show { team, member }: Show) -> Ending {
    let runtime = store::visit(globals, IfMissing::Fail).await?;
    let view = runtime.existing(&team).view().await?;
    match member {
        Some(member) => show_member(globals, runtime, &view, &member).await?,
        None => {
            // Only the advice on how to go on needs the origin, which takes another read of the team.
            let advises = !globals.json && !view.status.has_ended();
            let lacks_file = advises && runtime.existing(&team).origin().await?.is_none();
            runtime.shutdown().await;
            show_team(globals, &view, lacks_file)?;
        }
    }
    Ok(Exit::DONE)
}

fn show_team(globals: &Globals, view: &TeamView, lacks_file: bool) -> Result<(), Fault> {
    if globals.json {
        return output::json(view);
    }
    let ways_on = if lacks_file { outcome::ways_on_with_no_file } else { outcome::ways_on };
    let paragraphs = [
        outcome::summary(view),
        tree::whole(view, output::width()).join("\n"),
        text::block(view.text().trim_end()),
        [outcome::obstacles(view), ways_on(globals, view)].concat().join("\n"),
    ];
    output::result(paragraphs.into_iter().filter(|it| !it.is_empty()).collect::<Vec<_>>().join("\n\n"))
}

async fn show_member(globals: &Globals, runtime: Runtime, view: &TeamView, name: &str) -> Result<(), Fault> {
    let steps = steps::of(&runtime.existing(&view.team).log(name).await?);
    runtime.shutdown().await;
    let member = view.member(name);
    if globals.json {
        return output::json(&json!({ "team": view.team, "member": member, "steps": steps }));
    }
    let heading = member.map(|it| format!("{}: {}, {}", text::line(&it.name), it.status, outcome::spending(it.usage)));
    output::result(format!("{}\n\n{}", heading.unwrap_or_default(), steps::table(&steps, output::width()).join("\n")))
}
