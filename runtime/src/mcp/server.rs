//! A server that members share: started when it is needed, and again after it has died.

use std::{ffi::OsString, fmt, sync::Arc};

use parking_lot::Mutex;
use rmcp::{ServiceError, model::CallToolRequestParams};
use tokio::time::timeout;

use super::{
    McpBuilder, McpTools,
    builder::Address,
    connection::{self, Connection},
    session::{GRACE, Owner, Session},
};
use crate::{Text, ToolError};

/// An MCP server. Clones, and all the members that use its tools, share one process or session.
///
/// It starts when a member first needs it. It stops when a runtime that uses it shuts down, or when its last clone is
/// dropped, counting those that agents hold.
#[derive(Clone)]
pub struct McpServer {
    pub(super) settings: Arc<McpBuilder>,
    current: Arc<Mutex<Option<Owner>>>,
}

impl McpServer {
    /// A server that is a program and its arguments, run with no shell and spoken to on stdin and stdout.
    pub fn command(name: &str, command: impl IntoIterator<Item: Into<OsString>>) -> McpBuilder {
        McpBuilder::new(name, Address::Command(command.into_iter().map(Into::into).collect()))
    }

    /// A server that speaks streamable HTTP.
    pub fn url(name: &str, url: &str) -> McpBuilder {
        McpBuilder::new(name, Address::Url(url.into()))
    }

    pub(super) fn new(settings: McpBuilder) -> Self {
        Self { settings: Arc::new(settings), current: Arc::default() }
    }

    /// Some of its tools, by its own names for them, to give to [`Agent::equipment`](crate::Agent::equipment).
    ///
    /// A name may end in `*`. One that means none of its tools fails the member's set-up.
    pub fn tools(&self, names: impl IntoIterator<Item = impl Into<Text>>) -> McpTools {
        McpTools { server: self.clone(), chosen: names.into_iter().map(Into::into).collect() }
    }

    fn session(&self) -> Session {
        let mut current = self.current.lock();
        current.take_if(|owner| owner.session.has_ended());
        current.get_or_insert_with(|| Session::begin(self.settings.clone())).session.clone()
    }

    /// Starts the server if it is not up, or if it no longer answers.
    pub(super) async fn connect(&self) -> Result<(Session, Arc<Connection>), ToolError> {
        let fail = |why| format!("{}: {why}", self.settings);
        let session = self.session();
        let connection = session.connection().await.map_err(fail)?;
        tokio::select! {
            sound = connection.is_sound() => if sound {
                return Ok((session, connection));
            },
            _ = session.end() => {}
        }
        self.current.lock().take_if(|owner| owner.session.is(&session));
        // The old one may hold a lock or a port that the new one needs.
        session.end().await;
        let session = self.session();
        let connection = session.connection().await.map_err(fail)?;
        Ok((session, connection))
    }

    pub(super) async fn call(&self, tool: String, arguments: &str) -> Result<String, ToolError> {
        let call = CallToolRequestParams::new(tool).with_arguments(serde_json::from_str(arguments)?);
        let (session, connection) = self.connect().await?;
        let error = match connection.call(call).await {
            Ok(result) => return Ok(result?),
            Err(error) => error,
        };
        let fault = connection.secrets.hide(connection::fault(&error));
        let why = match error {
            ServiceError::McpError(_) => return Err(fault.into()),
            // The session is about to know more, such as the exit status.
            ServiceError::TransportClosed => timeout(3 * GRACE, session.end()).await.unwrap_or(fault),
            _ => fault,
        };
        Err(format!("{} gave no result, and the call's effect may have happened: {why}", self.settings).into())
    }

    /// Ends its session, and waits until its processes are gone.
    pub(super) async fn stop(&self) {
        let session = self.current.lock().take().map(|owner| owner.session);
        if let Some(session) = session {
            session.end().await;
        }
    }
}

impl fmt::Debug for McpServer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("McpServer").field(&self.settings.name).finish()
    }
}
