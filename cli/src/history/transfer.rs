//! `export` and `import`.

use std::{
    fs::File,
    io::{self, BufWriter, ErrorKind, Write},
    path::{Path, PathBuf},
    pin::pin,
};

use clap::ValueHint;
use futures_util::TryStreamExt;
use tempfile::NamedTempFile;
use troupe::{Store, Team, json};

use super::{confirm, visiting, way_on};
use crate::{
    args::Globals,
    exit::{Ending, Exit, Fault},
    render::text,
    store::IfMissing,
};

#[derive(clap::Args)]
pub(crate) struct Export {
    /// The team's name
    team: String,
    /// A new file to write, which only you can read [default: stdout]
    #[arg(value_hint = ValueHint::FilePath)]
    file: Option<PathBuf>,
}

#[derive(clap::Args)]
pub(crate) struct Import {
    /// The export, or - to read it from stdin
    #[arg(value_hint = ValueHint::FilePath)]
    file: PathBuf,
    /// The new team's name [default: the one in the export]
    #[arg(long, value_name = "NAME")]
    team: Option<String>,
    /// Take the place of a team of that name, unless it is running
    #[arg(long)]
    replace: bool,
}

pub(super) async fn export(globals: &Globals, Export { team, file }: Export) -> Ending {
    visiting(globals, IfMissing::Fail, async |runtime| export_to(globals, runtime.existing(&team), file).await).await
}

async fn export_to(globals: &Globals, team: Team, file: Option<PathBuf>) -> Ending {
    let Some(path) = file.filter(|file| file != "-") else {
        return match write(&team, io::stdout()).await? {
            Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(unwritable(Path::new("stdout"), &error)),
            _ => Ok(Exit::DONE),
        };
    };
    if Store::url(&path).is_some() {
        let fix = "that names a store; export to a file, such as ./team.jsonl, and `troupe import` it there";
        return Err(Fault::bad_input("invalid_request", fix));
    }
    // The file gets its name only once it is whole and on disk.
    let draft = NamedTempFile::new_in(Path::new(".").join(&path).with_file_name(""));
    let draft = draft.map_err(|error| unwritable(&path, &error))?;
    let written = write(&team, draft.as_file()).await?.and_then(|()| draft.as_file().sync_all());
    written.and_then(|()| Ok(draft.persist_noclobber(&path)?)).map_err(|error| unwritable(&path, &error))?;
    let (name, path) = (team.name(), path.to_string_lossy());
    confirm(
        globals,
        json!({ "status": "exported", "team": name, "file": path }),
        &format!("Exported {name} to {path}."),
    )
}

async fn write(team: &Team, sink: impl Write) -> Result<io::Result<()>, troupe::Error> {
    let (mut pieces, mut sink) = (pin!(team.export()), BufWriter::with_capacity(64 << 10, sink));
    while let Some(piece) = pieces.try_next().await? {
        if let Err(error) = sink.write_all(&piece) {
            return Ok(Err(error));
        }
    }
    Ok(sink.flush())
}

fn unwritable(path: &Path, error: &io::Error) -> Fault {
    let fix = if error.kind() == ErrorKind::AlreadyExists { "; remove it, or name another file" } else { "" };
    Fault::failed("output_failed", format!("can't write the export to {}: {error}{fix}", path.display()))
}

pub(super) async fn import(globals: &Globals, Import { file, team, replace }: Import) -> Ending {
    // It is read first, so that a bad file makes no store, and an export that is piped in can use the same one.
    let export = read(&file)
        .map_err(|cause| Fault::bad_input("bad_import", format!("can't import {}: {cause}", file.display())))?;
    let (name, items) = (team.unwrap_or_else(|| export.team().into()), export.items().len() as u64);
    let way_on = visiting(globals, IfMissing::Create, async |runtime| {
        let team =
            if replace { runtime.import_replacing(&name, export).await } else { runtime.import(&name, export).await };
        way_on(globals, &team?, &["--file", "team.toml"]).await
    })
    .await?;
    let sentence = format!("Imported {name}, with {}.{way_on}", text::counted(items, "item"));
    confirm(globals, json!({ "status": "imported", "team": name, "items": items }), &sentence)
}

fn read(path: &Path) -> Result<troupe::Export, Box<dyn std::error::Error>> {
    if path == "-" {
        return Ok(troupe::Export::read(io::stdin())?);
    }
    let file = File::open(path)?;
    if file.metadata()?.len() > troupe::Export::BYTES {
        return Err(format!("it is over the limit of {} GiB", troupe::Export::BYTES >> 30).into());
    }
    Ok(troupe::Export::read(file)?)
}
