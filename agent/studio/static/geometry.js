// Places are fractions of the frame, and the stage is drawn in the frame's pixels.
// `frame.size` is its size in those, and `frame.unit` the size there of one pixel of the screen.

export const pixels = ([x, y], { size }) => [x * size[0], y * size[1]];
export const fractions = ([x, y], { size }) => [x / size[0], y / size[1]];
export const plus = (a, b, times = 1) => a.map((n, axis) => n + times * b[axis]);
export const minus = (a, b) => plus(a, b, -1);
export const distance = (a, b) => Math.hypot(...minus(a, b));
export const bearing = (from, to) => (Math.atan2(to[1] - from[1], to[0] - from[0]) * 180) / Math.PI;
export const towards = (from, degrees, length) =>
  plus(from, [Math.cos((degrees * Math.PI) / 180), Math.sin((degrees * Math.PI) / 180)], length);

export function boxAround(points) {
  const [xs, ys] = [0, 1].map((axis) => points.map((point) => point[axis]));
  return [Math.min(...xs), Math.min(...ys), Math.max(...xs), Math.max(...ys)];
}

export function rectangle([left, top, right, bottom], { size: [width, height] }) {
  return { x: left * width, y: top * height, width: (right - left) * width, height: (bottom - top) * height };
}

// The transform that takes an object from where the photo shows it to a pose.
export function posed({ centre }, [x, y, scale, turn], frame) {
  const home = pixels(centre, frame).map((n) => -n);
  return `translate(${pixels([x, y], frame)}) rotate(${turn}) scale(${scale}) translate(${home})`;
}
