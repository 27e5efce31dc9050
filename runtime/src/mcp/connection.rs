//! Talking to a server that is up.

use std::{
    error::Error,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::Duration,
};

use rmcp::{
    ClientLifecycleMode, ClientServiceExt, Peer, RoleClient, ServiceError,
    model::{
        CallToolRequestParams, ClientCapabilities, ClientConfig, ClientRequest, ErrorCode, Implementation,
        PaginatedRequestParams, ProtocolVersion, Tool,
    },
    service::{ClientInitializeError, RunningService},
    transport::Transport,
};
use tokio::sync::RwLock;

use super::{content, quiet::Quiet, secrets::Secrets};
use crate::{http_client::root_cause, size};

/// The most pages in a server's list of tools.
const PAGES: usize = 100;
/// How long a server with no call to work on has to answer a ping.
const PATIENCE: Duration = Duration::from_secs(2);

/// Dropping this closes the transport.
pub(super) type Service = RunningService<RoleClient, ClientConfig>;

pub(super) struct Connection {
    peer: Peer<RoleClient>,
    /// What the server listed when it was connected to.
    pub(super) tools: Vec<Tool>,
    pub(super) secrets: Secrets,
    /// Each call in flight holds it for reading.
    calls: RwLock<()>,
    /// Whether a call has gone without its result since the server last answered a ping.
    in_doubt: AtomicBool,
}

impl Connection {
    /// Agrees on a protocol version of either generation, and lists the tools.
    pub(super) async fn open(
        transport: impl Transport<RoleClient> + 'static,
        secrets: Secrets,
    ) -> Result<(Self, Service), String> {
        let client = Implementation::new("troupe", env!("CARGO_PKG_VERSION"));
        let lifecycle = ClientLifecycleMode::Auto {
            preferred_versions: vec![ProtocolVersion::V_2026_07_28],
            legacy_version: Some(ProtocolVersion::V_2025_11_25),
        };
        let config = ClientConfig::new(ClientCapabilities::default(), client);
        let service = config.serve_with_lifecycle(Quiet::new(transport), lifecycle).await.map_err(start_fault)?;
        let peer = service.peer().clone();
        // Even a connection that is made only for a call needs the list: over HTTP, schemas decide a call's headers.
        let tools = list(&peer).await?;
        Ok((Self { peer, tools, secrets, calls: RwLock::default(), in_doubt: AtomicBool::default() }, service))
    }

    /// Sends a call, once. Dropping the future tells the server to cancel it.
    pub(super) async fn call(&self, call: CallToolRequestParams) -> Result<Result<String, String>, ServiceError> {
        let _in_flight = self.calls.read().await;
        let mut doubt = Doubt(Some(&self.in_doubt));
        let response = self.peer.call_tool_once(call).await?;
        doubt.0 = None;
        Ok(content::text(response).map(|text| self.secrets.hide(text)).map_err(|text| self.secrets.hide(text)))
    }

    /// Whether the server is fit for a call. One that is in doubt must answer a ping.
    pub(super) async fn is_sound(&self) -> bool {
        if !self.in_doubt.load(Relaxed) {
            return true;
        }
        let answers = async {
            match self.peer.send_request(ClientRequest::PingRequest(Default::default())).await {
                Err(ServiceError::McpError(error)) => error.code == ErrorCode::METHOD_NOT_FOUND,
                answer => answer.is_ok(),
            }
        };
        // A server that does one thing at a time may be busy with another member's call, which must not be lost.
        let silence = async {
            let _alone = self.calls.write().await;
            tokio::time::sleep(PATIENCE).await;
        };
        tokio::select! {
            true = answers => self.in_doubt.store(false, Relaxed),
            () = silence => return false,
        }
        true
    }
}

/// Sets its flag when it is dropped.
struct Doubt<'a>(Option<&'a AtomicBool>);

impl Drop for Doubt<'_> {
    fn drop(&mut self) {
        self.0.inspect(|flag| flag.store(true, Relaxed));
    }
}

async fn list(peer: &Peer<RoleClient>) -> Result<Vec<Tool>, String> {
    let (mut tools, mut bytes, mut cursor) = (Vec::new(), 0, None);
    for _ in 0..PAGES {
        let page = peer.list_tools(Some(PaginatedRequestParams::default().with_cursor(cursor))).await;
        let page = page.map_err(|error| format!("it did not list its tools: {}", fault(&error)))?;
        bytes += serde_json::to_vec(&page).map_or(0, |json| json.len());
        if bytes > size::TEXT_BYTES {
            return Err(format!("its list of tools is above the limit of {} MiB", size::TEXT_BYTES >> 20));
        }
        tools.extend(page.tools);
        cursor = page.next_cursor.filter(|cursor| !cursor.is_empty());
        if cursor.is_none() {
            return Ok(tools);
        }
    }
    Err(format!("its list of tools is above the limit of {PAGES} pages"))
}

/// What went wrong with a request, without rmcp's own types and advice.
pub(super) fn fault(error: &ServiceError) -> String {
    match error {
        ServiceError::McpError(error) => error.message.to_string(),
        ServiceError::TransportSend(error) => transport_fault(&*error.error),
        ServiceError::TransportClosed => "the connection closed".into(),
        ServiceError::ResponseTooLarge { .. } => {
            format!("its answer is above the limit of {} MiB", size::RESULT_BYTES >> 20)
        }
        other => other.to_string(),
    }
}

fn start_fault(error: ClientInitializeError) -> String {
    match error {
        ClientInitializeError::LegacyFallbackFailed { fallback, .. } => start_fault(*fallback),
        ClientInitializeError::TransportError { error, .. } => transport_fault(&*error.error),
        ClientInitializeError::ConnectionClosed(_) => fault(&ServiceError::TransportClosed),
        other => other.to_string(),
    }
}

fn transport_fault(error: &(dyn Error + 'static)) -> String {
    use rmcp::transport::streamable_http_client::StreamableHttpError as Http;
    match error.downcast_ref::<Http<reqwest::Error>>() {
        // reqwest's own message has the URL, and not the cause.
        Some(Http::Client(error)) => root_cause(error),
        Some(Http::AuthRequired(_) | Http::InsufficientScope(_)) => {
            "it refused access; check its `token_env` or `headers_from`".into()
        }
        _ => error.to_string(),
    }
}
