//! The command on PostgreSQL: every command, two servers, bad URLs, rights and TLS.

use std::{
    fs,
    net::TcpListener,
    os::unix::fs::{MetadataExt, PermissionsExt, chown},
    path::Path,
    process::{Command, Stdio},
};

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::{
    database::{Database, certify},
    model::{Reply, call, delegate, say},
    stage::{Done, Process, RUN, Stage},
};

const SECRET: &str = "hunter2";
const TABLES: &str = "SELECT count(*) FROM pg_tables WHERE tablename LIKE 'troupe%'";

fn unused_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

#[track_caller]
fn hides(done: Done, password: &str) -> Done {
    assert!(!done.out.contains(password) && !done.err.contains(password), "{done:#?}");
    done
}

/// Checks that a reader, a run and a server each refuse the store in the same way, and make no folder.
#[track_caller]
fn refused(store: &str, password: &str, code: i32, texts: &[&str]) {
    let stage = Stage::new();
    for words in [&["list"][..], &RUN, &["serve", "team.toml", "--listen", "0"]] {
        let done = stage.troupe(&[words, &["--json", "--store", store]].concat());
        assert_eq!(hides(done, password).exits(code).says(texts).json()["status"], "error");
    }
    assert_eq!(fs::read_dir(stage.path("")).unwrap().count(), 1);
}

fn serve(stage: &Stage) -> Process {
    let mut server = stage.spawn(&["serve", "team.toml", "--listen", "0", "--json"]);
    server.await_json();
    server
}

#[test]
fn a_malformed_url_is_explained_and_never_repeated() {
    let port = unused_port();
    for url in [
        format!("postgres://me:{SECRET}@127.0.0.1:port/db"),
        format!("postgres://me:{SECRET}/x@127.0.0.1:{port}/db"),
        format!("postgres://me:{SECRET}#x@127.0.0.1:{port}/db"),
        format!("postgres://me:{SECRET}%ff@127.0.0.1:{port}/db"),
        format!("postgres://me:x@127.0.0.1:{port}/a={SECRET}@127.0.0.1:{port}/db"),
        format!("postgres://me%3A{SECRET}@127.0.0.1:{port}/db"),
        format!("postgres://me@127.0.0.1:{port}/db&password={SECRET}"),
    ] {
        refused(&url, SECRET, 2, &["malformed", "percent-encode"]);
    }
    let url = format!("postgres://me:{SECRET}@127.0.0.1:{port}/db");
    refused(&format!("{url}?sslmod=verify-full"), SECRET, 2, &["not supported; it can have sslmode"]);
    refused(
        &format!("postgres://me:x@127.0.0.1:{port}?a={SECRET}@127.0.0.1:{port}/db"),
        SECRET,
        2,
        &["percent-encode"],
    );
    refused(&format!("{url}?sslmode=yes"), SECRET, 2, &["sslmode must be"]);
    refused(&format!("{url}?sslrootcert=missing.crt"), SECRET, 2, &["sslrootcert", "No such file"]);
}

#[test]
fn another_way_to_name_a_database_does_not_become_a_folder() {
    let port = unused_port();
    for place in [
        format!("host=127.0.0.1 port={port} password={SECRET}"),
        format!("Host = 127.0.0.1;Port={port};Password={SECRET}"),
        format!("me:{SECRET}@127.0.0.1:{port}/db"),
        format!("postgres:/me:{SECRET}@127.0.0.1:{port}/db"),
        format!("mysql://me:{SECRET}@127.0.0.1:{port}/db"),
    ] {
        refused(&place, SECRET, 2, &["postgres://USER:PASSWORD@HOST", "./"]);
    }
    let stage = Stage::new();
    stage.model.script("lead", [say("End.")]);
    stage.run(&["--store", "./env=test"]).exits(0);
    assert!(stage.path("env=test").is_dir());
}

#[test]
fn a_database_that_is_down_is_named_without_its_password() {
    let port = unused_port();
    let url = format!("postgres://me:{SECRET}@127.0.0.1:{port}/db");
    refused(&url, SECRET, 1, &[&format!("can't reach postgres://me@127.0.0.1:{port}/db"), "is up"]);
}

#[test]
fn a_url_in_the_wrong_place_or_in_the_environment_is_not_shown() {
    let (mut stage, url) = (Stage::new(), format!("postgres://me:{SECRET}@127.0.0.1:{}/db", unused_port()));
    stage.model.script("lead", [say("End.")]);
    stage.run(&[]).exits(0);
    let (keyword, joined) = (format!("password={SECRET}"), format!("--lease={url}"));
    for words in [
        &["list", &url][..],
        &["list", &joined],
        &["list", "--store", "host=127.0.0.1", &keyword],
        &["show", &url, "--json"],
        &["export", "t", &url, "--json"],
        &["import", &url],
        &["serve", &url],
    ] {
        hides(stage.troupe(words), SECRET).says(&["error:"]);
    }
    stage.store = Some(url);
    for words in [&["--help"][..], &["run", "--help"], &["completions", "zsh"]] {
        hides(stage.troupe(words), SECRET).exits(0);
    }
}

#[test]
fn the_demo_leaves_the_environments_store_alone() {
    let mut stage = Stage::new();
    stage.store = Some("kept".into());
    stage.troupe(&["demo"]).exits(0);
    assert!(!stage.path("kept").exists());
}

#[test]
#[ignore = "needs PostgreSQL"]
fn only_a_command_that_makes_a_team_makes_tables() {
    let database = Database::new();
    let stage = database.stage();
    stage.troupe(&["list"]).exits(0).says(&["no teams"]);
    stage.troupe(&["prune", "--older-than", "1d"]).exits(0);
    for command in ["show", "events", "export", "replay", "resume", "cancel", "delete"] {
        hides(stage.troupe(&[command, "t"]), &database.password).exits(1).says(&["no store at postgres://troupe@"]);
    }
    stage.troupe(&["shrink"]).exits(2).says(&["VACUUM"]);
    stage.troupe(&["demo"]).exits(0);
    assert_eq!(database.sql(TABLES), "0");
    stage.troupe(&["demo", "--store", &database.url()]).exits(0);
    assert_eq!(stage.troupe(&["list", "--json"]).json()[0]["status"], "completed");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_run_is_approved_resumed_asked_steered_and_cancelled_under_a_follower() {
    let database = Database::new();
    let stage = database.stage();
    stage.model.script("lead", [delegate(&["quick"]), call("deploy"), say("End."), Reply::Hang]);
    stage.model.script("quick", ["Done.", "AT-REST", "RUNNING"].map(say));
    let typed =
        Process::of(stage.command(&RUN).args(["--json", "--store", &database.url()]).env_remove("TROUPE_STORE"));
    let parked = hides(typed.wait(), &database.password).exits(3).says(&["troupe resume t --store URL"]).json();
    let follower = stage.spawn(&["events", "t", "--follow", "--json"]);
    let approved = stage.troupe(&["approve", "t", parked["pending"][0]["id"].as_str().unwrap()]).exits(0);
    assert!(approved.out.ends_with("Go on with: troupe resume t\n"), "{approved:?}");
    assert_eq!(stage.troupe(&["resume", "t"]).exits(0).out, "End.\n");
    assert_eq!(stage.troupe(&["ask", "t", "quick-1", "Why?"]).exits(0).out, "AT-REST\n");

    let run = stage.spawn(&RUN);
    stage.model.await_requests("lead", 4);
    assert_eq!(stage.troupe(&["list", "--json"]).exits(0).json()[0]["status"], "running");
    assert_eq!(stage.troupe(&["send", "t", "lead", "Hurry.", "--json"]).exits(0).json()["needs_resume"], false);
    assert_eq!(stage.troupe(&["ask", "t", "quick-1", "Why?"]).exits(0).out, "RUNNING\n");
    stage.troupe(&["delete", "t"]).exits(1).says(&["is running"]);
    stage.troupe(&["fork", "t", "u"]).exits(0);
    stage.troupe(&["cancel", "t"]).exits(0);
    run.wait().exits(5);
    stage.troupe(&["close", "t"]).exits(0);
    assert_eq!(follower.wait().exits(0).out, stage.troupe(&["events", "t", "--json"]).exits(0).out);
    assert_eq!(stage.ledger().len(), 1);
    assert!(!stage.path(".troupe").exists());
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_team_moves_from_a_folder_and_back_and_is_forked_replayed_and_pruned() {
    let stage = Database::new().stage();
    stage.model.script("lead", [delegate(&["quick"]), say("End.")]);
    stage.model.script("quick", [call("charge"), say("Done.")]);
    stage.run(&["--store", "a"]).exits(0);
    stage.troupe(&["export", "t", "a.jsonl", "--store", "a"]).exits(0);
    stage.troupe(&["import", "a.jsonl"]).exits(0);
    stage.troupe(&["import", "a.jsonl"]).exits(1).says(&["exists"]);
    stage.troupe(&["export", "t", "b.jsonl"]).exits(0);
    stage.troupe(&["import", "b.jsonl", "--store", "b"]).exits(0);
    assert_eq!(stage.troupe(&["export", "t", "--store", "b"]).exits(0).out, stage.read("a.jsonl"));

    assert_eq!(stage.troupe(&["replay", "t", "--file", "team.toml", "--json"]).exits(0).json()["requests"], 4);
    stage.troupe(&["fork", "t", "u", "--at", "1:5"]).exits(0);
    assert_eq!(stage.troupe(&["prune", "--older-than", "0s"]).exits(0).out, "t (completed)\nDeleted 1 team.\n");
    assert_eq!(stage.troupe(&["resume", "u", "--file", "team.toml"]).exits(0).out, "End.\n");
    stage.troupe(&["delete", "u"]).exits(0);
    assert_eq!(stage.troupe(&["list", "--json"]).exits(0).json(), json!([]));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_run_goes_on_through_a_rolling_restart_and_the_death_of_a_server() {
    let database = Database::new();
    let stage = database.stage();
    stage.model.script("lead", [say("Ready."), call("charge"), Reply::Hang]);
    stage.run(&[]).exits(0);
    let mut old = serve(&stage);
    let (_, tool) = stage.until_tool(|| stage.troupe(&["send", "t", "lead", "Go on."]).exits(0));
    let new = serve(&stage);
    old.signal(Signal::TERM);
    old.await_note("Letting");
    drop(tool);
    hides(old.wait(), &database.password).exits(143);
    stage.model.await_requests("lead", 3);
    assert!(!stage.model.last_heard("lead").contains("interrupted"));

    stage.model.script("lead", [say("End.")]);
    let _last = serve(&stage);
    drop(new);
    stage.model.await_requests("lead", 4);
    assert_eq!(stage.troupe(&["resume", "t"]).exits(0).out, "End.\n");
    assert_eq!((stage.model.requests("lead").len(), stage.ledger().len()), (4, 1));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn commands_wait_for_the_lease_of_a_run_that_was_killed() {
    let stage = Database::new().stage();
    stage.model.script("lead", [call("charge"), say("End.")]);
    let (run, _tool) = stage.run_until_tool();
    drop(run);
    let approve = stage.spawn(&["approve", "t", "nope"]);
    assert_eq!(stage.troupe(&["resume", "t"]).exits(0).out, "End.\n");
    approve.wait().exits(1).says(&["unknown_approval"]);
    assert!(stage.model.last_heard("lead").contains("interrupted") && stage.ledger().len() == 1);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn servers_go_on_with_a_run_that_is_approved_and_answer_its_questions() {
    let stage = Database::new().stage();
    let _servers = [serve(&stage), serve(&stage)];
    stage.model.script("lead", [delegate(&["quick"]), call("deploy"), say("End.")]);
    stage.model.script("quick", ["Done.", "Because."].map(say));
    let parked = stage.run(&["--json"]).exits(3).json();
    // The servers have no use for the file any more, and no command can run the team without it.
    stage.write("team.toml", "");
    let id = parked["pending"][0]["id"].as_str().unwrap();
    assert_eq!(stage.troupe(&["approve", "t", id, "--json"]).exits(0).json()["needs_resume"], false);
    stage.model.await_requests("lead", 3);
    assert_eq!(stage.troupe(&["ask", "t", "quick-1", "Why?"]).exits(0).out, "Because.\n");
    assert_eq!(stage.ledger().len(), 1);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_wrong_password_database_or_schema_is_explained() {
    let database = Database::new();
    refused(&database.url_as("troupe", SECRET), SECRET, 2, &["password authentication failed", "PGPASSWORD"]);
    let (url, password) = (database.url(), &database.password);
    refused(&format!("{url}_not"), password, 2, &["does not exist", "create that database"]);
    refused(&format!("{url}?options=-csearch_path=none"), password, 2, &["no schema", "create one"]);

    let stage = database.stage();
    stage.model.script("lead", [say("End.")]);
    stage.run(&[]).exits(0);
    database.sql("INSERT INTO troupe_schema VALUES (99)");
    refused(&url, password, 2, &["schema version 99", "upgrade Troupe"]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_user_is_told_the_rights_that_it_lacks_and_needs_no_others() {
    let (database, password) = (Database::new(), format!("{SECRET}@/#%41"));
    let (stage, user) = (database.stage(), database.user(&password));
    let url = database.url_as(&user, &format!("{SECRET}%40%2F%23%2541"));
    stage.model.script("lead", [say("End.")]);
    hides(stage.run(&["--store", &url]), SECRET).exits(2).says(&["permission denied", "needs CREATE"]);
    assert_eq!(database.sql(TABLES), "0");

    stage.run(&[]).exits(0);
    database.sql(&format!("GRANT SELECT ON ALL TABLES IN SCHEMA public TO {user}"));
    refused(&url, SECRET, 2, &["permission denied", "troupe_*"]);
    database.sql(&format!("GRANT INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO {user}"));
    database.sql(&format!("GRANT USAGE ON ALL SEQUENCES IN SCHEMA public TO {user}"));
    stage.run(&["--store", &url]).exits(0);
    let bare = url.replace(&format!(":{SECRET}%40%2F%23%2541"), "");
    Process::of(stage.command(&["delete", "t", "--store", &bare]).env("PGPASSWORD", &password)).wait().exits(0);

    database.sql(&format!("ALTER USER {user} SET default_transaction_read_only = on"));
    refused(&url, SECRET, 2, &["read-only", "primary"]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn tls_is_used_when_asked_for_and_a_wrong_certificate_is_refused() {
    // Its settings are changed, so the server is this test's own. It ends with its input.
    let script = r#"printf '["%s", "%s"]' "$TROUPE_TEST_POSTGRES" "$TROUPE_TEST_PG_CTL"; cat"#;
    let (input, alive) = std::io::pipe().unwrap();
    let mut start = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../.ci/postgres"));
    let mut server = start.args(["sh", "-c", script]).stdin(input).stdout(Stdio::piped()).spawn().unwrap();
    let mut said = serde_json::Deserializer::from_reader(server.stdout.take().unwrap()).into_iter::<[String; 2]>();
    let [url, control] = said.next().unwrap().unwrap();
    let (database, stage) = (Database::on(&url), Stage::new());
    let with = |parameters: &str| format!("{}?{parameters}", database.url());
    refused(&with("sslmode=require"), &database.password, 2, &["does not support TLS", "sslmode"]);

    for (name, signer) in [("right", None), ("wrong", None), ("server", Some("right"))] {
        certify(&stage, name, signer);
    }
    let data = database.sql("SHOW data_directory");
    for name in ["server.crt", "server.key"] {
        let file = Path::new(&data).join(name);
        fs::copy(stage.path(name), &file).unwrap();
        fs::set_permissions(&file, fs::Permissions::from_mode(0o600)).unwrap();
        chown(&file, Some(fs::metadata(&data).unwrap().uid()), None).unwrap();
    }
    fs::write(Path::new(&data).join("pg_hba.conf"), "hostssl all all 127.0.0.1/32 scram-sha-256").unwrap();
    database.sql("ALTER SYSTEM SET ssl = on");
    assert!(Command::new(control).arg("restart").status().unwrap().success());

    let root = |mode, name| with(&format!("sslmode={mode}&sslrootcert={}", stage.path(name).display()));
    stage.model.script("lead", [say("End.")]);
    for url in [database.url(), with("sslmode=require"), root("verify-full", "right.crt"), root("require", "right.crt")]
    {
        stage.run(&["--store", &url]).exits(0);
    }
    let misnamed = root("verify-full", "right.crt") + "&hostaddr=127.0.0.1&host=localhost";
    for url in [root("verify-full", "wrong.crt"), root("require", "wrong.crt"), with("sslmode=verify-full"), misnamed] {
        refused(&url, &database.password, 2, &["invalid peer certificate", "sslrootcert"]);
    }
    refused(&with("sslmode=disable"), &database.password, 2, &["no encryption"]);
    drop(alive);
    server.wait().unwrap();
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs PostgreSQL"]
fn no_tool_finds_the_url_in_its_environment_or_in_proc() {
    use rustix::thread::{CapabilitySet, remove_capability_from_bounding_set};
    // With any of these, root reads every process. They are given up for this thread's children alone.
    for right in [CapabilitySet::SYS_PTRACE, CapabilitySet::SYS_ADMIN, CapabilitySet::PERFMON] {
        let _ = remove_capability_from_bounding_set(right);
    }
    let (database, look) = (Database::new(), "env; cat /proc/$PPID/cmdline /proc/$PPID/environ | tr -c [:print:] ' '");
    let stage = database.stage();
    stage.edit_team(r#"tools = ["charge", "#, r#"tools = ["look", "shell", "charge", "#);
    stage.edit_team(
        "[tools.charge]",
        &format!("[tools.look]\ndescription = 'Looks.'\ncommand = ['sh', '-c', \"{look}\"]\n[tools.charge]"),
    );
    stage
        .model
        .script("lead", [Reply::Call(vec![("look", json!({})), ("shell", json!({ "command": look }))]), say("End.")]);
    stage.write("work/notes", "");

    let (url, joined) = (database.url(), format!("--store={}", database.url()));
    for (team, flags) in [("a", &[][..]), ("b", &["--store", &url]), ("c", &[&joined])] {
        let flags = [flags, &["--workspace", "work", "--json"]].concat();
        let view = stage.troupe(&[&["run", "team.toml", "Go.", "--team", team], &flags[..]].concat()).json();
        // Where the shell can't be confined, it asks.
        if let Some(id) = view["pending"][0]["id"].as_str() {
            stage.troupe(&["approve", team, id]).exits(0);
            stage.troupe(&[&["resume", team], &flags[..]].concat()).exits(0);
        }
        let results = stage.model.requests("lead").pop().unwrap().into_iter().filter(|it| it["role"] == "tool");
        let results = Vec::from_iter(results.map(|result: Value| result["content"].to_string()));
        assert_eq!(results.len(), 2);
        for result in results {
            assert!(result.contains("--workspace work") && !result.contains(&database.password), "{result}");
        }
    }
}
