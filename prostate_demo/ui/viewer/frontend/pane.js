// One canvas: an image in one plane, and everything that is drawn over it.
import { createElement } from "./dom.js";
import { PLANES, computePlaneDistanceMm, findVoxelIndex, traceContour } from "./planes.js";
import { renderGrayscale, renderHatch, renderHeatmap, renderMask, renderScore } from "./rasters.js";
import {
  LABEL_FONT, MARKER_COLOR, MARK_COLOR, drawCircle, drawLabel, drawLines, drawSymbol, setStroke,
} from "./symbols.js";

const MARKER_RADIUS_MM = 7;
const IN_PLANE_TOLERANCE_MM = 1.4; // along the T2's rows and columns
const ADJACENT_DISTANCE_MM = 4.6; // a point is drawn faintly on planes this close to it
const CONTOUR_CACHE_SIZE = 512;

const contourCache = new Map(); // shared, since linked panes draw the same outlines

export class Pane {
  #rasters = new Map();

  /** `spec` (a Python `Pane`) and `plane` are assigned by the viewer before each draw. */
  constructor(viewer) {
    this.viewer = viewer;
    this.canvas = createElement("canvas", { tabindex: 0, role: "img" });
    this.context = this.canvas.getContext("2d", { alpha: false });
    this.resize([1, 1], 1);
  }

  get pixelsPerMm() {
    return (Math.min(...this.size) / this.viewer.scene.field_mm) * this.viewer.zoom;
  }

  get window() {
    return this.viewer.windows.get(this.spec.image.key) ?? this.spec.image.window;
  }

  resize(size, pixelRatio) {
    Object.assign(this, { size, pixelRatio });
    const [width, height] = size.map((length) => Math.round(length * pixelRatio));
    if (this.canvas.width !== width) this.canvas.width = width;
    if (this.canvas.height !== height) this.canvas.height = height;
  }

  toScreen(point) {
    const { xAxis, yAxis, ySign } = this.plane;
    const { center } = this.viewer;
    return [
      this.size[0] / 2 + (point[xAxis] - center[xAxis]) * this.pixelsPerMm,
      this.size[1] / 2 + (point[yAxis] - center[yAxis]) * this.pixelsPerMm * ySign,
    ];
  }

  toPoint([x, y]) {
    const { xAxis, yAxis, ySign } = this.plane;
    const { center, cursor } = this.viewer;
    return cursor
      .with(xAxis, center[xAxis] + (x - this.size[0] / 2) / this.pixelsPerMm)
      .with(yAxis, center[yAxis] + ((y - this.size[1] / 2) / this.pixelsPerMm) * ySign);
  }

  isInPlane(point) {
    const { normal } = this.plane;
    const { cursor } = this.viewer;
    return normal === 0
      ? this.viewer.getIndex(0, point) === this.viewer.getIndex(0)
      : Math.abs(point[normal] - cursor[normal]) < IN_PLANE_TOLERANCE_MM;
  }

  /** Whether the ruler or region was drawn in this pane's plane and slice. */
  containsMeasurement() {
    const { measurement } = this.viewer;
    return measurement?.plane === this.plane && this.isInPlane(measurement.start);
  }

  draw() {
    const { context, pixelRatio } = this;
    context.setTransform(pixelRatio, 0, 0, pixelRatio, 0, 0);
    context.fillStyle = "#000";
    context.fillRect(0, 0, ...this.size);
    context.save();
    context.translate(...this.toScreen([0, 0, 0]));
    context.scale(this.pixelsPerMm, this.pixelsPerMm * this.plane.ySign);
    this.#drawRasters();
    this.#drawOutlines();
    context.restore();
    Object.assign(context, { font: LABEL_FONT, textBaseline: "middle" });
    if (this.viewer.planeName === "all") this.#drawReferenceLines();
    this.#drawPoints();
    if (this.containsMeasurement()) this.#drawMeasurement();
    this.#drawCaptions();
  }

  #drawRasters() {
    const { context, spec, viewer } = this;
    this.#drawRaster("image", viewer.getImage(spec.image), renderGrayscale, this.window);
    context.globalAlpha = viewer.opacity;
    const overlayLayer = spec.overlay?.[viewer.overlayName];
    if (overlayLayer && viewer.overlayName === "score") {
      const render = (canvas, _, ...rest) => renderScore(canvas, spec.overlay, ...rest);
      const name = `score ${spec.overlay.uncertainty.key}`;
      this.#drawRaster("overlay", overlayLayer, render, viewer.getThresholds(spec), name);
    } else if (overlayLayer) {
      this.#drawRaster("overlay", overlayLayer, renderHeatmap, "uncertainty");
    }
    if (spec.heatmap) this.#drawRaster("heatmap", spec.heatmap.layer, renderHeatmap, spec.heatmap.ramp);
    context.globalAlpha = Math.min(1.3 * viewer.opacity, 1);
    spec.tints.forEach(({ layer, color }, index) => this.#drawRaster(index, layer, renderMask, color));
    context.globalAlpha = 1;
    if (spec.not_assessed) this.#drawRaster("hatch", spec.not_assessed, renderHatch);
  }

  /** Renders into the offscreen canvas named `slot`, unless it already holds that slice. */
  #drawRaster(slot, layer, render, settings, variant) {
    const { plane } = this;
    const index = findVoxelIndex(layer, plane.normal, this.viewer.cursor);
    if (index === null) return;
    const { canvas = document.createElement("canvas"), key } = this.#rasters.get(slot) ?? {};
    const newKey = JSON.stringify([layer.key, plane.normal, index, settings, variant]);
    if (key !== newKey) render(canvas, layer, plane, index, settings);
    this.#rasters.set(slot, { canvas, key: newKey });
    const axes = [plane.xAxis, plane.yAxis];
    this.context.drawImage(
      canvas,
      ...axes.map((axis) => layer.low[axis]),
      ...axes.map((axis) => layer.shape[axis] * layer.spacing[axis]),
    );
  }

  #drawOutlines() {
    const { context, plane, viewer } = this;
    for (const { layer, color, width } of viewer.listOutlines(this.spec)) {
      const index = findVoxelIndex(layer, plane.normal, viewer.cursor);
      if (index === null) continue;
      const key = String([layer.key, plane.normal, index]);
      if (contourCache.size > CONTOUR_CACHE_SIZE) contourCache.clear();
      if (!contourCache.has(key)) contourCache.set(key, traceContour(layer, plane, index));
      setStroke(context, color, width / this.pixelsPerMm).stroke(contourCache.get(key));
    }
    for (const { low, high, color, width } of viewer.showsOutlines ? this.spec.boxes : []) {
      const position = viewer.cursor[plane.normal];
      if (position < low[plane.normal] || position > high[plane.normal]) continue;
      const size = [plane.xAxis, plane.yAxis].map((axis) => high[axis] - low[axis]);
      setStroke(context, color, width / this.pixelsPerMm);
      context.strokeRect(low[plane.xAxis], low[plane.yAxis], ...size);
    }
  }

  #drawReferenceLines() {
    const [[x, y], [width, height]] = [this.toScreen(this.viewer.cursor), this.size];
    const gap = 10; // leaves the voxel under the cursor visible
    drawLines(
      this.context, "#ffffff90", 1,
      [[0, y], [x - gap, y]], [[x + gap, y], [width, y]],
      [[x, 0], [x, y - gap]], [[x, y + gap], [x, height]],
    );
  }

  #drawPoints() {
    const { context, viewer } = this;
    const { scene } = viewer;
    const radius = MARKER_RADIUS_MM * this.pixelsPerMm;
    for (const { point, rank } of viewer.listMarkers(this.spec)) {
      this.#drawAtPoint(point, ([x, y], isInPlane) => {
        context.setLineDash(isInPlane ? [] : [3, 4]);
        drawCircle(context, MARKER_COLOR, 2, [x, y], radius);
        context.setLineDash([]);
        drawLabel(context, rank, [x + radius * 0.7 + 7, y - radius * 0.7 - 7], MARKER_COLOR);
      });
    }
    for (const { point, symbol, color, label } of scene.annotations) {
      this.#drawLabeledSymbol(point, symbol, color, label, radius + 10);
    }
    viewer.input.marks.forEach((point, index) => {
      const { label = "" } = scene.mark_labels.find((entry) => String(entry.point) === String(point)) ?? {};
      this.#drawLabeledSymbol(point, "cross", MARK_COLOR, `${index + 1}${label && `: ${label}`}`, -17);
    });
    if (viewer.input.picked) this.#drawLabeledSymbol(viewer.input.picked, "plus", "#fff");
    if (!viewer.pointer) return;
    if (viewer.isPainting) {
      const brushRadius = (viewer.editor.diameterMm / 2) * this.pixelsPerMm;
      drawCircle(context, "#fff", 1, this.toScreen(viewer.pointer), brushRadius);
    } else {
      this.#drawLabeledSymbol(viewer.pointer, "plus", "#fff9");
    }
  }

  /** Calls `draw` at full opacity in the point's own plane, and at half in an adjacent one. */
  #drawAtPoint(point, draw) {
    const { normal } = this.plane;
    const isInPlane = this.isInPlane(point);
    const distanceMm = Math.abs(point[normal] - this.viewer.cursor[normal]);
    if (!isInPlane && distanceMm >= ADJACENT_DISTANCE_MM) return;
    this.context.globalAlpha = isInPlane ? 1 : 0.5;
    draw(this.toScreen(point), isInPlane);
    this.context.globalAlpha = 1;
  }

  #drawLabeledSymbol(point, symbol, color, label, labelOffset) {
    this.#drawAtPoint(point, ([x, y], isInPlane) => {
      drawSymbol(this.context, symbol, color, [x, y]);
      if (label && isInPlane) this.#drawLabelInside(label, [x, y + labelOffset], color);
    });
  }

  #drawLabelInside(text, [x, y], color) {
    if (x < 0 || x > this.size[0]) return;
    const halfWidth = this.context.measureText(text).width / 2 + 4;
    const insideX = Math.max(Math.min(x, this.size[0] - halfWidth), halfWidth);
    drawLabel(this.context, text, [insideX, y], color);
  }

  #drawMeasurement() {
    const { tool, start, end, label } = this.viewer.measurement;
    const [x, y] = this.toScreen(tool === "ruler" ? end : start);
    let radius = 0;
    if (tool === "ruler") {
      drawLines(this.context, "#fff", 1.5, [this.toScreen(start), [x, y]]);
    } else {
      radius = computePlaneDistanceMm(this.plane, start, end) * this.pixelsPerMm;
      drawCircle(this.context, "#fff", 1.5, [x, y], radius);
    }
    this.#drawLabelInside(label, [x, y - radius - 12], "#fff");
  }

  #drawCaptions() {
    const { context, plane, spec, viewer } = this;
    const [width, height] = this.size;
    const positions = [[10, height / 2], [width - 10, height / 2], [width / 2, 12], [width / 2, height - 11]];
    const title = this.getTitle();
    // A long title would run into the top edge's label.
    if (context.measureText(title).width > width / 2 - 16) positions[2][1] += 17;
    positions.forEach((position, index) => drawLabel(context, plane.edges[index], position));
    drawLabel(context, title, [7, 12], "#fff", "left");
    if (spec.synthetic) drawLabel(context, "Synthetic", [7, height - 11], "#fff", "left");
    if (viewer.getImage(spec.image) !== spec.image) {
      drawLabel(context, "As acquired", [width - 7, height - 11], "#fff", "right");
    }
  }

  getTitle() {
    return this.plane === PLANES.axial ? this.spec.title : `${this.spec.title}, ${this.plane.label}`;
  }
}
