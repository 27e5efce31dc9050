//! A member's actor. It holds the conversation, owns the model call, and tells the team when a child's actor dies.

use std::{panic::AssertUnwindSafe, sync::Arc};

use futures_util::FutureExt;
use ractor::{Actor, ActorProcessingErr, ActorRef, SupervisionEvent};
use tokio_util::task::AbortOnDropHandle;
use tracing::{Instrument, Span};
use troupe_rules::{Command, Event, MemberId, Offset, Purpose};
use troupe_store::{Reader, StoreError};

use crate::{
    AnyModel, Context, Kit, Request,
    cell::{Cell, Input},
    log::Heard,
    model::Speaker,
    turn::Attempt,
};

pub(crate) struct MemberActor;

/// The team sends the next of these only once the last one's attempt is over, so they never pile up.
pub(crate) enum Wake {
    Turn(Box<Turn>),
    DropTurn,
}

pub(crate) struct Turn {
    pub(crate) attempt: Offset,
    pub(crate) news: News,
    /// With the first turn of this actor, and when the model changes.
    pub(crate) speaker: Option<Speaker>,
    pub(crate) kit: Arc<Kit>,
    pub(crate) model: AnyModel,
    pub(crate) purpose: Purpose,
    pub(crate) context_tokens: Option<u64>,
    pub(crate) max_output_tokens: u64,
    pub(crate) context: Option<Box<Context>>,
    pub(crate) span: Span,
}

/// What the actor has not yet seen of its member's log.
pub(crate) enum News {
    Events(Vec<(Offset, Event)>),
    /// All of it, up to this record.
    Log(Reader, u64),
}

pub(crate) struct Member {
    cell: Arc<Cell>,
    epoch: u32,
    id: MemberId,
    heard: Heard,
    speaker: Option<Arc<Speaker>>,
    call: Option<AbortOnDropHandle<()>>,
}

impl Actor for MemberActor {
    type Msg = Wake;
    type State = Member;
    type Arguments = (Arc<Cell>, u32, MemberId);

    async fn pre_start(
        &self,
        _: ActorRef<Wake>,
        (cell, epoch, id): Self::Arguments,
    ) -> Result<Member, ActorProcessingErr> {
        Ok(Member { cell, epoch, id, heard: Heard::default(), speaker: None, call: None })
    }

    async fn handle(&self, myself: ActorRef<Wake>, wake: Wake, member: &mut Member) -> Result<(), ActorProcessingErr> {
        member.call = None;
        let Wake::Turn(mut turn) = wake else { return Ok(()) };
        let summaries = member.heard.conversation.summaries();
        match &turn.news {
            News::Events(events) => events.iter().for_each(|(at, event)| member.heard.apply(*at, event)),
            News::Log(reader, last) => {
                if let Err(error) = Box::pin(member.catch_up(reader, *last)).await {
                    member.cell.push(Input::Fail(error.into()));
                    return Ok(());
                }
            }
        }
        let renewed = || {
            member
                .speaker
                .as_ref()
                .filter(|_| member.heard.conversation.summaries() != summaries)
                .map(|it| it.renewed())
        };
        if let Some(speaker) = turn.speaker.take().or_else(renewed) {
            member.speaker = Some(Arc::new(speaker));
        }
        member.begin(*turn, myself);
        Ok(())
    }

    /// Not `async`, so that the event takes no room in every actor's future.
    fn handle_supervisor_evt(
        &self,
        _: ActorRef<Wake>,
        event: SupervisionEvent,
        member: &mut Member,
    ) -> impl Future<Output = Result<(), ActorProcessingErr>> + Send {
        report_death(&member.cell, event);
        std::future::ready(Ok(()))
    }

    /// The state travels on to the supervisor, which may be slow to drop it.
    async fn post_stop(&self, _: ActorRef<Wake>, member: &mut Member) -> Result<(), ActorProcessingErr> {
        member.unload();
        Ok(())
    }
}

/// Tells the team of a child that was killed or panicked. The team restarts it once the crash is on record.
pub(crate) fn report_death(cell: &Arc<Cell>, event: SupervisionEvent) {
    if let SupervisionEvent::ActorTerminated(child, _, Some(_)) | SupervisionEvent::ActorFailed(child, _) = event {
        cell.push(Input::Died(child.get_id()));
    }
}

/// An actor that is killed with its supervisor gets no `post_stop`.
impl Drop for Member {
    fn drop(&mut self) {
        self.unload();
    }
}

impl Member {
    async fn catch_up(&mut self, reader: &Reader, last: u64) -> Result<(), StoreError> {
        let Cell { key, shared, .. } = &*self.cell;
        let _permit = shared.catching_up.acquire(key).await;
        self.heard = shared.recent.take_conversation(reader, self.id);
        self.heard.catch_up(reader, last).await
    }

    fn unload(&mut self) {
        self.call = None;
        let Cell { key, shared, .. } = &*self.cell;
        shared.recent.keep_conversation(key.log(), self.epoch, self.id, std::mem::take(&mut self.heard));
    }

    fn begin(&mut self, turn: Turn, myself: ActorRef<Wake>) {
        let Turn { attempt: duty, kit, model, purpose, context_tokens, max_output_tokens, context, span, .. } = turn;
        let (mut speaker, mut messages) =
            (self.speaker.clone().unwrap_or_default(), self.heard.conversation.messages().clone());
        let mut summary = None;
        if purpose == Purpose::Summary {
            let instructions = speaker.instructions.len() + speaker.introduction.len();
            let (ask, blank) = self.heard.conversation.summary_request(
                context_tokens.unwrap_or(u64::MAX),
                max_output_tokens,
                instructions,
            );
            speaker = Arc::new(Speaker { tools: Arc::default(), ..speaker.renewed() });
            (messages, summary) = (Arc::new(vec![ask]), Some(Box::new(blank)));
        }
        // Text that a guardrail has yet to see is shown to nobody.
        let deltas = (purpose == Purpose::Work && context.is_none()).then(|| (self.cell.clone(), duty));
        let request = Request { speaker, messages, max_output_tokens, purpose, deltas };
        let attempt = Attempt { cell: self.cell.clone(), duty, kit, model, request, context, summary };
        let (cell, member) = (self.cell.clone(), self.id);
        let call = AssertUnwindSafe(attempt.run()).catch_unwind().map(move |done| match done {
            Ok((outcome, rulings)) => cell.push(Input::Command(Command::Done { member, duty, rulings, outcome })),
            // A model that panics is a crash of its member, and is bounded as one.
            Err(_) => myself.kill(),
        });
        self.call = Some(AbortOnDropHandle::new(tokio::spawn(call.instrument(span))));
    }
}
