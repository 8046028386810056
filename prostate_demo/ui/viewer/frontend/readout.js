// The values under the pointer, and the ruler's and the region's results.
import { computeCircleStatistics, computePlaneDistanceMm, sampleLayer } from "./planes.js";

export const ADC_UNIT = "×10⁻⁶ mm²/s";
export const OVERLAY_LABELS = {
  score: "Score",
  uncertainty: "Uncertainty",
  disagreement: "Disagreement",
  dropout: "MC dropout",
};

export function findAdcLayer(scene) {
  return scene.panes.findLast(({ image }) => image.role === "adc")?.image;
}

/** A ruler from `start` to `end`, or a circular region centered on `start`, bound to its plane. */
export function measure({ plane, viewer }, tool, start, end) {
  const distanceMm = computePlaneDistanceMm(plane, start, end);
  const measurement = { tool, plane, start, end };
  if (tool === "ruler") {
    const label = `${distanceMm.toFixed(1)} mm`;
    return { ...measurement, label, description: `Ruler ${label}` };
  }
  const adc = viewer.getImage(findAdcLayer(viewer.scene));
  const statistics = computeCircleStatistics(adc, plane, start, distanceMm);
  if (!statistics) return { ...measurement, label: "No ADC", description: "No ADC in this region" };
  const [mean, deviation] = [statistics.mean.toFixed(0), statistics.deviation.toFixed(0)];
  const areaMm2 = (Math.PI * distanceMm ** 2).toFixed(0);
  return {
    ...measurement,
    label: `ADC ${mean} ${ADC_UNIT}`,
    description: `Mean ADC ${mean} ${ADC_UNIT} (SD ${deviation}) over ${areaMm2} mm²`,
  };
}

function describeDetection({ overlay, not_assessed: notAssessed }, point) {
  if (notAssessed && sampleLayer(notAssessed, point)) return ["not assessed"];
  if (!sampleLayer(overlay.searched, point)) return ["not searched"];
  return Object.entries(OVERLAY_LABELS)
    .filter(([name]) => overlay[name])
    .map(([name, label]) => {
      const text = name === "dropout" ? label : name;
      return `${text} ${sampleLayer(overlay[name], point).toFixed(2)}`;
    });
}

export function formatReadout(viewer) {
  if (viewer.panes.some((pane) => pane.containsMeasurement())) return viewer.measurement.description;
  const point = viewer.pointer ?? viewer.input.picked;
  if (!point) return "";
  // With several detections side by side, the values are those of the pane under the pointer.
  const hovered = viewer.panes.find((pane) => pane.canvas.matches(":hover"))?.spec;
  const specs = hovered ? [...viewer.scene.panes, hovered] : viewer.scene.panes;
  const images = new Map(specs.map(({ image }) => [image.name, viewer.getImage(image)]));
  const texts = [...images].map(([name, image]) => {
    const value = sampleLayer(image, point);
    return `${name} ${value === null ? "–" : Number(value.toPrecision(4))}`;
  });
  const detectionSpec = specs.findLast((spec) => spec.overlay);
  return [...texts, ...(detectionSpec ? describeDetection(detectionSpec, point) : [])].join(" · ");
}
