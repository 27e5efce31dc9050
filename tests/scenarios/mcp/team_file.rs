//! `[mcp.NAME]`.

use super::*;

/// Loads a file whose lead has `tools`, and whose last table is `[mcp.stub]`. No request goes to its model.
fn load(stub: &Stub, tools: &str, table: &str) -> Result<TeamFile, TeamFileError> {
    let model = "[models.default]\nname = 'small'\nbase_url = 'http://127.0.0.1:9/v1'";
    let text = format!("{model}\n[agents.lead]\ninstructions = 'Lead.'\ntools = [{tools}]\n[mcp.stub]\n{table}");
    fs::write(stub.0.path().join("team.toml"), text).unwrap();
    Ok(TeamFile::load(stub.0.path().join("team.toml"))?.workspace(stub.0.path()))
}

#[apply(scenario!)]
async fn checking_and_building_start_no_server_and_a_run_starts_it_in_the_files_folder() {
    let stub = Stub::new();
    let file = load(&stub, "'stub.ecoh'", "command = ['sh', 'stub.sh']").unwrap();
    file.check().unwrap();
    let stage = Stage::new(file.lead().unwrap()).await;
    stage.runtime.shutdown().await;
    assert_eq!(stub.starts(), 0);

    assert_has(set_up_fault(file.lead().unwrap()).await, &["did you mean `echo`?"]);
}

#[test]
fn a_fault_is_shown_at_its_line_with_no_secret() {
    let (run, url) = ("command = ['x']\n", "url = 'http://127.0.0.1:9'\n");
    for (tools, table, line, fault) in [
        ("'git.*'", run.into(), 6, "no [mcp.git] table"),
        ("'stub'", run.into(), 6, "write `stub.*`"),
        ("", String::new(), 7, "either `command` or `url`"),
        ("", format!("{run}{url}"), 7, "either `command` or `url`"),
        ("", "command = []".into(), 8, "is empty"),
        ("", "comand = []".into(), 8, "did you mean `command`?"),
        ("", "url = 'http://me:hunter2@127.0.0.1:9'".into(), 8, "password"),
        ("", "url = 'hunter2'".into(), 8, "not an http or https URL"),
        ("", format!("{run}timeout = '0s'"), 9, "must be positive"),
        ("", format!("{run}token_env = 'TOKEN'"), 9, "only a `url`"),
        ("", format!("{url}token_env = 'hunter2'"), 9, "the name of its variable"),
        ("", format!("{url}headers = {{ Accept = 'hunter2' }}"), 9, "sets the header `accept` itself"),
        ("", format!("{url}headers = {{ Key = \"hunter2\\n\" }}"), 9, "line break"),
        ("", format!("{run}env_from = {{ KEY = 'OPENAI_API_KEY' }}"), 7, "holds a model's key"),
        ("", format!("{run}[mcp.a__b]\n{run}"), 9, "single `_`"),
    ] {
        let error = load(&Stub::new(), tools, &table).unwrap_err().to_string();
        assert_has(&error, &[&format!("team.toml:{line}:"), fault]);
        assert!(!error.contains("hunter2"), "{error}");
    }
}
