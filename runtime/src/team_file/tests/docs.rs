//! The team files that the docs show.

use toml::Table;

use super::*;

/// What a fragment may name without showing it.
const REST: &str = r#"
lead = "lead"
models.default = { name = "small", base_url = "http://127.0.0.1:9/v1", price = { input = 1, output = 2 } }
agents.lead = { instructions = "Lead.", tools = ["shell", "write_file", "edit_file", "deploy"] }
agents.reviewer.instructions = "Review."
tools.deploy = { description = "Deploy.", command = ["true"] }
"#;

fn merge(into: &mut Table, from: Table) {
    for (key, value) in from {
        match (into.get_mut(&key), value) {
            (Some(toml::Value::Table(inner)), toml::Value::Table(value)) => merge(inner, value),
            (_, value) => drop(into.insert(key, value)),
        }
    }
}

#[test]
fn every_team_file_in_the_docs_loads() {
    let root = PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("..");
    let pages = fs::read_dir(root.join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let mut loaded = 0;
    for page in pages.chain([root.join("README.md")]).filter(|path| path.extension().is_some_and(|it| it == "md")) {
        for rest in fs::read_to_string(&page).unwrap().split("\n```toml\n").skip(1) {
            let shown: Table = rest.split("```").next().unwrap().parse().unwrap();
            if shown.contains_key("dependencies") {
                continue;
            }
            let (folder, mut team) = (Folder::with(""), REST.parse().unwrap());
            merge(&mut team, shown);
            folder.write("team.toml", team.to_string());
            // Without that feature, a page about MCP is rightly refused.
            match folder.load() {
                Err(fault) if cfg!(feature = "mcp") || !team.contains_key("mcp") => panic!("{page:?}: {fault}"),
                _ => loaded += 1,
            }
        }
    }
    assert!(loaded >= 6, "only {loaded} were found");
}
