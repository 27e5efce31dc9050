//! The demo's model: the script, at a pace that can be watched.

use std::time::Duration;

use troupe::{Model, ModelError, ModelInfo, Reply, Request, testing::Scripted};

use super::{chaos::Trigger, script, team::LEAD};

#[derive(Clone)]
pub(super) struct DemoModel {
    script: Scripted,
    /// The mean time of a turn. A survey's longest chain of turns is bounded, so the size of the folder adds no pause.
    pace: Duration,
    chaos: Option<Trigger>,
}

impl DemoModel {
    pub(super) fn new(pace: Duration, chaos: Option<Trigger>) -> Self {
        let script = Scripted::with(|request| match request.agent() {
            LEAD => script::lead_reply(request.messages()),
            _ => script::reply(request.messages()),
        });
        Self { script, pace, chaos }
    }
}

impl Model for DemoModel {
    fn info(&self) -> ModelInfo {
        self.script.info()
    }

    async fn call(&self, request: Request) -> Result<Reply, ModelError> {
        if !self.pace.is_zero() {
            tokio::time::sleep(self.pace.mul_f64(0.5 + fastrand::f64())).await;
        }
        if let Some(chaos) = &self.chaos {
            chaos.pull(request.member()).await;
        }
        self.script.call(request).await
    }
}
