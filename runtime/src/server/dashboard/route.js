// Which team and member are open. They are in the address's fragment, so that links and the back button work.

import { keepToken } from "./api.js";

/** @typedef {{team?: string, member?: string}} Route */

/** @param {Route} route */
export const link = (route) => `#${new URLSearchParams(route)}`;

/** @param {Route} route */
export const go = (route) => location.assign(link(route));

/** @returns {Route} */
export const route = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

/** Moves a token from the address, where it could be copied or bookmarked, to the tab. Says whether there was one. */
export function takeToken() {
  const { token, ...rest } = /** @type {Route & {token?: string}} */ (route());
  if (token === undefined) return false;
  // A token can hold a plus, which a query would take for a space.
  keepToken(token.replaceAll(" ", "+"));
  history.replaceState(null, "", link(rest));
  return true;
}
