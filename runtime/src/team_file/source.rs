//! A team file's text, and finding places in it.

use std::{
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
};

use encoding_rs_io::DecodeReaderBytesBuilder;
use toml::de::{DeTable, DeValue};

use super::{
    TeamFileError,
    excerpt::Excerpt,
    tables::Team,
    wording::{self, Line},
};
use crate::SetupError;

/// The largest team file.
const FILE_BYTES: u64 = 1 << 20;

pub(super) struct Source {
    /// The path as it was given, for messages.
    given: PathBuf,
    /// Absolute, with no links in it.
    dir: PathBuf,
    text: String,
}

impl Source {
    pub(super) fn read(path: &Path) -> Result<Self, TeamFileError> {
        let unreadable = |cause: io::Error| {
            let near = path.with_added_extension("toml");
            let fix = match cause.kind() {
                io::ErrorKind::NotFound | io::ErrorKind::IsADirectory if near.is_file() => {
                    format!("; did you mean {}?", near.display())
                }
                io::ErrorKind::NotFound => "; check the path".into(),
                _ => String::new(),
            };
            TeamFileError::in_file(path, None, &format!("can't read the team file: {cause}{fix}"))
        };
        let bytes = decoded(path).map_err(unreadable)?;
        let dir = Path::new(".").join(path).with_file_name("").canonicalize().map_err(unreadable)?;
        match String::from_utf8(bytes) {
            // TOML would keep CRLF in a multi-line string, and so in instructions.
            Ok(text) => Ok(Self { given: path.into(), dir, text: text.replace("\r\n", "\n") }),
            Err(error) => {
                let line = Excerpt::new(&String::from_utf8_lossy(error.as_bytes()), error.utf8_error().valid_up_to());
                Err(TeamFileError::in_file(path, Some(line), "this line is not UTF-8; save the file as UTF-8"))
            }
        }
    }

    /// The folder that the file's paths start at.
    pub(super) fn dir(&self) -> &Path {
        &self.dir
    }

    /// The file's absolute path.
    pub(super) fn path(&self) -> PathBuf {
        self.dir.join(self.given.file_name().unwrap_or_default())
    }

    pub(super) fn parse(&self) -> Result<Team, TeamFileError> {
        let fail = |error: toml::de::Error, word: fn(&str, &Line<'_>) -> String| {
            let offset = error.span().map(|span| span.start);
            let line = offset.and_then(|offset| Line::at(&self.text, offset)).unwrap_or_default();
            self.error(offset, &word(error.message(), &line))
        };
        let document = toml::Deserializer::parse(&self.text).map_err(|error| fail(error, wording::syntax))?;
        serde::Deserialize::deserialize(document).map_err(|error| fail(error, wording::shape))
    }

    /// Puts `fault` at the innermost part of its path that the file has.
    pub(super) fn explain(&self, fault: &SetupError) -> TeamFileError {
        let document = DeTable::parse(&self.text).map(|table| DeValue::Table(table.into_inner()));
        self.error(document.ok().and_then(|document| offset(&document, &fault.path)), &fault.message)
    }

    fn error(&self, offset: Option<usize>, message: &str) -> TeamFileError {
        TeamFileError::in_file(&self.given, offset.map(|offset| Excerpt::new(&self.text, offset)), message)
    }
}

/// Where a path in the file leads: from `dir`, or from the home folder if it starts with `~`.
pub(super) fn place(dir: &Path, path: impl AsRef<Path>) -> PathBuf {
    match (path.as_ref().strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => dir.join(path),
    }
}

/// The file's bytes, without a byte order mark, and as UTF-8 if that mark says UTF-16.
fn decoded(path: &Path) -> io::Result<Vec<u8>> {
    let metadata = path.metadata()?;
    if !metadata.is_file() {
        return Err(io::Error::other("it is a folder, a pipe or a device; name a file such as team.toml"));
    }
    if metadata.len() > FILE_BYTES {
        let limit = FILE_BYTES >> 20;
        return Err(io::Error::other(format!("it is above the limit of {limit} MiB; check that it is the team file")));
    }
    let (file, mut bytes) = (File::open(path)?.take(FILE_BYTES), Vec::new());
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(file).read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn offset(value: &DeValue<'_>, path: &[String]) -> Option<usize> {
    let (name, rest) = path.split_first()?;
    match value {
        DeValue::Table(table) => {
            let (key, value) = table.get_key_value(name.as_str())?;
            offset(value.get_ref(), rest).or(Some(key.span().start))
        }
        DeValue::Array(tables) if !rest.is_empty() => {
            let table = tables.get(name.parse::<usize>().ok()?)?;
            offset(table.get_ref(), rest).or(Some(table.span().start))
        }
        // Of an entry that is repeated, the later one is at fault.
        DeValue::Array(entries) => {
            entries.iter().rfind(|entry| entry.get_ref().as_str() == Some(name)).map(|entry| entry.span().start)
        }
        _ => None,
    }
}
