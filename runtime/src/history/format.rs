//! The first and last lines of an export. The feed's items stand between them.

use serde::{Deserialize, Serialize};

use crate::Text;

/// The version of the format.
pub(super) const VERSION: u64 = 1;

#[derive(Serialize, Deserialize)]
pub(super) struct Header {
    pub(super) troupe_export: u64,
    /// A later version is known by its number, whatever else it has or lacks.
    #[serde(default)]
    pub(super) team: Text,
}

#[derive(Serialize, Deserialize, PartialEq)]
#[serde(deny_unknown_fields)]
pub(super) struct Trailer {
    pub(super) items: u64,
    pub(super) crc32: String,
}

/// Sums up the header and the items.
#[derive(Default)]
pub(super) struct Tally {
    lines: u64,
    checksum: crc32fast::Hasher,
}

impl Tally {
    /// Takes in a line without its ending, which counts as LF whatever it was.
    pub(super) fn add(&mut self, line: &[u8]) {
        self.lines += 1;
        self.checksum.update(line);
        self.checksum.update(b"\n");
    }

    pub(super) fn trailer(&self) -> Trailer {
        Trailer { items: self.lines.saturating_sub(1), crc32: format!("{:08x}", self.checksum.clone().finalize()) }
    }
}
