// The viewer's state and actions. Nothing here waits for the server.
//
// The server owns the scene and `input` (marks, picked voxel, edits). The browser applies a change
// to `input` at once and submits it. `view` is the browser's own, and the URL mirrors it.
import { Editor } from "./editor.js";
import { Layout } from "./layout.js";
import { PLANES, clamp, computePlaneDistanceMm } from "./planes.js";
import { meetsThresholds } from "./rasters.js";
import { OVERLAY_LABELS } from "./readout.js";
import { LAYERS_EVENT, resolveScene } from "./store.js";
import {
  DISPLAY_KEYS, POSITION_KEYS, ZOOM_RANGE, clearSettings, isReportStale, openCase,
  resolveThresholds, scheduleUrlUpdate, sharedView,
} from "./view.js";

const MARK_REMOVAL_DISTANCE_MM = 4;
const MESSAGE_DURATION_MS = 5000;
const viewersByParent = new WeakMap();

export default function ({ data, parentElement, setStateValue }) {
  if (!viewersByParent.has(parentElement)) viewersByParent.set(parentElement, new Viewer(parentElement));
  const viewer = viewersByParent.get(parentElement);
  viewer.setStateValue = setStateValue;
  viewer.receiveScene(data.scene);
  return viewer.listen();
}

class Viewer {
  tool = "pan";
  opacity = 0.5;
  showsOutlines = true;
  showsZones = false;
  showsAcquired = false;
  message = "";
  #localView = {};
  #latestText = null;
  #appliedText = null;
  #pendingRevision = null;
  #hasLinkedSlice = false;
  #pathname = null;
  #listeners = null;
  #frame = null;
  #messageTimer = null;

  constructor(parent) {
    this.layout = new Layout(this, parent);
  }

  /** Subscribes to window events, and returns the function that unsubscribes. */
  listen() {
    this.#listeners?.abort();
    const controller = (this.#listeners = new AbortController());
    const subscribe = (type, listener) => addEventListener(type, listener, { signal: controller.signal });
    subscribe(LAYERS_EVENT, () => this.receiveScene(this.#latestText));
    subscribe("prostate-demo:view-restored", () => {
      if (location.pathname === this.#pathname && this.view.case === this.scene.case) this.#restoreCursor();
    });
    subscribe("prostate-demo:go-to-slice", ({ detail }) => {
      const index = this.scene?.slice_numbers.indexOf(detail) ?? -1;
      if (index < 0) return;
      if (this.planeName !== "all") this.selectPlane("axial");
      this.goToIndex(0, index);
    });
    subscribe("keydown", (event) => {
      if (!this.editor || event.key !== "z" || !(event.ctrlKey || event.metaKey)) return;
      event.preventDefault();
      this.editor.undo();
    });
    // Edits live in the server's session, which a reload ends.
    subscribe("beforeunload", (event) => this.input?.edits.length && event.preventDefault());
    return () => controller.abort();
  }

  async receiveScene(text) {
    this.#latestText = text;
    const scene = text === this.#appliedText ? null : await resolveScene(text);
    if (!scene || text !== this.#latestText || text === this.#appliedText) return;
    this.#appliedText = text;
    const previous = this.scene;
    this.scene = scene;
    const isNewScope = scene.scope !== previous?.scope;
    // Until the server has echoed the last submission, its copy of the input is out of date.
    if (isNewScope || [null, scene.revision].includes(this.#pendingRevision)) {
      this.input = scene.input;
      this.#pendingRevision = null;
    }
    if (Boolean(scene.editor) !== Boolean(this.editor)) {
      this.editor = scene.editor && new Editor(this);
      this.tool = scene.editor ? "brush" : "pan";
    }
    if (isNewScope) this.#openScope(previous);
    const request = String([scene.go_to, scene.go_to_id]);
    const isLinked = !previous && this.#hasLinkedSlice;
    if (scene.go_to && !isLinked && (isNewScope || request !== String([previous.go_to, previous.go_to_id]))) {
      this.moveCursor(scene.go_to);
    }
    this.editor?.loadMask();
    this.updateView({ page: { pathname: this.#pathname, keys: scene.url_keys } });
    this.#draw();
    this.#reportViewIfNeeded();
  }

  #openScope(previous) {
    const { scene, view } = this;
    Object.assign(this, { pointer: null, measurement: null, message: "" });
    if (scene.id !== previous?.id) this.windows = new Map();
    if (!scene.minimal) openCase(scene.case);
    const isLinked = view.linkedPath === location.pathname;
    // Only the slice and the thresholds carry over from another page's viewer.
    if (!isLinked && view.viewerKey !== scene.key) clearSettings(view, DISPLAY_KEYS);
    // A position that was left on the model's marker would give the answer away in a new round.
    if (!isLinked && (previous || scene.has_start)) clearSettings(view, POSITION_KEYS);
    this.#hasLinkedSlice = isLinked && scene.slice_numbers.includes(view.slice);
    this.#pathname = location.pathname;
    view.viewerKey = scene.key;
    this.#restoreCursor();
  }

  #restoreCursor() {
    const { scene, view } = this;
    view.linkedPath = null;
    const index = scene.slice_numbers.indexOf(view.slice);
    const start = view.cursor ?? scene.start;
    this.moveCursor(index < 0 ? scene.start : start.with(0, (index + 0.5) * scene.spacing[0]));
  }

  #reportViewIfNeeded() {
    const { scene } = this;
    const isStale = scene.reports && isReportStale(this.view, scene.sliders);
    // The server computes a lazy overlay only while the last report names it.
    const isRequired = scene.lazy_overlays.some((name) => (name === this.overlayName) !== (name === scene.overlay));
    if ((isStale || isRequired) && this.#pendingRevision === null) this.submitInput({});
  }

  get view() {
    return this.scene.minimal ? this.#localView : sharedView;
  }

  get panes() {
    return this.layout.panes;
  }

  get isNarrow() {
    return this.layout.isNarrow;
  }

  get isPainting() {
    return this.tool === "brush" || this.tool === "eraser";
  }

  get zoom() {
    return this.view.zoom ?? 1;
  }

  get center() {
    return this.view.center ?? this.scene.center;
  }

  get sliceNumber() {
    return this.scene.slice_numbers[this.getIndex(0)];
  }

  /** A key of PLANES, or "all". */
  get planeName() {
    return (!this.editor && this.view.plane) || "axial";
  }

  /** The number of the one pane that is shown, from "1", or "all". */
  get paneName() {
    const { scene, view } = this;
    const isValid = view.pane === "all" || view.pane <= scene.panes.length;
    const name = isValid ? view.pane : scene.single_pane ? "1" : "all";
    return name === "all" && (this.isNarrow || this.planeName === "all") ? "1" : name;
  }

  get overlayName() {
    return this.listOverlayNames().includes(this.view.overlay) ? this.view.overlay : "score";
  }

  listOverlayNames() {
    const { panes, lazy_overlays: lazyNames } = this.scene;
    const isAvailable = (name) => lazyNames.includes(name) || panes.some((spec) => spec.overlay?.[name]);
    const names = Object.keys(OVERLAY_LABELS).filter(isAvailable);
    return names.length ? [...names, "off"] : [];
  }

  /** The `spec` and `plane` of each visible pane. */
  listPaneAssignments() {
    const { panes } = this.scene;
    if (this.paneName === "all") return panes.map((spec) => ({ spec, plane: PLANES[this.planeName] }));
    const planes = this.planeName === "all" ? Object.values(PLANES) : [PLANES[this.planeName]];
    return planes.map((plane) => ({ spec: panes[this.paneName - 1], plane }));
  }

  listOutlines(spec) {
    return [
      this.showsZones && spec.zones,
      ...(this.showsOutlines ? spec.outlines : []),
      this.editor && { ...this.scene.editor.style, layer: this.editor.mask },
    ].filter(Boolean);
  }

  listMarkers(spec) {
    const thresholds = this.getThresholds(spec);
    return spec.markers.filter(({ score, uncertainty }) => meetsThresholds(thresholds, score, uncertainty));
  }

  getThresholds(spec) {
    return spec.thresholds ?? resolveThresholds(this.view, this.scene.sliders);
  }

  /** `layer`, with its registration undone while diffusion is shown as acquired. */
  getImage(layer) {
    if (!this.showsAcquired || !layer.shift) return layer;
    return { ...layer, low: layer.low.map((value, axis) => value - layer.shift[axis]) };
  }

  /** The index along `axis` of the T2 voxel that holds `point`. */
  getIndex(axis, point = this.cursor) {
    return Math.floor(point[axis] / this.scene.spacing[axis]);
  }

  /** The first and last T2 index along `axis` that the image covers. */
  getIndexRange(axis) {
    const { low, shape, spacing } = this.scene.panes[0].image;
    const high = low[axis] + shape[axis] * spacing[axis];
    return [Math.round(low[axis] / this.scene.spacing[axis]), Math.round(high / this.scene.spacing[axis]) - 1];
  }

  updateView(changes) {
    Object.assign(this.view, changes);
    if (!this.scene.minimal) scheduleUrlUpdate();
    this.requestDraw();
  }

  /** Moves all planes to `point`, clamped to the image. */
  moveCursor(point) {
    this.cursor = point.map((value, axis) =>
      clamp(value, ...this.getIndexRange(axis).map((index) => (index + 0.5) * this.scene.spacing[axis])),
    );
    this.updateView({ slice: this.sliceNumber, cursor: this.planeName === "axial" ? undefined : this.cursor });
    dispatchEvent(new CustomEvent("prostate-demo:slice-changed", { detail: this.sliceNumber }));
  }

  goToIndex(axis, index) {
    this.moveCursor(this.cursor.with(axis, (index + 0.5) * this.scene.spacing[axis]));
    this.pointer &&= this.pointer.with(axis, this.cursor[axis]);
  }

  stepSlice(axis, step) {
    this.goToIndex(axis, this.getIndex(axis) + step);
  }

  selectPlane(name) {
    this.measurement = null;
    this.updateView({ plane: name === "axial" ? undefined : name });
    this.moveCursor(this.cursor);
  }

  selectOverlay(name) {
    this.updateView({ overlay: name === "score" ? undefined : name });
    this.#reportViewIfNeeded();
  }

  zoomBy(factor) {
    this.updateView({ zoom: clamp(this.zoom * factor, ...ZOOM_RANGE) });
  }

  resetView() {
    Object.assign(this, { windows: new Map(), measurement: null });
    this.updateView({ zoom: undefined, center: undefined });
  }

  /** Paints, clears a measurement, toggles a mark or picks a voxel, according to the tool. */
  click(pane, point) {
    if (this.isPainting) {
      this.editor.extendStroke(point);
      this.editor.finishStroke();
      return;
    }
    this.measurement = null;
    this.requestDraw();
    const isOutside = point.some((_, axis) => {
      const index = this.getIndex(axis, point);
      return index !== clamp(index, ...this.getIndexRange(axis));
    });
    if (this.tool === "ruler" || this.tool === "region" || isOutside) return;
    // Rounded, so that a mark is the same key in Python and in JavaScript.
    const rounded = point.map((value) => Number(value.toFixed(2)));
    if (this.scene.clicks === "mark") this.#toggleMark(pane, rounded);
    else if (this.scene.clicks === "pick") this.submitInput({ picked: rounded });
    else this.pointer = point;
    this.moveCursor(point);
  }

  #toggleMark(pane, point) {
    const { marks } = this.input;
    const getDistance = (mark) => computePlaneDistanceMm(pane.plane, mark, point);
    const [nearest] = marks
      .filter((mark) => pane.isInPlane(mark) && getDistance(mark) <= MARK_REMOVAL_DISTANCE_MM)
      .toSorted((first, second) => getDistance(first) - getDistance(second));
    clearTimeout(this.#messageTimer);
    this.message = "";
    if (nearest) this.submitInput({ marks: marks.filter((mark) => mark !== nearest) });
    else if (marks.length < this.scene.max_marks) this.submitInput({ marks: [...marks, point] });
    else {
      this.message = `The limit is ${this.scene.max_marks} marks. Click a mark to remove it.`;
      this.#messageTimer = setTimeout(() => {
        this.message = "";
        this.requestDraw();
      }, MESSAGE_DURATION_MS);
    }
  }

  submitInput(changes) {
    const { score, uncertainty, overlay } = this.view;
    this.input = { ...this.input, ...changes };
    this.#pendingRevision = crypto.getRandomValues(new Uint32Array(2)).join("-");
    const header = { scope: this.scene.scope, revision: this.#pendingRevision };
    this.setStateValue("reader", { ...header, ...this.input, score, uncertainty, overlay });
    this.requestDraw();
  }

  requestDraw() {
    if (this.scene) this.#frame ??= requestAnimationFrame(() => this.#draw());
  }

  #draw() {
    cancelAnimationFrame(this.#frame);
    this.#frame = null;
    this.layout.draw();
  }
}
