//! Writing a team out as JSON Lines.

use std::io::{self, Write};

use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use serde::Serialize;
use serde_json::ser::{Formatter, Serializer};
use troupe_actors::{as_exported, opens_import};

use super::format::{Header, Tally, VERSION};
use crate::{Error, Event, Item, Team, Text};

impl Team {
    /// The team as JSON Lines, in pieces of whole lines: a header, the feed up to its present end, and a trailer.
    ///
    /// A team that has done nothing since its import gives the items that it was imported from.
    pub fn export(&self) -> impl Stream<Item = Result<Vec<u8>, Error>> + Send + use<> {
        let mut exporter = Exporter { team: self.name().into(), ..Exporter::default() };
        self.events(None).map_ok(Some).chain(stream::iter([Ok(None)])).map(move |item| exporter.take(item))
    }
}

#[derive(Default)]
struct Exporter {
    team: Text,
    tally: Tally,
    /// The step that an import added, until another follows. The next import adds its own.
    held: Vec<Item>,
    /// After an error there is no trailer, so that what was written can't pass for a whole team.
    failed: bool,
}

impl Exporter {
    /// The lines that follow from the next item, or from the feed's end.
    fn take(&mut self, item: Result<Option<Item>, Error>) -> Result<Vec<u8>, Error> {
        let mut lines = Vec::new();
        match item.inspect_err(|_| self.failed = true)? {
            _ if self.failed => {}
            None => self.write(&self.tally.trailer(), &mut lines)?,
            Some(Item { event: Event::EpochRestarted {}, .. }) => {
                self.failed = true;
                return Err(crate::StoreError::Replaced(self.team.clone()).into());
            }
            Some(item) => {
                if item.cursor.offset == 1 {
                    self.write(&Header { troupe_export: VERSION, team: self.team.clone() }, &mut lines)?;
                }
                if item.opens_step {
                    std::mem::take(&mut self.held).iter().try_for_each(|held| self.write(held, &mut lines))?;
                }
                if opens_import(&item) || !self.held.is_empty() {
                    self.held.push(item);
                } else {
                    self.write(&as_exported(item), &mut lines)?;
                }
            }
        }
        Ok(lines)
    }

    fn write(&mut self, value: &impl Serialize, lines: &mut Vec<u8>) -> Result<(), Error> {
        let start = lines.len();
        value.serialize(&mut Serializer::with_formatter(&mut *lines, Inert)).map_err(|error| {
            self.failed = true;
            Error::Broken { team: self.team.clone(), cause: error.to_string() }
        })?;
        self.tally.add(&lines[start..]);
        lines.push(b'\n');
        Ok(())
    }
}

/// Compact JSON that also escapes what a terminal would act on, or a reader could take for the end of a line.
struct Inert;

impl Formatter for Inert {
    fn write_string_fragment<W: ?Sized + Write>(&mut self, writer: &mut W, mut text: &str) -> io::Result<()> {
        let active =
            |(_, c): &(usize, char)| matches!(c, '\x7f'..='\u{9f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        while let Some((at, code)) = text.char_indices().find(active) {
            write!(writer, "{}\\u{:04x}", &text[..at], u32::from(code))?;
            text = &text[at + code.len_utf8()..];
        }
        writer.write_all(text.as_bytes())
    }
}
