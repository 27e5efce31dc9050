//! Team files, loaded from real folders.

mod docs;
mod faults;
mod keys;
mod paths;
mod saving;
mod secrets;

use std::{fs, path::PathBuf};

use serde_json::Value;
use tempfile::TempDir;
use troupe_actors::{Context, Surroundings};

use super::{TeamFile, TeamFileError};

/// Nothing listens here, and no test sends a request.
const URL: &str = "base_url = \"http://127.0.0.1:9/v1\"";
const LEAD: &str = "[agents.lead]\ninstructions = \"Lead.\"\n";

struct Folder(TempDir);

impl Folder {
    /// A folder whose `team.toml` is `text`, and then a default model.
    fn with(text: &str) -> Self {
        let folder = Self(TempDir::new().unwrap());
        folder.write("team.toml", format!("{text}\n[models.default]\nname = \"small\"\n{URL}\n"));
        folder
    }

    fn path(&self, path: &str) -> PathBuf {
        self.0.path().canonicalize().unwrap().join(path)
    }

    fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), content).unwrap();
    }

    fn load(&self) -> Result<TeamFile, TeamFileError> {
        TeamFile::load(self.path("team.toml"))
    }

    fn built(&self) -> troupe_actors::Lead {
        built(&self.load().unwrap())
    }

    /// The first fault that loading or checking finds.
    fn fault(&self) -> TeamFileError {
        self.load().and_then(|file| file.check()).unwrap_err()
    }
}

fn built(file: &TeamFile) -> troupe_actors::Lead {
    file.lead().unwrap().build().unwrap()
}

async fn call(lead: &troupe_actors::Lead, agent: &str, tool: &str, arguments: Value) -> Result<String, String> {
    let (tool, _) = &lead.kits[lead.definitions.position(agent).unwrap()].tools[tool];
    let context = Context::detached(Surroundings::default());
    tool.call(context, arguments.to_string()).await.map_err(|error| error.to_string())
}
