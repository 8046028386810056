// A 2D chart in SVG. It holds no selection: a click is an event, which goes to the server (which
// owns a selected bar) or to the slice viewer (which owns the slice).
import { createElement } from "../../viewer/frontend/dom.js";
import { sharedView } from "../../viewer/frontend/view.js";
import { locatePoints, renderLegendEntry, renderSeries } from "./marks.js";
import { computeTicks, createScale } from "./scales.js";

const MARGIN = { top: 10, right: 14, bottom: 38, left: 54 };
const TICK_SPACING = { x: 55, y: 32 };
const REFERENCE_WINDOW_HEIGHT = 768; // a chart grows with a landscape window that is taller
const MAX_GROWTH = 1.5;
const ARROW_STEPS = { ArrowLeft: -1, ArrowRight: 1 };
const charts = new WeakMap();

export default function ({ data, parentElement, setTriggerValue }) {
  if (!charts.has(parentElement)) charts.set(parentElement, new Chart(parentElement));
  const chart = charts.get(parentElement);
  chart.update(data, setTriggerValue);
  const onSliceChanged = () => chart.renderCursor();
  addEventListener("prostate-demo:slice-changed", onSliceChanged);
  return () => removeEventListener("prostate-demo:slice-changed", onSliceChanged);
}

class Chart {
  constructor(parent) {
    this.legend = createElement("div", { class: "legend" });
    this.tooltip = createElement("div", { class: "tooltip" });
    this.svg = createElement("svg:svg", {
      class: "plot",
      role: "img",
      click: (event) => this.#select(this.#findNearest(event)),
      pointermove: (event) => this.#showTooltip(this.#findNearest(event)),
      pointerleave: () => this.#showTooltip(null),
      keydown: (event) => this.#handleKey(event),
    });
    const frame = createElement("div", { class: "frame" }, this.svg, this.tooltip);
    this.root = parent.appendChild(createElement("div", { class: "chart" }, this.legend, frame));
    // The legend's width is the chart's, and rendering never resizes it.
    new ResizeObserver(() => this.#render()).observe(this.legend);
  }

  update(spec, setTriggerValue) {
    Object.assign(this, { spec, setTriggerValue });
    const named = spec.series.filter((series) => series.name);
    this.legend.replaceChildren(...(spec.show_legend ? named.map(renderLegendEntry) : []));
    this.svg.setAttribute("aria-label", `${spec.y_axis.title} by ${spec.x_axis.title}`);
    this.svg.classList.toggle("clickable", Boolean(spec.on_click));
    if (spec.on_click) this.svg.setAttribute("tabindex", 0);
    else this.svg.removeAttribute("tabindex");
    this.#showTooltip(null);
    this.#render();
  }

  renderCursor() {
    if (this.spec.on_click !== "slice" || !this.scale) return;
    const { low, high } = this.spec.x_axis;
    const x = this.scale.x(sharedView.slice);
    const isInRange = sharedView.slice >= low && sharedView.slice <= high;
    this.cursor.setAttribute("d", isInRange ? `M${x},${MARGIN.top}V${this.scale.bottom}` : "");
    this.cursor.dataset.slice = sharedView.slice;
  }

  #render() {
    const { x_axis: xAxis, y_axis: yAxis, series } = this.spec;
    const growth = innerWidth > innerHeight ? innerHeight / REFERENCE_WINDOW_HEIGHT : 1;
    const height = Math.round(this.spec.height * Math.min(Math.max(growth, 1), MAX_GROWTH));
    this.svg.setAttribute("height", height);
    const width = this.svg.clientWidth;
    if (!width) return;
    const [left, right] = [MARGIN.left, width - MARGIN.right];
    const [top, bottom] = [MARGIN.top, height - MARGIN.bottom];
    const scale = { x: createScale(xAxis, left, right), y: createScale(yAxis, bottom, top), top, bottom };
    const createText = (text, attributes) => createElement("svg:text", attributes, text);
    const createGridLine = (d) => createElement("svg:path", { d, class: "grid" });
    const xTicks = computeTicks(xAxis, (right - left) / TICK_SPACING.x).flatMap(({ value, label }) => [
      createGridLine(`M${scale.x(value)},${bottom}v4`),
      createText(label, { x: scale.x(value), y: bottom + 16 }),
    ]);
    const yTicks = computeTicks(yAxis, (bottom - top) / TICK_SPACING.y).flatMap(({ value, label }) => [
      createGridLine(`M${left},${scale.y(value)}H${right}`),
      createText(label, { x: left - 5, y: scale.y(value) + 4, "text-anchor": "end" }),
    ]);
    const points = series.map((item) => locatePoints(item, scale));
    this.scale = scale;
    this.targets = series.flatMap((item, seriesIndex) =>
      item.labels.length ? points[seriesIndex].map((point) => ({ ...point, seriesIndex })) : [],
    );
    this.cursor = createElement("svg:path", { class: "cursor" });
    // A nested <svg> clips the series to the plot area, plus room for a point's radius.
    const clip = { x: left - 9, y: 0, width: right - left + 18, height: bottom + 9 };
    this.svg.replaceChildren(
      ...xTicks,
      ...yTicks,
      createText(xAxis.title, { x: (left + right) / 2, y: height - 4, class: "title" }),
      createText(yAxis.title, { transform: `translate(12,${(top + bottom) / 2}) rotate(-90)`, class: "title" }),
      this.cursor,
      createElement(
        "svg:svg",
        { ...clip, viewBox: Object.values(clip).join(" ") },
        ...series.map((item, index) => renderSeries(item, points[index], scale)),
      ),
    );
    this.renderCursor();
    this.root.dataset.drawn = "";
  }

  /** Horizontal distance decides, so that a short bar is as easy to hit as a tall one. */
  #findNearest({ clientX, clientY }) {
    const { left, top } = this.svg.getBoundingClientRect();
    const getDistance = ({ x, y }) => Math.abs(clientX - left - x) + Math.abs(clientY - top - y) / 1000;
    return this.targets.toSorted((first, second) => getDistance(first) - getDistance(second))[0];
  }

  #select(target) {
    if (!target) return;
    const { seriesIndex, index } = target;
    this.#showTooltip(target);
    if (this.spec.on_click === "server") this.setTriggerValue("select", [seriesIndex, index]);
    if (this.spec.on_click === "slice") {
      const detail = this.spec.series[seriesIndex].x[index];
      dispatchEvent(new CustomEvent("prostate-demo:go-to-slice", { detail }));
    }
  }

  #handleKey(event) {
    const step = ARROW_STEPS[event.key];
    if (!step) return;
    event.preventDefault();
    const isSelected = ({ seriesIndex, index }) => this.spec.series[seriesIndex].selected === index;
    const selectedX =
      this.spec.on_click === "slice" ? this.scale.x(sharedView.slice) : this.targets.find(isSelected)?.x;
    const ahead = this.targets.filter(({ x }) => selectedX == null || (x - selectedX) * step > 0.5);
    this.#select(ahead.toSorted((first, second) => (first.x - second.x) * step)[0]);
  }

  #showTooltip(target) {
    this.tooltip.hidden = !target;
    if (!target) return;
    this.tooltip.textContent = this.spec.series[target.seriesIndex].labels[target.index];
    const maxLeft = this.svg.clientWidth - this.tooltip.offsetWidth;
    const left = Math.max(Math.min(target.x - this.tooltip.offsetWidth / 2, maxLeft), 0);
    const above = target.y - this.tooltip.offsetHeight - 10;
    Object.assign(this.tooltip.style, { left: `${left}px`, top: `${above < 0 ? target.y + 12 : above}px` });
  }
}
