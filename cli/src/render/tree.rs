//! A team's members as a tree: whole, or fitted to a screen.

use std::collections::{BTreeMap, HashMap};

use console::{Style, measure_text_width, truncate_str};
use troupe::{MemberView, Status, TeamView};

use super::{
    table::{
        Column::{Left, Prose, Right},
        Table,
    },
    text,
};

/// Deeper members are indented no further, so that a long chain takes room in proportion to its length.
const DEEPEST: usize = 16;
/// A screen with fewer columns leaves out the cost, to keep the step.
const NARROW: usize = 60;
const NOTE_CHARS: usize = 100;

/// Every member, with its own cost and its subtree's as far as `width` allows.
pub(crate) fn whole(view: &TeamView, width: usize) -> Vec<String> {
    let mut table = Table::new([
        Left("MEMBER"),
        Left("STATUS"),
        Right("TURNS"),
        Right("TOKENS"),
        Right("COST"),
        Right("SUBTREE"),
        Prose("NOTE"),
    ]);
    for (name, member) in drawn(&view.members.iter().collect::<Vec<_>>()) {
        let total = Some(text::cost(member.total)).filter(|cost| !cost.is_empty());
        let total = (member.total != member.usage).then(|| total.unwrap_or_else(|| text::tokens(member.total)));
        table.row([
            name,
            member.status.to_string(),
            member.usage.turns.to_string(),
            text::tokens(member.usage),
            text::cost(member.usage),
            total.unwrap_or_default(),
            note(member),
        ]);
    }
    table.within(width, &["TURNS", "SUBTREE", "TOKENS"])
}

/// At most `height` lines of at most `width` columns, coloured for stderr. Members at work are the last to be left out.
pub(crate) fn fitted(view: &TeamView, width: usize, height: usize) -> Vec<String> {
    let room = if view.members.len() < height { view.members.len() } else { height.saturating_sub(2) };
    let (shown, hidden) = choose(&view.members, room);
    let mut table = Table::new([Left("MEMBER"), Left("STATUS"), Right("TOKENS"), Right("COST"), Left("STEP")]);
    for (name, member) in drawn(&shown) {
        let status = colour(member.status).for_stderr().apply_to(member.status).to_string();
        let cost = if width < NARROW { String::new() } else { text::cost(member.usage) };
        table.row([tail(name, width * 2 / 5), status, text::tokens(member.usage), cost, note(member)]);
    }
    let mut lines = if shown.is_empty() { Vec::new() } else { table.lines() };
    if !hidden.is_empty() {
        let mut counts = BTreeMap::<_, usize>::new();
        hidden.iter().for_each(|it| *counts.entry((urgency(it.status), it.status.to_string())).or_default() += 1);
        let counts: Vec<_> = counts.iter().map(|((_, status), count)| format!("{count} {status}")).collect();
        lines.push(format!("… {} more: {}", hidden.len(), counts.join(", ")));
    }
    lines.iter().take(height).map(|line| truncate_str(line, width, "…").into_owned()).collect()
}

/// The place of each member's parent. A parent always comes before its children.
fn parents(members: &[&MemberView]) -> Vec<Option<usize>> {
    let places: HashMap<_, _> = members.iter().enumerate().map(|(place, member)| (&member.name, place)).collect();
    members.iter().map(|member| places.get(member.parent.as_ref()?).copied()).collect()
}

/// The `room` members that matter most, each with its ancestors, and the others.
fn choose(members: &[MemberView], room: usize) -> (Vec<&MemberView>, Vec<&MemberView>) {
    let members: Vec<_> = members.iter().collect();
    let parents = parents(&members);
    let mut ranked: Vec<_> = (0..members.len()).collect();
    ranked.sort_by_key(|place| urgency(members[*place].status));
    let (mut chosen, mut left) = (vec![false; members.len()], room);
    for place in ranked {
        if left == 0 {
            break;
        }
        let lineage = std::iter::successors(Some(place), |place| parents[*place]);
        let missing: Vec<_> = lineage.take_while(|place| !chosen[*place]).collect();
        for place in missing.into_iter().rev().take(left) {
            (chosen[place], left) = (true, left - 1);
        }
    }
    let mut chosen = chosen.into_iter();
    members.into_iter().partition(|_| chosen.next() == Some(true))
}

/// Each member under its parent, with the branches that lead to its name.
fn drawn<'a>(members: &[&'a MemberView]) -> Vec<(String, &'a MemberView)> {
    let (mut children, mut pending) = (vec![Vec::new(); members.len()], Vec::new());
    for (place, parent) in parents(members).into_iter().enumerate() {
        match parent {
            Some(parent) => children[parent].push(place),
            None => pending.push((place, 0, String::new(), ("", ""))),
        }
    }
    let mut rows = Vec::new();
    while let Some((place, depth, mut indent, (branch, below))) = pending.pop() {
        rows.push((format!("{indent}{branch}{}", text::line(&members[place].name)), members[place]));
        indent += if depth < DEEPEST { below } else { "" };
        for (from_last, child) in children[place].iter().rev().enumerate() {
            let strokes = if from_last == 0 { ("└ ", "  ") } else { ("├ ", "│ ") };
            pending.push((*child, depth + 1, indent.clone(), strokes));
        }
    }
    rows
}

/// Cuts a name from the left, since its number is what tells it from its siblings.
fn tail(name: String, width: usize) -> String {
    if measure_text_width(&name) <= width {
        return name;
    }
    let mut tails = name.char_indices().map(|(start, _)| &name[start..]);
    format!("…{}", tails.find(|tail| measure_text_width(tail) < width).unwrap_or_default())
}

/// What a member is doing or why it ended, and what its starter called it.
fn note(member: &MemberView) -> String {
    let parts = [
        member.step.as_ref().or(member.error.as_ref().map(|error| &error.message)).map(ToString::to_string),
        (member.restarts > 0).then(|| text::counted(member.restarts.into(), "restart")),
        member.label.as_ref().map(ToString::to_string),
    ];
    text::excerpt(&parts.into_iter().flatten().collect::<Vec<_>>().join(" · "), NOTE_CHARS)
}

fn urgency(status: Status) -> u8 {
    match status {
        Status::Parked => 0,
        Status::Running => 1,
        Status::Failed | Status::Blocked | Status::BudgetExhausted => 2,
        Status::Waiting => 3,
        Status::Queued => 4,
        Status::Idle | Status::Cancelled | Status::Closed => 5,
    }
}

fn colour(status: Status) -> Style {
    match status {
        Status::Running => Style::new().green(),
        Status::Waiting => Style::new().cyan(),
        Status::Parked => Style::new().yellow(),
        Status::Failed | Status::Blocked | Status::BudgetExhausted => Style::new().red(),
        Status::Queued | Status::Idle | Status::Cancelled | Status::Closed => Style::new().dim(),
    }
}

#[cfg(test)]
mod tests {
    use console::strip_ansi_codes;
    use troupe::{Usage, json};

    use super::*;

    /// Members as name, parent and status. The lead is the one whose parent is empty.
    fn team<'a>(members: impl IntoIterator<Item = (String, String, &'a str)>) -> TeamView {
        let usage = Usage::default();
        let member = |(name, parent, status): (String, String, &str)| {
            json!({
                "name": name, "agent": "a", "parent": Some(parent).filter(|it| !it.is_empty()), "status": status,
                "usage": usage, "total": usage, "mailbox": 0, "restarts": 0,
                "step": (status == "running").then_some("turn"),
            })
        };
        let members: Vec<_> = members.into_iter().map(member).collect();
        let view = json!({
            "team": "t", "status": "running", "usage": usage, "pending": [], "members": members, "run": 1, "queued": 0,
            "run_usage": usage, "budget": {}, "closed": false,
        });
        serde_json::from_value(view).unwrap()
    }

    fn crowd() -> TeamView {
        let idle = (1..=998).map(|k| (format!("worker-{k}"), "lead".to_owned(), "idle"));
        let busy = ("日本語-1".into(), "worker-900".into(), "running");
        team([("lead".into(), String::new(), "waiting")].into_iter().chain(idle).chain([busy]))
    }

    fn plain(lines: Vec<String>) -> Vec<String> {
        lines.iter().map(|line| strip_ansi_codes(line).into_owned()).collect()
    }

    #[test]
    fn a_short_screen_shows_who_is_at_work_and_counts_the_rest() {
        let expected = [
            "MEMBER        STATUS   TOKENS  STEP",
            "lead          waiting       0",
            "├ worker-1    idle          0",
            "└ worker-900  idle          0",
            "  └ 日本語-1  running       0  turn",
            "… 996 more: 996 idle",
        ];
        assert_eq!(plain(fitted(&crowd(), 80, 6)), expected);
    }

    #[test]
    fn the_tree_fits_any_screen() {
        let view = crowd();
        for (width, height) in [1, 2, 5, 20, 200].into_iter().flat_map(|it| [0, 1, 2, 3, 50].map(|rows| (it, rows))) {
            let lines = fitted(&view, width, height);
            assert!(lines.len() <= height && lines.is_empty() == (height == 0), "{width}x{height}");
            assert!(lines.iter().all(|line| measure_text_width(line) <= width), "{width}x{height}");
        }
    }

    #[test]
    fn a_narrow_screen_keeps_the_numbers_of_names() {
        assert_eq!(plain(fitted(&crowd(), 20, 6))[3], "…ker-900  idle     …");
    }

    #[test]
    fn a_narrow_screen_gives_up_the_cost_for_the_step() {
        let mut view = team([("lead".into(), String::new(), "running")]);
        view.members[0].usage.usd = troupe::Usd::from_dollars(0.5);
        assert_eq!(plain(fitted(&view, 80, 6))[1], "lead    running       0  $0.5000  turn");
        assert_eq!(plain(fitted(&view, 36, 6))[1], "lead    running       0  turn");
    }

    #[test]
    fn a_long_chain_has_short_lines() {
        let link = |k: usize| (format!("m-{k}"), if k == 0 { String::new() } else { format!("m-{}", k - 1) }, "idle");
        let lines = whole(&team((0..5000).map(link)), usize::MAX);
        assert_eq!(lines.len(), 5001);
        assert!(lines.iter().all(|line| measure_text_width(line) < 80));
    }
}
