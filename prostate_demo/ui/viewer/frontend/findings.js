// The lesion table and the PI-RADS v2.1 sector map, which both follow the thresholds.
import { createElement } from "./dom.js";
import { ADC_UNIT } from "./readout.js";
import { MARKER_COLOR } from "./symbols.js";

// Heading, cell text (undefined where the value is unavailable), and tooltip.
const TABLE_COLUMNS = [
  ["#", (marker) => marker.rank, "Rank by score."],
  ["Probability", (marker) => marker.frequency, "How often such a marker was significant cancer."],
  ["Location", (marker) => marker.location, "The patient's side, the level and the PI-RADS v2.1 sector."],
  ["Score", (marker) => marker.score.toFixed(2), "How much it looks like cancer. Not a probability."],
  ["Uncertainty", (marker) => marker.uncertainty.toFixed(2), "1 is no evidence either way."],
  ["Disagreement", (marker) => marker.disagreement?.toFixed(2), "Standard deviation of the networks' scores."],
  ["Size", (marker) => `${marker.diameter_mm.toFixed(0)} mm`, "The longest diameter of its high scores."],
  ["ADC", (marker) => marker.adc?.toFixed(0), `How freely water moves, in ${ADC_UNIT}.`],
];
const WRAPPED_COLUMNS = ["Probability", "Location"];
const SECTION_RADII = [54, 44];
const SECTION_PITCH = 114;

export function createLesionTable(markers, isFlagged, onSelect) {
  if (!markers.length) {
    const caveat = createElement("strong", {}, "This scan is flagged, so cancer is not ruled out. ");
    return createElement("p", {}, isFlagged && caveat, "No marker passes these thresholds.");
  }
  const columns = TABLE_COLUMNS.filter(([, getText]) => markers.some((marker) => getText(marker) != null));
  const headings = columns.map(([name, , title]) => createElement("th", { title }, name));
  const rows = markers.map((marker) => {
    const listeners = {
      click: () => onSelect(marker),
      keydown: (event) => event.key === "Enter" && onSelect(marker),
    };
    const cells = columns.map(([name, getText]) =>
      createElement("td", WRAPPED_COLUMNS.includes(name) ? { class: "text" } : {}, String(getText(marker) ?? "")),
    );
    return createElement("tr", { tabindex: 0, ...listeners }, ...cells);
  });
  return createElement(
    "table",
    { "aria-label": "Suspected lesions" },
    createElement("thead", {}, createElement("tr", {}, ...headings)),
    createElement("tbody", {}, ...rows),
  );
}

/** Polar coordinates as in sectors.py: degrees from anterior, positive to the patient's left. */
function toSectionPosition(angleDegrees, radius) {
  const angle = (angleDegrees * Math.PI) / 180;
  return [SECTION_RADII[0] * radius * Math.sin(angle), -SECTION_RADII[1] * radius * Math.cos(angle)];
}

function createSector({ name, zone, angles, radii }, sign) {
  const [start, end] = angles.map((angle) => sign * angle);
  const [inner, outer] = radii;
  const formatArc = (radius, angle, sweep) =>
    `A${SECTION_RADII.map((length) => length * radius)} 0 0 ${Number(sweep)} ${toSectionPosition(angle, radius)}`;
  const d =
    `M${toSectionPosition(start, outer)}${formatArc(outer, end, sign > 0)}` +
    `L${toSectionPosition(end, inner)}${formatArc(inner, start, sign < 0)}Z`;
  const title = createElement("svg:title", {}, `${name}: ${zone}`);
  return createElement("svg:path", { d, class: name.slice(0, 2) }, title);
}

function createSectorLabel({ name, angles, radii }) {
  // Sectors that touch the midline are labeled on it, and the others on the patient's right.
  const isMedian = radii[0] > 0 && (angles[0] === 0 || angles[1] === 180);
  const angle = isMedian ? (angles[0] && 180) : -(angles[0] + angles[1]) / 2;
  const [x, y] = radii[0]
    ? toSectionPosition(angle, (radii[0] + radii[1]) / 2)
    : toSectionPosition(angles[0] ? -108 : -60, 0.38); // clear of the central zone
  return createElement("svg:text", { x, y: y + 3, class: "sector" }, name);
}

function createSectorDot({ rank, location, angle, radius }, onSelect) {
  const [x, y] = toSectionPosition(angle, radius);
  return createElement(
    "svg:g",
    { transform: `translate(${x.toFixed(1)} ${y.toFixed(1)})`, class: "dot", click: onSelect },
    createElement("svg:title", {}, location),
    createElement("svg:circle", { r: 8, fill: MARKER_COLOR }),
    createElement("svg:text", { y: 4 }, String(rank)),
  );
}

/** Three axial sections, anterior at the top and the patient's right on the left. */
export function createSectorMap(sectorsByLevel, markers, onSelect) {
  const sections = Object.entries(sectorsByLevel).map(([level, sectors], index) =>
    createElement(
      "svg:g",
      { transform: `translate(${(index + 0.5) * SECTION_PITCH} 46)` },
      ...sectors.toReversed().flatMap((sector) => [-1, 1].map((sign) => createSector(sector, sign))),
      ...sectors.map(createSectorLabel),
      createElement("svg:text", { y: 57 }, level),
      ...markers
        .filter((marker) => marker.level === level)
        .toReversed()
        .map((marker) => createSectorDot(marker, () => onSelect(marker))),
    ),
  );
  const width = 3 * SECTION_PITCH;
  const sides = [["R", 6], ["L", width - 6]].map(([text, x]) => createElement("svg:text", { x, y: 12 }, text));
  const attributes = { viewBox: `0 0 ${width} 107`, role: "img", "aria-label": "Sector map" };
  return createElement("svg:svg", attributes, ...sections, ...sides);
}
