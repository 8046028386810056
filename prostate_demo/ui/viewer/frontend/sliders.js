// The two threshold sliders, which every page shares.
import { createSlider } from "./dom.js";
import { resolveThresholds, scheduleUrlUpdate, sharedView } from "./view.js";

/** `getSettings()` returns `defaults` and `min_score`. */
export function createThresholdSliders(getSettings, onInput, onRelease) {
  const minScore = getSettings().min_score;
  return [
    ["score", "Score at least", minScore, "How much a location looks like cancer to the model."],
    ["uncertainty", "Uncertainty at most", 0, "How little evidence the model has, for or against."],
  ].map(([name, label, min, title]) =>
    createSlider(
      label,
      { min, max: 1, step: 0.01, title, change: onRelease },
      () => resolveThresholds(sharedView, getSettings())[name],
      (value) => {
        sharedView[name] = value;
        scheduleUrlUpdate();
        onInput();
      },
      (value) => value.toFixed(2),
    ),
  );
}
