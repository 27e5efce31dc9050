//! A stand-in for an OpenTelemetry collector, which decodes what it is sent.

use std::{
    net::TcpListener,
    sync::{Arc, Mutex},
    thread,
};

use axum::{Router, body::Bytes, http::HeaderMap, routing::post};
use opentelemetry_proto::tonic::{
    collector::trace::v1::ExportTraceServiceRequest,
    common::v1::{AnyValue, KeyValue, any_value},
    trace::v1::Span,
};
use prost::Message;
use serde_json::{Value, json};

pub(crate) struct Collector {
    pub(crate) url: String,
    received: Arc<Mutex<Vec<(HeaderMap, ExportTraceServiceRequest)>>>,
}

impl Collector {
    pub(crate) fn start() -> Self {
        let socket = TcpListener::bind("127.0.0.1:0").unwrap();
        let collector = Self { url: format!("http://{}", socket.local_addr().unwrap()), received: Arc::default() };
        let received = collector.received.clone();
        let receive = async move |headers: HeaderMap, body: Bytes| {
            received.lock().unwrap().push((headers, ExportTraceServiceRequest::decode(body).unwrap()));
        };
        socket.set_nonblocking(true).unwrap();
        thread::spawn(|| {
            tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
                let socket = tokio::net::TcpListener::from_std(socket).unwrap();
                axum::serve(socket, Router::new().route("/v1/traces", post(receive))).await
            })
        });
        collector
    }

    /// The headers and the resource of the first export.
    pub(crate) fn sender(&self) -> (HeaderMap, Value) {
        let (headers, export) = &self.received.lock().unwrap()[0];
        (headers.clone(), attributes(&export.resource_spans[0].resource.as_ref().unwrap().attributes))
    }

    /// Takes the spans that have come, in the order that they began.
    pub(crate) fn take(&self) -> Vec<Span> {
        let exports = std::mem::take(&mut *self.received.lock().unwrap());
        let scopes = exports.into_iter().flat_map(|(_, export)| export.resource_spans).flat_map(|it| it.scope_spans);
        let mut spans: Vec<_> = scopes.flat_map(|scope| scope.spans).collect();
        spans.sort_by_key(|span| span.start_time_unix_nano);
        spans
    }
}

/// Attributes as a JSON object, each with the type that it was sent as.
pub(crate) fn attributes(attributes: &[KeyValue]) -> Value {
    attributes.iter().map(|pair| (pair.key.clone(), value(pair.value.as_ref().unwrap()))).collect()
}

fn value(any: &AnyValue) -> Value {
    match any.value.as_ref().unwrap() {
        any_value::Value::StringValue(text) => json!(text),
        any_value::Value::BoolValue(flag) => json!(flag),
        any_value::Value::IntValue(count) => json!(count),
        any_value::Value::DoubleValue(amount) => json!(amount),
        any_value::Value::ArrayValue(array) => array.values.iter().map(value).collect(),
        other => panic!("no attribute should be {other:?}"),
    }
}
