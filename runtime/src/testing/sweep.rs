//! Running a scenario once for every step, with a fault at that step.

use std::{panic::AssertUnwindSafe, sync::Arc, time::Duration};

use futures_util::{FutureExt, future::BoxFuture};

use super::{Breach, Fault, Harness};
use crate::{Builder, Error, Lead, Prompt, Runtime, Team, TeamView};

/// A run that takes longer than this is taken to hang.
const PATIENCE: Duration = Duration::from_secs(30);

type Scenario = dyn Fn(Team) -> BoxFuture<'static, Result<TeamView, Error>> + Send + Sync;
type Plan = Vec<(u64, Fault)>;

/// Runs a team once with no fault, and then once for each [`Fault`] at each step of that run, on a fresh store each time.
///
/// After each run it checks the invariants of [`Harness::check`], and your own expectation. Steps repeat exactly on a
/// single-threaded tokio runtime, which is what `#[tokio::test]` gives.
#[must_use]
pub struct Sweep {
    lead: Arc<dyn Fn() -> Lead + Send + Sync>,
    builder: Arc<dyn Fn() -> Builder + Send + Sync>,
    scenario: Box<Scenario>,
    expectation: Box<dyn Fn(&TeamView) + Send + Sync>,
    wanted: Box<dyn Fn(&Fault) -> bool + Send + Sync>,
    twice: bool,
    calls_may_fail: bool,
}

/// How much a sweep tried.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Swept {
    /// The commits of the run with no fault.
    pub steps: u64,
    /// The runs with faults.
    pub runs: u64,
}

impl Sweep {
    /// A sweep of one prompt. `lead` is called once for each run, so it can give each fresh models, tools and counters.
    pub fn new<L: Into<Lead>>(lead: impl Fn() -> L + Send + Sync + 'static, prompt: impl Into<Prompt>) -> Self {
        let prompt = prompt.into();
        Self::driven(lead, move |team| {
            let prompt = prompt.clone();
            async move { team.with_key("sweep").run(prompt).await }
        })
    }

    /// A sweep of a scenario of your own, which ends with the team at rest.
    ///
    /// When the process dies, the scenario is run again from its start. So give its calls idempotency keys.
    pub fn driven<L: Into<Lead>, F>(
        lead: impl Fn() -> L + Send + Sync + 'static,
        scenario: impl Fn(Team) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<TeamView, Error>> + Send + 'static,
    {
        Self {
            lead: Arc::new(move || lead().into()),
            builder: Arc::new(Runtime::builder),
            scenario: Box::new(move |team| Box::pin(scenario(team))),
            expectation: Box::new(|_| {}),
            wanted: Box::new(|_| true),
            twice: false,
            calls_may_fail: false,
        }
    }

    /// Sets how each runtime is built, apart from its lead: its state, clock and caps. It is called again at each restart.
    pub fn builder(self, builder: impl Fn() -> Builder + Send + Sync + 'static) -> Self {
        Self { builder: Arc::new(builder), ..self }
    }

    /// Adds assertions on the outcome of each run.
    pub fn expect(self, expectation: impl Fn(&TeamView) + Send + Sync + 'static) -> Self {
        Self { expectation: Box::new(expectation), ..self }
    }

    /// Injects only the faults that `wanted` accepts.
    pub fn faults(self, wanted: impl Fn(&Fault) -> bool + Send + Sync + 'static) -> Self {
        Self { wanted: Box::new(wanted), ..self }
    }

    /// Also follows each fault with another at the very next step, which is the recovery's.
    pub fn twice(self) -> Self {
        Self { twice: true, ..self }
    }

    /// Lets a tool call fail, or be refused or denied, even in the run with no fault.
    pub fn calls_may_fail(self) -> Self {
        Self { calls_may_fail: true, ..self }
    }

    /// Runs the sweep, until the first run that goes wrong.
    ///
    /// A tool call that does not return when there is no fault fails it at once, since a script would go on regardless.
    pub async fn run(&self) -> Result<Swept, Breach> {
        let calm = self.trial(Vec::new()).await?;
        if !self.calls_may_fail && !calm.mishaps().await.is_empty() {
            let what =
                "with no fault, a tool call did not return; correct the script or the tool, or add `.calls_may_fail()`";
            return Err(calm.breach(what.into()).await);
        }
        let mut swept = Swept { steps: calm.steps(), runs: 0 };
        let of_team = [
            Fault::KillTeam,
            Fault::LoseCommit,
            Fault::LoseAcknowledgement,
            Fault::KillProcessBefore,
            Fault::KillProcessAfter,
        ];
        let of_team: Vec<_> = of_team.into_iter().filter(&self.wanted).collect();
        for step in 1..=swept.steps {
            let of_members = calm.busy_after(step).into_iter().map(Fault::KillMember).filter(&self.wanted);
            for first in of_members.chain(of_team.clone()) {
                let seconds = of_team.iter().filter(|_| self.twice).map(|second| Some((step + 1, second.clone())));
                for second in [None].into_iter().chain(seconds) {
                    self.trial([(step, first.clone())].into_iter().chain(second).collect()).await?;
                    swept.runs += 1;
                }
            }
        }
        Ok(swept)
    }

    /// Runs the scenario once, with just these faults. A failed sweep prints the call that repeats it.
    pub async fn once(&self, faults: impl IntoIterator<Item = (u64, Fault)>) -> Result<(), Breach> {
        self.trial(faults.into_iter().collect()).await.map(drop)
    }

    async fn trial(&self, plan: Plan) -> Result<Harness, Breach> {
        let faults: Vec<_> = plan.iter().map(|(step, fault)| format!("({step}, {fault})")).collect();
        let rerun = format!("sweep.once([{}]).await", faults.join(", "));
        let (lead, builder) = ((self.lead)(), self.builder.clone());
        let name = lead.name().to_owned();
        let mut harness = Harness::new(move || builder().lead(lead.clone())).map_err(|error| Breach {
            what: error.to_string(),
            rerun: rerun.clone(),
            tree: String::new(),
        })?;
        plan.into_iter().for_each(|(step, fault)| harness.inject(step, fault));

        let played =
            tokio::time::timeout(PATIENCE, AssertUnwindSafe(self.play(&mut harness, &name)).catch_unwind()).await;
        let what = match played {
            Ok(Ok(Ok(()))) => {
                return harness.check().await.map(|()| harness).map_err(|breach| Breach { rerun, ..breach });
            }
            Ok(Ok(Err(error))) => format!("the scenario failed: {error}"),
            Ok(Err(panic)) => format!("an assertion failed: {}", troupe_actors::panic_message(&*panic)),
            Err(_) => format!("the scenario did not end in {PATIENCE:?}"),
        };
        Err(Breach { rerun, ..harness.breach(what).await })
    }

    async fn play(&self, harness: &mut Harness, lead: &str) -> Result<(), Error> {
        loop {
            let team = harness.runtime().team(lead, "sweep").await?;
            let outcome = (self.scenario)(team).await;
            if !harness.is_dead() {
                return outcome.map(|outcome| (self.expectation)(&outcome));
            }
            harness.restart().await?;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Agent, Context, Reply, Tool, ToolError, json, testing::Scripted};

    /// A clerk whose script calls `called`, and then says what came of it.
    fn sweep(called: &'static str) -> Sweep {
        #[derive(serde::Deserialize, schemars::JsonSchema)]
        struct Nothing {}
        let refund = Tool::new("refund", "Refund.", async |_: Context, _: Nothing| Ok::<_, ToolError>("Refunded."));
        let model = Scripted::with(move |request| match request.messages().last() {
            Some(crate::Message::Tool { result, .. }) => Reply::say(result.to_string()),
            _ => Reply::call(called, json!({})),
        });
        let clerk = Agent::new("clerk", &model).tool(refund);
        Sweep::new(move || clerk.clone(), "Go.")
    }

    #[tokio::test]
    async fn a_misspelt_tool_fails_the_sweep() {
        let breach = sweep("refnud").run().await.unwrap_err();
        assert!(
            breach.what.contains("correct the script") && breach.tree.contains("call of refnud: error"),
            "{breach}"
        );
        sweep("refnud").calls_may_fail().run().await.unwrap();
    }

    #[tokio::test]
    async fn a_refused_team_tool_fails_the_sweep() {
        let breach = sweep("start").run().await.unwrap_err();
        assert!(breach.tree.contains("call of start: refused"), "{breach}");
    }

    #[tokio::test]
    async fn a_breach_names_the_call_that_was_interrupted() {
        let sweep = sweep("refund").expect(|outcome| assert_eq!(outcome.text(), "Refunded."));
        let breach = sweep.run().await.unwrap_err();
        assert!(breach.tree.contains("call of refund: interrupted"), "{breach}");
    }
}
