import { post } from "./api.js";
import { Charts } from "./chart.js";
import { fill, List, stamp, write } from "./dom.js";
import { between, clock, date, duration, number, short } from "./format.js";

const servicePlots = [
  { title: "Backlog", height: 72, scale: short, value: number, lines: [{ key: "backlog", color: "blue", label: "messages", filled: true }] },
  {
    title: "Wait", height: 56, scale: duration, value: duration,
    lines: [{ key: "expectedWaitSeconds", color: "violet", label: "expected", filled: true }, { key: "goal", color: "ink", label: "goal" }],
  },
  {
    title: "Tasks", height: 72, scale: short, value: number, stepped: true,
    lines: [{ key: "running", color: "green", label: "running", filled: true }, { key: "desired", color: "ink", label: "desired" }],
  },
];

const tierPlots = [
  {
    title: "Spot", height: 90, scale: short, value: number, stepped: true,
    lines: [{ key: "spotReady", color: "green", label: "ready", filled: true }, { key: "spotWanted", color: "ink", label: "wanted" }],
  },
  {
    title: "On-Demand", height: 90, scale: short, value: number, stepped: true,
    lines: [{ key: "onDemandReady", color: "amber", label: "ready", filled: true }, { key: "backfill", color: "ink", label: "backfill" }],
  },
];

function drawDecision(view, { time, from, to, outcome, reason }) {
  view.change.className = outcome !== "made" ? "soft" : to > from ? "blue" : "green";
  view.time.title = date(time);
  fill(view, {
    time: clock(time),
    change: outcome === "held" ? `held at ${number(to)}` : `${number(from)} → ${number(to)}`,
    reason: outcome === "not-made" ? `Not made: ${reason}` : reason,
  });
}

function serviceFacts(s, now) {
  return [
    s.max !== null && `${number(s.min)} to ${number(s.max)} tasks${s.schedule ? ` by schedule ${s.schedule}` : ""}`,
    s.receiveRate !== null && `${number(s.receiveRate)} arriving a second`,
    s.pause && `paused${s.pause.count == null ? "" : ` at ${s.pause.count}`} until ${s.pause.until ? date(s.pause.until) : "resumed"}`,
    s.time && `read ${between(s.time, now)} ago from ${s.sources.join(", ")}`,
  ];
}

const tierFacts = (t, now) => [t.time && `read ${between(t.time, now)} ago`];

let token = ""; // kept in memory only, so it ends with the tab

// A Detail is the open part of a service's or a tier's row.
export class Detail {
  constructor(kind, name, refresh) {
    const view = (this.view = stamp("detail-row"));
    this.facts = kind === "service" ? serviceFacts : tierFacts;
    this.charts = new Charts(view.charts, kind === "service" ? servicePlots : tierPlots);
    this.decisions = new List(view.decisions, "decision-row", (d) => `${d.time} ${d.outcome} ${d.to}`, drawDecision);
    this.faults = new List(view.faults, "fault-row", (p) => p.kind + p.message, (row, { kind, message }) => fill(row, { kind, message }));
    view.steer.hidden = kind !== "service";
    view.form.elements.token.value = token;
    view.form.onsubmit = (event) => {
      event.preventDefault();
      this.steer(event.submitter.value, name).then(refresh);
    };
  }

  show(detail, report) {
    const { view } = this;
    const goal = detail.history.time.map(() => detail.maxWaitSeconds ?? null);
    this.charts.show({ ...detail.history, goal }, Date.parse(report.time) / 1000);
    this.decisions.show(detail.decisions);
    this.faults.show(detail.problems.slice(1)); // the row tells of the first
    write(view.facts, this.facts(detail, report.time).filter(Boolean).join(" · "));
    view.undecided.hidden = detail.decisions.length > 0;
    view.decisions.hidden = !view.undecided.hidden;
    view.locked.hidden = report.canSteer;
    view.form.hidden = !report.canSteer;
  }

  async steer(verb, service) {
    const { form: { elements: fields }, result } = this.view;
    const terms = { for: fields.for.value, count: fields.count.value === "" ? undefined : Number(fields.count.value) };
    token = fields.token.value;
    try {
      const { warning } = await post(verb, token, verb === "pause" ? { service, ...terms } : { service });
      write(result, `${verb === "pause" ? "Paused" : "Resumed"}${warning ? `; ${warning}` : ""}.`);
      result.className = warning ? "amber" : "green";
    } catch (error) {
      write(result, `Not done: ${error.message}.`);
      result.className = "red";
    }
  }
}
