//! The reference servers for files and git. `.ci/mcp-servers` installs them, and `--ignored mcp::real` runs these.

use std::process::Command;

use super::*;

fn installed(program: &str) -> String {
    format!("{}/../target/mcp/{program}", env!("CARGO_MANIFEST_DIR"))
}

#[apply(scenario!)]
#[ignore = "needs the servers that .ci/mcp-servers installs"]
async fn the_filesystem_server_writes_reads_and_refuses() {
    let outer = TempDir::new().unwrap();
    let folder = outer.path().canonicalize().unwrap().join("served");
    fs::create_dir(&folder).unwrap();
    let command = [installed("node_modules/.bin/mcp-server-filesystem").into(), folder.clone()];
    let model = script![
        call("files__write_file", json!({ "path": folder.join("a.txt"), "content": "Héllo" })),
        call("files__write_file", json!({ "path": outer.path().join("b.txt"), "content": "" })),
        call("files__write_file", json!({ "path": 7 })),
        call("files__read_text_file", json!({ "path": folder.join("a.txt") })),
        end(),
    ];
    completes(equipped(&model, &McpServer::command("files", command).build().unwrap())).await;

    assert_eq!(model.last().codes()[1..], ["error", "error", "Héllo"]);
    assert_eq!(fs::read_to_string(folder.join("a.txt")).unwrap(), "Héllo");
    assert!(!outer.path().join("b.txt").exists());
}

#[apply(scenario!)]
#[ignore = "needs the servers that .ci/mcp-servers installs"]
async fn the_git_server_stages_a_file() {
    let folder = TempDir::new().unwrap();
    let git = |arguments: &[&str]| Command::new("git").args(arguments).current_dir(&folder).output().unwrap().stdout;
    git(&["init"]);
    fs::write(folder.path().join("a.txt"), "Hello").unwrap();
    let server = McpServer::command("git", [installed("venv/bin/mcp-server-git")]).build().unwrap();
    let model = script![
        call("git__git_add", json!({ "repo_path": folder.path(), "files": ["a.txt"] })),
        call("git__git_status", json!({ "repo_path": folder.path() })),
        end(),
    ];
    completes(Agent::new("lead", &model).equipment(server.tools(["git_add", "git_status"]))).await;

    assert_has(model.last().result(), &["a.txt"]);
    assert_eq!(git(&["status", "--porcelain"]), b"A  a.txt\n");
}
