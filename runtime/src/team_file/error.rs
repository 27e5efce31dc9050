//! What is wrong with a team file, and where.

use std::{
    fmt,
    path::{Path, PathBuf},
};

use super::excerpt::{Excerpt, harmless, printable};

/// Why a team file can't be used. It shows the file, the line, the cause and the fix, and no secret from the file.
#[derive(Clone, Debug)]
pub struct TeamFileError {
    message: String,
    file: Option<PathBuf>,
    excerpt: Option<Excerpt>,
}

impl TeamFileError {
    pub(super) fn new(message: impl fmt::Display) -> Self {
        Self { message: printable(&message.to_string()), file: None, excerpt: None }
    }

    pub(super) fn in_file(file: &Path, excerpt: Option<Excerpt>, message: &str) -> Self {
        Self { message: harmless(message), file: Some(file.into()), excerpt }
    }

    /// The cause and the fix, without the place.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// The line at fault, counted from 1, if there is one.
    pub fn line(&self) -> Option<usize> {
        self.excerpt.as_ref().map(|excerpt| excerpt.line)
    }
}

impl fmt::Display for TeamFileError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { message, file, excerpt } = self;
        match (file.as_ref().map(|file| printable(&file.to_string_lossy())), excerpt) {
            (Some(file), Some(excerpt)) => write!(f, "{file}:{}: {message}\n{excerpt}", excerpt.line),
            (Some(file), None) => write!(f, "{file}: {message}"),
            (None, _) => f.write_str(message),
        }
    }
}

impl std::error::Error for TeamFileError {}
