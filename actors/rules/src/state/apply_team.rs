//! Applying the events of the whole team: its definitions, runs, keys and board.

use super::{Approving, Broken, Run, State, Task, apply::Wake};
use crate::{Event, MemberId, Message, Record, RunId, RunStatus, TaskStatus};

/// How many posts the board shows.
const POSTS_SHOWN: usize = 20;

impl State {
    pub(super) fn apply_team(&mut self, record: &Record, wake: Wake<'_>) -> Result<(), Broken> {
        match &record.event {
            Event::TeamCreated { uid } => {
                self.uid = uid.clone();
                self.forget_the_original(wake);
            }
            Event::Defined { definitions } => {
                self.definitions = definitions.clone();
                for (id, member) in (0..).zip(&mut self.members) {
                    member.agent_index = definitions.position(&member.agent).map(|index| index as u32);
                    (member.size.briefed, member.size.window) = (false, None);
                    member.size.added += std::mem::take(&mut member.size.cut_away);
                    member.work.iter_mut().for_each(|work| work.uncut_mail());
                    wake(MemberId(id));
                }
                self.windows.clear();
            }
            Event::HistoryAdded { messages } => {
                let size = &mut self.member_mut(record.member).size;
                size.added += messages.iter().map(Message::bytes).sum::<usize>() as u64;
                size.compactable = true;
            }
            Event::OperatorCalled { principal, key: Some((key, digest)), accepted, .. } => {
                self.keys.insert((principal.clone(), key.clone()), (*digest, accepted.clone()));
            }
            Event::PromptQueued { prompt, principal } => self.prompts.push_back((*prompt.clone(), principal.clone())),
            Event::RunStarted { principal, data, budget } => {
                self.prompts.pop_front();
                let (id, principal, data) = (RunId(self.run.id.0 + 1), principal.clone(), data.clone());
                self.run = Run { id, status: RunStatus::Running, principal, data, budget: **budget, ..Run::default() };
                self.run.account.run_clock(true, self.clock);
            }
            Event::RunStopped { status, error } => {
                (self.run.status, self.run.error) = (*status, error.clone());
                // Whoever resumes a failed run has fixed something, so the lead gets all its tries again.
                let lead = self.member_mut(MemberId::LEAD);
                if let (RunStatus::Failed, Some(work)) = (status, &mut lead.work) {
                    (work.tries, work.planned, lead.crashes) = (Default::default(), false, 0);
                }
            }
            Event::RunResumed { budget } => {
                (self.run.status, self.run.error) = (RunStatus::Running, None);
                self.run.budget = budget.or(self.run.budget);
            }
            Event::RunEnded { status, output, usage } => {
                self.ended_runs.push(record.offset);
                if *status == RunStatus::Cancelled {
                    // The lead's next turn is told of it.
                    self.member_mut(MemberId::LEAD).size.added += 2 * crate::envelope::FRAME_BYTES;
                }
                self.run = Run {
                    id: self.run.id,
                    status: *status,
                    output: output.clone(),
                    ended_with: *usage,
                    ended_under: Some(self.run_budget()),
                    ..Run::default()
                };
            }
            Event::TeamClosed {} => self.closed = true,
            Event::TaskCreated { subject, description, blocked_by, .. } => self.tasks.push(Task {
                subject: subject.clone(),
                description: description.clone(),
                blocked_by: blocked_by.clone(),
                status: TaskStatus::Open,
                creator: record.member,
                owner: None,
            }),
            Event::TaskUpdated { id, status } => {
                let task = self.tasks.get_mut((*id as usize).wrapping_sub(1)).ok_or(Broken("its task is unknown"))?;
                task.status = *status;
                match status {
                    TaskStatus::Open => task.owner = None,
                    TaskStatus::Claimed => task.owner = Some(record.member),
                    TaskStatus::Done | TaskStatus::Failed => {}
                }
            }
            Event::Posted { text } => {
                self.posts.push_back((record.member, text.clone()));
                self.posts.drain(..self.posts.len().saturating_sub(POSTS_SHOWN));
            }
            _ => {}
        }
        Ok(())
    }

    /// A fork inherits neither its original's keys nor its approvals.
    fn forget_the_original(&mut self, wake: Wake<'_>) {
        self.keys.clear();
        self.parked.clear();
        for (id, member) in (0..).zip(&mut self.members) {
            if let Some(work) = &mut member.work {
                work.gate.approving = Approving::NotAsked;
                wake(MemberId(id));
            }
        }
    }
}
