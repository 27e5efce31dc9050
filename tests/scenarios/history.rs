//! Forking, replaying, exporting, importing and pruning.

use futures_util::TryStreamExt;

use crate::harness::*;

const DAY: Duration = Duration::from_secs(24 * 3600);

fn small_team(probe: &Probe, instructions: &str) -> Lead {
    let worker = Agent::new("worker", &script![use_tool("note"), say("Done: é \u{9b}2J \u{2028} 日本語.")]);
    let lead = Agent::new("lead", &script![delegate(&["worker"]), end()].price(Price::per_million(0.37, 1.13)));
    Lead::new(lead.starts([worker.instructions(instructions).tool(probe.tool("note"))])).origin(json!("HERE"))
}

async fn finished() -> Stage {
    let stage = Stage::begin(small_team(&Probe::new(), "Work.")).await;
    stage.completes().await;
    stage
}

async fn exported(team: &Team) -> String {
    String::from_utf8(team.export().try_concat().await.unwrap()).unwrap()
}

fn read(text: &str) -> Export {
    Export::read(text.as_bytes()).unwrap()
}

/// An export of these items with a trailer that fits them.
fn forged(items: &[Value]) -> String {
    let body: String = [json!({ "troupe_export": 1 })].iter().chain(items).map(|line| format!("{line}\n")).collect();
    format!("{body}{}", json!({ "items": items.len(), "crc32": format!("{:08x}", crc32fast::hash(body.as_bytes())) }))
}

async fn names(runtime: &Runtime) -> Vec<String> {
    runtime.list(None, 999).await.unwrap().iter().map(|listed| listed.team.to_string()).collect()
}

#[apply(scenario!)]
async fn a_fork_at_any_cursor_can_be_exported_imported_and_replayed() {
    let stage = finished().await;
    stage.team.close().await.accepted();
    for (place, item) in stage.feed().await.iter().enumerate() {
        let fork = stage.team.fork(&format!("fork-{place}"), Some(item.cursor)).await.unwrap();
        let export = read(&exported(&fork).await);
        let copy = stage.runtime.import(&format!("copy-{place}"), export.clone()).await.unwrap();
        assert_eq!(read(&exported(&copy).await).items(), export.items());
        assert_ne!(copy.view().await.unwrap().status, RunStatus::Running);
        assert_eq!(copy.replay(small_team(&Probe::new(), "Work.")).await.unwrap().difference, None);
    }
}

#[apply(scenario!)]
async fn a_replay_names_the_first_request_that_differs_and_calls_nothing() {
    let (stage, probe) = (finished().await, Probe::new());
    let same = stage.team.replay(small_team(&probe, "Work.")).await.unwrap();
    assert_eq!((same.requests, same.difference), (4, None));
    let edited = stage.team.replay(small_team(&probe, "Rest.")).await.unwrap().difference.unwrap();
    assert_eq!((&*edited.member, edited.request, probe.runs()), ("worker-1", 1, 0));
}

#[apply(scenario!)]
async fn an_export_is_the_feed_and_comes_back_the_same_however_it_was_saved() {
    let stage = finished().await;
    let text = exported(&stage.team).await;
    assert_eq!(read(&text).items(), stage.feed().await);
    assert!(text.contains("é \\u009b2J \\u2028 日本語"));
    let windows = format!("\u{feff}{}\r\n", text.replace('\n', "\r\n"));
    let wide = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [text.trim_end().into(), windows.into_bytes(), wide] {
        let elsewhere = Runtime::builder().in_memory().unwrap();
        let copy = elsewhere.import("team", Export::read(&bytes[..]).unwrap()).await.unwrap();
        assert_eq!((exported(&copy).await, copy.view().await.unwrap()), (text.clone(), stage.view().await));
    }
}

#[apply(scenario!)]
async fn an_export_that_is_cut_off_edited_or_newer_is_refused_with_its_line() {
    let text = exported(&finished().await.team).await;
    let refusal = |bytes: &[u8]| Export::read(bytes).unwrap_err().to_string();
    for cut in (0..text.len() - 1).step_by(97) {
        let kept = &text.as_bytes()[..cut];
        let line = kept.trim_ascii_end().split(|byte| *byte == b'\n').count();
        assert_has(refusal(kept), &[&format!("line {line}:")]);
    }
    let (lines, last) = (Vec::from_iter(text.lines()), text.lines().count());
    let without = |line: usize| [&lines[..line - 1], &lines[line..]].concat().join("\n");
    for (edited, line, cause) in [
        (text.replace("End.", "And."), last, "checksum"),
        (text.replacen("team_created", "team_made", 1), 2, "team_made"),
        (without(5), 5, "out of place"),
        (without(last - 1), last - 1, "counts"),
        (without(last), last - 1, "cut off"),
        (text.repeat(2), last + 1, "one team"),
        (r#"{"troupe_export":2}"#.into(), 1, "upgrade"),
    ] {
        assert_has(refusal(edited.as_bytes()), &[&format!("line {line}:"), cause]);
    }
    assert_has(Export::read(std::io::repeat(0)).unwrap_err().to_string(), &["not the header"]);
}

#[apply(scenario!)]
async fn a_forged_history_is_refused_or_makes_a_team_that_can_be_read() {
    let stage = finished().await;
    let feed: Vec<Value> = stage.feed().await.iter().map(|item| json!(item)).collect();
    let (mut random, mut refused) = (fastrand::Rng::with_seed(7), 0);
    for round in 0..600 {
        let mut items = feed[..random.usize(1..=feed.len())].to_vec();
        let (place, other) = (random.usize(..items.len()), feed[random.usize(..feed.len())].clone());
        match random.u8(..5) {
            0 => items.insert(place, other),
            1 => drop(items.remove(place)),
            2 => items[place]["member"] = other["member"].clone(),
            _ => garble(&mut items[place], &mut random),
        }
        (1..).zip(&mut items).for_each(|(offset, item)| item["cursor"] = format!("1:{offset}").into());
        let (Ok(export), name) = (Export::read(forged(&items).as_bytes()), format!("forged-{round}")) else { continue };
        match stage.runtime.import(&name, export).await {
            Ok(team) => drop((team.view().await.unwrap(), team.log("lead").await, exported(&team).await)),
            Err(error) => {
                refused += 1;
                let error = error.to_string();
                assert!(error.contains("line") || error.contains("no team"), "round {round}: {error}");
                assert!(matches!(stage.runtime.existing(&name).view().await, Err(Error::UnknownTeam(_))));
            }
        }
    }
    assert!(refused > 100, "{refused}");
}

/// Changes about a third of the values in `value`, and keeps their types.
fn garble(value: &mut Value, random: &mut fastrand::Rng) {
    match value {
        Value::Object(fields) => {
            fields.iter_mut().filter(|(name, _)| *name != "type").for_each(|(_, value)| garble(value, random));
        }
        _ if random.u8(..3) > 0 => {}
        Value::Array(values) => values.truncate(random.usize(..=values.len())),
        Value::Number(_) => *value = [0, 1, u32::MAX.into(), u64::MAX][random.usize(..4)].into(),
        Value::String(_) => *value = ["", "lead", "worker-1"][random.usize(..3)].into(),
        Value::Bool(flag) => *flag = !*flag,
        Value::Null => {}
    }
}

#[apply(scenario!)]
async fn an_import_of_a_running_team_starts_stopped_with_keys_of_its_own() {
    let probe = Probe::held();
    let lead = Agent::new("lead", &script![use_tool("charge"), use_tool("note"), end()]);
    let lead = Lead::new(lead.tools([probe.tool("charge"), probe.tool("note")])).origin(json!("HERE"));
    let stage = Stage::begin(lead).await;
    probe.gate.holds(1).await;
    let export = read(&exported(&stage.team).await);
    for refused in [stage.team.delete().await, stage.runtime.import_replacing("team", export.clone()).await.map(drop)] {
        assert_has(refused.unwrap_err().to_string(), &["is running"]);
    }
    let copy = stage.runtime.import("copy", export).await.unwrap();
    probe.gate.open();
    stage.completes().await;
    assert!(stage.runtime.resume_all().await.unwrap().is_empty());
    let early = copy.fork("early", Some(Cursor { epoch: 1, offset: 1 })).await.unwrap();
    for team in [&copy, &early] {
        assert_eq!(team.origin().await.unwrap(), Some(json!({ "imported": "HERE" })));
    }

    assert_eq!(copy.resume().await.unwrap().text(), "End.");
    let [_charged_once, noted, noted_by_copy] = probe.contexts().try_into().unwrap();
    assert_ne!(noted.idempotency_key(), noted_by_copy.idempotency_key());
    let again = stage.runtime.import("again", read(&exported(&copy).await)).await.unwrap();
    assert_eq!(again.view().await.unwrap().usage, copy.view().await.unwrap().usage);
}

#[apply(scenario!)]
async fn an_import_replaces_a_team_only_if_asked_and_raises_its_epoch() {
    let stage = finished().await;
    let (export, before) = (read(&exported(&stage.team).await), stage.feed().await);
    assert_has(stage.runtime.import("team", export.clone()).await.unwrap_err().to_string(), &["exists"]);
    assert_eq!(stage.feed().await, before);
    stage.runtime.import_replacing("team", export).await.unwrap();
    let after: Vec<_> = stage.team.events(Some(before[3].cursor)).try_collect().await.unwrap();
    assert_eq!((&after[0].event, after[1].cursor), (&Event::EpochRestarted {}, Cursor { epoch: 2, offset: 1 }));
}

#[apply(scenario!)]
async fn pruning_takes_only_what_it_was_asked_to() {
    let probe = Probe::new();
    let model = Scripted::with(|request| match request.messages().last().unwrap().text() {
        text if text.contains("PARK") => use_tool("deploy").into(),
        text if text.contains("FAIL") => rejected("no").into(),
        text if text.contains("HANG") => Line::hang(),
        _ => Line::from(end()),
    });
    let Stage { runtime, clock, .. } =
        Stage::new(Agent::new("lead", &model).tool(probe.tool("deploy").needs_approval())).await;
    let (other, team) = (runtime.tenant("other"), async |name: &str| runtime.team("lead", name).await.unwrap());
    other.team("lead", "theirs").await.unwrap().run("Go.").await.unwrap();
    for (name, prompt) in [("old", "Go."), ("old-but-used", "Go."), ("parked", "PARK"), ("stopped", "FAIL")] {
        team(name).await.run(prompt).await.unwrap();
    }
    clock.advance(2 * DAY);
    team("old-but-used").await.run("Again.").await.unwrap();
    team("running").await.submit("HANG").await.accepted();

    let pruned = async |prune| {
        let teams = runtime.prune(prune).await.unwrap();
        teams.iter().map(|team| format!("{}/{}", team.tenant, team.listed.team)).collect::<Vec<_>>()
    };
    let old = Prune::older_than(DAY);
    assert_eq!(pruned(old.dry_run(true)).await, ["local/old"]);
    assert_eq!(pruned(old).await, ["local/old"]);
    assert_eq!(pruned(old.unfinished(true)).await, ["local/parked", "local/stopped"]);
    assert_eq!(pruned(old.all_tenants(true)).await, ["other/theirs"]);
    assert_eq!(pruned(Prune::older_than(Duration::ZERO).unfinished(true)).await, ["local/old-but-used"]);
    assert_eq!(names(&runtime).await, ["running"]);
}
