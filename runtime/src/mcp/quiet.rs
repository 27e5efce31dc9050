//! Bounds what a server can make the client hold.
//!
//! rmcp bounds the size of a message, but spawns a task for each notification and request that arrives. A server that
//! floods requests and reads no answer would pile those up for ever.

use std::sync::Arc;

use rmcp::{
    RoleClient,
    model::{ClientJsonRpcMessage, JsonRpcMessage, ServerJsonRpcMessage},
    transport::Transport,
};
use tokio::sync::Semaphore;

/// The most requests of a server whose answers may be waiting to be sent.
const UNANSWERED: usize = 64;

/// A transport that drops a server's notifications, which have no use here, and its requests past [`UNANSWERED`].
pub(super) struct Quiet<T> {
    inner: T,
    room: Arc<Semaphore>,
}

impl<T> Quiet<T> {
    pub(super) fn new(inner: T) -> Self {
        Self { inner, room: Arc::new(Semaphore::new(UNANSWERED)) }
    }
}

impl<T: Transport<RoleClient>> Transport<RoleClient> for Quiet<T> {
    type Error = T::Error;

    fn send(&mut self, message: ClientJsonRpcMessage) -> impl Future<Output = Result<(), T::Error>> + Send + 'static {
        let answers = matches!(message, JsonRpcMessage::Response(_) | JsonRpcMessage::Error(_));
        let (sending, room) = (self.inner.send(message), self.room.clone());
        async move {
            let sent = sending.await;
            room.add_permits(answers.into());
            sent
        }
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        loop {
            match self.inner.receive().await? {
                JsonRpcMessage::Notification(_) => {}
                JsonRpcMessage::Request(_) if self.room.forget_permits(1) == 0 => {}
                message => return Some(message),
            }
        }
    }

    fn close(&mut self) -> impl Future<Output = Result<(), T::Error>> + Send {
        self.inner.close()
    }
}

#[cfg(test)]
mod tests {
    use rmcp::transport::async_rw::AsyncRwTransport;

    use super::*;

    #[tokio::test]
    async fn a_flood_of_requests_and_notifications_is_dropped_and_the_answer_behind_it_is_not() {
        let flood = concat!(
            r#"{"jsonrpc":"2.0","id":1,"method":"ping"}"#,
            "\n",
            r#"{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}"#,
            "\n"
        );
        let input = flood.repeat(500) + "{\"jsonrpc\":\"2.0\",\"id\":7,\"result\":{}}\n";
        let mut quiet = Quiet::new(AsyncRwTransport::new(input.as_bytes(), tokio::io::sink()));

        for _ in 0..UNANSWERED {
            assert!(matches!(quiet.receive().await, Some(JsonRpcMessage::Request(_))));
        }
        assert!(matches!(quiet.receive().await, Some(JsonRpcMessage::Response(_))));
    }
}
