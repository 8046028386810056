// Maps an axis's values to pixels, and chooses its ticks.

const MAX_TICK_COUNT = 11;
const TICK_STEPS = [1, 2, 5, 10];

/** A function from a value on `axis` to a pixel between `start` and `stop`. */
export function createScale(axis, start, stop) {
  const transform = axis.kind === "log" ? Math.log10 : Number;
  const [low, high] = [axis.low, axis.high].map(transform);
  return (value) => start + ((transform(value) - low) / (high - low)) * (stop - start);
}

/** At most `maxCount` + 1 round values on `axis`, each with its label. */
export function computeTicks(axis, maxCount) {
  if (axis.categories.length) return axis.categories.map((label, value) => ({ value, label }));
  const isLog = axis.kind === "log";
  const [low, high] = isLog ? [axis.low, axis.high].map(Math.log10) : [axis.low, axis.high];
  const minStep = Math.max((high - low) / Math.min(maxCount, MAX_TICK_COUNT), isLog || axis.kind === "integer" ? 1 : 0);
  const magnitude = 10 ** Math.floor(Math.log10(minStep));
  const step = magnitude * TICK_STEPS.find((factor) => factor * magnitude >= minStep - 1e-12);
  const ticks = [];
  for (let index = Math.ceil(low / step - 1e-9); index * step <= high + 1e-9; index++) {
    const value = isLog ? 10 ** (index * step) : index * step;
    ticks.push({ value, label: formatValue(axis, value) });
  }
  return ticks;
}

function formatValue(axis, value) {
  const round = (number) => Number(number.toPrecision(6));
  return axis.kind === "percent" ? `${round(100 * value)}%` : String(round(value));
}
