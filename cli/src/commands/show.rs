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
            let has_origin = runtime.existing(&team).origin().await?.is_some();
            runtime.shutdown().await;
            show_team(globals, &view, has_origin)?;
        }
    }
    Ok(Exit::DONE)
}

fn show_team(globals: &Globals, view: &TeamView, has_origin: bool) -> Result<(), Fault> {
    if globals.json {
        return output::json(view);
    }
    let ways_on = if has_origin { outcome::ways_on } else { outcome::ways_on_with_no_file };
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
