//! What each key sets, and what leaving it out does.

use std::time::Duration;

use serde_json::json;
use troupe_rules::{AgentDef, FanOut};

use super::{Folder, LEAD, URL};
use crate::{Budget, Limits, OnFailure, Price, StartTools, SubAgents, Talk, TeamTool, Text};

fn names(list: &[Text]) -> Vec<&str> {
    list.iter().map(|name| &**name).collect()
}

/// Each choice's name, with the names of its model and that one's fallbacks.
fn chains(agent: &AgentDef) -> Vec<(&str, Vec<&str>)> {
    agent.models.iter().map(|choice| (&*choice.name, choice.chain.iter().map(|it| &*it.name).collect())).collect()
}

#[test]
fn the_top_of_the_file_binds_the_whole_team() {
    let all = Folder::with(
        r#"
        lead = "boss"
        board = true
        approve = ["start"]
        deny = ["write_file"]
        agents = { aide.instructions = "Help.", boss.instructions = "Lead." }
        budget = { turns = 30, tokens = 9000, time = "1h 30m" }
        [limits]
        max_depth = 2
        max_instances = 5
        max_concurrent = 6
        max_active = 7
        mailbox = 8
        ask_timeout = "9s"
        wait_timeout = "10m"
        talk = "tree"
        max_crashes = 11
        "#,
    )
    .built()
    .definitions;
    let limits = Limits::new().max_depth(2).max_instances(5).max_concurrent(6).max_active(7).mailbox(8);
    let limits = limits.ask_timeout(Duration::from_secs(9)).wait_timeout(Duration::from_mins(10));
    assert_eq!(all.limits, limits.talk(Talk::Tree).max_crashes(11));
    assert_eq!(all.budget, Budget::new().turns(30).tokens(9000).time(Duration::from_mins(90)));
    assert_eq!((&*all.agents[0].name, all.board), ("boss", true));
    assert_eq!((names(&all.approve), names(&all.deny)), (vec!["start"], vec!["write_file"]));
}

#[test]
fn an_agent_takes_each_of_its_keys() {
    let all = Folder::with(
        r#"
        [agents.lead]
        description = "Leads."
        instructions = "Lead."
        starts = ["lead"]
        tools = ["search", "ship"]
        approve = ["ship"]
        budget = { tokens = 200 }
        max_depth = 1
        max_instances = 2
        team_tools = ["start", "wait"]
        start_tools = "per_agent"
        subagents = { max_retained = 9 }
        output = { type = "integer" }
        [tools.ship]
        description = "Ships."
        command = ["true"]
        parameters = { type = "object", required = ["target"] }
        repeatable = true
        "#,
    )
    .built()
    .definitions;
    let lead = &all.agents[0];
    assert_eq!((&*lead.description, &*lead.instructions), ("Leads.", "Lead."));
    assert_eq!((names(&lead.starts), names(&lead.approve)), (vec!["lead"], vec!["ship"]));
    assert_eq!((lead.budget, lead.max_depth, lead.max_instances), (Budget::new().tokens(200), Some(1), Some(2)));
    assert_eq!(lead.team_tools, Some(vec![TeamTool::Start, TeamTool::Wait]));
    assert_eq!(lead.start_tools, StartTools::PerAgent);
    assert_eq!(lead.subagents, Some(SubAgents { max_active: 4, max_retained: 9 }));
    assert_eq!(lead.output.as_ref().unwrap().to_value(), json!({ "type": "integer" }));
    let [search, ship] = &lead.tools[..] else { panic!("{:?}", lead.tools) };
    assert_eq!((&*search.spec.name, &*ship.spec.description, ship.repeatable), ("search", "Ships.", true));
    assert_eq!(ship.spec.parameters.to_value()["required"], json!(["target"]));
}

#[test]
fn a_lone_agent_needs_only_instructions() {
    let all = Folder::with("[agents.solo]\ninstructions = 'Work.'").built().definitions;
    assert_eq!((all.limits, all.budget, all.board), (Limits::new(), Budget::new(), false));
    let solo = &all.agents[0];
    assert_eq!((chains(solo), solo.tools.len(), solo.starts.len()), (vec![("default", vec!["small"])], 0, 0));
}

#[test]
fn only_the_lead_starts_every_other_agent_by_default() {
    let starts = |key: &str| {
        let others = "[agents.a]\ninstructions = ''\n[agents.b]\ninstructions = ''";
        let all = Folder::with(&format!("{LEAD}{key}\n{others}")).built().definitions;
        all.agents.iter().map(|agent| agent.starts.join(" ")).collect::<Vec<_>>()
    };
    assert_eq!(starts(""), ["a b", "", ""]);
    assert_eq!(starts("starts = []"), ["", "", ""]);
    assert_eq!(starts("fan_out = { worker = 'a' }"), ["", "", ""]);
}

#[test]
fn fan_out_and_subagents_have_short_forms() {
    let lead = |key: &str| {
        Folder::with(&format!("{LEAD}{key}\n[agents.a]\ninstructions = ''")).built().definitions.agents[0].clone()
    };
    let fan_out = |max_parallel, on_failure| Some(FanOut { worker: "a".into(), max_parallel, on_failure });
    assert_eq!(lead("fan_out = { worker = 'a' }").fan_out, fan_out(3, OnFailure::Continue));
    let strict = lead("fan_out = { worker = 'a', max_parallel = 1, on_failure = 'fail' }");
    assert_eq!(strict.fan_out, fan_out(1, OnFailure::Fail));
    assert_eq!(lead("subagents = true").subagents, Some(SubAgents { max_active: 4, max_retained: 32 }));
    assert_eq!(lead("subagents = false").subagents, None);
}

#[test]
fn models_are_chosen_by_name_and_bring_their_fallbacks() {
    let all = Folder::with(&format!(
        "{LEAD}model = 'paid'\n[agents.expert]\ninstructions = ''\ndynamic = true\nmodels = ['strong', 'default']
        [models.strong]\nname = 'big'\n{URL}\nfallback = 'paid'
        [models.paid]\nname = 'middle'\n{URL}\nfallback = 'default'\nprice = {{ input = 1, output = 2.5 }}"
    ))
    .built()
    .definitions;
    let (lead, expert) = (&all.agents[0], &all.agents[1]);
    assert_eq!(chains(lead), [("paid", vec!["middle", "small"])]);
    assert_eq!(lead.models[0].chain[0].price, Some(Price::per_million(1.0, 2.5)));
    assert_eq!(chains(expert), [("strong", vec!["big", "middle", "small"]), ("default", vec!["small"])]);
    assert!(expert.dynamic);
}

#[test]
fn a_usd_budget_takes_whole_dollars() {
    let model = format!("[models.paid]\nname = 'm'\n{URL}\nprice = {{ input = 1, output = 2 }}");
    let all = Folder::with(&format!("budget.usd = 2\n{LEAD}model = 'paid'\n{model}")).built().definitions;
    assert_eq!(all.budget, Budget::new().usd(2.0));
}

#[test]
fn a_key_is_needed_only_to_build_a_model_that_is_used() {
    let model = format!("[models.keyed]\nname = 'm'\n{URL}\napi_key_env = 'TROUPE_TEST_NEVER_SET'");
    assert_eq!(chains(&Folder::with(&format!("{LEAD}{model}")).built().definitions.agents[0]).len(), 1);

    let folder = Folder::with(&format!("{LEAD}model = 'keyed'\n{model}"));
    let file = folder.load().unwrap();
    file.check().unwrap();
    let error = file.lead().unwrap_err();
    assert_eq!(error.line(), Some(7));
    assert!(error.message().contains("TROUPE_TEST_NEVER_SET is not set"), "{error}");
}

#[test]
fn the_reference_s_example_is_valid() {
    let page = include_str!("../../../../docs/team-file.md");
    let example = page.split("```toml\n").nth(1).unwrap().split("```").next().unwrap();
    let folder = Folder::with("");
    folder.write("team.toml", example);
    let all = folder.built().definitions;
    assert_eq!((&*all.agents[0].name, names(&all.agents[0].starts)), ("lead", vec!["reviewer"]));
}

#[test]
fn the_builders_template_gives_its_lead_merge_and_its_members_worktrees() {
    let all = Folder::with(include_str!("../../../../cli/templates/builders.toml")).built().definitions;
    let last_tool = |agent| all.agent(agent).map(|agent| (&*agent.tools.last().unwrap().spec.name, agent.hands_over));
    let expected = [("merge", false), ("shell", true), ("shell", true)];
    assert_eq!(["lead", "builder", "verifier"].map(last_tool), expected.map(Some));
}

#[test]
fn faults_of_the_shell_and_of_worktrees_name_their_fix() {
    let builder = "[agents.builder]\ninstructions = \"Build.\"\nworktree = true\n";
    for (rest, fix) in [
        ("[shell]\ntimeout = \"0s\"".to_owned(), "must be positive"),
        ("[shell]\nenv = { \"A=B\" = \"c\" }".to_owned(), "has no `=`"),
        ("[shell]\nread = [\"missing\"]".to_owned(), "take it out of `read`"),
        ("[shell]\nwrite = [\"missing\"]".to_owned(), "take it out of `write`"),
        ("[shell]\nnetwrok = true".to_owned(), "did you mean `network`"),
        ("tools = [\"merge\"]".to_owned(), "remove it from `tools`"),
        (format!("{builder}workspace = \".\""), "give them one workspace"),
    ] {
        let fault = Folder::with(&format!("{LEAD}{rest}")).fault();
        assert!(fault.message().contains(fix) && fault.line().is_some(), "{fault}");
    }
}
