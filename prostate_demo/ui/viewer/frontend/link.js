// Runs on every page: updates the address bar, and stores what must outlive a server session.
import { coalesceHistoryEntries } from "./history.js";
import { openCase, sharedView } from "./view.js";

const VISITOR_ITEM = "prostate-demo-visitor";
const UPLOAD_ITEM = "prostate-demo-upload-session";
const COOKIE_MAX_AGE_SECONDS = 30 * 24 * 3600;

/** Return the browser's key. The cookie copy reaches the server before a session's first run. */
function storeVisitorKey(proposedKey) {
  const key = localStorage.getItem(VISITOR_ITEM) ?? proposedKey;
  localStorage.setItem(VISITOR_ITEM, key);
  const isEmbedded = window.top !== window && location.protocol === "https:";
  const sameSite = isEmbedded ? "SameSite=None; Secure; Partitioned" : "SameSite=Lax";
  document.cookie = `${VISITOR_ITEM}=${key}; Path=/; Max-Age=${COOKIE_MAX_AGE_SECONDS}; ${sameSite}`;
  return key;
}

/** Return whether this tab had an upload in a session other than `sessionToken`. */
function trackUpload(sessionToken, hasUpload) {
  const uploadSession = sessionStorage.getItem(UPLOAD_ITEM);
  if (hasUpload) sessionStorage.setItem(UPLOAD_ITEM, sessionToken);
  else sessionStorage.removeItem(UPLOAD_ITEM);
  return uploadSession !== null && uploadSession !== sessionToken;
}

/** Open another page with the same query. st.switch_page would add an entry that traps Back. */
function redirectToPage(urlPath) {
  const url = new URL(location.href);
  url.pathname = url.pathname.replace(/\/?$/, `/${urlPath}`);
  history.replaceState(history.state, "", url);
  dispatchEvent(new PopStateEvent("popstate"));
}

/** A viewer's debounced update can land after a page change, and Home would reload as Read. */
function removeQueryKeys(keys) {
  clearTimeout(sharedView.timer);
  const url = new URL(location.href);
  for (const key of keys) url.searchParams.delete(key);
  history.replaceState(history.state, "", url);
}

/** On a phone the menu is a sidebar, which Streamlit leaves open over the chosen page. */
function closeMenuAfterChoice(event) {
  if (!event.target.closest("[data-testid=stSidebarNavLink]")) return;
  document.querySelector("[data-testid=stSidebarCollapseButton] button")?.click();
}

export default function ({ data, setStateValue }) {
  coalesceHistoryEntries();
  // One shared function, since a listener is deduplicated by identity.
  document.addEventListener("click", (globalThis.prostateDemoCloseMenu ??= closeMenuAfterChoice));
  if (data.redirect) {
    if (!location.pathname.endsWith(`/${data.redirect}`)) redirectToPage(data.redirect);
    return;
  }
  if (data.showsCase) openCase(data.case);
  else if (data.staleKeys.length && !location.pathname.endsWith("/read")) removeQueryKeys(data.staleKeys);
  const key = storeVisitorKey(data.visitorKey);
  const isUploadLost = trackUpload(data.sessionToken, data.hasUpload);
  if (key !== data.visitorKey || isUploadLost) setStateValue("visitor", { key, isUploadLost });
}
