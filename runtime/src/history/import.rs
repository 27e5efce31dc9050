//! Reading an export, and making a team of it.

use std::{
    fmt::{self, Display},
    io::{BufRead, BufReader, Read},
};

use encoding_rs_io::DecodeReaderBytesBuilder;

use super::format::{Header, Tally, Trailer, VERSION};
use crate::{
    Error, Item, Runtime, Team, Text,
    api::{Operation, Response, extract},
    size,
};

/// More than any header takes, so that another kind of file is refused from its start.
const HEADER_BYTES: u64 = 64 << 10;

/// What [`Team::export`] wrote, read back and found whole.
#[derive(Clone)]
pub struct Export {
    team: Text,
    items: Vec<Item>,
}

impl Export {
    /// The most bytes that are read.
    pub const BYTES: u64 = 1 << 30;

    /// Reads an export to its end, and checks its version, count and checksum. This blocks as `source` does.
    ///
    /// CRLF, a byte order mark, and UTF-16 that has such a mark are all taken.
    pub fn read(source: impl Read) -> Result<Self, Error> {
        let decoded = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(source);
        let mut lines = Lines { source: BufReader::new(decoded), line: Vec::new(), number: 0, left: Self::BYTES };
        let (mut tally, mut items) = (Tally::default(), Vec::new());
        let team = lines.header()?;
        let trailer = loop {
            tally.add(&lines.line);
            if !lines.advance(u64::MAX)? {
                return Err(lines.fault("the export ends here with no trailer, so it was cut off; export it again"));
            }
            match serde_json::from_slice(&lines.line) {
                Ok(item) => items.push(item),
                Err(error) => {
                    break serde_json::from_slice::<Trailer>(&lines.line).map_err(|_| lines.garbled(&error))?;
                }
            }
            if items.last().is_some_and(|item: &Item| item.cursor.offset != items.len() as u64) {
                return Err(lines.fault("this item is out of place, so lines were added, removed or moved"));
            }
        };
        if trailer.items != items.len() as u64 {
            let (counted, found) = (trailer.items, items.len());
            return Err(lines.fault(format!("the trailer counts {counted} items, but {found} come before it")));
        } else if trailer != tally.trailer() {
            return Err(lines.fault("the checksum does not match, so a line above was edited; export it again"));
        }
        while lines.advance(u64::MAX)? {
            if !lines.line.trim_ascii().is_empty() {
                return Err(lines.fault("there is more after the trailer; an export holds one team"));
            }
        }
        Ok(Self { team, items })
    }

    /// The name of the team that it was made from.
    pub fn team(&self) -> &str {
        &self.team
    }

    /// That team's feed.
    pub fn items(&self) -> &[Item] {
        &self.items
    }
}

impl fmt::Debug for Export {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Export").field("team", &self.team).field("items", &self.items.len()).finish()
    }
}

impl Runtime {
    /// Makes a new team from an export, once its history has passed an audit. It is whole or absent.
    ///
    /// Like a [fork](Team::fork) it has keys of its own and starts stopped. Its [origin](Team::origin) is not to be
    /// trusted, and is wrapped as `{"imported": …}`.
    pub async fn import(&self, name: &str, export: Export) -> Result<Team, Error> {
        self.existing(name).fill(export, false).await
    }

    /// Imports in place of any team of this name that is not running. The name's epoch then rises.
    pub async fn import_replacing(&self, name: &str, export: Export) -> Result<Team, Error> {
        self.existing(name).fill(export, true).await
    }
}

impl Team {
    async fn fill(self, Export { items, .. }: Export, overwrite: bool) -> Result<Self, Error> {
        let response = self.link.perform(&self.address, Operation::Import { items, overwrite }).await?;
        Ok(extract!(response, Response::Accepted(_) => self)??)
    }
}

struct Lines<R> {
    source: R,
    /// The current one, without its ending.
    line: Vec<u8>,
    number: u64,
    /// How many more bytes may be read.
    left: u64,
}

impl<R: BufRead> Lines<R> {
    /// Moves to the next line, of which it reads at most `bytes`. Says whether there was one.
    fn advance(&mut self, bytes: u64) -> Result<bool, Error> {
        self.line.clear();
        let read = (&mut self.source).take(bytes.min(self.left + 1)).read_until(b'\n', &mut self.line);
        let read = read.map_err(|error| Error::Invalid(format!("can't read the export: {error}")))? as u64;
        self.number += u64::from(read > 0);
        let too_large = || self.fault(format!("the export is over the limit of {} GiB", Export::BYTES >> 30));
        self.left = self.left.checked_sub(read).ok_or_else(too_large)?;
        while self.line.pop_if(|byte| matches!(byte, b'\r' | b'\n')).is_some() {}
        Ok(read > 0)
    }

    /// Reads the header, and gives the team that it names.
    fn header(&mut self) -> Result<Text, Error> {
        self.advance(HEADER_BYTES)?;
        match serde_json::from_slice(&self.line) {
            Ok(Header { troupe_export: VERSION, team }) => Ok(team),
            Ok(Header { troupe_export: newer, .. }) if newer > VERSION => Err(self.fault(format!(
                "the export has format {newer}, but this version of Troupe reads up to format {VERSION}; upgrade Troupe"
            ))),
            _ => Err(self.fault("this is not the header of an export; `troupe export` makes one")),
        }
    }

    fn garbled(&self, error: &serde_json::Error) -> Error {
        // serde_json counts this line as its first, and may quote any amount of it.
        let cause = error.to_string();
        let cause = size::prefix(cause.rsplit_once(" at line ").map_or(&*cause, |(cause, _)| cause), 200);
        let done = if error.is_eof() { "cut off" } else { "edited" };
        self.fault(format!("this is not an item ({cause}), so the export was {done}; export it again"))
    }

    fn fault(&self, what: impl Display) -> Error {
        Error::Invalid(format!("line {}: {what}", self.number.max(1)))
    }
}
