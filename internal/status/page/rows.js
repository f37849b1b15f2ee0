import { trace } from "./chart.js";
import { fill, span } from "./dom.js";
import { between, duration, number, plural, unknown } from "./format.js";

// mark sets a row's health and its badges: each kind of problem, then the limit in force.
function mark(view, problems, limit, known = true) {
  const kinds = [...new Set(problems.map((p) => p.kind))];
  const badges = kinds.map((kind) => ["badge bad", kind]);
  if (limit && !kinds.some((kind) => kind.endsWith(limit) || (limit === "unknown" && kind === "source-unreadable"))) badges.push([limit === "paused" ? "badge warn" : "badge", limit]);
  view.root.dataset.health = kinds.length ? "bad" : limit === "paused" ? "paused" : known ? "good" : "unknown";
  if (view.marked !== String(badges)) view.badges.replaceChildren(...badges.map((badge) => span(...badge)));
  view.marked = String(badges);
}

function explain(view, reason) {
  fill(view, { reason });
  view.reason.title = reason;
}

export function drawService(view, s) {
  fill(view, {
    name: s.id,
    backlog: number(s.backlog),
    wait: duration(s.expectedWaitSeconds),
    goal: s.maxWaitSeconds ? ` / ${duration(s.maxWaitSeconds)}` : "",
    tasks: s.desired === null ? unknown : `${number(s.running)} / ${number(s.desired)}`,
    next: s.decided === s.desired ? "" : ` → ${number(s.decided)}`,
  });
  view.wait.className = s.expectedWaitSeconds > s.maxWaitSeconds ? "red" : "";
  explain(view, s.problems[0]?.message ?? s.reason);
  mark(view, s.problems, s.pause ? "paused" : s.limit, s.desired !== null);

  const trend = s.trend ?? [], top = Math.max(1, ...trend);
  const { line, area } = trace(trend.map((v, i) => (v === null ? null : [(100 * i) / Math.max(1, trend.length - 1), 23 - (21 * v) / top])), 24);
  view.line.setAttribute("d", line);
  view.area.setAttribute("d", area);
}

export function drawTier(view, t) {
  const known = (text) => (t.time ? text : unknown);
  fill(view, {
    name: t.name,
    spot: known(`${number(t.spotReady)} / ${number(t.spotWanted)}`),
    onDemand: known(`${number(t.onDemandReady)} / ${number(t.onDemandWanted)}`),
    backfill: known(number(t.backfill)),
  });
  explain(view, t.problems[0]?.message ?? (t.time ? t.reason : "waiting for the first reading"));
  mark(view, t.problems, t.backfill > 0 ? "backfilling" : "", Boolean(t.time));

  const whole = Math.max(1, t.spotWanted + t.onDemandWanted - t.backfill, t.spotReady + t.onDemandReady);
  view.spotPart.style.width = `${(100 * t.spotReady) / whole}%`;
  view.onDemandPart.style.width = `${(100 * t.onDemandReady) / whole}%`;
}

export function drawSource(view, s, now) {
  fill(view, {
    name: s.name,
    lastGood: s.lastGood ? `${between(s.lastGood, now)} ago` : "never",
    interval: duration(s.intervalSeconds),
    took: s.lastGood ? duration(s.readSeconds) : unknown,
    reads: `${number(s.failures)} / ${number(s.reads)}`,
  });
  explain(view, s.problems[0]?.message ?? (s.reads ? "healthy" : "waiting for the first reading"));
  mark(view, s.problems, "", s.reads > 0);
}

export function drawProblem(view, p, now) {
  fill(view, {
    kind: p.kind,
    subject: p.count > 1 ? `${p.name} and ${plural(p.count - 1, `more ${p.scope}`)}` : (p.name ?? "This controller"),
    message: p.message,
    advice: p.advice ?? "",
    since: p.since ? `for ${between(p.since, now)}` : "",
  });
  view.subject.disabled = p.scope === "controller";
}
