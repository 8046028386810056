// Canvas primitives, in CSS pixels.

export const MARKER_COLOR = "#f0e442";
export const MARK_COLOR = "#ff8fd0";
export const LABEL_FONT = "600 14px sans-serif";

export function setStroke(context, color, width) {
  return Object.assign(context, { strokeStyle: color, lineWidth: width, lineJoin: "round" });
}

/** Text with a black halo, legible over any gray level. */
export function drawLabel(context, text, [x, y], color = "#fff", align = "center") {
  Object.assign(setStroke(context, "#000", 3), { textAlign: align, fillStyle: color });
  context.strokeText(text, x, y);
  context.fillText(text, x, y);
}

export function drawLines(context, color, width, ...polylines) {
  context.beginPath();
  for (const [start, ...points] of polylines) {
    context.moveTo(...start);
    for (const point of points) context.lineTo(...point);
  }
  setStroke(context, color, width).stroke();
}

export function drawCircle(context, color, width, [x, y], radius) {
  context.beginPath();
  context.arc(x, y, radius, 0, 2 * Math.PI);
  setStroke(context, color, width).stroke();
}

const SYMBOL_SHAPES = {
  cross: [[[-6, -6], [6, 6]], [[-6, 6], [6, -6]]],
  plus: [[[-7, 0], [7, 0]], [[0, -7], [0, 7]]],
  diamond: [[[0, -8], [8, 0], [0, 8], [-8, 0], [0, -8]]],
};

export function drawSymbol(context, symbol, color, [x, y]) {
  if (symbol === "dot") {
    drawCircle(context, "#000", 2, [x, y], 4);
    Object.assign(context, { fillStyle: color }).fill();
    return;
  }
  const polylines = SYMBOL_SHAPES[symbol].map((line) => line.map(([dx, dy]) => [x + dx, y + dy]));
  if (symbol !== "plus") drawLines(context, "#000", 4.5, ...polylines);
  drawLines(context, color, symbol === "plus" ? 1.2 : 2.5, ...polylines);
}
