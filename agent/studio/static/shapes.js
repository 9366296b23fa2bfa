// The drawing over the photo. `frame` is its size in pixels, and `unit` the size there of one pixel of the screen.

import { svg } from "./dom.js";

const pixels = ([x, y], { size }) => [x * size[0], y * size[1]];

export function maskShapes({ objects, others }, selected, frame) {
  return [
    ...others.map((d) => svg("path", { class: "other", d })),
    ...objects.map(({ name, outline, colour }) => {
      const kind = name === selected ? "mask selected" : "mask";
      return svg("path", { class: kind, d: outline, color: colour, "data-owner": name });
    }),
    ...(objects.find(({ name }) => name === selected)?.corrections ?? []).map(({ kind, at }) => {
      const sign = svg("path", { d: kind === "include" ? "M-3 0h6M0-3v6" : "M-3 0h6" });
      return svg("g", { class: `correction ${kind}`, transform: placed(at, frame) }, svg("circle", { r: 6 }), sign);
    }),
  ];
}

export function arrowShape({ points, owner }, colour, frame) {
  const line = points.map((point) => pixels(point, frame));
  const [[x0, y0], [x1, y1]] = line.slice(-2);
  const turn = (Math.atan2(y1 - y0, x1 - x0) * 180) / Math.PI;
  const d = `M${line.join("L")}`;
  const head = { class: "head", d: "M4 0L-16-9V9z", transform: `${placed(points.at(-1), frame)} rotate(${turn})` };

  function handle(point, index, kind, label) {
    const keyboard = { tabindex: 0, role: "button", "aria-label": `${label} of the arrow on ${owner}` };
    const attributes = { class: `handle ${kind}`, transform: placed(point, frame), "data-index": index, ...keyboard };
    const key = `${kind}-${owner}-${index}`;
    return svg("g", { ...attributes, "data-key": key }, svg("circle", { r: 14 }), svg("circle", { r: 5 }));
  }

  const handles = points.flatMap((point, index) => {
    const label = index === 0 ? "Tail" : index === points.length - 1 ? "Head" : `Bend ${index}`;
    const between = index && point.map((n, axis) => (n + points[index - 1][axis]) / 2);
    const roomy = index && Math.hypot(...line[index].map((n, axis) => n - line[index - 1][axis])) > 60 * frame.unit;
    return [roomy && handle(between, index, "between", "New bend"), handle(point, index, "point", label)];
  });
  const parts = [svg("path", { class: "rim", d }), svg("path", { class: "shaft", d }), svg("path", head)];
  return svg("g", { class: "arrow", color: colour, "data-owner": owner }, parts, owner && handles);
}

export function crossShape(point, frame) {
  const d = "M-14 0h10M4 0h10M0-14v10M0 4v10";
  const lines = [svg("path", { class: "rim", d }), svg("path", { class: "shaft", d })];
  return svg("g", { class: "cross", transform: placed(point, frame) }, lines);
}

const placed = (point, frame) => `translate(${pixels(point, frame)}) scale(${frame.unit})`;
