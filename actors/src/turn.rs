//! One attempt at a turn: the guardrails, the model, and the check of its reply.

use std::sync::Arc;

use troupe_rules::{Finish, Message, ModelError, ModelErrorKind, Offset, Outcome, Reply, Ruling, Summary};

use crate::{
    AnyModel, Context, Kit, Model, Request,
    cell::Cell,
    check,
    guardrail::{Court, Subject},
    spans,
};

pub(crate) struct Attempt {
    pub(crate) cell: Arc<Cell>,
    pub(crate) duty: Offset,
    pub(crate) kit: Arc<Kit>,
    pub(crate) model: AnyModel,
    pub(crate) request: Request,
    /// Only where there are guardrails to give it to.
    pub(crate) context: Option<Box<Context>>,
    /// The summary that the reply is to fill in, if it is one.
    pub(crate) summary: Option<Box<Summary>>,
}

impl Attempt {
    pub(crate) fn run(self) -> impl Future<Output = (Outcome, Vec<Ruling>)> {
        // Outside the future, which would otherwise hold two of each for as long as the model takes.
        let Self { cell, duty, kit, model, request, context, summary } = self;
        async move {
            let _permit = cell.shared.model_calls.acquire(&cell.key).await;
            if cell.shared.is_draining() {
                return (Outcome::NotBegun, Vec::new());
            }
            cell.shared.observer.iter().for_each(|observer| observer.requesting(&cell.key, duty, &request));
            let speaker = request.speaker.clone();
            let (reply, rulings) = match context {
                None => {
                    spans::sending(&cell, &request);
                    (model.call(request).await, Vec::new())
                }
                Some(context) => {
                    let mut court = Court {
                        guardrails: &kit.guardrails,
                        context: &context,
                        clock: &cell.shared.clock,
                        rulings: Vec::new(),
                    };
                    (Box::pin(guarded(&cell, &mut court, &model, request)).await, court.rulings)
                }
            };
            let outcome =
                reply.and_then(|reply| check::reply(reply, &kit, &speaker.tools)).and_then(|reply| match summary {
                    Some(summary) => summarised(reply, summary),
                    None => Ok(Outcome::Replied(Arc::new(reply))),
                });
            (outcome.unwrap_or_else(|error| Outcome::AttemptFailed(Box::new(error))), rulings)
        }
    }
}

async fn guarded(cell: &Cell, court: &mut Court<'_>, model: &AnyModel, request: Request) -> Result<Reply, ModelError> {
    let rejected =
        |reason: &str| ModelError::new(ModelErrorKind::Rejected, format!("a guardrail refused the request: {reason}"));
    let bytes = |messages: &[Message]| messages.iter().map(Message::bytes).sum::<usize>();
    let original = request.messages.clone();
    let Subject::Request(request) = court.hear(Subject::Request(request)).await.map_err(|reason| rejected(&reason))?
    else {
        unreachable!("a rewrite is of its subject's kind")
    };
    // A little growth, such as a mask that is longer than what it hides, is within the reservation's slack.
    if !Arc::ptr_eq(&original, &request.messages) && bytes(&request.messages) > bytes(&original) + 256 {
        return Err(rejected("its rewrite is longer than the request that was reserved"));
    }
    drop(original);
    spans::sending(cell, &request);
    let reply = model.call(request).await?;
    let (tokens, cost) = (reply.tokens, check::cost_of(&reply));
    match court.hear(Subject::Reply(reply)).await {
        Ok(Subject::Reply(mut reply)) => {
            reply.tokens = tokens;
            Ok(reply)
        }
        Ok(_) => unreachable!("a rewrite is of its subject's kind"),
        Err(reason) => {
            Err(ModelError::new(ModelErrorKind::Slip, format!("a guardrail refused it: {reason}")).costing(cost))
        }
    }
}

fn summarised(reply: Reply, mut summary: Box<Summary>) -> Result<Outcome, ModelError> {
    if reply.text.is_empty() || reply.finish == Finish::Filtered {
        return Err(
            ModelError::new(ModelErrorKind::Passing, "the model wrote no summary").costing(check::cost_of(&reply))
        );
    }
    summary.text = reply.text;
    Ok(Outcome::Summarised(summary, reply.tokens))
}
