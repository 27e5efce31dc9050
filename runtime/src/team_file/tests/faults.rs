//! Each mistake gets its line, its cause and its fix.

use super::{Folder, LEAD, URL};

const TOOL: &str = "[tools.ship]\ndescription = ''\n";

#[track_caller]
fn assert_fault(error: &crate::TeamFileError, line: usize, words: &str) {
    assert!(error.line() == Some(line) && error.message().contains(words), "line {line}, {words:?}: {error}");
}

/// `rest` starts on line 3, inside the lead's table.
#[track_caller]
fn load_refuses(rest: &str, line: usize, words: &str) {
    assert_fault(&Folder::with(&format!("{LEAD}{rest}")).load().unwrap_err(), line, words);
}

#[test]
fn an_error_shows_the_file_the_line_and_the_fix() {
    let folder = Folder::with(&format!("{LEAD}tools = [\"search\", \"read_fiel\"]"));
    let expected = r#":3: `read_fiel` is not built in, and there is no [tools.read_fiel] table; did you mean `read_file`?
  3 | tools = ["search", "read_fiel"]
    |                    ^"#;
    assert_eq!(folder.fault().to_string(), format!("{}{expected}", folder.path("team.toml").display()));
}

#[test]
fn an_unknown_key_is_refused_in_any_table() {
    load_refuses("tool = []", 3, "unknown key `tool`; did you mean `tools`?");
    load_refuses("[limits]\nmax_dept = 2", 4, "did you mean `max_depth`?");
    load_refuses("[limit]", 3, "did you mean `limits`?");
    load_refuses("budget = { euros = 2 }", 3, "choose from turns, tokens, usd, time");
    load_refuses("subagents = { max_activ = 2 }", 3, "did you mean `max_active`?");
    load_refuses("[models.a]\nname = 'a'\nbaseurl = ''", 5, "did you mean `base_url`?");
    load_refuses("board = true", 3, "move it above the first table");
    load_refuses("[agents.other]\ndescription = ''", 3, "`instructions` is missing");
}

#[test]
fn a_value_of_the_wrong_type_is_told_the_right_one() {
    load_refuses("max_depth = '2'", 3, "a positive whole number");
    load_refuses("max_depth = -1", 3, "a positive whole number");
    load_refuses("tools = 'search'", 3, "a list");
    load_refuses("dynamic = 'yes'", 3, "true or false");
    load_refuses("subagents = 4", 3, "true, or a table");
    load_refuses("budget = 5", 3, "like { turns = 50");
    load_refuses("budget = [5]", 3, "like { turns = 50");
    load_refuses("[limits]\nask_timeout = 120", 4, "with its unit");
    load_refuses("[limits]\ntalk = 'all'", 4, "choose from team, tree");
    load_refuses("team_tools = ['wiat']", 3, "did you mean `wait`?");
}

#[test]
fn a_name_that_points_at_nothing_is_refused() {
    load_refuses("starts = [\n'lead',\n'ghost',\n]", 5, "`ghost`");
    load_refuses("fan_out = { worker = 'ghost' }", 3, "`ghost`");
    load_refuses("model = 'defualt'", 3, "did you mean `default`?");
    load_refuses("approve = ['ghost']", 3, "`ghost`");
    load_refuses("tools = ['wait']", 3, "is a team tool");
    load_refuses("[models.unused]\nname = 'm'\nfallback = 'ghost'", 5, "no [models.ghost] table");
    assert_fault(&Folder::with(&format!("lead = 'leed'\n{LEAD}")).fault(), 1, "did you mean `lead`?");
}

#[test]
fn a_file_must_say_who_leads() {
    assert!(Folder::with("").fault().message().contains("add an [agents.lead] table"));
    let two = Folder::with("agents = { a.instructions = '', b.instructions = '' }");
    assert!(two.fault().message().contains("`lead = \"a\"`"));
}

#[test]
fn a_repeated_entry_is_refused_where_it_comes_again() {
    for (key, name) in
        [("starts", "lead"), ("tools", "search"), ("approve", "start"), ("team_tools", "wait"), ("models", "default")]
    {
        load_refuses(&format!("{key} = [\n'{name}',\n'{name}',\n]"), 5, &format!("`{name}` is in `{key}` twice"));
    }
    load_refuses("instructions = ''", 3, "set twice");
    load_refuses("[agents.lead]", 3, "set twice");
    load_refuses("model = 'default'\nmodels = ['default']", 3, "both `model` and `models`");
    assert_fault(&Folder::with(&format!("deny = ['search', 'search']\n{LEAD}")).fault(), 1, "twice");
}

#[test]
fn a_limit_of_zero_is_refused() {
    load_refuses("[limits]\nmailbox = 1\nmax_crashes = 0", 5, "must be positive");
    load_refuses("[limits]\nwait_timeout = '0s'", 4, "must be positive");
    load_refuses("[budget]\nturns = 1\nusd = -1", 5, "must be positive");
    load_refuses("budget.time = '0s'", 3, "must be positive");
    load_refuses("max_instances = 0", 3, "must be positive");
    load_refuses(&format!("{TOOL}command = ['true']\ntimeout = '0s'"), 6, "must be positive");
}

#[test]
fn a_tool_s_fault_is_shown_in_its_own_table() {
    load_refuses(&format!("{TOOL}command = []"), 5, "is empty");
    load_refuses(&format!("tools = ['ship']\n{TOOL}command = ['true']\nparameters.required = 1"), 4, "JSON Schema");
    load_refuses("tools = ['wait']\n[tools.wait]\ndescription = ''\ncommand = ['true']", 4, "duplicate_name: `wait`");
    load_refuses("[tools.search]\ndescription = ''\ncommand = ['true']", 3, "duplicate_name: `search`");
}

#[test]
fn fallbacks_may_not_go_in_a_circle_or_on_too_long() {
    let model = |name: usize, next: usize| format!("[models.m{name}]\nname = 'm'\nfallback = 'm{next}'\n");
    load_refuses(&model(0, 0), 5, "circle (m0 → m0)");
    load_refuses(&(model(0, 1) + &model(1, 0)), 8, "circle (m0 → m1 → m0)");
    load_refuses(&(0..17).map(|name| model(name, name + 1)).collect::<String>(), 50, "limit of 16");
}

#[test]
fn checking_finds_what_needs_the_models_and_the_folders() {
    let refuses = |rest: &str, line, words| {
        let folder = Folder::with(&format!("{LEAD}{rest}"));
        assert_fault(&folder.load().unwrap().check().unwrap_err(), line, words);
    };
    refuses("workspace = 'absent'", 3, "as the workspace");
    refuses("[budget]\nusd = 1", 4, "needs a price");
    refuses("model = 'a'\n[models.a]\nname = 'a'\nbase_url = '127.0.0.1:9'", 6, "not an http or https URL");
    let capped = |name: &str, cap: u32| format!("[models.{name}]\nname = 'm'\n{URL}\nmax_concurrent = {cap}\n");
    refuses(&format!("dynamic = true\nmodels = ['a', 'b']\n{}{}", capped("a", 1), capped("b", 2)), 12, "both 1 and 2");
}

#[test]
fn text_that_is_not_toml_is_explained() {
    load_refuses("description = “Leads.”", 3, "curly quotes");
    load_refuses(r#"workspace = "C:\work""#, 3, "backslash");
    load_refuses("description\u{a0}= ''", 3, "no-break space");
    load_refuses("description = 'open", 3, "not valid TOML");
}

#[test]
fn an_amount_typed_as_in_prose_is_told_its_form() {
    for typed in ["usd = $2", "usd = 2,50", "usd = .5", "tokens = 10k", "tokens=10,000", "turns = 10 000"] {
        load_refuses(&format!("[budget]\n{typed}"), 4, "a plain number");
        load_refuses(&format!("budget = {{ {typed} }}"), 3, "a plain number");
    }
    load_refuses("budget.time = 20m", 3, "a duration in quotes");
    load_refuses("[limits]\nask_timeout = 2 min", 4, "a duration in quotes");
    load_refuses("model = 4o", 3, "must be quoted");
    load_refuses("budget = { turns = 1, tokens }", 3, "not valid TOML");
}

#[test]
fn the_habits_of_other_formats_are_named() {
    load_refuses("```", 3, "Markdown fence");
    load_refuses("// Leads.", 3, "starts with `#`");
    load_refuses("board = true\rlead = 'lead'", 3, "carriage return");
    load_refuses(r#"workspace = "C:\Users""#, 3, "backslash");
    load_refuses("system_prompt = ''", 3, "did you mean `instructions`?");
    load_refuses("[models.a]\nmodel = 'a'", 4, "did you mean `name`?");
    load_refuses("[[access]]\ntoken = 'a'", 4, "put the token in a variable");
}

#[test]
fn a_header_with_the_wrong_brackets_is_told_the_right_ones() {
    load_refuses("[access]\ntenant = 'a'", 3, "with [[access]]");
    load_refuses("[access.acme]\ntenant = 'a'", 3, "with [[access]]");
    for header in ["[[tools]]", "[[models]]", "[[agents.other]]", "[[limits]]", "[[budget]]"] {
        load_refuses(header, 3, "only [[access]] has two brackets");
    }
}

#[test]
fn a_command_written_for_a_shell_is_refused() {
    for command in ["git status", "./ship.sh prod", "~/bin/ship"] {
        load_refuses(&format!("{TOOL}command = ['{command}']"), 5, "no shell reads `command`");
    }
    let folder = Folder::with(&format!("{LEAD}{TOOL}command = ['./my tools/ship']"));
    folder.write("my tools/ship", "");
    assert!(folder.load().is_ok());
}
