//! Applying the events of tool calls, chores, approvals, asks and waits.

use std::collections::BTreeMap;

use super::{Approving, Ask, Broken, Doing, Open, Plan, State, Wait};
use crate::{CallEnding, CallId, Event, MemberId, Record, Text, message::FRAME_BYTES};

impl State {
    pub(super) fn apply_call(&mut self, record: &Record) -> Result<(), Broken> {
        let id = record.member;
        match &record.event {
            Event::ChoreStarted { chore } => self.begin_duty(id, record.offset, Doing::Chore(*chore))?,
            Event::CallDropped {} => self.end_call_duty(id)?,
            Event::CallScreened { arguments, .. } => {
                self.end_call_duty(id)?;
                let gate = &mut self.work_mut(id)?.gate;
                (gate.screened, gate.arguments) = (true, arguments.clone());
            }
            Event::SetUp { tools, note } => {
                self.end_call_duty(id)?;
                self.work_mut(id)?.tries.failures = 0;
                let member = self.member_mut(id);
                (member.found_tools, member.note, member.size.briefed) = (Some(tools.clone()), note.clone(), false);
            }
            Event::SetUpFailed { retry_at, .. } => {
                self.end_call_duty(id)?;
                let tries = &mut self.work_mut(id)?.tries;
                (tries.failures, tries.retry_at) = (tries.failures + 1, Some(*retry_at));
            }
            Event::HandedOver { note } => {
                self.end_call_duty(id)?;
                self.work_mut(id)?.handed_over = true;
                self.member_mut(id).note = note.clone();
            }
            Event::ApprovalAsked { id: approval, call, arguments, .. } => {
                self.expect_next(id, *call)?;
                self.work_mut(id)?.gate.approving =
                    Approving::Asked { id: approval.clone(), arguments: arguments.clone() };
                self.approvals.insert(approval.clone(), (id, false));
                self.parked.insert(id);
            }
            Event::ApprovalDecided { id: approval, approved, .. } => {
                self.work_mut(id)?.gate.approving = if *approved { Approving::Granted } else { Approving::NotAsked };
                self.approvals.insert(approval.clone(), (id, true));
                self.parked.remove(&id);
            }
            Event::ToolStarted { call, tool } => {
                self.expect_next(id, *call)?;
                self.begin_duty(id, record.offset, Doing::Tool)?;
                self.member_mut(id).doubted.retain(|doubted| doubted != tool);
            }
            Event::ToolEnded { call, tool, ending, result } => {
                self.end_call(id, *call)?;
                let kept = self.bytes_once_cut(id, result);
                let (member, bytes) = (self.member_mut(id), kept + FRAME_BYTES as u64);
                member.size.cut_away += result.len() as u64 - kept;
                (member.size.added, member.size.results) = (member.size.added + bytes, member.size.results + bytes);
                match ending {
                    CallEnding::Interrupted => member.doubted.push(tool.clone()),
                    _ => member.crashes = 0,
                }
            }
            Event::AskOpened { ask, by, deadline } => {
                let by = by.as_ref().map(|(name, call)| Ok((self.id_of(name)?, *call))).transpose()?;
                if let Some((asker, call)) = by {
                    self.open_call(asker, call, |_| Open::Ask(*ask))?;
                }
                self.asks.push(Ask {
                    by,
                    to: id,
                    opened: record.offset,
                    deadline: *deadline,
                    ending: None,
                    answer: None,
                });
                if ask.0 as usize != self.asks.len() {
                    return Err(Broken("its ask is out of order"));
                }
                self.begin_work(id).asked.push(*ask);
            }
            Event::AskClosed { ask, ending, answer } => {
                self.work_mut(id)?.asked.retain(|open| open != ask);
                let ask = self.asks.get_mut((ask.0 as usize).wrapping_sub(1)).ok_or(Broken("its ask is unknown"))?;
                (ask.ending, ask.answer) = (Some(*ending), answer.clone());
            }
            Event::WaitOpened { call, members, need, deadline } => {
                let members = members.iter().map(|name| self.id_of(name)).collect::<Result<Vec<_>, _>>()?;
                let mut finished = BTreeMap::new();
                for &target in &members {
                    let member = self.member_mut(target);
                    if member.busy {
                        member.waiters.push((id, *call));
                    } else {
                        finished.insert(target, member.last_report());
                    }
                }
                self.open_call(id, *call, |tool| {
                    Open::Wait(Wait { tool, members, finished, need: *need, deadline: *deadline })
                })?;
            }
            Event::Planned { call, tasks } => {
                self.open_call(id, *call, |_| {
                    Open::Plan(Plan { tasks: tasks.clone(), workers: Vec::new(), failed: None })
                })?;
                self.work_mut(id)?.planned = true;
            }
            _ => {}
        }
        Ok(())
    }

    /// The name of the tool of the member's next call, which must be `call`.
    fn expect_next(&mut self, id: MemberId, call: CallId) -> Result<&Text, Broken> {
        let next = self.work_mut(id)?.call().filter(|next| next.id == call);
        next.map(|next| &next.tool).ok_or(Broken("its call is not the member's next"))
    }

    fn pass_call(&mut self, id: MemberId) -> Result<(), Broken> {
        let work = self.work_mut(id)?;
        work.next_call += 1;
        if work.call().is_none() {
            work.reply = None;
        }
        let was_parked = work.is_parked();
        work.gate = Default::default();
        if was_parked {
            self.parked.remove(&id);
        }
        Ok(())
    }

    fn open_call(&mut self, id: MemberId, call: CallId, open: impl FnOnce(Text) -> Open) -> Result<(), Broken> {
        let open = open(self.expect_next(id, call)?.clone());
        self.work_mut(id)?.open.insert(call, open);
        self.pass_call(id)
    }

    fn end_call(&mut self, id: MemberId, call: CallId) -> Result<(), Broken> {
        match self.work_mut(id)?.open.remove(&call) {
            Some(Open::Wait(wait)) => {
                for target in wait.members.iter().filter(|target| !wait.finished.contains_key(target)) {
                    self.member_mut(*target).waiters.retain(|waiter| *waiter != (id, call));
                }
                Ok(())
            }
            Some(Open::Ask(_) | Open::Plan(_)) => Ok(()),
            None => {
                self.expect_next(id, call)?;
                if self[id].doing().is_some() {
                    self.end_call_duty(id)?;
                }
                self.pass_call(id)
            }
        }
    }

    fn end_call_duty(&mut self, id: MemberId) -> Result<(), Broken> {
        match self.end_duty(id)? {
            Doing::Turn(_) => Err(Broken("its member is in a turn")),
            Doing::Tool | Doing::Chore(_) => Ok(()),
        }
    }
}
