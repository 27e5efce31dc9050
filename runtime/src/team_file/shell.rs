//! `[shell]`.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    time::Duration,
};

use serde::Deserialize;

use super::{source, tables::Set};
use crate::{SetupError, define::at, openai::duration, tools::Shell};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct ShellTable {
    read: Vec<PathBuf>,
    write: Vec<PathBuf>,
    network: bool,
    chmod_anywhere: bool,
    env: BTreeMap<String, String>,
    #[serde(deserialize_with = "duration")]
    timeout: Option<Duration>,
}

impl ShellTable {
    /// The settings, with paths that start at `dir`.
    pub(super) fn settings(&self, dir: &Path) -> Result<Shell, SetupError> {
        if self.timeout.is_some_and(|timeout| timeout.is_zero()) {
            return Err(at(["shell", "timeout"], "`timeout` must be positive".into()));
        }
        if let Some(name) = self.env.keys().find(|name| name.is_empty() || name.contains(['=', '\0'])) {
            return Err(at(["shell", "env", name], "a variable needs a name that is not empty and has no `=`".into()));
        }
        let place = |path: &PathBuf| source::place(dir, path);
        for (key, paths) in [("read", &self.read), ("write", &self.write)] {
            for path in paths.iter().map(place) {
                if let Err(error) = path.metadata() {
                    let problem = format!("can't find {path:?}: {error}. Create it, or take it out of `{key}`");
                    return Err(at(["shell", key], problem));
                }
            }
        }
        let shell = if self.network { Shell::default().network() } else { Shell::default() };
        let shell = if self.chmod_anywhere { shell.chmod_anywhere() } else { shell };
        let shell = self.read.iter().map(place).fold(shell, Shell::read);
        let shell = self.write.iter().map(place).fold(shell, Shell::write);
        Ok(self.env.iter().fold(shell, |shell, (name, value)| shell.env(name, value)).set(self.timeout, Shell::timeout))
    }
}
