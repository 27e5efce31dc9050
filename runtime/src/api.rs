//! Every call on a team as data, so that a handle in this process and one in another are the same code.

use std::{sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};
use troupe_actors::{Founding, Host, TeamKey};
pub(crate) use troupe_rules::Order;
use troupe_rules::{Accepted, Call};

use crate::{
    Answer, AskId, Cursor, Error, Item, Json, Listed, Message, Millis, Page, Refusal, RunId, TeamView, Text, WaitMode,
    Waited,
    socket::{Client, Holder},
};

/// Who calls, and on which team.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Address {
    /// The tenant.
    pub(crate) tenant: Text,
    /// Who the call is logged under.
    pub(crate) principal: Text,
    /// The team's name.
    pub(crate) team: Text,
    /// The lead that the team must have, and is made with if it does not exist.
    pub(crate) lead: Option<Text>,
    /// The messages that a new team begins from.
    pub(crate) history: Arc<[Message]>,
    /// The idempotency key.
    pub(crate) key: Option<Text>,
}

impl Address {
    pub(crate) fn team_key(&self) -> Result<TeamKey, Error> {
        TeamKey::new(&self.tenant, &self.team)
    }
}

/// What is asked.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Operation {
    /// Gives an order, and returns once it is on disk.
    Submit(Order),
    /// Gives an order, and returns once its run is at rest.
    Run(Order),
    /// Gives an order that asks, and returns its answer.
    Ask(Order),
    /// Returns once a run, or the last one, is at rest.
    Outcome(Option<RunId>),
    /// How one of the operator's questions stands.
    AskStatus(AskId),
    /// Waits for members.
    Wait { members: Vec<Text>, mode: WaitMode, timeout_ms: Option<Millis> },
    /// The team as it stands.
    View,
    /// Where the team's definitions came from.
    Origin,
    /// Whether the process that answers can run the team's members.
    IsServed,
    /// Where the feed ends.
    Cursor,
    /// A page of the feed.
    Events { after: Option<Cursor>, follow: bool },
    /// One member's log.
    Log(Text),
    /// Copies the team into a new one.
    Fork { to: Text, at: Option<Cursor> },
    /// Makes a whole feed the team's log.
    Import { items: Vec<Item>, overwrite: bool },
    /// Deletes the team.
    Delete,
    /// Deletes old teams. The address's team is ignored. It alone can reach past the address's tenant.
    Prune(crate::Prune),
    /// A page of the tenant's teams. The address's team is ignored.
    List { after: Option<Text>, limit: usize },
}

impl Operation {
    /// Whether it is safe to make again when its answer is lost.
    pub(crate) fn is_read(&self) -> bool {
        use Operation::*;
        matches!(
            self,
            Outcome(_)
                | AskStatus(_)
                | Wait { .. }
                | View
                | Origin
                | IsServed
                | Cursor
                | Events { .. }
                | Log(_)
                | List { .. }
        )
    }

    /// Whether it is a write that goes on to wait for members.
    pub(crate) fn is_long(&self) -> bool {
        matches!(self, Self::Run(_) | Self::Ask(_))
    }
}

/// What came of an operation.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Response {
    /// It was declined.
    Refused(Refusal),
    /// An order was taken.
    Accepted(Accepted),
    /// A team.
    View(Box<TeamView>),
    /// A question.
    Answer(Answer),
    /// A wait.
    Waited(Waited),
    /// Part of a feed.
    Page(Page),
    /// A place in a feed.
    Cursor(Cursor),
    /// Whether a team's members can be run.
    IsServed(bool),
    /// Some teams.
    Teams(Vec<Listed>),
    /// The teams that were pruned.
    Pruned(Vec<crate::Pruned>),
    /// Where definitions came from.
    Origin(Option<Json>),
}

/// The way to whoever holds the store.
#[derive(Clone)]
pub(crate) enum Link {
    Local(Arc<Holder>),
    Remote(Arc<Client>),
}

impl Link {
    pub(crate) async fn perform(&self, address: &Address, operation: Operation) -> Result<Response, Error> {
        match self {
            Self::Local(holder) => perform(&holder.host, address, operation).await,
            Self::Remote(client) => Box::pin(client.perform(address, operation)).await,
        }
    }
}

pub(crate) async fn perform(host: &Host, address: &Address, operation: Operation) -> Result<Response, Error> {
    fn or_refused<T>(decided: Result<T, Refusal>, response: impl FnOnce(T) -> Response) -> Response {
        decided.map_or_else(Response::Refused, response)
    }
    let sibling = |team: &str| TeamKey::new(&address.tenant, team);
    let key = || address.team_key();
    let founding = address.lead.clone().map(|lead| Founding { lead, history: address.history.clone() });
    let call = |order| Call { principal: address.principal.clone(), key: address.key.clone(), order };
    let by = (&*address.principal, address.key.as_ref());
    let view = |view| Response::View(Box::new(view));
    let done = |()| Response::Accepted(Accepted::Done);
    Ok(match operation {
        Operation::Submit(order) => {
            or_refused(host.call(&key()?, founding.as_ref(), call(order)).await?, Response::Accepted)
        }
        Operation::Run(order) => or_refused(host.run(&key()?, founding.as_ref(), call(order)).await?, view),
        Operation::Ask(order) => or_refused(host.ask(&key()?, founding.as_ref(), call(order)).await?, Response::Answer),
        Operation::Outcome(run) => view(host.outcome(&key()?, run).await?),
        Operation::AskStatus(ask) => or_refused(host.look(&key()?, |state| state.answer(ask)).await?, Response::Answer),
        Operation::Wait { members, mode, timeout_ms } => {
            or_refused(host.wait(&key()?, &members, mode, timeout_ms.map(Duration::from)).await?, Response::Waited)
        }
        Operation::View => view(host.look(&key()?, |state| state.view(address.team.clone())).await?),
        Operation::Origin => Response::Origin(host.look(&key()?, |state| state.definitions().origin.clone()).await?),
        Operation::IsServed => Response::IsServed(host.is_served(&key()?).await?),
        Operation::Cursor => match host.store().read(key()?.log()).await?.head() {
            head if head.len == 0 => return Err(Error::UnknownTeam(address.team.clone())),
            head => Response::Cursor(Cursor { epoch: head.epoch, offset: head.len }),
        },
        Operation::Events { after, follow } => Response::Page(host.events(&key()?, after, follow).await?),
        Operation::Log(member) => Response::Page(host.member_log(&key()?, &member).await?),
        Operation::Fork { to, at } => done(Box::pin(host.fork(&key()?, &sibling(&to)?, at, by)).await?),
        Operation::Import { items, overwrite } => done(Box::pin(host.import(&key()?, items, overwrite)).await?),
        Operation::Prune(prune) => Response::Pruned(Box::pin(host.prune(sibling("any")?.tenant(), prune)).await?),
        Operation::Delete => done(Box::pin(host.delete(&key()?, by)).await?),
        Operation::List { after, limit } => {
            let tenant = sibling("any")?;
            let after = after.as_deref().map(sibling).transpose()?;
            Response::Teams(
                host.list(Some(tenant.tenant()), after.as_ref(), limit)
                    .await?
                    .into_iter()
                    .map(|(_, team)| team)
                    .collect(),
            )
        }
    })
}

/// Takes what was asked for out of a [`Response`]. Anything else is a refusal, or a holder that does not speak as we do.
macro_rules! extract {
    ($response:expr, $pattern:pat => $value:expr) => {
        match $response {
            $pattern => Ok::<_, $crate::Error>(Ok($value)),
            $crate::api::Response::Refused(refusal) => Ok(Err(refusal)),
            _ => {
                Err($crate::Error::Invalid("the process that holds the store gave an answer of the wrong kind".into()))
            }
        }
    };
}
pub(crate) use extract;
