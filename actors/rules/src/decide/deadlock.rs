//! Whether an ask or a wait could ever finish, leaving timeouts aside.
//!
//! A member can take another turn once all its open asks and waits can end. It can finish once it can take a turn and
//! its busy children can finish. What can happen is the least set that those two rules give.

use foldhash::HashMap;

use crate::{MemberId, State, state::Open};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Goal {
    Turn(MemberId),
    Finish(MemberId),
}

/// Is met when `count` of its goals are.
struct Need {
    goals: Vec<Goal>,
    count: usize,
}

impl Need {
    fn all(goals: Vec<Goal>) -> Self {
        Self { count: goals.len(), goals }
    }
}

/// Whether `target` could never answer `asker`. Its own waits would give way to the question.
pub(super) fn asking(state: &State, asker: MemberId, target: MemberId) -> bool {
    never(state, asker, Need::all(vec![Goal::Turn(target)]), Some(target))
}

/// Whether `need` of `members` could never finish while `waiter` waits.
pub(super) fn waiting(state: &State, waiter: MemberId, members: &[MemberId], need: u32) -> bool {
    never(
        state,
        waiter,
        Need { goals: members.iter().copied().map(Goal::Finish).collect(), count: need as usize },
        None,
    )
}

fn needs(state: &State, goal: Goal, yielding: Option<MemberId>) -> Vec<Need> {
    match goal {
        Goal::Finish(id) => {
            let children = state[id].busy_children.iter().copied().map(Goal::Finish);
            let blocked = state[id].work.as_ref().is_some_and(|work| !work.open.is_empty());
            vec![Need::all(children.chain(blocked.then_some(Goal::Turn(id))).collect())]
        }
        Goal::Turn(id) => {
            let open = state[id].work.iter().flat_map(|work| work.open.values());
            let yields = yielding == Some(id) || state[id].work.as_ref().is_some_and(|work| work.urgent > 0);
            let needs = open.filter_map(|open| match open {
                Open::Ask(ask) => Some(Need::all(vec![Goal::Turn(state.ask(*ask)?.to)])),
                Open::Wait(wait) if !yields => {
                    let pending = wait.members.iter().filter(|member| !wait.finished.contains_key(member));
                    let count = (wait.need as usize).saturating_sub(wait.finished.len());
                    Some(Need { goals: pending.copied().map(Goal::Finish).collect(), count })
                }
                // Workers have no team tools, so a plan always ends.
                Open::Wait(_) | Open::Plan(_) => None,
            });
            needs.collect()
        }
    }
}

/// Whether `new` can never be met, if `caller` can neither take a turn nor finish before it is.
fn never(state: &State, caller: MemberId, new: Need, yielding: Option<MemberId>) -> bool {
    // Each need with its owner and how many goals it lacks; each goal with its unmet needs and those that want it.
    let mut lacking = vec![(None, new.count)];
    let mut graph: HashMap<Goal, (usize, Vec<usize>)> = HashMap::default();
    let mut unexplored: Vec<_> = new.goals.into_iter().map(|goal| (goal, 0)).collect();
    let mut met = Vec::new();
    while let Some((goal, wanted_by)) = unexplored.pop() {
        let node = graph.entry(goal).or_insert_with(|| {
            if goal == Goal::Turn(caller) || goal == Goal::Finish(caller) {
                return (1, Vec::new());
            }
            let before = lacking.len();
            for need in needs(state, goal, yielding).into_iter().filter(|need| need.count > 0) {
                unexplored.extend(need.goals.into_iter().map(|goal| (goal, lacking.len())));
                lacking.push((Some(goal), need.count));
            }
            met.extend((lacking.len() == before).then_some(goal));
            (lacking.len() - before, Vec::new())
        });
        node.1.push(wanted_by);
    }
    while let Some(goal) = met.pop() {
        for need in graph.get_mut(&goal).map(|node| std::mem::take(&mut node.1)).unwrap_or_default() {
            let (owner, lacks) = &mut lacking[need];
            *lacks = lacks.wrapping_sub(1);
            match (*lacks, *owner) {
                (0, None) => return false,
                (0, Some(owner)) => {
                    let node = graph.entry(owner).or_default();
                    node.0 -= 1;
                    met.extend((node.0 == 0).then_some(owner));
                }
                _ => {}
            }
        }
    }
    true
}
