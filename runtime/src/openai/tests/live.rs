//! Opt-in tests against a real server on this machine. `docs/models.md` says how to run them.

use tokio::sync::Mutex;

use super::*;
use crate::{Finish, openai::Api};

/// A server with one slot forgets its cache when another test's request comes between two turns.
static SERVER: Mutex<()> = Mutex::const_new(());

/// The model over each API, streamed and not.
fn models() -> impl Iterator<Item = OpenAi> {
    let url = std::env::var("TROUPE_TEST_URL").expect("TROUPE_TEST_URL is the base URL of a local server");
    let name = std::env::var("TROUPE_TEST_MODEL").expect("TROUPE_TEST_MODEL is a model of that server");
    [(Api::Chat, true), (Api::Chat, false), (Api::Responses, true), (Api::Responses, false)].into_iter().map(
        move |(api, stream)| {
            OpenAi::builder(&name).base_url(&url).api(api).stream(stream).temperature(0.0).build().unwrap()
        },
    )
}

#[tokio::test]
#[ignore = "needs a real server"]
async fn a_tool_is_called_and_its_result_is_taken() {
    let schema = json!({ "type": "object", "properties": { "path": { "type": "string" } }, "required": ["path"] });
    let turn = |messages| Request::new("Use your tools.", messages, vec![tool("read_file", schema.clone())], 100);
    let task = Message::user("Read the file notes.txt.");
    let _alone = SERVER.lock().await;
    for model in models() {
        let reply = model.call(turn(vec![task.clone()])).await.unwrap();
        assert!(reply.calls[0].arguments.contains("notes.txt"), "{reply:?}");
        let (first, mut messages) = (reply.tokens.unwrap(), after(reply));
        messages[0] = task.clone();
        let second = model.call(turn(messages)).await.unwrap().tokens.unwrap();
        assert!(second.input > first.input && second.cached_input > 0, "{first:?} then {second:?}");
    }
}

#[tokio::test]
#[ignore = "needs a real server"]
async fn the_output_cap_holds() {
    let _alone = SERVER.lock().await;
    for model in models() {
        let reply =
            model.call(Request::new("", vec![Message::user("Tell a long story.")], Vec::new(), 16)).await.unwrap();
        assert_eq!((reply.tokens.unwrap().output, reply.finish), (16, Finish::Length), "{:?}", model.0.settings.api);
    }
}

#[tokio::test]
#[ignore = "needs a real server"]
async fn an_overflow_names_the_window() {
    let _alone = SERVER.lock().await;
    for model in models() {
        let error = model.call(request(vec![Message::user("word ".repeat(200_000))])).await.unwrap_err();
        assert!(matches!(error.kind, Kind::Overflow { context_tokens: Some(_) }), "{error:?}");
    }
}
