//! Applying a record: the one way that state changes, live and in recovery. This file has a member's life and mail.

use std::sync::Arc;

use super::{Mail, Member, Open, State, Work};
use crate::{Event, MailKind, MemberId, OPERATOR, Offset, Record, ReportStatus, Role, Text, envelope};

/// A record that can't follow those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Broken(pub(crate) &'static str);

/// Is told of each member that may now have something to do.
pub(crate) type Wake<'a> = &'a mut dyn FnMut(MemberId);

impl State {
    /// Takes in the next record. After an error the state must be dropped.
    pub fn apply(&mut self, record: &Record) -> Result<(), Broken> {
        self.apply_waking(record, &mut |_| {})
    }

    pub(crate) fn apply_waking(&mut self, record: &Record, wake: Wake<'_>) -> Result<(), Broken> {
        let Record { offset, at, member: id, ref event, .. } = *record;
        let known = match event {
            Event::TeamCreated { .. } | Event::Defined { .. } => id == MemberId::LEAD,
            Event::MemberStarted { .. } => id.index() == self.members.len(),
            _ => id.index() < self.members.len(),
        };
        if !known || offset.0 != self.len {
            return Err(Broken("it is out of place"));
        }
        if !matches!(event, Event::Recovered {} | Event::TeamCreated { .. }) {
            self.clock = self.clock_at(at);
        }
        (self.at, self.len) = (at, self.len + 1);

        match event {
            Event::MemberStarted { name, agent, parent, role, label } => {
                let parent = parent.as_ref().map(|name| self.id_of(name)).transpose()?;
                let (name, agent, role, label) = (name.clone(), agent.clone(), role.clone(), label.clone());
                self.add_member(id, Member { name, agent, parent, role, label, ..Member::default() })?;
            }
            Event::MemberCrashed {} => {
                let member = self.member_mut(id);
                (member.crashes, member.restarts) = (member.crashes + 1, member.restarts + 1);
            }
            Event::MemberClosing {} => self.member_mut(id).closing = true,
            Event::MemberFinished { reported } => {
                if *reported {
                    self.file_report(id, offset, ReportStatus::Completed, None);
                }
                self.drop_work(id)?;
            }
            Event::MemberEnded { status, error } => {
                if *status != ReportStatus::Closed || self[id].report.is_none() {
                    self.file_report(id, offset, *status, error.clone());
                }
                self.member_mut(id).ended = Some(*status);
                self.drop_work(id)?;
            }
            Event::MailQueued { from, kind, text, ask, report } => {
                let urgent = *kind == MailKind::Ask || (*kind == MailKind::Message && **from == *OPERATOR);
                let whole = matches!(kind, MailKind::Prompt | MailKind::Task);
                let bytes = if whole { text.len() as u64 } else { self.bytes_once_cut(id, text) };
                let (cut_away, bytes) = (text.len() as u64 - bytes, bytes + envelope::added_bytes(text));
                self.add_mail(
                    id,
                    Mail { id: offset, kind: *kind, bytes, cut_away, urgent, ask: *ask, report: report.map(|r| r.0) },
                );
            }
            Event::MailWithdrawn { mail, .. } => {
                let work = self.work_mut(id)?;
                let kept = work.take_mail().into_iter().filter(|each| mail.binary_search(&each.id).is_err());
                kept.for_each(|each| work.add_mail(each));
            }
            Event::MonitorAdded { target } => {
                let target = self.id_of(target)?;
                self.member_mut(target).monitors.push(id);
            }
            _ => {
                // Each of these takes its own events and passes over the others.
                self.apply_turn(record)?;
                self.apply_call(record)?;
                self.apply_team(record, wake)?;
            }
        }
        if self.exists() {
            self.refresh(id, wake);
        }
        Ok(())
    }

    pub(super) fn member_mut(&mut self, id: MemberId) -> &mut Member {
        &mut self.members[id.index()]
    }

    pub(super) fn work_mut(&mut self, id: MemberId) -> Result<&mut Work, Broken> {
        self.member_mut(id).work.as_deref_mut().ok_or(Broken("its member has no work"))
    }

    pub(super) fn id_of(&self, name: &Text) -> Result<MemberId, Broken> {
        self.names.get(name).copied().ok_or(Broken("it names an unknown member"))
    }

    fn add_member(&mut self, id: MemberId, mut member: Member) -> Result<(), Broken> {
        if self.names.insert(member.name.clone(), id).is_some() || member.parent.is_some() != self.exists() {
            return Err(Broken("it starts a member twice"));
        }
        member.agent_index = self.definitions.position(&member.agent).map(|index| index as u32);
        if let Some(parent) = member.parent {
            member.depth = self[parent].depth + 1;
            self.member_mut(parent).children.push(id);
            if !member.role.is_sub_agent() {
                *self.counts.entry(member.agent.clone()).or_default() += 1;
                self.count_start(parent);
            }
            if let (Role::Worker, Some(plan)) = (&member.role, self.plan_mut(parent)) {
                plan.workers.push(id);
            }
        }
        self.members.push(Box::new(member));
        Ok(())
    }

    fn count_start(&mut self, parent: MemberId) {
        self.run.started += 1;
        let mut next = Some(parent);
        while let Some(id) = next {
            self.member_mut(id).started_below = (self.ended_runs.len(), self.started_below(id) + 1);
            next = self[id].parent;
        }
    }

    /// How many members this run has started under `id`.
    pub(crate) fn started_below(&self, id: MemberId) -> u32 {
        let (run, count) = self[id].started_below;
        if run == self.ended_runs.len() { count } else { 0 }
    }

    fn plan_mut(&mut self, id: MemberId) -> Option<&mut super::Plan> {
        let open = &mut self.member_mut(id).work.as_mut()?.open;
        open.values_mut().find_map(|open| if let Open::Plan(plan) = open { Some(plan) } else { None })
    }

    fn file_report(&mut self, id: MemberId, offset: Offset, status: ReportStatus, error: Option<crate::Failure>) {
        let member = self.member_mut(id);
        member.report = Some((offset, Arc::new(member.new_report(status, error))));
        member.monitors.clear();
        // The report's mail comes in a later record. The parent must not look finished to its waiters in between.
        if let Some(parent) = self[id].parent.filter(|parent| self[id].busy && self[*parent].ended.is_none()) {
            self.begin_work(parent);
        }
        let member = &self[id];
        if let (Role::Worker, Some(parent), true) = (&member.role, member.parent, status != ReportStatus::Completed)
            && let Some(plan) = self.plan_mut(parent).filter(|plan| plan.workers.binary_search(&id).is_ok())
        {
            plan.failed.get_or_insert(id);
        }
    }

    fn add_mail(&mut self, id: MemberId, mail: Mail) {
        self.begin_work(id).add_mail(mail);
    }

    pub(super) fn begin_work(&mut self, id: MemberId) -> &mut Work {
        self.active += u32::from(self[id].work.is_none() && id != MemberId::LEAD);
        self.member_mut(id).work.get_or_insert_default()
    }

    fn drop_work(&mut self, id: MemberId) -> Result<(), Broken> {
        let Some(work) = self.member_mut(id).work.take() else { return Ok(()) };
        self.active -= u32::from(id != MemberId::LEAD);
        let settled = work.doing.is_none() && work.open.is_empty() && work.asked.is_empty() && !work.is_parked();
        if settled { Ok(()) } else { Err(Broken("it ends work that has open calls")) }
    }

    /// Carries a change in whether a member is busy to its clock, its waiters and its ancestors.
    fn refresh(&mut self, mut id: MemberId, wake: Wake<'_>) {
        loop {
            wake(id);
            let clock = self.clock;
            let member = self.member_mut(id);
            let busy = member.work.is_some() || !member.busy_children.is_empty();
            member.account.run_clock(busy && !member.work.as_ref().is_some_and(|work| work.is_parked()), clock);
            if std::mem::replace(&mut member.busy, busy) == busy {
                return;
            }
            for (waiter, call) in std::mem::take(&mut member.waiters) {
                let report = self[id].last_report();
                if let Some(Open::Wait(wait)) = self.work_mut(waiter).ok().and_then(|work| work.open.get_mut(&call)) {
                    wait.finished.insert(id, report);
                    wake(waiter);
                }
            }
            let Some(parent) = self[id].parent else { return };
            let siblings = &mut self.member_mut(parent).busy_children;
            let _ = if busy { siblings.insert(id) } else { siblings.remove(&id) };
            id = parent;
        }
    }
}

impl Work {
    fn add_mail(&mut self, mail: Mail) {
        self.mail_bytes += mail.bytes;
        self.refusable += u32::from(mail.is_refusable());
        self.urgent += u32::from(mail.urgent);
        self.mailbox.push(mail);
    }

    /// Counts waiting mail at its whole size.
    pub(super) fn uncut_mail(&mut self) {
        for mail in self.take_mail() {
            self.add_mail(Mail { bytes: mail.bytes + mail.cut_away, cut_away: 0, ..mail });
        }
    }

    pub(super) fn take_mail(&mut self) -> Vec<Mail> {
        (self.mail_bytes, self.refusable, self.urgent) = (0, 0, 0);
        std::mem::take(&mut self.mailbox)
    }
}
