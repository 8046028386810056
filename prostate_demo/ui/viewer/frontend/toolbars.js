// The controls above and below the panes. A control is offered only where it has an effect.
import {
  combineControls, createButton, createButtonGroup, createCheckbox, createElement, createSlider,
  enableWhile, setText,
} from "./dom.js";
import { PLANES } from "./planes.js";
import { OVERLAY_LABELS, findAdcLayer } from "./readout.js";
import { createThresholdSliders } from "./sliders.js";
import { downloadSnapshot } from "./snapshot.js";

const SHORTCUT_HELP =
  "Wheel or arrow keys: slices. Ctrl+wheel, pinch, + and -: zoom. Right-drag: window. " +
  "Shift+arrows: move the pointer. Enter: click there. 0: reset.";

/** A getter and a setter for a property of the viewer. */
function bindProperty(viewer, name) {
  const setValue = (value) => {
    viewer[name] = value;
    viewer.requestDraw();
  };
  return [() => viewer[name], setValue];
}

function createPaneSwitch(viewer) {
  const options = viewer.scene.panes.map(({ title }, index) => [String(index + 1), title]);
  if (options.length < 2) return null;
  if (!viewer.isNarrow && !viewer.scene.minimal) options.unshift(["all", "All"]);
  return createButtonGroup("Sequence", options, () => viewer.paneName, (pane) => {
    // The three planes show one sequence, so they can't be combined with all sequences.
    viewer.updateView({ pane, ...(pane === "all" && viewer.planeName === "all" && { plane: undefined }) });
  });
}

function createPlaneSwitch(viewer) {
  const options = Object.entries(PLANES).map(([name, { label }]) => [name, label]);
  return createButtonGroup("Plane", [...options, ["all", "3 planes"]], () => viewer.planeName, (plane) =>
    viewer.selectPlane(plane),
  );
}

function createToolSwitch(viewer) {
  const options = viewer.editor
    ? [["brush", "Brush"], ["eraser", "Eraser"], ["pan", "Pan"]]
    : [["pan", "Pan"], ["window", "Window"], ["ruler", "Ruler"]];
  if (!viewer.editor && findAdcLayer(viewer.scene)) options.push(["region", "Mean ADC"]);
  return createButtonGroup("Tool", options, ...bindProperty(viewer, "tool"));
}

function createZoomButtons(viewer) {
  const control = combineControls(
    "group",
    createButton("−", () => viewer.zoomBy(1 / 1.25), { label: "Zoom out" }),
    createButton("+", () => viewer.zoomBy(1.25), { label: "Zoom in" }),
    createButton("Reset", () => viewer.resetView(), { label: "Reset the view" }),
  );
  control.node.title = SHORTCUT_HELP;
  return control;
}

function createDisplayControls(viewer) {
  const { panes } = viewer.scene;
  const overlays = viewer.listOverlayNames().map((name) => [name, OVERLAY_LABELS[name] ?? "Off"]);
  // A control exists if any pane has the feature, and is enabled while such a pane is visible.
  const offer = (hasFeature, control) =>
    panes.some(hasFeature) && enableWhile(() => viewer.panes.some(({ spec }) => hasFeature(spec)), control);
  const formatPercent = (value) => `${Math.round(100 * value)}%`;
  return [
    offer(
      (spec) => spec.overlay,
      createButtonGroup("Overlay", overlays, () => viewer.overlayName, (name) => viewer.selectOverlay(name)),
    ),
    offer(
      (spec) => spec.overlay || spec.heatmap || spec.tints.length,
      createSlider("Opacity", { min: 0, max: 1, step: 0.05 }, ...bindProperty(viewer, "opacity"), formatPercent),
    ),
    offer((spec) => spec.outlines.length, createCheckbox("Outlines", ...bindProperty(viewer, "showsOutlines"))),
    offer((spec) => spec.zones, createCheckbox("Zones", ...bindProperty(viewer, "showsZones"))),
    offer((spec) => spec.image.shift, createCheckbox("As acquired", ...bindProperty(viewer, "showsAcquired"))),
  ].filter(Boolean);
}

/** Steps through the slices in order of predicted error. */
function createReviewControls(viewer) {
  const { slices } = viewer.scene.editor;
  const findRank = () => slices.findIndex(({ index }) => index === viewer.getIndex(0));
  let lastRank = 0;
  const createStepButton = (text, label, step) => {
    const getTarget = () => slices[findRank() < 0 && step < 0 ? lastRank : lastRank + step];
    return createButton(text, () => viewer.goToIndex(0, getTarget().index), { label, isEnabled: getTarget });
  };
  const node = createElement("span", { class: "review" });
  const refresh = () => {
    const rank = findRank();
    if (rank >= 0) lastRank = rank;
    setText(node, rank < 0 ? "Outside the model's outline" : `${rank + 1} of ${slices.length}: ${slices[rank].label}`);
  };
  const buttons = [createStepButton("‹", "Previous slice", -1), createStepButton("Next ›", "Next slice", 1)];
  return combineControls("row reverse", { node, refresh }, combineControls("group", ...buttons));
}

function createSliceSlider(viewer) {
  const getAxis = () => viewer.panes[0].plane.normal;
  const slider = createSlider(
    "Slice",
    { step: 1 },
    () => viewer.getIndex(getAxis()),
    (index) => viewer.goToIndex(getAxis(), index),
    (index) => String(getAxis() ? index : viewer.sliceNumber),
  );
  const refresh = () => {
    [slider.input.min, slider.input.max] = viewer.getIndexRange(getAxis());
    slider.refresh();
  };
  return { node: slider.node, refresh };
}

function collapseControls(...controls) {
  const { node, refresh } = combineControls("row", ...controls);
  return { node: createElement("details", {}, createElement("summary", {}, "More tools"), node), refresh };
}

/** The controls `above` the panes, and those `below` the legend. */
export function createToolbars(viewer) {
  const { scene, editor } = viewer;
  const [paneSwitch, sliceSlider] = [createPaneSwitch(viewer), createSliceSlider(viewer)];
  const zoomButtons = createZoomButtons(viewer);
  if (scene.minimal) {
    const above = [combineControls("row", paneSwitch, zoomButtons)];
    return { above, below: [combineControls("sliders", sliceSlider)] };
  }
  const saveButton = combineControls("group", createButton("Save PNG", () => downloadSnapshot(viewer)));
  const display = createDisplayControls(viewer);
  if (editor) {
    const sizeSlider = createSlider(
      "Brush size",
      { min: 2, max: 20, step: 1 },
      () => editor.diameterMm,
      (value) => {
        editor.diameterMm = value;
        viewer.requestDraw();
      },
      (value) => `${value} mm`,
    );
    const editButtons = combineControls(
      "group",
      createButton("Undo", () => editor.undo(), { isEnabled: () => editor.canUndo }),
      createButton("Clear slice", () => editor.clearSlice()),
    );
    const secondary = [paneSwitch, zoomButtons, ...display, saveButton];
    return {
      above: [combineControls("row", createReviewControls(viewer), createToolSwitch(viewer), editButtons)],
      below: [
        combineControls("sliders", sliceSlider, sizeSlider),
        viewer.isNarrow ? collapseControls(...secondary) : combineControls("row", ...secondary),
      ],
    };
  }
  const navigation = [createPlaneSwitch(viewer), createToolSwitch(viewer), zoomButtons, saveButton];
  const thresholdSliders = scene.panes.some((spec) => spec.overlay && !spec.thresholds)
    ? createThresholdSliders(
        () => viewer.scene.sliders,
        () => viewer.requestDraw(),
        () => viewer.scene.reports && viewer.submitInput({}),
      )
    : [];
  if (viewer.isNarrow) {
    return {
      above: [combineControls("row", paneSwitch)],
      below: [
        combineControls("sliders", sliceSlider),
        combineControls("sliders", ...thresholdSliders),
        collapseControls(...display, ...navigation),
      ],
    };
  }
  return {
    above: [combineControls("row", paneSwitch, ...navigation), combineControls("row", ...display)],
    below: [combineControls("sliders", sliceSlider, ...thresholdSliders)],
  };
}
