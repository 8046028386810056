// The viewer's DOM. Each part is rebuilt only when its inputs change, so a drag keeps its element.
import { createElement, setText } from "./dom.js";
import { createLesionTable, createSectorMap } from "./findings.js";
import { attachGestures } from "./gestures.js";
import { createLegendItem, listLegendEntries } from "./legend.js";
import { Pane } from "./pane.js";
import { formatReadout } from "./readout.js";
import { createToolbars } from "./toolbars.js";

const NARROW_WIDTH_PX = 560;
const PART_NAMES = ["flags", "above", "panes", "message", "legend", "readout", "below", "findings"];

export class Layout {
  panes = [];
  isNarrow = false;
  #controls = [];
  #signatures = {};
  #parts = Object.fromEntries(PART_NAMES.map((name) => [name, createElement("div", { class: name })]));

  constructor(viewer, parent) {
    this.viewer = viewer;
    const { flags, above, panes, message, legend, readout, below, findings } = this.#parts;
    flags.role = message.role = "status";
    this.root = createElement(
      "div",
      { class: "viewer" },
      flags,
      above,
      createElement("div", { class: "stage" }, panes, message),
      createElement("div", { class: "row notes" }, legend, readout),
      below,
      findings,
    );
    parent.append(this.root);
    this.isNarrow = this.#measureIsNarrow();
    // The draw is deferred because it may resize the observed element.
    new ResizeObserver(() => {
      this.isNarrow = this.#measureIsNarrow();
      this.#resizePanes();
      viewer.requestDraw();
    }).observe(panes);
  }

  draw() {
    const { viewer, root } = this;
    const { scene } = viewer;
    const parts = this.#parts;
    root.classList.toggle("narrow", this.isNarrow);
    root.classList.toggle("scrolls", viewer.tool === "pan" && viewer.zoom <= 1);
    root.style.setProperty("--height", scene.height);
    this.#assignPanes();
    root.classList.toggle("maximized", this.panes.length < scene.panes.length && !scene.single_pane);
    this.#updateControls();
    const flags = [...new Set(scene.panes.flatMap((spec) => spec.flags))];
    this.#updatePart("flags", flags, () =>
      flags.map((text) => createElement("p", {}, createElement("strong", {}, "Quality flag: "), text)),
    );
    const entries = listLegendEntries(viewer);
    this.#updatePart("legend", entries, () => entries.map(createLegendItem));
    const markers = scene.sectors && viewer.listMarkers(scene.panes[0]);
    this.#updatePart("findings", [markers, flags], () => {
      if (!markers) return [];
      const onSelect = (marker) => viewer.moveCursor(marker.point);
      const table = createLesionTable(markers, flags.length > 0, onSelect);
      return [createElement("div", {}, table), createSectorMap(scene.sectors, markers, onSelect)];
    });
    setText(parts.message, viewer.message);
    setText(parts.readout, scene.minimal ? "" : formatReadout(viewer));
    parts.readout.hidden = scene.minimal;
    this.panes.forEach((pane) => pane.draw());
    root.dataset.drawn = scene.id;
  }

  #measureIsNarrow() {
    return this.root.clientWidth > 0 && this.root.clientWidth < NARROW_WIDTH_PX;
  }

  #assignPanes() {
    const assignments = this.viewer.listPaneAssignments();
    this.#updatePart("panes", assignments.length, () => {
      this.panes = assignments.map(() => new Pane(this.viewer));
      this.panes.forEach(attachGestures);
      return this.panes.map((pane) => pane.canvas);
    });
    this.panes.forEach((pane, index) => {
      Object.assign(pane, assignments[index]);
      pane.canvas.ariaLabel = pane.getTitle();
    });
    if (this.panes[0].size[0] === 1) this.#resizePanes();
  }

  #resizePanes() {
    for (const pane of this.panes) {
      pane.resize([pane.canvas.clientWidth || 1, pane.canvas.clientHeight || 1], devicePixelRatio);
      pane.draw();
    }
  }

  #updateControls() {
    const { viewer } = this;
    const { scene } = viewer;
    const features = scene.panes.map((spec) => [
      spec.title,
      [spec.overlay, spec.thresholds, spec.heatmap, spec.zones, spec.image.shift].map(Boolean),
      [spec.outlines.length, spec.tints.length].map(Boolean),
    ]);
    const signature = [this.isNarrow, scene.minimal, scene.editor?.slices, viewer.listOverlayNames(), features];
    this.#updatePart("above", signature, () => {
      const { above, below } = createToolbars(viewer);
      this.#controls = [...above, ...below];
      this.#parts.below.replaceChildren(...below.map((control) => control.node));
      return above.map((control) => control.node);
    });
    this.#controls.forEach((control) => control.refresh());
  }

  #updatePart(name, inputs, createChildren) {
    const signature = JSON.stringify(inputs);
    if (this.#signatures[name] === signature) return;
    this.#signatures[name] = signature;
    this.#parts[name].replaceChildren(...createChildren());
  }
}
