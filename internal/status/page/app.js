import { get } from "./api.js";
import { Detail } from "./detail.js";
import { $, fill, List, parts, write } from "./dom.js";
import { clock, number, plural } from "./format.js";
import { drawProblem, drawService, drawSource, drawTier } from "./rows.js";

const pageSize = 50;

// What is searched for and open lives in the address, so that a view can be shared.
const blank = { q: "", only: "", sort: "", offset: "", service: "", tier: "" };
let state, report, timer, newest = 0, firstVisit = !location.hash;

function readAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  state = Object.fromEntries(Object.keys(blank).map((key) => [key, given.get(key) ?? ""]));
  $("#search").value = state.q;
  $("#sort").value = state.sort;
  refresh(true);
}

function change(changes) {
  Object.assign(state, changes);
  history.replaceState(null, "", `#${new URLSearchParams(Object.entries(state).filter(([, value]) => value))}`);
  return refresh();
}

const search = (changes) => change({ offset: "", ...changes });

async function refresh(seek) {
  clearTimeout(timer);
  const turn = ++newest;
  try {
    const { q, only, sort, offset } = state;
    // A detail is refused once its subject has left the configuration. The rest of the page goes on.
    const [next, service, tier] = await Promise.all([
      get("status", { q: q.trim().split(/\s+/, 10).join(" "), only, sort, offset: offset || 0, limit: pageSize, trend: "" }),
      state.service && get("service", { id: state.service }).catch(() => null),
      state.tier && get("tier", { name: state.tier }).catch(() => null),
    ]);
    if (turn !== newest) return;
    report = next;
    draw({ service, tier });
    const correction = correct(seek === true && service);
    if (correction) return change(correction);
  } catch (error) {
    if (turn !== newest) return;
    showConnection(error);
  }
  if (!document.hidden) timer = setTimeout(refresh, report?.totals.services > 200 ? 3000 : 1000);
}

// correct gives the change of state, if any, that the report calls for.
function correct(sought) {
  const { services, tiers, matched } = report;
  if (state.offset && matched > 0 && services.length === 0) return { offset: "" };
  if (sought && !services.some((s) => s.id === sought.id)) return { q: ($("#search").value = sought.id), only: "", offset: "" };
  if (!firstVisit || services.length + tiers.length === 0) return null;
  firstVisit = false;
  if (!matchMedia("(min-width: 900px)").matches) return null;
  return services.length ? { service: services[0].id } : { tier: tiers[0].name };
}

function showConnection(error) {
  document.body.classList.toggle("stale", Boolean(error));
  $("#offline").hidden = !error;
  write($("#pulse"), error ? "Not connected" : `Live · ${clock(report.time)}`);
  if (!error) return;
  write($("#offline"), `Cannot read the controller's status: ${error.message}. ${report ? `What follows is from ${clock(report.time)}. ` : ""}Trying again.`);
  document.title = "Not connected · Spillway";
}

// opening wraps the drawing of a row, to open it when it is the one that the state names.
function opening(kind, nameOf, drawRow) {
  return (view, item, detail) => {
    drawRow(view, item);
    const name = nameOf(item), open = state[kind] === name, row = view.root.firstElementChild;
    $(".opener", row).ariaExpanded = String(open);
    row.onclick = (event) => {
      if (event.target.closest(".opener") || getSelection().isCollapsed) change({ [kind]: state[kind] === name ? "" : name });
    };
    if (open && detail && !view.detail) {
      view.detail = new Detail(kind, name, refresh);
      view.root.append(view.detail.view.root);
    } else if (!open) {
      view.detail?.view.root.remove();
      view.detail = null;
    }
  };
}

async function reveal(problem) {
  if (problem.scope === "service") {
    await search({ q: ($("#search").value = problem.kind), only: "", service: problem.name });
  } else if (problem.scope === "tier") {
    await search({ q: ($("#search").value = problem.kind), tier: problem.name });
  }
  $(`#${problem.scope}s`).scrollIntoView({ block: "start" });
  $(`#${problem.scope}s [aria-expanded=true]`)?.focus({ preventScroll: true });
}

const byID = (service) => service.id, byName = (thing) => thing.name;
const lists = {
  problems: new List($("#problems ul"), "problem-row", (p) => p.scope + p.kind, (view, p) => {
    drawProblem(view, p, report.time);
    view.subject.onclick = () => reveal(p);
  }),
  services: new List($("#services table"), "service-row", byID, opening("service", byID, drawService)),
  tiers: new List($("#tiers table"), "tier-row", byName, opening("tier", byName, drawTier)),
  sources: new List($("#sources table"), "source-row", byName, (view, source) => drawSource(view, source, report.time)),
};

function draw(details) {
  showConnection(null);
  $("#content").hidden = false;
  for (const name of ["problems", "tiers", "sources"]) $(`#${name}`).hidden = report[name].length === 0;
  for (const name of ["tiers", "sources"]) {
    const shown = report[name].length, all = report.totals[name];
    write($(`#${name} .shown`), shown < all ? `${number(shown)} of ${number(all)}, problems first` : "");
  }
  $("#totals").hidden = report.totals.services === 0;
  $("#services").hidden = report.totals.services === 0 && !state.q; // a search must stay where it can be cleared
  drawSummary(report);
  drawControls(report);
  lists.problems.show(report.problems);
  lists.sources.show(report.sources);
  for (const kind of ["service", "tier"]) {
    const list = lists[`${kind}s`], detail = details[kind];
    list.show(report[`${kind}s`], detail);
    if (detail) list.views.get(state[kind])?.detail.show(detail, report); // once it is in the page and has a width
  }
}

function verdict({ leading, leader, problems, totals, sources }) {
  const all = [[totals.services, "service"], [totals.tiers, "Spot tier"], [totals.sources, "source"]];
  const watched = all.filter(([n]) => n > 0).map(([n, noun]) => plural(n, noun)).join(", ");
  const paused = totals.paused ? ` ${number(totals.paused)} paused.` : "";
  if (!leading) {
    const note = leader ? `${leader.name} leads. This replica takes over if it stops.` : "No leader is known, so nothing may be scaling.";
    return [leader ? "unknown" : "bad", "Standing by", note];
  }
  if (problems.length > 0) {
    const share = totals.withProblems ? `${number(totals.withProblems)} of ${plural(totals.services, "service")} affected.` : `Watching ${watched}.`;
    return ["bad", `${plural(problems.length, "problem")} to look at`, share + paused];
  }
  return [sources.some((s) => s.reads === 0) ? "unknown" : "good", "No problems", `Watching ${watched || "nothing"}.${paused}`];
}

function drawSummary({ leading, leader, dryRun, version, problems, totals }) {
  const [health, headline, note] = verdict(report);
  $("#verdict").dataset.health = health;
  write($("#verdict"), headline);
  write($("#verdict-note"), note);
  document.title = `${problems.length ? `(${problems.length}) ` : ""}Spillway`;

  // The address comes from the lease table, so only a web address becomes a link.
  const address = leader?.address ?? "", link = $("#leader-link");
  link.hidden = !/^(https?:\/\/)?[\w.:[\]-]+\/?$/.test(address);
  if (!link.hidden) link.href = address.includes("://") ? address : `http://${address}`;

  $("#role").hidden = false;
  write($("#role"), leading ? "Leading" : "Standby");
  $("#dry").hidden = $("#dry-note").hidden = !dryRun;
  write($("#version"), `Spillway ${version}`);
  fill(parts($("#totals")), {
    services: number(totals.services),
    backlog: totals.unknownBacklog === totals.services ? number(null) : number(totals.backlog) + (totals.unknownBacklog ? "+" : ""),
    running: number(totals.running),
    desired: `of ${number(totals.desired)}`,
  });
}

function drawControls({ totals, matched, services }) {
  fill(parts($("#only")), { withProblems: number(totals.withProblems), paused: number(totals.paused) });
  for (const button of $("#only").children) button.ariaPressed = String(button.value === state.only);
  const offset = Number(state.offset), [range, previous, next] = $("#pages").children;
  write(range, `${number(offset + 1)}–${number(offset + services.length)} of ${number(matched)}`);
  previous.disabled = offset === 0;
  next.disabled = offset + services.length >= matched;
  $("#pages").hidden = matched <= pageSize;
  $("#nothing").hidden = matched > 0;
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const { key, target } = event, openers = [...document.querySelectorAll(".opener")];
  const at = openers.indexOf(target), move = { ArrowDown: 1, j: 1, ArrowUp: -1, k: -1 }[key];
  const opened = target.closest("tbody")?.querySelector("[aria-expanded=true]");
  if (key === "Escape" && opened) {
    opened.focus();
    opened.click();
  } else if (target === $("#search") && (key === "ArrowDown" || key === "Enter")) openers[0]?.focus();
  else if (target.matches("input, select")) return;
  else if (key === "/") $("#search").select();
  else if (move && at >= 0) (openers[at + move] ?? (move < 0 ? $("#search") : target)).focus();
  else if (key === "j") openers[0]?.focus();
  else return;
  event.preventDefault();
}

$("#search").oninput = (event) => search({ q: event.target.value });
$("#sort").onchange = (event) => search({ sort: event.target.value });
for (const button of $("#only").children) button.onclick = () => search({ only: button.value });
for (const button of $("#pages").querySelectorAll("button")) {
  button.onclick = async () => {
    await change({ offset: Math.max(0, Number(state.offset) + button.value * pageSize) || "" });
    $("#services .opener")?.focus();
  };
}
addEventListener("keydown", onKey);
addEventListener("hashchange", readAddress);
// A tab that nobody looks at costs the controller nothing.
document.addEventListener("visibilitychange", () => document.hidden || refresh());
readAddress();
