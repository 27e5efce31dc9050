//! Aligned columns.

use console::{Alignment, measure_text_width, pad_str};

/// A column's heading, and the side that its cells keep to.
#[derive(Clone, Copy)]
pub(crate) enum Column {
    Left(&'static str),
    Right(&'static str),
}

pub(crate) struct Table<const N: usize> {
    columns: [Column; N],
    rows: Vec<[String; N]>,
}

impl<const N: usize> Table<N> {
    pub(crate) fn new(columns: [Column; N]) -> Self {
        Self { columns, rows: Vec::new() }
    }

    /// Adds cells that are already safe to print.
    pub(crate) fn row(&mut self, cells: [String; N]) {
        self.rows.push(cells);
    }

    /// The headings, then the rows. A column with nothing in it is left out.
    pub(crate) fn lines(self) -> Vec<String> {
        let mut lines = vec![String::new(); self.rows.len() + 1];
        for (place, column) in self.columns.into_iter().enumerate() {
            let (heading, side) = match column {
                Column::Left(heading) => (heading, Alignment::Left),
                Column::Right(heading) => (heading, Alignment::Right),
            };
            let cells = self.rows.iter().map(|row| row[place].as_str());
            let Some(width @ 1..) = cells.clone().map(measure_text_width).max() else { continue };
            for (line, cell) in lines.iter_mut().zip([heading].into_iter().chain(cells)) {
                line.extend([&*pad_str(cell, width.max(heading.len()), side, None), "  "]);
            }
        }
        lines.iter_mut().for_each(|line| line.truncate(line.trim_end().len()));
        lines
    }
}
