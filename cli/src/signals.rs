//! SIGINT and SIGTERM. The first drains the runtime, and the second ends the process.

use std::time::Duration;

use tokio::{
    signal::unix::{Signal, SignalKind, signal},
    time::timeout,
};
use troupe::Runtime;

use crate::{
    exit::{Exit, Fault},
    output,
    render::text,
};

/// How long the last signal leaves for killing tools' processes, which would otherwise outlive this one.
const KILLING: Duration = Duration::from_millis(200);

pub(crate) struct Signals {
    interrupt: Signal,
    terminate: Signal,
}

impl Signals {
    pub(crate) fn listen() -> Result<Self, Fault> {
        let listen =
            |kind| signal(kind).map_err(|error| Fault::failed("failed", format!("can't take signals: {error}")));
        Ok(Self { interrupt: listen(SignalKind::interrupt())?, terminate: listen(SignalKind::terminate())? })
    }

    pub(crate) async fn next(&mut self) -> Exit {
        let kind = tokio::select! {
            _ = self.interrupt.recv() => SignalKind::interrupt(),
            _ = self.terminate.recv() => SignalKind::terminate(),
        };
        Exit::of_signal(kind.as_raw_value())
    }

    /// Waits for `ending`, unless a signal comes first and ends the process.
    pub(crate) async fn unless_hurried(&mut self, runtime: &Runtime, ending: impl Future<Output = ()>) {
        tokio::select! {
            () = ending => {}
            exit = self.next() => {
                let _ = timeout(KILLING, runtime.shutdown_within(Duration::ZERO)).await;
                exit.now()
            }
        }
    }
}

/// Begins to shut down at once. The future waits for that, and says why if it takes a while.
pub(crate) fn shut_down(runtime: &Runtime) -> impl Future<Output = ()> {
    let mut shutdown = tokio::spawn({
        let runtime = runtime.clone();
        async move { runtime.shutdown().await }
    });
    async move {
        if timeout(output::NOTICEABLE, &mut shutdown).await.is_err() {
            let load = runtime.load();
            if let calls @ 1.. = load.model_calls + load.tool_calls {
                let calls = text::counted(calls as u64, "call");
                output::note(format!("Letting {calls} finish, for up to 10 s. Press Ctrl-C to exit at once."));
            }
            let _ = shutdown.await;
        }
    }
}
