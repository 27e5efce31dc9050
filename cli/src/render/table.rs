//! Aligned columns.

use console::{Alignment, measure_text_width, pad_str, truncate_str};

use self::Column::{Left, Prose, Right};

const GAP: &str = "  ";
const INDENT: &str = "    ";

/// A column's heading, and the side that its cells keep to.
#[derive(Clone, Copy)]
pub(crate) enum Column {
    Left(&'static str),
    Right(&'static str),
    /// Free text, which comes last. A cell that has no room there goes under its row.
    Prose(&'static str),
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
        self.within(usize::MAX, &[])
    }

    /// The lines for a screen `width` wide. The `spare` columns are left out, in that order, until the others fit.
    pub(crate) fn within(self, width: usize, spare: &[&str]) -> Vec<String> {
        let headings = self.columns.map(|(Left(heading) | Right(heading) | Prose(heading))| heading);
        let widest = |place: usize| {
            let cells = self.rows.iter().map(|row| measure_text_width(&row[place])).max().filter(|it| *it > 0)?;
            Some((place, cells.max(headings[place].len())))
        };
        let (prose, mut aligned): (Vec<_>, Vec<_>) =
            (0..N).filter_map(widest).partition(|(place, _)| matches!(self.columns[*place], Prose(_)));
        for heading in spare {
            if aligned.iter().map(|(_, room)| room + GAP.len()).sum::<usize>().saturating_sub(GAP.len()) > width {
                aligned.retain(|(place, _)| headings[*place] != *heading);
            }
        }

        let (mut lines, headings) = (Vec::new(), headings.map(String::from));
        for (number, row) in [&headings].into_iter().chain(&self.rows).enumerate() {
            let mut line = String::new();
            for (place, room) in &aligned {
                let side = if matches!(self.columns[*place], Right(_)) { Alignment::Right } else { Alignment::Left };
                line.extend([&*pad_str(&row[*place], *room, side, None), GAP]);
            }
            let prose = prose.first().map_or("", |(place, _)| &row[*place]);
            let fits = measure_text_width(&line) + measure_text_width(prose) <= width;
            lines.push((line + if fits { prose } else { "" }).trim_end().to_owned());
            if !fits && number > 0 && !prose.is_empty() {
                lines.push(truncate_str(&format!("{INDENT}{prose}"), width, "…").into_owned());
            }
        }
        lines
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn within(width: usize) -> Vec<String> {
        let mut table = Table::new([Left("NAME"), Right("TURNS"), Right("COST"), Prose("NOTE")]);
        table.row(["lead", "4", "$1", "wait"].map(String::from));
        table.row(["b", "12", "$2", "a rather long note"].map(String::from));
        table.within(width, &["TURNS", "COST"])
    }

    #[test]
    fn prose_that_does_not_fit_goes_under_its_row() {
        assert_eq!(within(37)[2], "b        12    $2  a rather long note");
        let expected =
            ["NAME  TURNS  COST  NOTE", "lead      4    $1  wait", "b        12    $2", "    a rather long note"];
        assert_eq!(within(36), expected);
    }

    #[test]
    fn a_narrow_screen_loses_only_as_many_spare_columns_as_it_must() {
        assert_eq!(within(17)[..2], ["NAME  TURNS  COST", "lead      4    $1"]);
        assert_eq!(within(16), ["NAME  COST  NOTE", "lead    $1  wait", "b       $2", "    a rather lo…"]);
    }
}
