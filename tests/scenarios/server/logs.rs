//! A member's log, a page at a time.

use std::sync::atomic::Ordering::Relaxed;

use super::*;

const LOG: &str = "/v1/teams/t/members";

/// The items of a member's log from `query` on, and how many pages they took.
async fn paged(site: &Site, member: &str, query: &str) -> (Vec<Value>, usize) {
    let (mut items, mut query) = (Vec::new(), query.to_owned());
    for pages in 1.. {
        let page = site.get(&format!("{LOG}/{member}/log?{query}")).await;
        items.extend(page["items"].as_array().unwrap().iter().cloned());
        if page["at_end"] == true {
            return (items, pages);
        }
        query = format!("after={}", page["cursor"].as_str().unwrap());
    }
    unreachable!()
}

#[apply(scenario!)]
async fn a_page_reads_little_of_a_long_log_wherever_it_is_and_the_pages_add_up_to_it() {
    let (store, counts) = counted();
    let answer = "x".repeat(64 << 10);
    let lead = Agent::new("lead", &script![say(answer)]).starts([saying("brief", "Hi.")]);
    let runtime = Runtime::builder().lead(lead).clock(&Clock::manual()).on(store).unwrap();
    let team = runtime.tenant("acme").team("lead", "t").await.unwrap();
    team.run("Go.").await.unwrap();
    team.start(Start::new("brief", "Work.")).await.accepted();
    for _ in 0..200 {
        team.run("Go on.").await.unwrap();
    }
    let site = Site::over(runtime, Server::router).await;

    let whole = async |member| Vec::from_iter(team.log(member).await.unwrap().iter().map(|item| json!(item)));
    let (lead, brief) = (whole("lead").await, whole("brief-1").await);
    let (items, pages) = paged(&site, "lead", "").await;
    assert!(items == lead && pages > 10, "{pages}");
    assert!(paged(&site, "lead", "tail=300").await.0 == lead[lead.len() - 300..]);
    assert_eq!(paged(&site, "brief-1", "").await, (brief, 1));

    let written = counts.pages_written.load(Relaxed);
    let middle = format!("lead/log?after={}", lead[lead.len() / 2]["cursor"].as_str().unwrap());
    for page in ["lead/log", &middle, "lead/log?tail=5", "brief-1/log"] {
        counts.pages_read.store(0, Relaxed);
        site.get(&format!("{LOG}/{page}")).await;
        let read = counts.pages_read.load(Relaxed);
        assert!(read < written / 3, "{page} read {read} of {written}");
    }
}

#[apply(scenario!)]
async fn a_log_refuses_a_cursor_from_the_future_and_says_when_its_epoch_has_restarted() {
    let site = Site::new(saying("lead", "Hi.")).await;
    site.run("t").await;
    assert_has(
        &site.expect(400, &format!("GET {LOG}/lead/log?after=1:999"), Value::Null).await["message"],
        &["future"],
    );
    assert_eq!(paged(&site, "lead", "tail=0").await, (vec![], 1));
    site.expect(204, "DELETE /v1/teams/t", Value::Null).await;
    site.run("t").await;
    let (stale, whole) = (paged(&site, "lead", "after=1:3").await.0, paged(&site, "lead", "").await.0);
    assert_eq!((&stale[0]["type"], &stale[1..]), (&json!("epoch_restarted"), &whole[..]));
}
