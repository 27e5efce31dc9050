//! Long conversations: summaries, cut results, and what they take of the store.

mod cutting;
mod storage;
mod summaries;

use troupe_rules::{MemberId, Offset, Record};

use crate::harness::*;

/// What every summary of [`long`] starts with.
const SUMMARY: &str = "SUMMED UP";

/// A model with this window, which does `work` with the number of rounds so far and summarises them as that number.
fn long<S: Into<Line>>(window: u64, work: impl Fn(usize, &Request) -> S + Send + Sync + 'static) -> Scripted {
    windowed(
        window,
        Scripted::with(move |request| match request.purpose() {
            Purpose::Summary => summary(request).into(),
            Purpose::Work => work(rounds(request), request).into(),
        }),
    )
}

fn windowed(window: u64, model: Scripted) -> Scripted {
    let mut info = ModelInfo::new("long");
    (info.context_tokens, info.max_output_tokens) = (Some(window), 200);
    model.described(info)
}

fn summary(request: &Request) -> Reply {
    say(format!("{SUMMARY} round {};", rounds(request)))
}

/// The highest round that a request names.
fn rounds(request: &Request) -> usize {
    let named = request.messages().iter().flat_map(|message| message.text().split("round ").skip(1));
    named.filter_map(|rest| rest.split_once(';')?.0.parse().ok()).max().unwrap_or(0)
}

/// The round after `done`, which makes two calls at once.
fn fetch_twice(done: usize) -> Reply {
    say(format!("round {};", done + 1)).and_call("fetch", json!({})).and_call("fetch", json!({}))
}

/// A model that fetches for this many rounds, and ends.
fn fetching(window: u64, rounds: usize) -> Scripted {
    long(window, move |done, _| if done < rounds { fetch_twice(done) } else { end() })
}

/// An agent whose tool `fetch` gives this text.
fn fetcher(name: &str, model: &Scripted, result: String) -> Agent {
    let fetch = move |_, _| std::future::ready(Ok(result.clone()));
    Agent::new(name, model)
        .tool(Tool::with_schema("fetch", "Fetches.", json!({ "type": "object" }), fetch).repeatable())
}

fn overflow(context_tokens: Option<u64>) -> ModelError {
    ModelError::new(ModelErrorKind::Overflow { context_tokens }, "too long")
}

fn tokens(request: &Request) -> u64 {
    request.messages().iter().map(Message::bytes).sum::<usize>() as u64 / 4 + request.max_output_tokens()
}

/// Asserts that each request is one that a strict server takes, and that the log gives the same ones again.
async fn assert_sound(stage: &Stage, model: &Scripted) {
    for request in model.requests() {
        let (messages, mut open) = (request.messages(), Vec::new());
        assert!(matches!(messages[0], Message::User(_)), "{request:?}");
        assert!(request.purpose() == Purpose::Work || request.tools().is_empty());
        for pair in messages.windows(2) {
            match pair {
                [Message::User(_), Message::User(_)] => panic!("two user messages in a row: {request:?}"),
                [_, Message::Tool { call, .. }] => assert_eq!(open.pop(), Some(*call), "{request:?}"),
                _ => assert_eq!(open, [], "{request:?}"),
            }
            if let Message::Assistant(reply) = &pair[1] {
                open = reply.calls.iter().rev().map(|call| call.id).collect();
            }
        }
        assert_eq!(open, []);
    }

    let (view, feed) = (stage.view().await, stage.feed().await);
    let record = |(offset, Item { at, run, member, opens_step, event, .. })| {
        let member = MemberId(view.names().iter().position(|name| **name == *member).unwrap() as u32);
        Record { offset: Offset(offset), at, run, member, opens_step, event }
    };
    let log: Vec<_> = (0..).zip(feed).map(record).collect();
    let defined = log.iter().find_map(|record| match &record.event {
        Event::Defined { definitions } => Some(definitions),
        _ => None,
    });
    let replayed = troupe_rules::replay(&log, defined.unwrap());
    assert_eq!(replayed.difference, None);
    assert!(replayed.requests >= model.calls() as u64);
}
