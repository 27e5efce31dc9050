//! `check --live`.

use std::{path::Path, time::Duration};

use futures_util::future::join_all;
use troupe::{
    AnyModel, Finish, Message, Model, ModelErrorKind, Reply, Request, TeamFile, TeamFileError, ToolSpec, json,
};

use crate::{
    args::Globals,
    exit::{Ending, Exit},
    output,
    render::text,
};

/// The lowest cap that the Responses API takes.
const OUTPUT_TOKENS: u64 = 16;
/// Long enough for a local server to load its model.
const PATIENCE: Duration = Duration::from_secs(120);

pub(super) async fn check(globals: &Globals, file: &Path, team: &TeamFile) -> Ending {
    let trials = team.models()?.into_iter().map(async |(name, model)| (name, try_model(model).await));
    let findings = join_all(trials).await;
    let all_work = findings.iter().all(|(_, finding)| finding.is_ok());
    let mut models = Vec::new();
    for (name, finding) in findings {
        let (status, message) = finding.map_or_else(|fault| ("failed", fault), |facts| ("ok", facts));
        if !globals.json {
            output::result(text::block(&format!("{name}: {status}: {message}")))?;
        }
        models.push(json!({ "model": name, "status": status, "message": message }));
    }
    if globals.json {
        let status = if all_work { "valid" } else { "failed" };
        output::json(&json!({ "status": status, "file": file.to_string_lossy(), "models": models }))?;
    }
    Ok(if all_work { Exit::DONE } else { Exit::FAILED })
}

/// What is worth knowing of a model that answers, or why it does not.
async fn try_model(model: Result<AnyModel, TeamFileError>) -> Result<String, String> {
    let model = model.map_err(|error| error.to_string())?;
    let info = model.info();
    let mut facts = vec![format!("`{}` answers", info.name)];
    facts.extend(info.context_tokens.map(|tokens| format!("Its window is taken to be {tokens} tokens")));
    facts.extend(info.price.is_none().then(|| "It has no price, which a `usd` budget needs".into()));
    // A tool is offered because some servers refuse only requests that have one.
    let parameters = json!({ "type": "object" }).into();
    let tool = ToolSpec { name: "ready".into(), description: "Says that you are ready.".into(), parameters };
    let request = Request::new("Be brief.", vec![Message::user("Say OK.")], vec![tool], OUTPUT_TOKENS);
    loop {
        let answer = tokio::time::timeout(PATIENCE, model.call(request.clone())).await;
        match answer.map_err(|_| format!("no answer came in {} s; check the server's load", PATIENCE.as_secs()))? {
            Ok(reply) if is_empty(&reply) => {
                return Err("the reply was empty; check that the server has loaded the model".into());
            }
            Ok(reply) if reply.tokens.is_none() => facts.push("It counts no tokens, so usage is estimated".into()),
            Ok(_) => {}
            // Each thing is learnt at most once, so this ends.
            Err(error) if error.kind == ModelErrorKind::Learnt => {
                facts.push(error.to_string());
                continue;
            }
            // So low a cap may cut a tool call short.
            Err(error) if error.kind == ModelErrorKind::Slip => {}
            Err(error) => return Err(error.to_string()),
        }
        return Ok(facts.join(". ") + ".");
    }
}

/// Whether the model ended by itself with nothing to show. One that reasons may spend the whole cap before it speaks.
fn is_empty(reply: &Reply) -> bool {
    let spent = reply.finish == Finish::Length || reply.tokens.is_some_and(|tokens| tokens.output >= OUTPUT_TOKENS);
    !spent && reply.text.trim().is_empty() && reply.calls.is_empty() && reply.reasoning.is_none()
}
