// Plane geometry. A point is [superior, posterior, left], in millimeters from the T2's corner.

/** The normal axis, the screen's horizontal and vertical axes, and the labels of the four edges. */
export const PLANES = {
  axial: { label: "Axial", normal: 0, xAxis: 2, yAxis: 1, ySign: 1, edges: "RLAP" },
  coronal: { label: "Coronal", normal: 1, xAxis: 2, yAxis: 0, ySign: -1, edges: "RLSI" },
  sagittal: { label: "Sagittal", normal: 2, xAxis: 1, yAxis: 0, ySign: -1, edges: "APSI" },
};

export function clamp(value, minimum, maximum) {
  return Math.min(Math.max(value, minimum), maximum);
}

export function computePlaneDistanceMm({ xAxis, yAxis }, start, end) {
  return Math.hypot(start[xAxis] - end[xAxis], start[yAxis] - end[yAxis]);
}

/** The index along `axis` of the voxel that holds `point`, or null outside the layer. */
export function findVoxelIndex(layer, axis, point) {
  const index = Math.floor((point[axis] - layer.low[axis]) / layer.spacing[axis]);
  return index >= 0 && index < layer.shape[axis] ? index : null;
}

export function computeVoxelCenterMm(layer, axis, index) {
  return layer.low[axis] + (index + 0.5) * layer.spacing[axis];
}

/** The value at `point` in the layer's own units, or null outside the layer. */
export function sampleLayer(layer, point) {
  const [slice, row, column] = [0, 1, 2].map((axis) => findVoxelIndex(layer, axis, point));
  if (slice === null || row === null || column === null) return null;
  const level = layer.values[(slice * layer.shape[1] + row) * layer.shape[2] + column];
  return layer.offset + level * layer.scale;
}

/** One slice of the stored levels, in row-major order. An axial slice shares the layer's memory. */
export function extractSlice(layer, plane, index) {
  const strides = [layer.shape[1] * layer.shape[2], layer.shape[2], 1];
  const [width, height] = [layer.shape[plane.xAxis], layer.shape[plane.yAxis]];
  const start = index * strides[plane.normal];
  if (plane.normal === 0) {
    return { width, height, values: layer.values.subarray(start, start + width * height) };
  }
  const values = new layer.values.constructor(width * height);
  for (let y = 0; y < height; y++) {
    for (let x = 0; x < width; x++) {
      values[y * width + x] =
        layer.values[start + y * strides[plane.yAxis] + x * strides[plane.xAxis]];
    }
  }
  return { width, height, values };
}

/** Marching squares: the contour at the value 0.5, in the plane's millimeters. */
export function traceContour(layer, plane, index) {
  const { width, height, values } = extractSlice(layer, plane, index);
  const level = 0.5 / layer.scale;
  const getValue = (x, y) =>
    x < 0 || y < 0 || x >= width || y >= height ? 0 : values[y * width + x];
  const path = new Path2D();
  // Only the cells that touch an inside pixel are visited.
  const findInsideSpan = (y) => {
    let [first, last] = [0, width - 1];
    while (first < width && values[y * width + first] <= level) first++;
    while (last > first && values[y * width + last] <= level) last--;
    return first < width ? [first, last] : null;
  };
  const spans = Array.from({ length: height }, (_, y) => findInsideSpan(y));
  for (let y = -1; y < height; y++) {
    const columns = [...(spans[y] ?? []), ...(spans[y + 1] ?? [])];
    for (let x = Math.min(...columns) - 1, last = Math.max(...columns); x <= last; x++) {
      // The cell's corners, clockwise from the top left.
      const a = getValue(x, y), b = getValue(x + 1, y);
      const c = getValue(x + 1, y + 1), d = getValue(x, y + 1);
      if (a > level === b > level && b > level === c > level && c > level === d > level) continue;
      const crossings = [];
      if (a > level !== b > level) crossings.push([x + (level - a) / (b - a), y]);
      if (b > level !== c > level) crossings.push([x + 1, y + (level - b) / (c - b)]);
      if (d > level !== c > level) crossings.push([x + (level - d) / (c - d), y + 1]);
      if (a > level !== d > level) crossings.push([x, y + (level - a) / (d - a)]);
      crossings.forEach(([column, row], crossingIndex) => {
        path[crossingIndex % 2 ? "lineTo" : "moveTo"](
          computeVoxelCenterMm(layer, plane.xAxis, column),
          computeVoxelCenterMm(layer, plane.yAxis, row),
        );
      });
    }
  }
  return path;
}

/** Mean and standard deviation within a circle, without zeros (no signal). Null if it is empty. */
export function computeCircleStatistics(layer, plane, center, radiusMm) {
  const index = findVoxelIndex(layer, plane.normal, center);
  if (index === null) return null;
  const { width, height, values } = extractSlice(layer, plane, index);
  let [count, sum, squareSum] = [0, 0, 0];
  for (let y = 0; y < height; y++) {
    const dy = computeVoxelCenterMm(layer, plane.yAxis, y) - center[plane.yAxis];
    for (let x = 0; Math.abs(dy) <= radiusMm && x < width; x++) {
      const dx = computeVoxelCenterMm(layer, plane.xAxis, x) - center[plane.xAxis];
      const value = values[y * width + x] * layer.scale;
      if (value === 0 || Math.hypot(dx, dy) > radiusMm) continue;
      count++;
      sum += value;
      squareSum += value ** 2;
    }
  }
  const mean = sum / count;
  return count ? { mean, deviation: Math.sqrt(Math.max(squareSum / count - mean ** 2, 0)) } : null;
}
