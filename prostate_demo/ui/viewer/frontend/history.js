// On a page change, Streamlit pushes the old page without its query, and then the new page. Back
// would open that first entry, and so lose the old page's settings.

const INPUT_EVENTS = ["pointerdown", "click", "keydown", "popstate"];

/** Makes each `pushState` after the first, within one user action, replace that first entry. */
export function coalesceHistoryEntries() {
  if (Object.hasOwn(history, "pushState")) return;
  let hasPushed = false;
  for (const type of INPUT_EVENTS) addEventListener(type, () => (hasPushed = false), true);
  history.pushState = (...parameters) => {
    History.prototype[hasPushed ? "replaceState" : "pushState"].apply(history, parameters);
    hasPushed = true;
  };
}
