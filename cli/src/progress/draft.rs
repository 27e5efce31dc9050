//! The lead's answer as it is written. It is drawn under the tree and goes with it, so only stdout has an answer.

use console::measure_text_width;
use troupe::{Delta, TeamView, Text, event::Offset};

use crate::render::text;

/// More than any screen shows of it.
const KEPT_BYTES: usize = 16 << 10;

#[derive(Default)]
pub(super) struct Draft {
    lead: Option<Text>,
    attempt: Option<Offset>,
    text: String,
}

impl Draft {
    /// Until it has seen a view it does not know whose deltas to keep, so they are left waiting.
    pub(super) fn is_ready(&self) -> bool {
        self.lead.is_some()
    }

    pub(super) fn take(&mut self, delta: Delta) {
        match delta {
            Delta::Text { member, attempt, text } if self.lead.as_ref() == Some(&member) => {
                if self.attempt.replace(attempt) != Some(attempt) {
                    self.text.clear();
                }
                self.text += &text;
                if self.text.len() > 2 * KEPT_BYTES {
                    self.text.drain(..self.text.floor_char_boundary(self.text.len() - KEPT_BYTES));
                }
            }
            Delta::Lagged { .. } if !self.text.is_empty() => self.text.push('…'),
            _ => {}
        }
    }

    /// Drops the text of an attempt that is over.
    pub(super) fn check(&mut self, view: &TeamView) {
        let lead = view.members.first();
        self.lead = lead.map(|lead| lead.name.clone());
        if lead.and_then(|lead| lead.step.as_deref()) != Some("turn") {
            self.text.clear();
        }
    }

    /// Its last rows.
    pub(super) fn rows(&self, columns: usize, most: usize) -> Vec<String> {
        let mut rows = Vec::new();
        for line in text::block(&self.text).replace('\t', "    ").lines() {
            let (mut row, mut used) = (String::new(), 0);
            for c in line.chars() {
                let width = measure_text_width(c.encode_utf8(&mut [0; 4]));
                if used + width > columns {
                    rows.push(std::mem::take(&mut row));
                    used = 0;
                }
                row.push(c);
                used += width;
            }
            rows.push(row);
        }
        rows.split_off(rows.len().saturating_sub(most))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_shows_the_end_of_the_leads_latest_attempt_as_plain_text() {
        let mut draft = Draft { lead: Some("lead".into()), ..Draft::default() };
        for (member, attempt, text) in
            [("lead", 1, "WRONG"), ("lead", 5, "日本語"), ("worker-1", 6, "NO"), ("lead", 5, "\n\x07")]
        {
            draft.take(Delta::Text { member: member.into(), attempt: Offset(attempt), text: text.into() });
        }
        assert_eq!(draft.rows(80, 9), ["日本語", "\\u0007"]);
        assert_eq!(draft.rows(5, 3), ["語", "\\u000", "7"]);
    }
}
