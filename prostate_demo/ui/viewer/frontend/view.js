// The view settings that the browser owns. They outlive a page, and the URL mirrors them.
import { PLANES, clamp } from "./planes.js";

export const ZOOM_RANGE = [0.5, 8];
const URL_UPDATE_DELAY_MS = 150;

const createNumberParser = (minimum, maximum) => (text) => {
  const value = Number.parseFloat(text);
  return Number.isFinite(value) ? clamp(value, minimum, maximum) : undefined;
};
const createEnumParser = (values) => (text) => (values.includes(text) ? text : undefined);

function parsePoint(text) {
  const point = text.split("_").map(Number.parseFloat);
  return point.length === 3 && point.every(Number.isFinite) ? point : undefined;
}

// An undefined setting is at its default, and stays out of the URL.
const URL_PARSERS = {
  slice: createNumberParser(0, 1e4),
  score: createNumberParser(0, 1),
  uncertainty: createNumberParser(0, 1),
  plane: createEnumParser([...Object.keys(PLANES), "all"]),
  zoom: createNumberParser(...ZOOM_RANGE),
  overlay: createEnumParser(["score", "uncertainty", "disagreement", "dropout", "off"]),
  pane: createEnumParser(["1", "2", "3", "4", "all"]),
  center: parsePoint,
  cursor: parsePoint,
};
export const POSITION_KEYS = ["slice", "center", "cursor"];
export const DISPLAY_KEYS = ["plane", "zoom", "overlay", "pane", "center", "cursor"];

export function clearSettings(view, keys) {
  for (const key of keys) view[key] = undefined;
}

function readUrl() {
  const query = new URLSearchParams(location.search);
  const settings = Object.entries(URL_PARSERS).map(([key, parse]) => [key, parse(query.get(key) ?? "")]);
  // `linkedPath` is cleared once that page's viewer has applied the settings.
  const caseId = query.get("case") ?? undefined;
  return { ...Object.fromEntries(settings), case: caseId, linkedPath: location.pathname };
}

function createSharedView() {
  const view = readUrl();
  addEventListener("popstate", () => {
    clearTimeout(view.timer);
    Object.assign(view, readUrl());
    dispatchEvent(new Event("prostate-demo:view-restored"));
  });
  return view;
}

// Each component is a separate module instance, so they share this through the global object.
export const sharedView = (globalThis.prostateDemoView ??= createSharedView());

/** Switches to a case, whose id is null for an upload. A position belongs to one case. */
export function openCase(caseId) {
  if (sharedView.case !== undefined && sharedView.case !== caseId) {
    clearSettings(sharedView, POSITION_KEYS);
  }
  sharedView.case = caseId;
  scheduleUrlUpdate();
}

function formatUrlValue(value) {
  if (Array.isArray(value)) return value.map((part) => part.toFixed(1)).join("_");
  return typeof value === "number" ? Number(value.toFixed(3)) : value;
}

/** Debounced, because browsers limit the rate of `replaceState`. */
export function scheduleUrlUpdate() {
  clearTimeout(sharedView.timer);
  sharedView.timer = setTimeout(() => {
    const url = new URL(location.href);
    const viewEntries = ["case", ...Object.keys(URL_PARSERS)].map((key) => [key, sharedView[key]]);
    const pageEntries = sharedView.page?.pathname === url.pathname ? Object.entries(sharedView.page.keys) : [];
    for (const [key, value] of [...viewEntries, ...pageEntries]) {
      const isPrivate = sharedView.case === null && POSITION_KEYS.includes(key);
      if (value == null || isPrivate) url.searchParams.delete(key);
      else url.searchParams.set(key, formatUrlValue(value));
    }
    history.replaceState(history.state, "", url);
  }, URL_UPDATE_DELAY_MS);
}

/** The defaults in `sliders`, overridden by each slider that has been moved. */
export function resolveThresholds(view, { defaults, min_score: minScore }) {
  return {
    score: Math.max(view.score ?? defaults.score, minScore),
    uncertainty: view.uncertainty ?? defaults.uncertainty,
  };
}

/** Whether the thresholds that the server last received differ from those in `view`. */
export function isReportStale(view, sliders) {
  const { score, uncertainty } = resolveThresholds(view, sliders);
  return score !== sliders.reported.score || uncertainty !== sliders.reported.uncertainty;
}
