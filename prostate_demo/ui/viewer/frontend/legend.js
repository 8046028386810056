// The legend: one entry for everything that the visible panes draw.
import { createElement } from "./dom.js";
import { RAMPS } from "./rasters.js";
import { OVERLAY_LABELS } from "./readout.js";
import { MARKER_COLOR, MARK_COLOR } from "./symbols.js";

const SYMBOL_GLYPHS = { cross: "✕", diamond: "◇", dot: "●" };

function createRampEntry(label, ramp, [low, high], lowLabel, highLabel) {
  const formatLimit = (value) => String(Number(value.toPrecision(2)));
  const colors = RAMPS[ramp].map((color) => `rgb(${color})`);
  return { label, colors, low: lowLabel || formatLimit(low), high: highLabel || formatLimit(high) };
}

function* generatePaneEntries(viewer, spec) {
  const { overlayName } = viewer;
  const boxes = viewer.showsOutlines ? spec.boxes : [];
  for (const { label, color } of [...viewer.listOutlines(spec), ...boxes]) {
    yield { label, color, glyph: "━" };
  }
  if (spec.markers.length) yield { label: "Model's marker", color: MARKER_COLOR, glyph: "◯" };
  for (const { label, color } of spec.tints) yield { label, color, glyph: "■" };
  if (spec.not_assessed) yield { label: "Not assessed", color: "#fff", glyph: "▨" };
  if (spec.heatmap) {
    const { label, ramp, layer, low_label: lowLabel, high_label: highLabel } = spec.heatmap;
    yield createRampEntry(label, ramp, layer.window, lowLabel, highLabel);
  }
  const layer = spec.overlay?.[overlayName];
  if (layer) {
    const ramp = overlayName === "score" ? "score" : "uncertainty";
    yield createRampEntry(OVERLAY_LABELS[overlayName], ramp, layer.window ?? [0, 1]);
  } else if (spec.overlay && viewer.scene.lazy_overlays.includes(overlayName)) {
    yield { label: `Computing ${OVERLAY_LABELS[overlayName]}`, color: "#fff", glyph: "…" };
  }
}

/** Each entry has a `label`, and either `glyph` and `color`, or `colors`, `low` and `high`. */
export function listLegendEntries(viewer) {
  const entries = viewer.panes.flatMap(({ spec }) => [...generatePaneEntries(viewer, spec)]);
  for (const { legend, color, symbol } of viewer.scene.annotations) {
    entries.push({ label: legend, color, glyph: SYMBOL_GLYPHS[symbol] });
  }
  if (viewer.scene.clicks === "mark" || viewer.input.marks.length) {
    entries.push({ label: "Your marks", color: MARK_COLOR, glyph: SYMBOL_GLYPHS.cross });
  }
  return [...new Map(entries.map((entry) => [entry.label, entry])).values()];
}

export function createLegendItem({ label, color, glyph, colors, low, high }) {
  if (glyph) {
    const attributes = { class: "glyph", style: `color: ${color}`, "aria-hidden": true };
    return createElement("span", {}, createElement("i", attributes, glyph), label);
  }
  const style = `background: linear-gradient(90deg, ${colors})`;
  return createElement("span", {}, `${label} ${low}`, createElement("i", { class: "ramp", style }), high);
}
