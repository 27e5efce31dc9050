//! The demo's team: a lead, and surveyors that start surveyors.

use std::time::Duration;

use troupe::{Agent, Budget, Lead, Limits, tools::Workspace};

use super::{
    model::DemoModel,
    script::{SURVEYOR, Survey},
};

pub(super) const LEAD: &str = "lead";

/// A tree that fits on a screen of 24 rows. A real project reaches these limits, and members then work on their own.
pub(super) fn limits() -> Limits {
    Limits::new().max_depth(3).max_instances(16).max_concurrent(6)
}

pub(super) fn lead(files: &Workspace, model: &DemoModel, limits: Limits) -> Lead {
    // The folder may be a whole disk.
    let search = files.search().timeout(Duration::from_secs(3600));
    let agent = |name| {
        Agent::new(name, model)
            .instructions("Share the subfolders among surveyors, search the rest yourself, and add up the counts.")
            .tools([files.list_files(), search.clone()])
            .starts([SURVEYOR])
    };
    // A member lists, delegates, searches and reports, and may search once more if a helper fails.
    let budget = Budget::new().turns(10 * u64::from(limits.max_instances));
    Lead::new(agent(LEAD)).agents([agent(SURVEYOR).output::<Survey>()]).limits(limits).budget(budget)
}
