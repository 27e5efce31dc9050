//! Files as editors save them, and files that are no team file.

use super::{Folder, LEAD, TeamFile, URL};

#[test]
fn marks_line_ends_and_utf_16_change_nothing() {
    let clean = format!("[agents.lead]\ninstructions = '''\nÉté\n日本'''\n[models.default]\nname = 'm'\n{URL}\n");
    let windows = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
    let utf_16 = |bytes: fn(u16) -> [u8; 2]| windows.encode_utf16().flat_map(bytes).collect::<Vec<_>>();
    let folder = Folder::with("");
    for saved in [clean.clone().into(), windows.clone().into(), utf_16(u16::to_le_bytes), utf_16(u16::to_be_bytes)] {
        folder.write("team.toml", saved);
        assert_eq!(&*folder.built().definitions.agents[0].instructions, "Été\n日本");
    }
}

#[test]
fn another_encoding_is_refused_at_its_line() {
    let folder = Folder::with("");
    folder.write("team.toml", b"[agents.lead]\r\ninstructions = 'caf\xe9'\r\n");
    let error = folder.fault();
    assert_eq!((error.line(), error.message()), (Some(2), "this line is not UTF-8; save the file as UTF-8"));
}

#[test]
fn a_huge_file_is_refused_unread() {
    let folder = Folder::with(LEAD);
    std::fs::File::create(folder.path("team.toml")).unwrap().set_len(1 << 36).unwrap();
    assert!(folder.fault().message().contains("limit of 1 MiB"));
}

#[test]
fn a_table_or_a_list_has_at_most_256_entries() {
    let with =
        |others| (0..others).fold(LEAD.to_owned(), |text, n| text + &format!("[agents.a{n}]\ninstructions=''\n"));
    assert_eq!(Folder::with(&with(255)).built().definitions.agents.len(), 256);
    assert!(Folder::with(&with(256)).fault().message().contains("`agents` has 257 entries, above the limit of 256"));
    let globs: Vec<_> = (0..257).map(|n| format!(".env.{n}")).collect();
    assert!(Folder::with(&format!("allow = {globs:?}\n{LEAD}")).fault().message().contains("`allow` has 257"));
}

#[test]
fn a_path_that_is_no_file_is_named() {
    let folder = Folder::with(LEAD);
    for (path, words) in [("absent.toml", "check the path"), ("", "it is a folder")] {
        let shown = TeamFile::load(folder.path(path)).unwrap_err().to_string();
        assert!(shown.starts_with(folder.path(path).to_str().unwrap()) && shown.contains(words), "{shown}");
    }
}

#[test]
fn a_file_cut_off_anywhere_is_refused_with_no_panic() {
    let whole = "lead = 'é'\n[agents.\"é\"] # é\ninstructions = \"\"\"\né\\u00e9\"\"\"\nbudget = { time = '1s' }\n";
    let folder = Folder::with("");
    for end in 0..=whole.len() {
        folder.write("team.toml", &whole.as_bytes()[..end]);
        assert!(folder.load().unwrap_err().line().is_none_or(|line| line <= 5));
    }
}
