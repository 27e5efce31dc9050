//! The tree, drawn over itself.

use std::time::{Duration, Instant};

use console::{Term, measure_text_width, truncate_str};
use troupe::TeamView;

use super::draft::Draft;
use crate::render::{outcome, tree};

pub(super) struct Live {
    pub(super) draft: Draft,
    terminal: Term,
    began: Instant,
    /// What is on the screen, and the view that it shows.
    drawn: Vec<String>,
    view: Option<TeamView>,
}

impl Live {
    pub(super) fn new(terminal: Term) -> Self {
        Self { draft: Draft::default(), terminal, began: Instant::now(), drawn: Vec::new(), view: None }
    }

    /// What turns the screen into the tree of a run that goes on.
    pub(super) fn frame(&mut self, view: TeamView) -> String {
        let elapsed = humantime::format_duration(Duration::from_secs(self.began.elapsed().as_secs()));
        let footer = footer(&view, &elapsed.to_string(), self.terminal.size().1.into());
        self.draft.check(&view);
        self.view = Some(view);
        self.draw(&footer)
    }

    /// The tree that stays on the screen. With no outcome, it is the last one seen.
    pub(super) fn last_frame(mut self, outcome: Option<TeamView>) -> String {
        self.view = outcome.or(self.view);
        self.draft = Draft::default();
        self.draw("")
    }

    fn draw(&mut self, footer: &str) -> String {
        let Some(view) = &self.view else { return String::new() };
        let (rows, columns) = self.terminal.size();
        let (rows, columns) = (usize::from(rows), usize::from(columns).max(2));
        // The cursor can't go back to a line that has scrolled away, so one row is left for it and one for the footer.
        let draft = self.draft.rows(columns - 1, rows / 2);
        let mut lines = tree::fitted(view, columns - 1, rows.saturating_sub(2 + draft.len()));
        lines.push(truncate_str(footer, columns - 1, "…").into_owned());
        lines.extend(draft);
        if lines == self.drawn {
            return String::new();
        }
        let frame = format!("{}\x1b[K{}\n\x1b[J", self.up(), lines.join("\n\x1b[K"));
        self.drawn = lines;
        frame
    }

    /// What takes the tree off the screen. The next frame is drawn wherever the cursor is then.
    pub(super) fn erase(&mut self) -> String {
        let erase = self.up() + "\x1b[J";
        self.drawn.clear();
        erase
    }

    /// What moves the cursor to the top of the last frame, which a terminal that has been made narrower has wrapped.
    fn up(&self) -> String {
        let columns = usize::from(self.terminal.size().1).max(2);
        match self.drawn.iter().map(|line| measure_text_width(line).div_ceil(columns).max(1)).sum() {
            0usize => String::new(),
            rows => format!("\r\x1b[{rows}A"),
        }
    }
}

/// A narrow screen's tree has no costs, so its footer keeps the run's before all else.
fn footer(view: &TeamView, elapsed: &str, columns: usize) -> String {
    let whole = format!("{}, {elapsed}", outcome::summary(view));
    if measure_text_width(&whole) < columns {
        whole
    } else {
        format!("{}, {elapsed}", outcome::spending(view.run_usage))
    }
}

#[cfg(test)]
mod tests {
    use troupe::{Usage, Usd, json};

    use super::*;

    #[test]
    fn a_narrow_footer_keeps_the_cost() {
        let mut usage = Usage::default();
        usage.usd = Usd::from_dollars(0.5);
        let view = json!({
            "team": "t", "status": "running", "usage": usage, "pending": [], "members": [], "run": 1, "queued": 0,
            "run_usage": usage, "budget": {}, "closed": false,
        });
        let view = serde_json::from_value(view).unwrap();
        assert_eq!(footer(&view, "2s", 80), "t: running, 0 members, 0 turns, 0 tokens, $0.5000, 2s");
        assert_eq!(footer(&view, "2s", 40), "0 turns, 0 tokens, $0.5000, 2s");
    }
}
