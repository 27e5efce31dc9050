// Signing in, and showing the page that the address names.

/** @import { Me } from "./types.js" */
import { hasToken, keepToken, read, refreshed } from "./api.js";
import { field, toasts } from "./dialog.js";
import { button, h } from "./dom.js";
import { sentence } from "./format.js";
import { inbox } from "./inbox.js";
import { route, takeToken } from "./route.js";
import { brand, sidebar } from "./sidebar.js";
import { teamPage } from "./team.js";

let session = new AbortController();

function renew() {
  session.abort();
  session = new AbortController();
  return session.signal;
}

/** With no token it still asks, since an application may know its users by a cookie. */
function start() {
  const signal = renew();
  addEventListener("unauthorized", signIn, { signal });
  refreshed(
    () => read("me", signal),
    signal,
    (me) => enter(me, signal),
    ({ message }) => document.body.replaceChildren(h("main", "gate", brand(), h("p", "fault", sentence(message)))),
  );
}

function signIn() {
  renew();
  const fault = hasToken() && h("p", { class: "fault", role: "alert" }, "The server does not know that token.");
  keepToken("");
  const token = h("input", { type: "password", required: true, autocomplete: "off" });
  const hint = h("p", "muted", "The server printed a token when it started, unless it was given some.");
  const form = h(
    "form",
    {},
    h("h1", {}, "Sign in"),
    hint,
    field("Token", token),
    fault,
    h("button", "primary", "Sign in"),
  );
  form.onsubmit = (event) => {
    event.preventDefault();
    keepToken(token.value);
    start();
  };
  document.body.replaceChildren(h("main", "gate", brand(), form));
  token.focus();
}

/** @param {Me} me @param {AbortSignal} signal */
function enter(me, signal) {
  const main = h("main", { tabindex: -1 });
  let page = new AbortController();
  /** @type {string | undefined} */
  let team;
  function open() {
    page.abort();
    page = new AbortController();
    team = route().team;
    document.title = `${team || "Approvals"} · Troupe`;
    const either = AbortSignal.any([signal, page.signal]);
    main.replaceChildren(team ? teamPage(me, team, either, open) : inbox(either));
  }
  function navigate() {
    if (route().team === team) return;
    open();
    main.focus();
  }
  addEventListener("hashchange", navigate, { signal });
  const skip = button("Skip to the page", () => main.focus(), "skip");
  document.body.replaceChildren(skip, sidebar(me, signal), main, toasts);
  open();
}

addEventListener("hashchange", () => takeToken() && start());
takeToken();
start();
