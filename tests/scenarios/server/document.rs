//! What the OpenAPI document tells a client's author.

use super::*;

#[apply(scenario!)]
async fn a_body_is_required_only_where_the_route_refuses_to_go_without() {
    let site = Site::new(saying("lead", "Hi.")).await;
    site.run("t").await;
    let (document, mut optional) = (site.get("/openapi.json").await, Vec::new());
    for (path, methods) in document["paths"].as_object().unwrap() {
        let Some(body) = methods["post"].get("requestBody") else { continue };
        let line = format!("POST {}", path.replace("{team}", "t").replace(['{', '}'], ""));
        let (status, _) = answer(site.by("acme", &line)).await;
        assert_eq!(body["required"] == true, status == 400, "{line}");
        optional.extend((status != 400).then_some(line));
    }
    assert_eq!(
        optional,
        ["resume", "cancel", "close", "members/member/cancel", "members/member/close"]
            .map(|path| format!("POST /v1/teams/t/{path}"))
    );
}

#[apply(scenario!)]
async fn a_route_lists_only_the_problems_that_it_can_have() {
    let document = Site::new(saying("lead", "Hi.")).await.get("/openapi.json").await;
    for (path, method, statuses) in [
        ("/healthz", "get", "200 503"),
        ("/v1/teams", "get", "200 400 401 429 500 503"),
        ("/v1/teams/{team}/wait", "post", "200 400 401 403 404 408 409 413 429 500 503"),
    ] {
        let responses = document["paths"][path][method]["responses"].as_object().unwrap();
        assert_eq!(Vec::from_iter(responses.keys().cloned()).join(" "), statuses);
        assert_eq!(responses["503"]["headers"]["Retry-After"]["required"], true);
    }
}

#[apply(scenario!)]
async fn the_schemas_are_those_that_are_used_and_have_standard_formats() {
    let document = Site::new(saying("lead", "Hi.")).await.get("/openapi.json").await;
    let text = document.to_string();
    let after = |start| {
        let words = text.split(start).skip(1).map(|rest: &str| rest.split('"').next().unwrap());
        words.collect::<std::collections::BTreeSet<_>>()
    };
    let defined = document["components"]["schemas"].as_object().unwrap().keys().map(String::as_str).collect();
    assert_eq!(after("#/components/schemas/"), defined);
    assert!(defined.iter().all(|name| name.starts_with(char::is_uppercase)), "{defined:?}");
    assert_eq!(after("\"format\":\""), ["int64"].into());
}

#[apply(scenario!)]
async fn a_body_of_the_required_fields_examples_is_accepted() {
    let site = Site::new(stuck("lead").starts([saying("researcher", "Done.")])).await;
    let document = site.get("/openapi.json").await;
    for (status, path, schema) in [
        (202, "runs", "NewRun"),
        (202, "members", "Start"),
        (202, "members/researcher-1/messages", "NewMessage"),
        (200, "members/researcher-1/asks", "Question"),
        (204, "forks", "NewFork"),
    ] {
        let schema = &document["components"]["schemas"][schema];
        let required = schema["required"].as_array().unwrap().iter().map(|name| name.as_str().unwrap());
        let body = required.map(|name| (name, schema["properties"][name]["examples"][0].clone())).collect();
        site.expect(status, &format!("POST /v1/teams/t/{path}"), body).await;
    }
}
