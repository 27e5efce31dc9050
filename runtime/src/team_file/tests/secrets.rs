//! What an error may quote from the file.

use super::{Folder, LEAD, URL};

fn shown(text: &str) -> String {
    let error = Folder::with(text).fault();
    assert!(error.line().is_some(), "{error}");
    format!("{error}\n{error:?}")
}

#[test]
fn a_pasted_key_is_told_where_it_belongs() {
    let shown = shown("[models.a]\napi_key = \"sk-hunter2\"");
    assert!(shown.contains("`api_key_env`\n  2 | api_key = …\n"), "{shown}");
}

#[test]
fn keys_headers_names_and_numbers_are_shown() {
    for line in ["[agents.lead.bugdet]", "budget.usd = -1.5", "fan_out = { worker = 'ghost', max_parallel = 2 }"] {
        let shown = shown(&format!("{LEAD}{line}"));
        assert!(shown.contains(&format!("  3 | {line}\n")), "{shown}");
    }
}

#[test]
fn no_error_shows_a_secret_from_its_line() {
    let model = format!("model = 'a'\n[models.a]\nname = 'a'\n{URL}");
    let tool = "[tools.t]\ndescription = ''";
    let cases = [
        format!("{model}\napi_key = 'hunter2'"),
        format!("{model}\napi_key = hunter2"),
        format!("{model}\napi_key = hunter2=="),
        format!("{model}\napi_key = \"hunter2"),
        format!("{model}\napi_key: hunter2"),
        format!("{model}\nhunter2"),
        format!("{model}\napi_key_env = 'sk-hunter2'"),
        format!("{model}\napi_key_env = 'gsk_hunter2hunter2hunter2'"),
        format!("{model}\nheaders = 'Bearer hunter2'"),
        format!("{model}\nheaders = {{ X-Key = 'hunter2', X-Count = 1 }}"),
        format!("{model}\nretries = 'x' # the key is hunter2"),
        format!("{model}\nsk-hunter2 = 1"),
        format!("{tool}\ncommand = ['curl', '-u', 'me:hunter2', 1]"),
        format!("{tool}\ncommand = [\n'curl',\n'me:hunter2' 'x'\n]"),
        format!("{tool}\ncommand = ['true']\n[tools.t.env]\nPASSWORD = 'hunter2' x"),
        "[models]\na = { nmae = 'a', base_url = 'http://me:hunter2@127.0.0.1:9' }".into(),
        "[models]\na = { name = 'a', 'api key' = 'hunter2' }".into(),
        "[models]\na = { name = 'a', api_key: 'hunter2' }".into(),
        "starts = ['lead'\napi_key = 'hunter2'".into(),
        "model = 'sk-hunter2'".into(),
    ];
    for case in cases {
        let shown = shown(&format!("{LEAD}{case}"));
        assert!(!shown.contains("hunter2"), "{case}\n{shown}");
    }
}

#[test]
fn an_error_is_short_and_has_nothing_that_a_terminal_would_act_on() {
    let long = "é".repeat(100_000);
    let error =
        Folder::with(&format!("{LEAD}starts = ['{long}', 'x', \"\\u001b[2J{long}\"]\nmodel = \"\\u001b{long}\""));
    let shown = error.fault().to_string();
    assert!(shown.len() < 1500 && !shown.contains('\u{1b}'), "{shown}");
}
