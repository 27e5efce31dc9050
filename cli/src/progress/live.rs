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
        let footer = format!("{}, {elapsed}", outcome::summary(&view));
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
