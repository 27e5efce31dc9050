//! The task board: atomic claims, blockers, and posts whose mentions become mail.

use serde::Deserialize;
use serde_json::{Value, json};

use super::{Step, call::status, operator::Caller};
use crate::{
    Code, Event, MailKind, MemberId, Refusal, TaskStatus, Text, ToolCall,
    json::to_text,
    refusal::{sendable, some_of, within},
    size,
    state::Task,
};

/// A task's id as a model may write it: `3` or `"3"`.
#[derive(Deserialize)]
#[serde(transparent)]
struct Id(Value);

impl Step<'_> {
    fn find_task(&self, Id(written): &Id) -> Result<(u32, &Task), Refusal> {
        let written = written.as_str().map_or_else(|| written.to_string(), str::to_owned);
        written.parse().ok().and_then(|id| Some((id, self.task(id)?))).ok_or_else(|| {
            Code::UnknownTask.because(format!(
                "there is no task `{written:.80}`; the board has {} tasks, numbered from 1",
                self.tasks.len()
            ))
        })
    }

    pub(super) fn create_task(&mut self, member: MemberId, call: &ToolCall) -> Result<Text, Refusal> {
        #[derive(Deserialize)]
        struct Request {
            subject: Text,
            description: Option<Text>,
            blocked_by: Option<Vec<Id>>,
        }
        let Request { subject, description, blocked_by } = self.parse(member, call)?;
        let description = description.unwrap_or_default();
        sendable("the subject", &subject)?;
        within("the subject", &subject, size::KEY_BYTES)?;
        within("the description", &description, size::TEXT_BYTES)?;
        // A blocker must already exist, so blockers never form a cycle.
        let blocked_by =
            blocked_by.iter().flatten().map(|id| Ok(self.find_task(id)?.0)).collect::<Result<_, Refusal>>()?;
        let id = self.tasks.len() as u32 + 1;
        self.emit(member, Event::TaskCreated { id, subject, description, blocked_by });
        Ok(status("created", "id", id))
    }

    pub(super) fn claim_task(&mut self, member: MemberId, call: &ToolCall) -> Result<Text, Refusal> {
        #[derive(Deserialize)]
        struct Request {
            id: Id,
        }
        self.claim(member, &self.parse::<Request>(member, call)?.id)
    }

    fn claim(&mut self, member: MemberId, id: &Id) -> Result<Text, Refusal> {
        let (id, task) = self.find_task(id)?;
        if (task.status, task.owner) != (TaskStatus::Claimed, Some(member)) {
            if task.status != TaskStatus::Open {
                let by = task.owner.map(|owner| format!(" by {}", self[owner].name)).unwrap_or_default();
                return Code::AlreadyClaimed.refuse(format!(
                    "task {id} is {}{by}; choose an open one, or have it set to open again",
                    task.status
                ));
            }
            let mut blockers = task
                .blocked_by
                .iter()
                .filter(|id| self.task(**id).is_some_and(|task| task.status != TaskStatus::Done))
                .peekable();
            if blockers.peek().is_some() {
                return Code::TaskBlocked
                    .refuse(format!("task {id} waits for tasks {}", some_of(blockers.map(u32::to_string))));
            }
            self.emit(member, Event::TaskUpdated { id, status: TaskStatus::Claimed });
        }
        Ok(status("claimed", "task", self.show_task(id)))
    }

    pub(super) fn update_task(&mut self, member: MemberId, call: &ToolCall) -> Result<Text, Refusal> {
        #[derive(Deserialize)]
        struct Request {
            id: Id,
            status: TaskStatus,
        }
        let request: Request = self.parse(member, call)?;
        if request.status == TaskStatus::Claimed {
            return self.claim(member, &request.id);
        }
        let (id, task) = self.find_task(&request.id)?;
        if task.owner != Some(member) && task.creator != member && member != MemberId::LEAD {
            return Code::Forbidden
                .refuse(format!("only its holder, its creator or the lead may update task {id}; claim it first"));
        }
        self.emit(member, Event::TaskUpdated { id, status: request.status });
        Ok(status("updated", "id", id))
    }

    pub(super) fn list_tasks(&self) -> Text {
        let tasks: Vec<_> = (1..=self.tasks.len() as u32).map(|id| self.show_task(id)).collect();
        let posts: Vec<_> =
            self.posts.iter().map(|(from, text)| json!({ "from": self[*from].name, "text": text })).collect();
        to_text(&json!({ "status": "listed", "tasks": tasks, "posts": posts }))
    }

    fn show_task(&self, id: u32) -> Value {
        self.task(id).map_or(Value::Null, |Task { subject, description, blocked_by, status, owner, .. }| {
            let owner = owner.map(|owner| &self[owner].name);
            json!({ "id": id, "subject": subject, "description": description, "status": status, "owner": owner, "blocked_by": blocked_by })
        })
    }

    pub(super) fn post_to_board(&mut self, member: MemberId, call: &ToolCall) -> Result<Text, Refusal> {
        #[derive(Deserialize)]
        struct Request {
            text: Text,
        }
        let Request { text } = self.parse(member, call)?;
        sendable("the text", &text)?;
        self.emit(member, Event::Posted { text: text.clone() });
        let (mut mentioned, mut undelivered) = (Vec::new(), Vec::new());
        for name in mentions(&text) {
            match self.check_mail(Caller::Member(member), name, &text) {
                Ok(to) => {
                    self.post(to, self[member].name.clone(), MailKind::Mention, text.clone());
                    mentioned.push(name);
                }
                Err(refusal) => undelivered.push(json!({ "name": name, "code": refusal.code })),
            }
        }
        Ok(to_text(&json!({ "status": "posted", "mentioned": mentioned, "undelivered": undelivered })))
    }

    pub(super) fn release_tasks(&mut self, member: MemberId) {
        let held =
            (1..).zip(&self.tasks).filter(|(_, task)| (task.status, task.owner) == (TaskStatus::Claimed, Some(member)));
        for id in held.map(|(id, _)| id).collect::<Vec<_>>() {
            self.emit(member, Event::TaskUpdated { id, status: TaskStatus::Open });
        }
    }
}

/// Each `@name` in `text`, once. The `@` of an email address follows a letter, and is no mention.
fn mentions(text: &str) -> Vec<&str> {
    let in_name = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
    let mut seen = foldhash::HashSet::default();
    let starts = text.match_indices('@').filter(|(at, _)| !text[..*at].ends_with(in_name));
    let names = starts.filter_map(|(at, _)| text[at + 1..].split(|c| !in_name(c)).next());
    names.filter(|name| size::is_name(name, size::NAME_BYTES) && seen.insert(*name)).collect()
}
