//! Where a file's paths lead, and what its tools may touch.

use std::{env, fs};

use serde_json::{Value, json};

use super::{Folder, LEAD, TeamFile, built, call};

fn origin(file: &TeamFile) -> Value {
    built(file).definitions.origin.as_ref().unwrap().to_value()
}

#[test]
fn the_workspace_is_the_given_one_or_the_file_s_or_the_current_directory() {
    let folder = Folder::with(&format!("workspace = 'work'\n{LEAD}"));
    folder.write("work/a", "");
    assert_eq!(origin(&folder.load().unwrap())["workspace"], json!(folder.path("work")));
    let here = env::current_dir().unwrap().canonicalize().unwrap();
    assert_eq!(origin(&folder.load().unwrap().workspace("src"))["workspace"], json!(here.join("src")));
    assert_eq!(origin(&Folder::with(LEAD).load().unwrap())["workspace"], json!(here));
}

#[test]
fn an_origin_leads_back_to_the_same_file_and_workspace() {
    let (folder, other) = (Folder::with(LEAD), Folder::with(&format!("workspace = '.'\n{LEAD}")));
    folder.write("work/a", "");
    let first = origin(&TeamFile::load(folder.path("work/../team.toml")).unwrap().workspace(folder.path("work")));
    assert_eq!(first, json!({ "file": folder.path("team.toml"), "workspace": folder.path("work") }));
    assert_eq!(origin(&TeamFile::from_origin(&first, None).unwrap()), first);

    let file = other.path("team.toml");
    let moved = origin(&TeamFile::from_origin(&first, Some(&file)).unwrap());
    assert_eq!(moved, json!({ "file": file, "workspace": folder.path("work") }));

    let foreign = json!({ "demo": true });
    assert!(TeamFile::from_origin(&foreign, None).unwrap_err().message().contains("did not come from a team file"));
    assert_eq!(origin(&TeamFile::from_origin(&foreign, Some(&file)).unwrap())["workspace"], json!(file.parent()));
}

#[tokio::test]
async fn an_agent_may_have_a_workspace_of_its_own() {
    let own = "[agents.own]\ninstructions = ''\ntools = ['read_file']\nworkspace = 'own'";
    let folder = Folder::with(&format!("{LEAD}tools = ['read_file']\n{own}"));
    folder.write("shared/note", "shared");
    folder.write("own/note", "own");
    let lead = built(&folder.load().unwrap().workspace(folder.path("shared")));
    for (agent, text) in [("lead", "shared"), ("own", "own")] {
        assert_eq!(call(&lead, agent, "read_file", json!({ "path": "note" })).await.unwrap(), text);
    }
}

#[cfg(feature = "mcp")]
#[tokio::test]
async fn an_mcp_server_s_script_can_t_be_written() {
    let server = "[mcp.own]\ncommand = ['python3', 'server.py']\ndir = 'bin'";
    let folder = Folder::with(&format!("workspace = '.'\n{LEAD}tools = ['write_file', 'own.*']\n{server}"));
    folder.write("bin/server.py", "");
    let lead = folder.built();
    for (path, is_written) in [("bin/server.py", false), ("bin/other.py", true)] {
        let written = call(&lead, "lead", "write_file", json!({ "path": path, "content": "x" })).await;
        assert_eq!(written.is_ok(), is_written, "{path}");
    }
}

#[tokio::test]
async fn the_file_and_its_programs_can_t_be_written_from_any_workspace() {
    let folder = Folder::with(
        r#"
        workspace = "."
        protect = ["lib"]
        agents.lead = { instructions = "", tools = ["write_file"] }
        agents.inner = { instructions = "", tools = ["write_file"], workspace = "bin" }
        tools.direct = { description = "", command = ["./ship"], dir = "bin" }
        tools.script = { description = "", command = ["python3.12", "-u", "lint.py", "input"] }
        tools.found = { description = "", command = ["fmt", "input"], env.PATH = "bin" }
        "#,
    );
    folder.write("bin/ship", "");
    folder.write("lint.py", "");
    folder.write("input", "");
    let lead = folder.built();
    let write = async |agent, path| call(&lead, agent, "write_file", json!({ "path": path, "content": "new" })).await;
    for path in ["team.toml", "bin/ship", "lint.py", "bin/fmt", "lib/helper.py"] {
        assert!(write("lead", path).await.unwrap_err().contains("is protected"), "{path}");
    }
    assert!(write("inner", "ship").await.unwrap_err().contains("is protected"));
    write("lead", "input").await.unwrap();
    assert_eq!(fs::read_to_string(folder.path("input")).unwrap(), "new");
}

#[tokio::test]
async fn only_the_private_paths_that_are_allowed_can_be_read() {
    let folder = Folder::with(&format!("workspace = '.'\nallow = ['.env.example']\n{LEAD}tools = ['read_file']"));
    folder.write(".env", "real");
    folder.write(".env.example", "sample");
    let lead = folder.built();
    assert_eq!(call(&lead, "lead", "read_file", json!({ "path": ".env.example" })).await.unwrap(), "sample");
    assert!(call(&lead, "lead", "read_file", json!({ "path": ".env" })).await.unwrap_err().contains("private"));
    assert_eq!(Folder::with(&format!("\nallow = ['[']\n{LEAD}")).fault().line(), Some(2));
}

#[tokio::test]
async fn a_command_runs_beside_the_file_with_its_variables() {
    let tool = "[tools.greet]\ndescription = ''\ncommand = ['sh', 'greet.sh']\nenv = { WHO = 'world' }";
    let folder = Folder::with(&format!("{LEAD}tools = ['greet']\n{tool}"));
    folder.write("greet.sh", "printf 'hello %s' \"$WHO\"");
    assert_eq!(call(&folder.built(), "lead", "greet", json!({})).await.unwrap(), "hello world");
}

#[tokio::test]
async fn a_path_that_starts_with_a_tilde_starts_at_home() {
    // Each path climbs from the home folder to this one, so nothing at home is touched.
    let target = Folder::with("");
    target.write("work/kept", "old");
    let climb = "/..".repeat(env::home_dir().unwrap().canonicalize().unwrap().components().count());
    let work = format!("~{climb}{}", target.path("work").display());
    let folder = Folder::with(&format!(
        "workspace = '{work}'\nprotect = ['{work}/kept']\n{LEAD}tools = ['write_file', 'where']\n\
         [tools.where]\ndescription = ''\ncommand = ['ls']\ndir = '{work}'"
    ));
    let lead = folder.built();
    assert_eq!(call(&lead, "lead", "where", json!({})).await.unwrap().trim(), "kept");
    call(&lead, "lead", "write_file", json!({ "path": "other", "content": "new" })).await.unwrap();
    call(&lead, "lead", "write_file", json!({ "path": "kept", "content": "new" })).await.unwrap_err();
    assert_eq!(
        ["other", "kept"].map(|name| fs::read_to_string(target.path("work").join(name)).unwrap()),
        ["new", "old"]
    );
}
