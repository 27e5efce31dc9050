//! Models that follow a script.

use std::{fmt, sync::Arc};

use parking_lot::Mutex;

use super::Gate;
use crate::{AnyModel, Message, Model, ModelError, ModelInfo, Price, Reply, Request, Tokens};

/// What a [`Scripted`] model does with one request. A [`Reply`] or a [`ModelError`] converts to one.
#[derive(Clone)]
pub struct Line {
    act: Act,
    gates: Vec<Gate>,
}

#[derive(Clone)]
enum Act {
    Answer(Result<Reply, ModelError>),
    Choose(Arc<dyn Fn(&Request) -> Line + Send + Sync>),
}

impl Line {
    /// A line that is chosen by looking at the request.
    pub fn with<S: Into<Line>>(choose: impl Fn(&Request) -> S + Send + Sync + 'static) -> Self {
        Self { act: Act::Choose(Arc::new(move |request| choose(request).into())), gates: Vec::new() }
    }

    /// A line that waits at `gate` first.
    pub fn after(gate: &Gate, line: impl Into<Line>) -> Self {
        let mut line = line.into();
        line.gates.insert(0, gate.clone());
        line
    }

    /// A call that never returns.
    pub fn hang() -> Self {
        Self::after(&Gate::new(), Reply::default())
    }
}

impl From<Reply> for Line {
    fn from(reply: Reply) -> Self {
        Self { act: Act::Answer(Ok(reply)), gates: Vec::new() }
    }
}

impl From<ModelError> for Line {
    fn from(error: ModelError) -> Self {
        Self { act: Act::Answer(Err(error)), gates: Vec::new() }
    }
}

/// A model that answers from the conversation alone, so it is right after a restart too. Clones share its record.
///
/// A reply that counts no tokens is given one for every four bytes. By default it has no window and no price.
#[derive(Clone)]
pub struct Scripted {
    script: Line,
    info: ModelInfo,
    fallback: Option<AnyModel>,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Scripted {
    /// Takes the line whose place is the number of replies in the conversation. The last line repeats.
    ///
    /// # Panics
    /// If there are no lines.
    pub fn new(lines: impl IntoIterator<Item = impl Into<Line>>) -> Self {
        let lines: Vec<Line> = lines.into_iter().map(Into::into).collect();
        let last = lines.len().checked_sub(1).expect("a script needs a line");
        Self::with(move |request| lines[request.replies().min(last)].clone())
    }

    /// Chooses each line by looking at the request.
    pub fn with<S: Into<Line>>(choose: impl Fn(&Request) -> S + Send + Sync + 'static) -> Self {
        let mut info = ModelInfo::new("scripted");
        info.context_tokens = None;
        Self { script: Line::with(choose), info, fallback: None, requests: Arc::default() }
    }

    /// Sets its name, window, output cap, price and retries.
    pub fn described(self, info: ModelInfo) -> Self {
        Self { info, ..self }
    }

    /// Sets its price.
    pub fn price(mut self, price: Price) -> Self {
        self.info.price = Some(price);
        self
    }

    /// Sets its output cap.
    pub fn max_output_tokens(mut self, tokens: u64) -> Self {
        self.info.max_output_tokens = tokens;
        self
    }

    /// Sets the model that takes over once its retries are spent.
    pub fn fallback(self, model: impl Model) -> Self {
        Self { fallback: Some(AnyModel::new(model)), ..self }
    }

    /// Every request that it has been sent, in order.
    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().clone()
    }
}

impl Model for Scripted {
    fn info(&self) -> ModelInfo {
        self.info.clone()
    }

    async fn call(&self, request: Request) -> Result<Reply, ModelError> {
        self.requests.lock().push(request.detached());
        let mut line = self.script.clone();
        let mut reply = loop {
            for gate in &line.gates {
                gate.pass().await;
            }
            match line.act {
                Act::Answer(answer) => break answer?,
                Act::Choose(choose) => line = choose(&request),
            }
        };
        request.stream(&reply.text);
        if reply.tokens.is_none() {
            let input = request.instructions().len() + request.messages().iter().map(Message::bytes).sum::<usize>();
            reply.tokens =
                Some(Tokens::new(input as u64 / 4, (reply.bytes() as u64 / 4).min(request.max_output_tokens())));
        }
        Ok(reply)
    }

    fn fallback(&self) -> Option<AnyModel> {
        self.fallback.clone()
    }
}

impl fmt::Debug for Scripted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Scripted").field(&self.info.name).finish()
    }
}
