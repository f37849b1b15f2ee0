import { span, stamp, write } from "./dom.js";
import { clock } from "./format.js";

const gutter = 48; // for the scale, in pixels
const headroom = 7;

// trace gives the path of a line and of the area under it. Both break where a point is null.
export function trace(points, floor, stepped) {
  let line = "", area = "", run = "", first, last;
  for (const point of [...points, null]) {
    if (point) {
      const [x, y] = point.map((n) => n.toFixed(1));
      if (!run) [run, first] = [`M${x} ${y}h0`, x];
      else run += stepped ? `H${x}V${y}` : `L${x} ${y}`;
      last = x;
    } else if (run) {
      line += run;
      area += `${run}L${last} ${floor}H${first}Z`;
      run = "";
    }
  }
  return { line, area };
}

// ceiling is a round, even number, so that its half is a whole one.
function ceiling(n) {
  if (n <= 10) return Math.max(2, 2 * Math.ceil(n / 2));
  const unit = 10 ** Math.floor(Math.log10(n));
  return unit * [1, 1.2, 1.6, 2, 3, 4, 6, 8, 10].find((factor) => factor * unit >= n);
}

function shape(tag, attributes, text = "") {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return element;
}

// Charts are plots that share a time axis and a cursor. A plot is {title, height, scale, value, stepped, lines}.
export class Charts {
  cursor = null; // a time, or null to follow the newest point

  constructor(root, plots) {
    this.root = root;
    this.plots = plots.map((plot) => ({ ...plot, view: stamp("chart") }));
    root.append(...this.plots.map((plot) => plot.view.root));
    root.onpointermove = (event) => this.point(this.timeAt(event.clientX - root.getBoundingClientRect().left));
    root.onpointerleave = root.onblur = () => this.point(null);
    root.onkeydown = (event) => {
      const move = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
      if (!move || !this.history) return;
      event.preventDefault();
      this.point(this.history.time[this.index() + move] ?? this.cursor);
    };
  }

  point(time) {
    this.cursor = time;
    if (this.history) this.draw();
  }

  show(history, now) {
    this.history = history;
    this.end = Math.max(now, history.time.at(-1) ?? 0);
    this.start = Math.min(history.time[0] ?? Infinity, this.end - 30);
    this.draw();
  }

  x = (time) => gutter + ((time - this.start) / (this.end - this.start)) * (this.width - gutter - 2);
  timeAt = (x) => this.start + ((x - gutter) / (this.width - gutter - 2)) * (this.end - this.start);

  index() {
    const { time } = this.history;
    return this.cursor === null ? time.length - 1 : Math.max(0, time.findLastIndex((t) => t <= this.cursor));
  }

  draw() {
    this.width = this.root.clientWidth;
    // A service that scales on metrics alone has no backlog to show.
    const known = (plot) => plot.lines.some((line) => this.history[line.key].some((v) => v !== null));
    const shown = this.plots.filter((plot) => plot === this.plots.at(-1) || known(plot));
    for (const plot of this.plots) plot.view.root.hidden = !shown.includes(plot);
    for (const plot of shown) this.plot(plot, plot === shown.at(-1));
  }

  plot({ view, title, height, scale, value, stepped, lines }, withAxis) {
    const { history } = this, at = this.index();
    const top = ceiling(Math.max(0, ...lines.flatMap((line) => history[line.key])));
    const y = (v) => height - (v / top) * (height - headroom);
    const shapes = [0, top / 2, top].flatMap((v) => [
      shape("path", { class: "grid", d: `M${gutter} ${Math.round(y(v)) + 0.5}H${this.width}` }),
      shape("text", { x: gutter - 8, y: y(v) + 4, "text-anchor": "end" }, scale(v)),
    ]);
    for (const { key, color, filled } of lines) {
      const { line, area } = trace(this.points(history[key], y), height, stepped);
      if (filled) shapes.push(shape("path", { class: `area ${color}`, d: area }));
      shapes.push(shape("path", { class: `line ${color}${filled ? "" : " dashed"}`, d: line }));
    }
    const pointing = this.cursor !== null && at >= 0 && at < history.time.length;
    if (pointing) shapes.push(shape("path", { class: "cursor", d: `M${this.x(history.time[at])} 0V${height}` }));
    if (withAxis) shapes.push(...this.axis(height + 17));
    view.plot.setAttribute("height", height + (withAxis ? 22 : 6));
    view.plot.replaceChildren(...shapes);

    write(view.title, title);
    view.legend.replaceChildren(
      span("soft", pointing ? clock(history.time[at] * 1000) : ""),
      ...lines.map(({ key, color, label, filled }) => span(`key ${color}${filled ? "" : " dashed"}`, `${value(history[key][at])} ${label}`.trim())),
    );
  }

  // points leaves a gap where readings stopped for far longer than usual.
  points(values, y) {
    const { time } = this.history;
    const gaps = time.slice(1).map((t, i) => t - time[i]).sort((a, b) => a - b);
    const silence = Math.max(150, 5 * (gaps[gaps.length >> 1] ?? 0));
    return values.flatMap((v, i) => {
      const point = v === null ? null : [this.x(time[i]), y(v)];
      return time[i] - time[i - 1] > silence ? [null, point] : [point];
    });
  }

  axis(y) {
    const room = (this.end - this.start) / Math.max(1, (this.width - gutter) / 90);
    const step = [5, 10, 15, 30, 60, 120, 300, 600, 900].find((s) => s >= room) ?? 1800;
    const labels = [];
    for (let t = Math.ceil(this.start / step) * step; this.x(t) < this.width - 26; t += step) {
      labels.push(shape("text", { x: this.x(t), y, "text-anchor": "middle" }, clock(t * 1000).slice(0, step < 60 ? 8 : 5)));
    }
    return labels;
  }
}
