//! Keeping a database's password out of messages, and away from tools that look at this process.

use std::{
    env,
    ffi::OsString,
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::Command,
};

use troupe::Store;

/// What takes a URL's place on the command line, and the variable that then holds it.
const STAND_IN: &str = "hidden://";
const HANDED_OVER: &str = "TROUPE_HIDDEN_STORE";

fn may_hold_one(word: &str) -> bool {
    Store::url(Path::new(word)).is_some() && (word.contains('@') || word.to_lowercase().contains("password"))
}

/// A message without any URL that was typed, since one in the wrong place is quoted as a bad name or path.
pub(crate) fn masked(message: &str) -> String {
    env::args_os().fold(message.into(), |message, word| {
        let word = word.to_string_lossy();
        let value = word.strip_prefix("--").and_then(|flag| flag.split_once('=')).map_or(&*word, |(_, value)| value);
        if may_hold_one(value) { message.replace(value, "URL") } else { message }
    })
}

/// Takes the store's URL out of what `/proc` shows. If it was typed, the process starts again without it.
pub(crate) fn hide(store: &mut PathBuf) {
    match env::var_os(HANDED_OVER) {
        Some(url) if store == Path::new(STAND_IN) => *store = url.into(),
        _ => store.to_str().filter(|url| may_hold_one(url)).into_iter().for_each(start_without),
    }
    #[cfg(target_os = "linux")]
    if Store::url(store).is_some() {
        // This closes the environment and the memory to the user's other processes, command tools among them.
        let _ = rustix::process::set_dumpable_behavior(rustix::process::DumpableBehavior::NotDumpable);
    }
}

/// Anybody can read a command line, even a confined shell. It returns if the URL is not there, or if it fails.
fn start_without(url: &str) {
    let (typed, joined) = (Vec::from_iter(env::args_os().skip(1)), format!("--store={url}"));
    let follows_flag = |place: usize| place > 0 && typed[place - 1] == "--store";
    let words = typed.iter().enumerate().map(|(place, word)| match word {
        word if word == url && follows_flag(place) => STAND_IN.into(),
        word if *word == *joined => format!("--store={STAND_IN}").into(),
        word => word.clone(),
    });
    let words: Vec<OsString> = words.collect();
    if words != typed
        && let Ok(program) = env::current_exe()
    {
        let _ = Command::new(program).args(words).env(HANDED_OVER, url).exec();
    }
}
