// Mouse, touch and keyboard input on a pane.
import { measure } from "./readout.js";

const CLICK_TOLERANCE_PX = 5;
const WHEEL_STEP_PX = 40; // a touchpad sends many small deltas
const ARROW_DIRECTIONS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

export function attachGestures(pane) {
  const { canvas, viewer } = pane;
  const activePointers = new Map();
  let drag = null;
  let wheelDelta = 0;
  const getPosition = (event) => [event.offsetX, event.offsetY];
  const measurePinch = () => {
    const [[x1, y1], [x2, y2]] = activePointers.values();
    return { distance: Math.hypot(x1 - x2, y1 - y2), midpoint: [(x1 + x2) / 2, (y1 + y2) / 2] };
  };

  canvas.oncontextmenu = (event) => event.preventDefault();
  canvas.onpointerdown = (event) => {
    const start = getPosition(event);
    canvas.setPointerCapture(event.pointerId);
    activePointers.set(event.pointerId, start);
    if (activePointers.size > 1) {
      viewer.editor?.cancelStroke();
      drag = { tool: "pan", start, hasMoved: true };
    } else {
      drag = { tool: [viewer.tool, "pan", "window"][event.button], start, hasMoved: false };
      if (event.button === 0 && viewer.isPainting) viewer.editor.extendStroke(pane.toPoint(start));
    }
    viewer.requestDraw();
  };
  canvas.onpointermove = (event) => {
    const [position, previous] = [getPosition(event), activePointers.get(event.pointerId)];
    if (previous && activePointers.size > 1) {
      const before = measurePinch();
      activePointers.set(event.pointerId, position);
      const after = measurePinch();
      applyDrag(pane, drag, before.midpoint, after.midpoint);
      if (before.distance) viewer.zoomBy(after.distance / before.distance);
    } else if (previous && viewer.editor?.hasOpenStroke) {
      viewer.editor.extendStroke(pane.toPoint(position));
    } else if (previous) {
      const [dx, dy] = position.map((value, axis) => value - drag.start[axis]);
      drag.hasMoved ||= Math.hypot(dx, dy) > CLICK_TOLERANCE_PX;
      if (drag.hasMoved) {
        activePointers.set(event.pointerId, position);
        applyDrag(pane, drag, previous, position);
      }
    }
    viewer.pointer = pane.toPoint(position);
    viewer.requestDraw();
  };
  canvas.onpointerup = canvas.onpointercancel = (event) => {
    if (!activePointers.delete(event.pointerId)) return;
    if (viewer.editor?.hasOpenStroke) viewer.editor.finishStroke();
    else if (event.type === "pointerup" && event.button === 0 && !drag.hasMoved) {
      viewer.click(pane, pane.toPoint(getPosition(event)));
    }
  };
  canvas.onpointerleave = () => {
    viewer.pointer = null;
    viewer.requestDraw();
  };
  canvas.addEventListener(
    "wheel",
    (event) => {
      event.preventDefault();
      const delta = event.deltaY * (event.deltaMode ? WHEEL_STEP_PX : 1);
      if (event.ctrlKey) return viewer.zoomBy(Math.exp(-delta / 300));
      wheelDelta += delta;
      if (Math.abs(wheelDelta) < WHEEL_STEP_PX) return;
      viewer.stepSlice(pane.plane.normal, -Math.sign(wheelDelta));
      wheelDelta = 0;
    },
    { passive: false },
  );
  canvas.onkeydown = (event) => {
    if (!event.ctrlKey && !event.metaKey && !event.altKey && handleKey(event, pane)) {
      event.preventDefault();
    }
  };
}

function applyDrag(pane, { tool, start }, previous, position) {
  const { viewer } = pane;
  if (tool === "ruler" || tool === "region") {
    viewer.measurement = measure(pane, tool, pane.toPoint(start), pane.toPoint(position));
  } else if (tool === "window") {
    const [black, white] = pane.window;
    const halfWidth = ((white - black) / 2) * Math.exp((position[0] - previous[0]) / 200);
    const level = (black + white) / 2 + ((position[1] - previous[1]) * (white - black)) / 300;
    viewer.windows.set(pane.spec.image.key, [level - halfWidth, level + halfWidth]);
  } else {
    const [from, to] = [pane.toPoint(previous), pane.toPoint(position)];
    viewer.updateView({ center: viewer.center.map((value, axis) => value + from[axis] - to[axis]) });
  }
}

/** Returns whether the key has a binding. */
function handleKey({ key, shiftKey }, pane) {
  const { viewer, plane } = pane;
  if (shiftKey && key in ARROW_DIRECTIONS) {
    const position = pane.toScreen(viewer.pointer ?? viewer.cursor);
    const direction = ARROW_DIRECTIONS[key];
    viewer.pointer = pane.toPoint(position.map((value, axis) => value + direction[axis] * pane.pixelsPerMm));
  } else if (["ArrowUp", "ArrowRight", "PageUp"].includes(key)) viewer.stepSlice(plane.normal, 1);
  else if (["ArrowDown", "ArrowLeft", "PageDown"].includes(key)) viewer.stepSlice(plane.normal, -1);
  else if (key === "+" || key === "=") viewer.zoomBy(1.2);
  else if (key === "-") viewer.zoomBy(1 / 1.2);
  else if (key === "0") viewer.resetView();
  else if (key === "Enter" || key === " ") {
    // The first press only shows the pointer, so that no click lands on an invisible position.
    if (viewer.pointer) viewer.click(pane, viewer.pointer);
    else viewer.pointer = viewer.cursor;
  } else return false;
  viewer.requestDraw();
  return true;
}
