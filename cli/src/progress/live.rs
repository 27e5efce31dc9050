//! The tree, drawn over itself.

use std::time::{Duration, Instant};

use console::{Term, measure_text_width, truncate_str};
use troupe::TeamView;

use crate::render::{outcome, tree};

pub(super) struct Live {
    terminal: Term,
    began: Instant,
    /// What is on the screen, and the view that it shows.
    drawn: Vec<String>,
    view: Option<TeamView>,
}

impl Live {
    pub(super) fn new(terminal: Term) -> Self {
        Self { terminal, began: Instant::now(), drawn: Vec::new(), view: None }
    }

    /// What turns the screen into the tree of a run that goes on.
    pub(super) fn frame(&mut self, view: TeamView) -> String {
        let elapsed = humantime::format_duration(Duration::from_secs(self.began.elapsed().as_secs()));
        let footer = format!("{}, {elapsed}", outcome::summary(&view));
        self.view = Some(view);
        self.draw(&footer)
    }

    /// The tree that stays on the screen. With no outcome, it is the last one seen.
    pub(super) fn last_frame(mut self, outcome: Option<TeamView>) -> String {
        self.view = outcome.or(self.view);
        self.draw("")
    }

    fn draw(&mut self, footer: &str) -> String {
        let Some(view) = &self.view else { return String::new() };
        let (rows, columns) = self.terminal.size();
        let (rows, columns) = (usize::from(rows), usize::from(columns).max(2));
        // The cursor can't go back to a line that has scrolled away, so one row is left for it and one for the footer.
        let mut lines = tree::fitted(view, columns - 1, rows.saturating_sub(2));
        lines.push(truncate_str(footer, columns - 1, "…").into_owned());
        if lines == self.drawn {
            return String::new();
        }
        // A terminal that has been made narrower has wrapped the last frame.
        let up = match self.drawn.iter().map(|line| measure_text_width(line).div_ceil(columns).max(1)).sum() {
            0usize => String::new(),
            rows => format!("\r\x1b[{rows}A"),
        };
        let frame = format!("{up}\x1b[K{}\n\x1b[J", lines.join("\n\x1b[K"));
        self.drawn = lines;
        frame
    }
}
