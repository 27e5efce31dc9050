//! `serve`, and `[[access]]`.

use std::{
    io::{self, BufRead, BufReader, Write},
    net::{TcpListener, TcpStream},
};

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::{
    model::{call, say},
    stage::{PATIENCE, Process, Stage},
};

const SERVE: [&str; 5] = ["serve", "team.toml", "--listen", "127.0.0.1:0", "--json"];
const ACME: &str = "acme-secret-in-plain-words";
const RIVAL: &str = "rival-secret-in-plain-words";
const VARIABLES: [(&str, &str); 4] =
    [("ACME_TOKEN", ACME), ("RIVAL_TOKEN", RIVAL), ("COPIED_TOKEN", ACME), ("SHORT_TOKEN", "tiny-secret")];

fn access(variable: &str, tenant: &str, principal: &str) -> String {
    format!("[[access]]\ntoken_env = '{variable}'\ntenant = '{tenant}'\nprincipal = '{principal}'\n")
}

/// A stage whose team file begins with these tables, from its third line.
fn stage_with(tables: &str) -> Stage {
    let stage = Stage::new();
    stage.edit_team("\n\n[models.default]", &format!("\n{tables}[models.default]"));
    stage
}

fn spawn(stage: &Stage, words: &[&str]) -> Process {
    Process::of(stage.command(words).envs(VARIABLES))
}

struct Server {
    process: Process,
    announced: Value,
    token: String,
}

impl Server {
    fn start(stage: &Stage) -> Self {
        Self::of(spawn(stage, &SERVE))
    }

    fn of(mut process: Process) -> Self {
        let announced = process.await_json();
        Self { process, token: announced["token"].as_str().unwrap_or(ACME).into(), announced }
    }

    /// The status, and the body still to be read. In HTTP/1.0 that ends with its connection.
    fn open(&self, token: &str, line: &str, body: &str) -> (u16, BufReader<TcpStream>) {
        let mut stream = TcpStream::connect(&self.announced["url"].as_str().unwrap()["http://".len()..]).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        let length = body.len();
        let request =
            format!("{line} HTTP/1.0\r\nauthorization: Bearer {token}\r\ncontent-length: {length}\r\n\r\n{body}");
        stream.write_all(request.as_bytes()).unwrap();
        let mut reader = BufReader::new(stream);
        let head = Vec::from_iter((&mut reader).lines().map(Result::unwrap).take_while(|line| !line.is_empty()));
        (head[0].split(' ').nth(1).unwrap().parse().unwrap(), reader)
    }

    fn status(&self, token: &str, line: &str) -> u16 {
        self.open(token, line, "").0
    }

    fn get(&self, path: &str) -> Value {
        let (status, body) = self.open(&self.token, &format!("GET {path}"), "");
        assert_eq!(status, 200, "{path}");
        serde_json::from_reader(body).unwrap()
    }

    fn begin(&self) {
        assert_eq!(self.open(&self.token, "POST /v1/teams/t/runs", r#"{"prompt":"Go."}"#).0, 202);
    }

    fn outcome(&self) -> Value {
        self.get("/v1/teams/t/outcome")
    }
}

#[test]
fn with_no_access_a_fresh_token_is_printed_and_nothing_is_open_without_it() {
    let stage = Stage::new();
    let earlier = Server::start(&stage).token;
    let server = Server::start(&stage);
    assert!(server.announced["dashboard"].as_str().unwrap().ends_with(&format!("#token={}", server.token)));
    assert_eq!(server.get("/v1/me")["tenant"], "local");
    for token in ["", "null", &earlier] {
        assert_eq!(["GET /v1/teams", "POST /v1/teams/t/runs"].map(|line| server.status(token, line)), [401; 2]);
    }
    assert_eq!(server.status("", "GET /healthz"), 200);
}

#[test]
fn a_server_listens_on_loopback_unless_it_is_given_a_host() {
    let stage = Stage::new();
    assert!(stage.troupe(&["serve", "--help"]).exits(0).out.contains("127.0.0.1:7878"));
    for port in ["0", ":0"] {
        let server = Server::of(stage.spawn(&["serve", "team.toml", "--listen", port, "--json"]));
        assert!(server.announced["url"].as_str().unwrap().starts_with("http://127.0.0.1:"));
    }
}

#[test]
fn each_access_entry_is_a_caller_and_no_token_is_made_or_shown() {
    let stage = stage_with(&(access("ACME_TOKEN", "acme", "billing") + &access("RIVAL_TOKEN", "rival", "app")));
    stage.model.script("lead", [say("End.")]);
    let server = Server::start(&stage);
    assert!(server.announced["token"].is_null() && !server.announced.to_string().contains("secret"));
    server.begin();
    assert_eq!([ACME, RIVAL].map(|token| server.status(token, "GET /v1/teams/t")), [200, 404]);
    assert_eq!(server.get("/v1/me")["principal"], "billing");
}

#[test]
fn a_budget_is_raised_only_by_the_servers_own_token_or_an_entry_that_allows_it() {
    let raise = |server: &Server, token| {
        server.open(token, "POST /v1/teams/t/runs", r#"{"prompt":"Go.","budget":{"turns":1000}}"#).0
    };
    let entries = access("ACME_TOKEN", "acme", "billing") + &access("RIVAL_TOKEN", "rival", "app");
    let (listed, open) = (stage_with(&(entries + "raise_budget = true\n")), Stage::new());
    let [listed, open] = [&listed, &open].map(|stage| {
        stage.model.script("lead", [say("End.")]);
        Server::start(stage)
    });
    assert_eq!([raise(&listed, ACME), raise(&listed, RIVAL), raise(&open, &open.token)], [409, 202, 202]);
}

#[test]
fn a_fault_of_access_names_its_line_shows_no_secret_and_makes_no_store() {
    let mcp = "[mcp.git]\ncommand = ['true']\nenv_from = { KEY = 'ACME_TOKEN' }\n";
    // The last part says whether it can be told without the variables.
    for (tables, line, cause, in_the_file) in [
        (access("UNSET_TOKEN", "rival", "app"), 8, "is not set", false),
        (access("SHORT_TOKEN", "rival", "app"), 8, "at least 16", false),
        (access("COPIED_TOKEN", "rival", "app"), 8, "billing of acme has the same token", false),
        (access("ACME_TOKEN", "rival", "app"), 8, "the same variable", true),
        (access(RIVAL, "rival", "app"), 8, "the name of a variable", true),
        (access("TEST_KEY", "rival", "app"), 8, "a model's key", true),
        (access("USER", "rival", "app"), 8, "every tool is given", true),
        (access("RIVAL_TOKEN", "a/b", "app"), 9, "can't name a tenant", true),
        (access("RIVAL_TOKEN", "rival", " "), 10, "a principal's name", true),
        (format!("[[access]]\ntoken = '{RIVAL}'\n"), 8, "`token_env`", true),
        (mcp.into(), 7, "ACME_TOKEN holds a token", true),
    ] {
        let stage = stage_with(&(access("ACME_TOKEN", "acme", "billing") + &tables));
        let said = [&format!("team.toml:{line}:"), cause];
        let served = spawn(&stage, &SERVE).wait().exits(2).says(&said);
        assert!(!format!("{served:?}").contains("-secret"), "{served:?}");
        assert!(!stage.path(".troupe").exists());
        let checked = stage.troupe(&["check", "team.toml"]);
        let _ = if in_the_file { checked.exits(2).says(&said) } else { checked.exits(0) };
    }
}

#[test]
fn a_token_is_not_in_a_tools_environment() {
    let stage = stage_with(&access("ACME_TOKEN", "acme", "billing"));
    stage.edit_team("echo .", "env");
    stage.model.script("lead", [call("charge"), say("End.")]);
    let server = Server::start(&stage);
    server.begin();
    assert_eq!(server.outcome()["status"], "completed");
    let environment = stage.model.last_heard("lead");
    assert!(environment.contains("PATH=") && !environment.contains(ACME), "{environment}");
}

#[test]
fn a_port_in_use_is_named_with_the_fix() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    let done = Stage::new().troupe(&["serve", "team.toml", "--listen", &address, "--json"]);
    assert_eq!(done.exits(1).says(&[&address, "in use", "--listen"]).json()["code"], "listen_failed");
}

#[test]
fn sigterm_lets_a_tool_finish_and_ends_streams_and_the_next_server_resumes_the_run() {
    let stage = Stage::new();
    stage.model.script("lead", [call("charge"), say("End.")]);
    let mut server = Server::start(&stage);
    let ((), mut tool) = stage.until_tool(|| server.begin());
    let streams = ["events", "deltas"].map(|it| server.open(&server.token, &format!("GET /v1/teams/t/{it}"), ""));

    server.process.signal(Signal::TERM);
    server.process.await_note("Letting 1 call finish");
    assert_eq!(server.status("", "GET /healthz"), 503);
    assert_eq!(server.open(&server.token, "POST /v1/teams/new/runs", r#"{"prompt":"Go."}"#).0, 503);
    assert_eq!(server.get("/v1/teams/t")["status"], "running");
    tool.write_all(b"AFTER-THE-SIGNAL").unwrap();
    drop(tool);
    for (status, body) in streams {
        assert_eq!(status, 200);
        io::read_to_string(body).unwrap();
    }
    server.process.wait().exits(143);
    assert_eq!(stage.model.requests("lead").len(), 1);

    let mut next = Server::start(&stage);
    next.process.await_note("Resumed 1 run.");
    assert_eq!(next.outcome()["output"], "End.");
    assert!(stage.model.last_heard("lead").contains("AFTER-THE-SIGNAL"));
    assert_eq!(stage.ledger().len(), 1);
}

#[test]
fn other_commands_work_beside_a_server() {
    let stage = stage_with(&access("ACME_TOKEN", "acme", "billing"));
    stage.model.script("lead", [call("deploy"), say("End.")]);
    let server = Server::start(&stage);
    server.begin();
    let parked = server.outcome();
    let troupe = |words: &[&str]| stage.troupe(&[words, &["--tenant", "acme", "--json"]].concat()).exits(0).json();

    assert_eq!(troupe(&["show", "t"]), parked);
    assert_eq!(troupe(&["list"])[0]["status"], "parked");
    assert_eq!(stage.troupe(&["list", "--json"]).exits(0).json(), json!([]));
    troupe(&["approve", "t", parked["pending"][0]["id"].as_str().unwrap()]);
    assert_eq!(server.outcome()["output"], "End.");
    let run = stage.run(&["--store-wait", "10ms", "--json"]).exits(1);
    assert_eq!(run.says(&[&server.process.id().to_string()]).json()["code"], "store_busy");
}
