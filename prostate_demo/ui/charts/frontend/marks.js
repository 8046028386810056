// The SVG elements of one series. `scale.x` and `scale.y` map values to pixels.
import { createElement } from "../../viewer/frontend/dom.js";

const DASH_PATTERNS = { solid: "none", dash: "7 4", dot: "2 4", dashdot: "8 3 2 3" };
const MIN_NOTE_WIDTH = 24;
const POINT_RADII = { point: 8, "line+points": 3.5, points: 5 };

/** The points' pixel coordinates. One without a value is skipped, but an empty bar is selectable. */
export function locatePoints(series, scale) {
  return series.x.flatMap((x, index) =>
    series.y[index] === null && series.kind !== "bars"
      ? []
      : [{ index, x: scale.x(x), y: scale.y(series.y[index] ?? 0) }],
  );
}

export function renderSeries(series, points, scale) {
  const { kind, color } = series;
  const baseline = scale.y(0);
  const children = [];
  if (kind === "band") {
    const getEdge = (values) => points.map(({ index, x }) => [x, scale.y(values[index])]);
    const outline = [...getEdge(series.low), ...getEdge(series.high).reverse()];
    children.push(createElement("svg:polygon", { points: outline.join(" "), class: "fill" }));
  }
  if (kind === "area") {
    const outline = [[points[0].x, baseline], ...points.map(({ x, y }) => [x, y])];
    outline.push([points.at(-1).x, baseline]);
    children.push(createElement("svg:polygon", { points: outline.join(" "), class: "fill" }));
  }
  if (["line", "line+points", "area"].includes(kind)) {
    const vertices = points.map(({ x, y }) => [x, y]).join(" ");
    const dash = DASH_PATTERNS[series.dash];
    children.push(createElement("svg:polyline", { points: vertices, "stroke-dasharray": dash }));
  }
  for (const { index, x, y } of points) {
    if (kind === "bars") {
      const width = scale.x(series.bar_width) - scale.x(0);
      const isSelected = index === series.selected;
      const box = { x: x - width / 2, y, width, height: series.y[index] === null ? 0 : Math.max(baseline - y, 1) };
      if (isSelected) {
        const column = { ...box, y: scale.top, height: baseline - scale.top };
        children.push(createElement("svg:rect", { ...column, class: "selected", "data-index": index }));
      }
      children.push(createElement("svg:rect", { ...box, class: "bar", "data-index": index }));
      if (series.notes.length && width >= MIN_NOTE_WIDTH) {
        const position = { x, y: Math.min(scale.y(series.high[index] ?? 0), y) - 4 };
        children.push(createElement("svg:text", { ...position, class: "note" }, series.notes[index]));
      }
    }
    if (kind !== "band" && series.low[index] != null) {
      const path = `M${x},${scale.y(series.low[index])}V${scale.y(series.high[index])}`;
      children.push(createElement("svg:path", { d: path, class: `interval of-${kind}` }));
    }
    if (kind in POINT_RADII) {
      const circle = { cx: x, cy: y, r: POINT_RADII[kind], "data-index": index };
      children.push(createElement("svg:circle", circle));
    }
  }
  return createElement("svg:g", { class: "series", "data-name": series.name, color }, ...children);
}

export function renderLegendEntry({ name, kind, color, dash }) {
  const swatches = {
    bars: ["svg:rect", { x: 4, y: 0, width: 12, height: 12, class: "bar" }],
    band: ["svg:rect", { width: 20, height: 12, class: "fill" }],
    point: ["svg:circle", { cx: 10, cy: 6, r: 6 }],
    points: ["svg:circle", { cx: 10, cy: 6, r: 5 }],
  };
  const line = ["svg:polyline", { points: "0,6 20,6", "stroke-dasharray": DASH_PATTERNS[dash] }];
  const swatch = createElement(...(swatches[kind] ?? line));
  return createElement("span", {}, createElement("svg:svg", { width: 20, height: 12, color }, swatch), name);
}
