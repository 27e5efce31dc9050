//! `ask`.

use std::time::Duration;

use troupe::{Answer, AskEnding, Error, Team};

use super::{
    operate::{self, Target},
    run::Stored,
};
use crate::{
    args::Globals,
    drive::{self, Resumable},
    exit::{Ending, Exit, Fault},
    output,
    render::text,
    store::{self, IfMissing},
};

#[derive(clap::Args)]
pub(crate) struct Ask {
    #[command(flatten)]
    target: Target,
    /// Who is asked. The lead takes a prompt or a message instead
    member: String,
    /// The question
    question: String,
    /// How long the member has to answer [default: the team's ask timeout]
    #[arg(long, value_name = "TIME", value_parser = crate::args::duration)]
    timeout: Option<Duration>,
}

pub(crate) async fn ask(globals: &Globals, ask: Ask) -> Ending {
    let runtime = store::visit(globals, IfMissing::Fail).await?;
    let team = runtime.existing(&ask.target.team).with_key(&*ask.target.key);
    let asked = ask.put(globals, &team).await;
    runtime.shutdown().await;
    let (mut answer, is_only_work) = asked?;
    if answer.status.is_none() && is_only_work {
        // Resuming does nothing here but get the answer, which is what was asked for.
        let stored = Stored::hold(globals, &ask.target.team).await?;
        let (runtime, team) = stored.take_up(globals, None, &Default::default()).await?;
        let answering = async {
            let view = team.resume().await?;
            answer = team.ask_status(answer.ask_id).await??;
            Ok(view)
        };
        let view = drive::attend(globals, &runtime, &team, answering, Resumable::Yes).await?;
        if answer.status.is_none() && !globals.json {
            crate::render::outcome::obstacles(&view).into_iter().for_each(output::note);
        }
    }
    ask.conclude(globals, &answer)
}

impl Ask {
    /// Records the question, and waits if a process runs the team. Also says whether the team had no other work.
    async fn put(&self, globals: &Globals, team: &Team) -> Result<(Answer, bool), Fault> {
        let Self { target, member, question, timeout } = self;
        let was_at_rest = team.view().await?.status.has_ended();
        let id =
            operate::surely(globals, target, async || team.submit_ask(member, &**question, *timeout).await).await?;
        // The key makes this join the question. If nothing runs the team, or its process stops, it stays open.
        match team.ask(member, &**question, *timeout).await {
            Ok(Ok(answer)) => Ok((answer, false)),
            Ok(Err(_)) | Err(Error::UnknownLead(_)) => Ok((team.ask_status(id).await??, was_at_rest)),
            Err(error) => Err(error.into()),
        }
    }

    fn conclude(&self, globals: &Globals, answer: &Answer) -> Ending {
        if globals.json {
            output::json(answer)?;
        } else if let Some(text) = &answer.text {
            output::result(text::block(text.trim_end()))?;
        }
        let (exit, note) = match answer.status {
            Some(AskEnding::Answered) => return Ok(Exit::DONE),
            Some(ending) => (Exit::FAILED, format!("{} gave no answer: {ending}", self.member)),
            None => {
                let (go_on, key) =
                    (operate::only_recorded(globals, &self.target), shell_words::quote(&self.target.key));
                (
                    Exit::PARKED,
                    format!("The question is recorded. {go_on}\nFor the answer, ask it again with --key {key}"),
                )
            }
        };
        output::note(text::block(&note));
        Ok(exit)
    }
}
