// Elements and numbers. Strings become text nodes, never markup.

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else node.setAttribute(name, value);
  }
  node.append(...children.flat(Infinity).filter((child) => child !== null && child !== undefined && child !== false));
  return node;
}

const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const picture = (width, height, label, ...children) =>
  svg("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": label }, children);
const label = (x, y, text, anchor = "start", style = "") => svg("text", { x, y, "text-anchor": anchor, class: style }, text);
const box = (x, y, width, height, style, tip) => svg("rect", { x, y, width, height, class: style }, tip && svg("title", {}, tip));
const path = (points, style) => svg("polyline", { points: points.join(" "), class: style });

const number = (value, digits = 1) => value === undefined ? "–" : value.toLocaleString("en-US", { maximumFractionDigits: digits });
const percent = (value) => value === undefined ? "–" : `${number(value)}%`;
const extent = (sides) => sides.slice(0, sides[2] > 1 ? 3 : sides[1] > 1 ? 2 : 1).join("×");
const range = (count) => Array.from({ length: count }, (_, index) => index);
const largest = (values) => values.reduce((most, value) => Math.max(most, value), 0);

function duration(nanoseconds, digits = 1) {
  const [scale, unit] = nanoseconds >= 1e9 ? [1e9, "s"] : nanoseconds >= 1e6 ? [1e6, "ms"] : [1e3, "µs"];
  return `${number(nanoseconds / scale, digits)} ${unit}`;
}

function grouped(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}

// A frame with ticks. Each axis is {low, high, ticks, title}, with a `scale` if it is not linear.
function plot(name, across, up, draw) {
  const [width, height, left, bottom, top, right] = [400, 230, 52, 36, 10, 16];
  const place = ({ low, high, scale = (value) => value }, from, to) => (value) =>
    from + ((to - from) * (scale(value) - scale(low))) / (scale(high) - scale(low));
  const x = place(across, left, width - right);
  const y = place(up, height - bottom, top);
  return picture(width, height, name,
    up.ticks.map((tick) => [path([[left, y(tick)], [width - right, y(tick)]], "rule"), label(left - 5, y(tick) + 4, number(tick, 3), "end")]),
    across.ticks.map((tick) => label(x(tick), height - bottom + 15, number(tick, 3), "middle")),
    label((left + width) / 2, height - 3, across.title, "middle"),
    svg("text", { transform: `translate(10 ${(height - bottom) / 2}) rotate(-90)`, "text-anchor": "middle" }, up.title),
    draw(x, y));
}
