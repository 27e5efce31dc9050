//! Calls that reach a team's owner through the database, when hints are lost or the owner is slow.

use troupe_store::{Answer, Append, Backend, Relayed, Tap};

use super::*;

/// Holds each commit that answers a letter.
struct SlowToAnswer(Gate);

impl Tap for SlowToAnswer {
    fn append<'a>(&'a self, backend: &'a dyn Backend, append: Append) -> Answer<'a, ()> {
        Box::pin(async {
            if !append.answers.is_empty() {
                self.0.pass().await;
            }
            backend.append(append).await
        })
    }
}

#[apply(on_postgres!)]
async fn a_sender_that_gives_up_is_busy_and_nothing_is_recorded_though_the_owner_had_read_its_letter() {
    let (database, gate) = (Database::new().await, Gate::new());
    let slow = open(&database.url, LONG_LEASE).await.tapped(SlowToAnswer(gate.clone()));
    let owner = worker_on(&slow, led_by(stuck("lead"))).await;
    team(&owner).await.submit("Go.").await.accepted();
    let afar = database.runtime(Runtime::builder()).await.existing("t");

    assert_eq!(afar.with_key("late").send("lead", "Hello.").await.refused(), Code::Busy);
    assert_eq!(gate.arrivals(), 1);
    gate.open();
    afar.with_key("next").send("lead", "Hello.").await.accepted();
    let feed = feed(&afar).await;
    assert_eq!(["late", "next"].map(|key| calls_with_key(&feed, key)), [0, 1]);
    assert_eq!(database.number("SELECT count(*) FROM troupe_letters").await, 0);
}

#[apply(on_postgres!)]
async fn a_full_inbox_takes_no_letter_until_there_is_room() {
    let database = Database::new().await;
    let (owner, sender) = (open(&database.url, LONG_LEASE).await, open(&database.url, LONG_LEASE).await);
    owner.own(&"log".into()).await.unwrap();
    database
        .execute("INSERT INTO troupe_letters (log, request) SELECT id, '' FROM troupe_logs, generate_series(1, 1024)")
        .await;
    let ever_posted = async || {
        assert!(matches!(cluster(&sender).relay("log", b"Hello.", SECOND).await, Relayed::Unanswered));
        database.number("SELECT last_value FROM troupe_letters_id_seq").await
    };
    assert_eq!(ever_posted().await, 1024);
    database.execute("DELETE FROM troupe_letters WHERE id = 1").await;
    assert_eq!(ever_posted().await, 1025);
}

#[apply(on_postgres!)]
async fn with_no_notifications_polling_brings_letters_answers_events_and_work() {
    let database = Database::new().await;
    let proxy = Proxy::to(&database).await;
    proxy.deafen();
    let old = worker_on(&open(&proxy.url, LONG_LEASE).await, led_by(stuck("lead"))).await;
    let new = worker_on(&open(&proxy.url, LONG_LEASE).await, led_by(saying("lead", "End."))).await;
    team(&old).await.submit("Go.").await.accepted();
    let follower = tokio::spawn(follow_until(team(&new).await, ends_run));

    team(&new).await.send("lead", "Hello.").await.accepted();
    old.shutdown_within(Duration::ZERO).await;
    assert_eq!(follower.await.unwrap(), feed(&team(&new).await).await);
    assert!(proxy.listeners_dropped() >= 2);
}
