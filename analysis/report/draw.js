// Elements, tables and charts. Text only ever enters the page as text nodes.

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.flat().filter((child) => child !== null));
  return node;
}

const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);

// The parser knows SVG's namespace, which spares this page its address.
const svgSpace = new DOMParser().parseFromString("<svg>", "text/html").body.firstChild.namespaceURI;
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS(svgSpace, tag), attributes, children);

const byId = (id) => document.getElementById(id);
const show = (id, ...children) => byId(id).replaceChildren(...children.flat().filter(Boolean));
const remark = (text) => html("p", { class: "quiet" }, text);

// The commands' sentences put code between backticks.
const prose = (text) => text.split(/`([^`]+)`/).map((part, at) => (at % 2 ? html("code", {}, part) : part));
const code = (text) => (text ? html("pre", {}, text) : null);

function table(headings, rows) {
  const cell = (value) => (value?.tagName === "TD" ? value : html("td", {}, value));
  return html("table", {},
    html("thead", {}, html("tr", {}, headings.map((name) => html("th", {}, name)))),
    html("tbody", {}, rows.map((row) => html("tr", {}, row.map(cell)))));
}

const count = (value) => value.toLocaleString("en-US");

function number(value) {
  if (value === null || value === undefined) return "–";
  const rounded = Number(value.toPrecision(3));
  return rounded !== 0 && (rounded < 1e-3 || rounded >= 1e5) ? rounded.toExponential() : `${rounded}`;
}

// A tie goes to the even digit, as it does in the sentences that C prints beside these figures.
function percent(share) {
  if (share > 0.999 && share < 1) return ">99.9%";
  const digits = { maximumSignificantDigits: share > 0.99 ? 3 : 2, roundingMode: "halfEven" };
  return `${(100 * share).toLocaleString("en-US", digits)}%`;
}

function duration(seconds) {
  if (seconds === null) return "–";
  const units = [[1, "s"], [1e-3, "ms"], [1e-6, "µs"]];
  const [size, name] = units.find(([least]) => seconds >= least) ?? [1e-9, "ns"];
  return `${number(seconds / size)} ${name}`;
}

const DASHES = ["none", "7 4", "2 3", "10 3 2 3", "4 4"];
const stroke = (style) => ({
  fill: "none", stroke: `var(--s${style % 6})`, "stroke-width": 2, "stroke-dasharray": DASHES[style % 5],
});

const ZERO_GAP = 26;

// Maps values to pixels, over whole decades. A zero among them has a place of its own, before the first.
function logScale(values, from, to) {
  const logs = values.some((value) => value > 0) ? values.filter((value) => value > 0).map(Math.log10) : [-1, 0];
  const low = Math.floor(Math.min(...logs) + 1e-9);
  const high = Math.max(low + 1, Math.ceil(Math.max(...logs) - 1e-9));
  const start = values.includes(0) ? from + Math.sign(to - from) * ZERO_GAP : from;
  const scale = (value) => (value > 0 ? start + ((Math.log10(value) - low) / (high - low)) * (to - start) : from);
  const step = Math.ceil((high - low) / 7);
  scale.ticks = values.includes(0) ? [0] : [];
  for (let power = high; power >= low; power -= step) scale.ticks.push(Number(`1e${power}`));
  return scale;
}

function legend(series) {
  const key = (line) => svg("svg", { viewBox: "0 0 30 10" },
    svg("line", { x1: 0, x2: 30, y1: 5, y2: 5, ...stroke(line.style) }));
  return html("div", { class: "legend" },
    series.filter((line) => line.name).map((line) => html("span", {}, key(line), line.name)));
}

function plot(line, x, y) {
  const dots = line.dots === true ? line.points : line.dots ?? [];
  const colour = stroke(line.style).stroke;
  return svg("g", { opacity: line.faint ? 0.55 : 1, "aria-label": line.name ?? "" },
    svg("polyline", { points: line.points.map(([a, b]) => `${x(a)},${y(b)}`).join(" "), ...stroke(line.style) }),
    dots.map(([a, b]) => svg("circle",
      { cx: x(a), cy: y(b), r: 3.5, stroke: colour, fill: line.faint ? "var(--paper)" : colour },
      svg("title", {}, `${number(a)}, ${number(b)}`))));
}

// Both axes are logarithmic, so points at zero are left out unless `showsZero`. A guide is {x or y, name}.
// A series has `dots` on the points that it lists, or on all if that is true. The first series lies on top.
function chart({ series, xName, yName, yShow = number, guides = [], showsZero = false, empty }) {
  const [width, height, left, top, right, bottom] = [560, 250, 72, 12, 536, 208];
  const lines = series.map((line) => ({ ...line, points: line.points.filter(([a, b]) => showsZero || (a > 0 && b > 0)) }));
  const points = lines.flatMap((line) => line.points);
  if (points.length === 0) return remark(empty);
  const guided = (axis) => guides.filter((guide) => guide[axis] >= 0);
  const x = logScale([...points.map(([a]) => a), ...guided("x").map((guide) => guide.x)], left, right);
  const y = logScale([...points.map(([, b]) => b), ...guided("y").map((guide) => guide.y)], bottom, top);
  const across = (value, kind) => svg("line", { class: kind, x1: left, x2: right, y1: y(value), y2: y(value) });
  const upright = (value, kind) => svg("line", { class: kind, x1: x(value), x2: x(value), y1: top, y2: bottom });
  const text = (a, b, anchor, words, more = {}) => svg("text", { x: a, y: b, "text-anchor": anchor, ...more }, words);
  const middle = (top + bottom) / 2;
  const picture = svg("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": `${yName} against ${xName}` },
    x.ticks.flatMap((tick) => [upright(tick, "grid"), text(x(tick), bottom + 16, "middle", number(tick))]),
    y.ticks.flatMap((tick) => [across(tick, "grid"), text(left - 6, y(tick) + 4, "end", yShow(tick))]),
    text((left + right) / 2, height - 6, "middle", xName),
    text(11, middle, "middle", yName, { transform: `rotate(-90 11 ${middle})` }),
    guided("x").flatMap((guide) => [upright(guide.x, "guide"), text(x(guide.x) + 4, top + 13, "start", guide.name)]),
    guided("y").flatMap((guide) => [across(guide.y, "guide"), text(right - 4, y(guide.y) - 4, "end", guide.name)]),
    lines.map((line) => plot(line, x, y)).reverse());
  return html("div", {}, picture, legend(series));
}
