// Renders one slice of a layer into an offscreen canvas, at one pixel per voxel.
import { clamp, extractSlice } from "./planes.js";

// The one-sided ramps increase in lightness, so they stay readable with color vision deficiency.
export const RAMPS = {
  score: [[150, 40, 0], [213, 94, 0], [240, 170, 0], [255, 250, 170]],
  uncertainty: [[90, 40, 190], [170, 70, 230], [240, 130, 240], [255, 235, 255]],
  sequential: [[120, 30, 110], [213, 94, 0], [240, 170, 0], [255, 250, 170]],
  diverging: [[0, 114, 178], [86, 180, 233], [128, 128, 128], [240, 170, 0], [213, 94, 0]],
};

/** The same rule as `Thresholds.is_met_by`. */
export function meetsThresholds(thresholds, score, uncertainty) {
  return score >= thresholds.score && uncertainty <= thresholds.uncertainty;
}

function packColor([red, green, blue], alpha) {
  return ((alpha * 255) << 24) | (blue << 16) | (green << 8) | red;
}

function interpolateRamp(ramp, fraction) {
  const position = clamp(fraction, 0, 0.9999) * (ramp.length - 1);
  const [low, high] = ramp.slice(Math.floor(position));
  return low.map((channel, index) => channel + (high[index] - channel) * (position % 1));
}

/** Packed colors for each level of an 8-bit layer. */
function buildLookupTable(layer, getColor) {
  return Int32Array.from({ length: 256 }, (_, level) => getColor(layer.offset + level * layer.scale));
}

function renderImageData(canvas, { width, height, values }, getColor) {
  const image = new ImageData(width, height);
  const pixels = new Int32Array(image.data.buffer);
  for (let index = 0; index < pixels.length; index++) pixels[index] = getColor(values[index], index);
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  canvas.getContext("2d").putImageData(image, 0, 0);
}

export function renderGrayscale(canvas, layer, plane, index, [black, white]) {
  const [low, gain] = [black / layer.scale, (255 * layer.scale) / (white - black)];
  renderImageData(canvas, extractSlice(layer, plane, index), (level) => {
    const gray = clamp((level - low) * gain, 0, 255) | 0;
    return 0xff000000 | (gray * 0x010101);
  });
}

/** The score, where it meets both thresholds. */
export function renderScore(canvas, { score, uncertainty }, plane, index, thresholds) {
  const levelCount = Math.round(1 / score.scale);
  const colors = buildLookupTable(score, (value) => packColor(interpolateRamp(RAMPS.score, value), 1));
  const uncertainties = extractSlice(uncertainty, plane, index).values;
  renderImageData(canvas, extractSlice(score, plane, index), (level, pixelIndex) =>
    level && meetsThresholds(thresholds, level / levelCount, uncertainties[pixelIndex] / levelCount)
      ? colors[level]
      : 0,
  );
}

/** `layer.window` spans the ramp. Its low end is transparent, or its middle if it diverges. */
export function renderHeatmap(canvas, layer, plane, index, rampName) {
  const [low, high] = layer.window;
  const colors = buildLookupTable(layer, (value) => {
    const fraction = clamp((value - low) / (high - low), 0, 1);
    const magnitude = rampName === "diverging" ? Math.abs(2 * fraction - 1) : fraction;
    return packColor(interpolateRamp(RAMPS[rampName], fraction), Math.min(3 * magnitude, 1));
  });
  renderImageData(canvas, extractSlice(layer, plane, index), (level) => colors[level]);
}

/** Fills the nonzero voxels with `fillStyle`, which is a color or a pattern. */
export function renderMask(canvas, layer, plane, index, fillStyle) {
  renderImageData(canvas, extractSlice(layer, plane, index), (level) => (level ? -1 : 0));
  const context = canvas.getContext("2d");
  Object.assign(context, { globalCompositeOperation: "source-in", fillStyle });
  context.fillRect(0, 0, canvas.width, canvas.height);
}

/** Diagonal stripes over the nonzero voxels, about `periodMm` apart. */
export function renderHatch(canvas, layer, plane, index, periodMm = 3) {
  const slice = extractSlice(layer, plane, index);
  // Thick slices are repeated, so that the stripes stay diagonal in the coronal and sagittal planes.
  const repeats = Math.ceil(layer.spacing[plane.yAxis] / layer.spacing[plane.xAxis] - 0.01);
  const period = Math.max(Math.round(periodMm / layer.spacing[plane.xAxis]), 3);
  const { width, height, values } = slice;
  renderImageData(canvas, { width, height: height * repeats, values }, (_, pixelIndex) => {
    const [x, y] = [pixelIndex % width, Math.floor(pixelIndex / width)];
    const isStripe = (x + y) % period < period / 4;
    return isStripe && values[Math.floor(y / repeats) * width + x] ? 0xd0ffffff : 0;
  });
}
