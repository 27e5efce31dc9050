//! What should be running. It is read from state alone, so replay causes no effect and a crash loses none.

use super::{Doing, State};
use crate::{CallId, Chore, MemberId, ModelInfo, Offset, Purpose, Text, conversation};

/// About how many bytes of ordinary text and code make a token, erring low.
pub(crate) const BYTES_PER_TOKEN: u64 = 3;

/// The one thing that the runtime should be doing for a member.
#[derive(Clone, Debug, PartialEq)]
pub struct Duty {
    /// Names it. An outcome under any other name is late, and is dropped.
    pub id: Offset,
    /// What it is.
    pub kind: DutyKind,
}

/// The kinds of duty.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs, reason = "each variant's text covers its fields")]
pub enum DutyKind {
    /// Call the model at place `fallback` in the chain of the agent's model number `model`.
    Turn { purpose: Purpose, model: usize, fallback: usize, context_tokens: Option<u64>, max_output_tokens: u64 },
    /// Run a tool.
    Tool { call: CallId, tool: Text, arguments: Text },
    /// Show a call to the guardrails.
    Screen { call: CallId, tool: Text, arguments: Text },
    /// Set the member up.
    SetUp,
    /// Prepare its report.
    HandOver,
}

impl DutyKind {
    /// The tool call that it is about, if any.
    pub fn call(&self) -> Option<CallId> {
        if let Self::Tool { call, .. } | Self::Screen { call, .. } = self { Some(*call) } else { None }
    }
}

impl State {
    /// The name of a member's duty, which is cheaper to get than the duty.
    pub fn duty_id(&self, id: MemberId) -> Option<Offset> {
        self[id].doing().map(|(duty, _)| duty)
    }

    /// What should be running for a member.
    pub fn duty(&self, id: MemberId) -> Option<Duty> {
        let work = self[id].work.as_ref()?;
        let (duty, doing) = work.doing?;
        let call = || Some((work.call()?.id, work.call()?.tool.clone(), work.arguments()?.clone()));
        let kind = match doing {
            Doing::Turn(attempt) => DutyKind::Turn {
                purpose: attempt.purpose,
                model: self.model_index(id),
                fallback: self.fallback_of(id),
                context_tokens: attempt.context_tokens,
                max_output_tokens: attempt.reserved.output_tokens,
            },
            Doing::Tool => call().map(|(call, tool, arguments)| DutyKind::Tool { call, tool, arguments })?,
            Doing::Chore(Chore::Screen) => {
                call().map(|(call, tool, arguments)| DutyKind::Screen { call, tool, arguments })?
            }
            Doing::Chore(Chore::SetUp) => DutyKind::SetUp,
            Doing::Chore(Chore::HandOver) => DutyKind::HandOver,
        };
        Some(Duty { id: duty, kind })
    }

    /// The window of a member's model, as far as it is known.
    pub fn context_tokens(&self, id: MemberId) -> Option<u64> {
        self.window_for(id, self.model_of(id)?)
    }

    /// The window that a member would have with `model`.
    pub(super) fn window_for(&self, id: MemberId, model: &ModelInfo) -> Option<u64> {
        [self.window_of(model), self[id].size.window].into_iter().flatten().min()
    }

    pub(crate) fn window_of(&self, model: &ModelInfo) -> Option<u64> {
        self.windows.get(&model.name).copied().or(model.context_tokens)
    }

    /// The place in its chain of the model that a member uses now. An edit may have shortened the chain.
    pub(crate) fn fallback_of(&self, id: MemberId) -> usize {
        let place = self[id].work.as_ref().map_or(0, |work| work.tries.fallback as usize);
        if place < self.models_of(id).len() { place } else { 0 }
    }

    pub(crate) fn model_of(&self, id: MemberId) -> Option<&ModelInfo> {
        self.models_of(id).get(self.fallback_of(id))
    }

    /// The last reported input of a member, and the bytes that its next request adds to that.
    pub(crate) fn request_size(&self, id: MemberId) -> (u64, u64) {
        let member = &self[id];
        let mail = member.work.as_ref().map_or(0, |work| work.mail_bytes);
        let briefing = if member.size.briefed { 0 } else { self.briefing_bytes(id) };
        (member.size.tokens, member.size.added + mail + briefing)
    }

    /// The most bytes in a member's instructions and tools.
    pub(crate) fn briefing_bytes(&self, id: MemberId) -> u64 {
        let chosen =
            self[id].role.choice().and_then(|choice| choice.instructions.as_ref()).map_or(0, |text| text.len());
        let found: usize = self[id].found_tools().iter().map(|tool| tool.spec.bytes()).sum();
        self.agent_of(id).map_or(0, |agent| agent.briefing_bytes) + (chosen + found) as u64
    }

    /// About how many tokens a member's next request has.
    pub(crate) fn likely_input(&self, id: MemberId) -> u64 {
        let (tokens, bytes) = self.request_size(id);
        let cut = self[id].size.results.saturating_sub(conversation::shared_bytes(self.context_tokens(id)) as u64);
        tokens.saturating_add(bytes.saturating_sub(cut).div_ceil(BYTES_PER_TOKEN))
    }
}
