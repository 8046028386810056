// The brush and eraser. An edit is one axial slice after a stroke, run-length encoded.
import { PLANES, clamp, computeVoxelCenterMm, extractSlice, findVoxelIndex } from "./planes.js";

const UNDO_DEPTH = 50;
let maskVersion = 0;

/** Lengths of alternating runs of zeros and ones, starting with zeros. */
function encodeRuns(values) {
  const runs = [0];
  for (const value of values) {
    if (value === runs.length % 2) runs.push(0);
    runs[runs.length - 1]++;
  }
  return runs;
}

function decodeRuns(runs, values) {
  let offset = 0;
  runs.forEach((length, index) => values.fill(index % 2, offset, (offset += length)));
}

/** Flood fill: 1 for each zero pixel that is 4-connected to the slice's border. */
function findExterior(values, width) {
  const exterior = new Uint8Array(values.length);
  const stack = [];
  const visit = (offset) => {
    if (values[offset] !== 0 || exterior[offset]) return;
    exterior[offset] = 1;
    stack.push(offset);
  };
  for (let column = 0; column < width; column++) [column, values.length - 1 - column].forEach(visit);
  for (let offset = 0; offset < values.length; offset += width) [offset, offset + width - 1].forEach(visit);
  while (stack.length) {
    // A step past a row's end lands on a border pixel, which is a seed in any case.
    const offset = stack.pop();
    visit(offset - 1);
    visit(offset + 1);
    visit(offset - width);
    visit(offset + width);
  }
  return exterior;
}

/** Fills what a stroke has enclosed. A hole that was there `before` stays. */
function fillEnclosedPixels(values, before, width) {
  const [wasExterior, isExterior] = [before, values].map((slice) => findExterior(slice, width));
  for (let offset = 0; offset < values.length; offset++) {
    if (wasExterior[offset] && !isExterior[offset]) values[offset] = 1;
  }
}

export class Editor {
  diameterMm = 8;
  #stroke = null;

  constructor(viewer) {
    this.viewer = viewer;
  }

  get hasOpenStroke() {
    return this.#stroke !== null;
  }

  get canUndo() {
    return this.viewer.input.edits.some((edit) => !edit.is_final);
  }

  /** Rebuilds the working mask from the model's mask and the stored edits. */
  loadMask() {
    const { scene, input } = this.viewer;
    if (this.#stroke && this.#stroke.scope === scene.scope) return;
    this.#stroke = null;
    this.mask = { ...scene.editor.mask, values: scene.editor.mask.values.slice() };
    for (const { index, runs } of input.edits) decodeRuns(runs, this.#getSlice(index));
    this.#invalidate();
  }

  /** Starts a stroke at `point`, or continues the open one to it. */
  extendStroke(point) {
    const index = findVoxelIndex(this.mask, 0, point);
    if (index === null) return;
    if (this.#stroke && this.#stroke.index !== index) this.finishStroke();
    this.#stroke ??= { index, point, scope: this.viewer.scene.scope, before: this.#getSlice(index).slice() };
    this.#fillCapsule(this.#getSlice(index), this.#stroke.point, point);
    this.#stroke.point = point;
    this.#invalidate();
  }

  finishStroke() {
    const { index, before } = this.#stroke;
    this.#stroke = null;
    const values = this.#getSlice(index);
    if (values.every((value, offset) => value === before[offset])) return;
    fillEnclosedPixels(values, before, this.mask.shape[2]);
    this.#commit(index);
  }

  cancelStroke() {
    this.#stroke = null;
    this.loadMask();
  }

  clearSlice() {
    const index = findVoxelIndex(this.mask, 0, this.viewer.cursor);
    if (index === null || !this.#getSlice(index).includes(1)) return;
    this.#getSlice(index).fill(0);
    this.#commit(index);
  }

  undo() {
    if (!this.canUndo) return;
    const { input, cursor } = this.viewer;
    const { index } = input.edits.at(-1);
    this.viewer.submitInput({ edits: input.edits.slice(0, -1) });
    this.cancelStroke();
    this.viewer.moveCursor(cursor.with(0, computeVoxelCenterMm(this.mask, 0, index)));
  }

  #getSlice(index) {
    return extractSlice(this.mask, PLANES.axial, index).values;
  }

  /** Panes cache contours by layer key. */
  #invalidate() {
    this.mask.key = `edited ${++maskVersion}`;
    this.viewer.requestDraw();
  }

  /** Beyond the undo depth, only the last edit of each slice is kept. */
  #commit(index) {
    this.#invalidate();
    const edits = [...this.viewer.input.edits, { index, runs: encodeRuns(this.#getSlice(index)) }];
    const finalEdits = edits.slice(0, -UNDO_DEPTH).map((edit) => [edit.index, { ...edit, is_final: true }]);
    this.viewer.submitInput({ edits: [...new Map(finalEdits).values(), ...edits.slice(-UNDO_DEPTH)] });
  }

  /** Sets each voxel whose center is within the brush's radius of the segment. */
  #fillCapsule(values, [, startY, startX], [, endY, endX]) {
    const { mask } = this;
    const [radius, value] = [this.diameterMm / 2, Number(this.viewer.tool === "brush")];
    const findRange = (axis, ...ends) =>
      [Math.min(...ends) - radius, Math.max(...ends) + radius].map((position) =>
        clamp(Math.floor((position - mask.low[axis]) / mask.spacing[axis]), 0, mask.shape[axis] - 1),
      );
    const [[firstRow, lastRow], [firstColumn, lastColumn]] = [findRange(1, startY, endY), findRange(2, startX, endX)];
    const [dx, dy] = [endX - startX, endY - startY];
    for (let row = firstRow; row <= lastRow; row++) {
      const y = computeVoxelCenterMm(mask, 1, row) - startY;
      for (let column = firstColumn; column <= lastColumn; column++) {
        const x = computeVoxelCenterMm(mask, 2, column) - startX;
        const fraction = clamp((x * dx + y * dy) / (dx * dx + dy * dy || 1), 0, 1);
        if ((x - fraction * dx) ** 2 + (y - fraction * dy) ** 2 <= radius ** 2) {
          values[row * mask.shape[2] + column] = value;
        }
      }
    }
  }
}
