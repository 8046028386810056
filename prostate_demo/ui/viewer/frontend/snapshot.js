// Exports the visible panes and their legend as a PNG.
import { createElement } from "./dom.js";
import { listLegendEntries } from "./legend.js";
import { Pane } from "./pane.js";
import { LABEL_FONT, drawLabel } from "./symbols.js";

const SNAPSHOT_PANE_PX = 480;
const SNAPSHOT_PIXEL_RATIO = 2;
const LINE_HEIGHT_PX = 22;
const RAMP_WIDTH_PX = 80;

/** Wraps the entries into rows of `width`, as [entry, x, row index]. */
function layOutEntries(context, entries, width) {
  let [x, row] = [8, 0];
  return entries.map((entry) => {
    const { label, low = "", high = "", colors } = entry;
    const entryWidth = context.measureText(label + low + high).width + (colors ? RAMP_WIDTH_PX + 36 : 40);
    if (x > 8 && x + entryWidth > width) [x, row] = [8, row + 1];
    x += entryWidth;
    return [entry, x - entryWidth, row];
  });
}

function drawEntry(context, { label, glyph, color, colors, low, high }, x, y) {
  if (!colors) {
    if (glyph) drawLabel(context, glyph, [x, y], color, "left");
    drawLabel(context, label, [x + (glyph ? 20 : 0), y], "#fff", "left");
    return;
  }
  const rampX = x + context.measureText(`${label} ${low}`).width + 5;
  const gradient = context.createLinearGradient(rampX, 0, rampX + RAMP_WIDTH_PX, 0);
  colors.forEach((stop, index) => gradient.addColorStop(index / (colors.length - 1), stop));
  Object.assign(context, { fillStyle: gradient }).fillRect(rampX, y - 5, RAMP_WIDTH_PX, 10);
  drawLabel(context, `${label} ${low}`, [x, y], "#fff", "left");
  drawLabel(context, high, [rampX + RAMP_WIDTH_PX + 5, y], "#fff", "left");
}

export function downloadSnapshot(viewer) {
  const { scene } = viewer;
  const canvas = createElement("canvas");
  const context = Object.assign(canvas.getContext("2d"), { font: LABEL_FONT });
  const width = viewer.panes.length * SNAPSHOT_PANE_PX;
  const isFlagged = viewer.panes.some(({ spec }) => spec.flags.length);
  const notes = [isFlagged && "Flagged by quality control.", "Not for diagnosis."].filter(Boolean);
  const entries = [...listLegendEntries(viewer), ...notes.map((label) => ({ label }))];
  const layout = layOutEntries(context, entries, width);
  const height = SNAPSHOT_PANE_PX + (layout.at(-1)[2] + 1) * LINE_HEIGHT_PX + 8;
  Object.assign(canvas, { width: width * SNAPSHOT_PIXEL_RATIO, height: height * SNAPSHOT_PIXEL_RATIO });
  context.scale(SNAPSHOT_PIXEL_RATIO, SNAPSHOT_PIXEL_RATIO);
  Object.assign(context, { font: LABEL_FONT, textBaseline: "middle" }).fillRect(0, 0, width, height);

  viewer.pointer = null;
  viewer.panes.forEach(({ spec, plane }, index) => {
    const pane = Object.assign(new Pane(viewer), { spec, plane });
    pane.resize([SNAPSHOT_PANE_PX - 2, SNAPSHOT_PANE_PX], SNAPSHOT_PIXEL_RATIO);
    pane.draw();
    context.drawImage(pane.canvas, index * SNAPSHOT_PANE_PX + 1, 0, ...pane.size);
  });
  for (const [entry, x, row] of layout) {
    drawEntry(context, entry, x, SNAPSHOT_PANE_PX + 4 + (row + 0.5) * LINE_HEIGHT_PX);
  }
  const download = `${scene.case ?? "scan"}-slice-${viewer.sliceNumber}.png`;
  createElement("a", { href: canvas.toDataURL("image/png"), download }).click();
}
