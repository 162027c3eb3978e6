// Line charts and a histogram in SVG, and numbers for people to read.

const HEIGHT = 140;
const MARGIN = { left: 74, right: 14, top: 10, bottom: 20 };
const LONGEST_STEP_SECONDS = 90;

function scaled(value, units) {
  let unit = 0;
  for (; value >= 999.5 && unit < units.length - 1; unit++) value /= 1000;
  return Number(value.toPrecision(value < 10 && unit === 0 ? 2 : 3)) + units[unit];
}

export const count = (value) => scaled(value, ["", "k", "M", "G", "T"]);
export const rate = (bits) => scaled(bits, [" bit/s", " kbit/s", " Mbit/s", " Gbit/s"]);
export const duration = (us) => scaled(us, [" µs", " ms", " s"]);
export const percent = (value) => `${Number(value.toPrecision(2))}%`;

// Strings among the children become text nodes, so no name from a process is ever markup.
export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(Math.max(value, 1)));
  return power * [2, 4, 6, 8, 10].find((step) => step * power >= value);
}

class Chart {
  constructor(parent, id, title) {
    this.title = title;
    this.caption = element("figcaption");
    this.svg = shape("svg", { role: "img", "aria-label": title });
    const figure = element("figure", "", this.caption, this.svg);
    figure.id = id;
    parent.append(figure);
  }

  // Starts afresh with a scale up to `highest`; returns where a share of the width and a value go.
  axes(highest, format, legend) {
    const top = roundUp(highest);
    const width = this.svg.clientWidth - MARGIN.left - MARGIN.right;
    const x = (share) => MARGIN.left + share * width;
    const y = (value) => MARGIN.top + (1 - value / top) * (HEIGHT - MARGIN.top - MARGIN.bottom);
    this.caption.replaceChildren(element("b", "", this.title), ...legend);
    this.svg.replaceChildren(
      ...[0, top / 2, top].flatMap((value) => [
        shape("line", { x1: x(0), x2: x(1), y1: y(value), y2: y(value) }),
        shape("text", { x: x(0) - 6, y: y(value) + 4, "text-anchor": "end" }, format(value)),
      ]),
    );
    return { x, y };
  }

  label(x, text) {
    this.svg.append(shape("text", { x, y: HEIGHT - 4, "text-anchor": "middle" }, text));
  }
}

export class LineChart extends Chart {
  // Each of the lines is { key, name, colour }.
  constructor(parent, id, title, format, lines) {
    super(parent, id, title);
    this.format = format;
    this.lines = lines;
  }

  // Each point has a time and a value for each key.
  draw(points) {
    const latest = points.at(-1);
    const span = Math.max(30, Math.ceil((latest.time - points[0].time) / 30) * 30);
    const { x, y } = this.axes(
      Math.max(...points.flatMap((point) => this.lines.map(({ key }) => point[key]))),
      this.format,
      this.lines.map(({ key, name, colour }) =>
        element("span", `series-${colour}`, `${name} ${this.format(latest[key])}`),
      ),
    );
    for (const share of [0, 1 / 3, 2 / 3, 1]) {
      this.label(x(share), share === 1 ? "now" : `-${Math.round((1 - share) * span)} s`);
    }
    for (const { key, colour } of this.lines) {
      const steps = points.map((point, at) => {
        const joins = at > 0 && point.time - points[at - 1].time < LONGEST_STEP_SECONDS;
        const place = `${x(1 - (latest.time - point.time) / span)},${y(point[key])}`;
        return joins ? `L${place}` : `M${place}h0`;
      });
      this.svg.append(shape("path", { class: `series-${colour}`, d: steps.join("") }));
    }
  }
}

// The bound in microseconds under which that share of the repairs came, or 0.
export function quantile(buckets, share) {
  const all = buckets.reduce((sum, each) => sum + each, 0);
  let under = 0;
  return all && 2 ** buckets.findIndex((each) => (under += each) >= share * all);
}

export class RepairChart extends Chart {
  draw(buckets) {
    const summary = quantile(buckets, 1)
      ? `half under ${duration(quantile(buckets, 0.5))}, 99% under ${duration(quantile(buckets, 0.99))}`
      : "no repairs yet";
    const { x, y } = this.axes(Math.max(...buckets), count, [element("span", "series-first", summary)]);
    const width = x(1 / buckets.length) - x(0);
    buckets.forEach((repairs, at) => {
      const bar = { x: x(at / buckets.length) + 1, y: y(repairs), height: y(0) - y(repairs) };
      const hint = shape("title", {}, `${repairs} under ${duration(2 ** at)}`);
      if (repairs) this.svg.append(shape("rect", { ...bar, width: Math.max(width - 2, 1) }, hint));
    });
    for (const us of [10, 1e3, 1e5, 1e6]) {
      this.label(x((Math.log2(us) + 1) / buckets.length), duration(us));
    }
  }
}
