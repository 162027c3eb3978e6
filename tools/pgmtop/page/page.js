// Polls stats.json and shows it. The history behind the graphs lives only here.
import { LineChart, RepairChart, count, duration, element, percent, quantile, rate } from "./charts.js";

const POLL_MS = 1000;
const HISTORY_SECONDS = 300;
const MOST_ROWS = 200;
const SEVERITIES = ["problem", "warning", "note"];
const TROUBLE = ["crybaby", "evicted", "left-behind", "lossy", "small-mtu"];

const byId = (id) => document.getElementById(id);
const keyOf = (socket) => `${socket.pid}/${socket.fd}/${socket.opened}`;
const nameOf = (socket) => `${socket.program} (${socket.pid})`;
const clock = (time) => new Date(time * 1000).toLocaleTimeString([], { hour12: false });
const sum = (values) => values.reduce((total, each) => total + each, 0);

const history = []; // of { time, sockets: Map from key to measure() }
let report = null;
let chosen = null; // the key of the one socket to show
let isPaused = false;

const charts = byId("charts");
const lineCharts = [
  new LineChart(charts, "data-chart", "Data", rate, [
    { key: "sent", name: "out", colour: "first" },
    { key: "received", name: "in", colour: "second" },
  ]),
  new LineChart(charts, "repair-chart", "Repairs a second", count, [
    { key: "repairsSent", name: "sent", colour: "first" },
    { key: "repairsReceived", name: "received", colour: "second" },
  ]),
  new LineChart(charts, "loss-chart", "Packets missed a second", count, [
    { key: "missed", name: "all", colour: "first" },
    { key: "dropped", name: "by this host", colour: "warning" },
    { key: "lost", name: "for good", colour: "problem" },
  ]),
];
const repairChart = new RepairChart(charts, "time-chart", "Repair time");

function measure(socket) {
  const out = socket?.per_second ?? {};
  const into = socket?.received.per_second ?? {};
  return {
    sent: 8 * out.data_bytes_sent || 0,
    received: 8 * into.data_bytes || 0,
    messages: out.messages_sent + into.messages_delivered || 0,
    repairsSent: out.repairs_sent || 0,
    repairsReceived: into.repairs_received + into.rebuilt_from_parity || 0,
    missed: Math.max(into.gaps - into.reordered - into.history_gaps, 0) || 0,
    dropped: out.kernel_drops || 0,
    lost: into.packets_lost || 0,
  };
}

function drawGraphs(sockets) {
  const points = history.map(({ time, sockets: measured }) => {
    const shown = [...measured].filter(([key]) => !chosen || key === chosen);
    const totals = Object.keys(measure()).map((key) => [key, sum(shown.map(([, each]) => each[key]))]);
    return { time, ...Object.fromEntries(totals) };
  });
  const histograms = sockets.map((socket) => socket.received.repair_times);
  byId("scope").textContent = chosen ? `${nameOf(sockets[0])} alone` : "all sockets together";
  for (const chart of lineCharts) chart.draw(points);
  repairChart.draw((histograms[0] ?? [0]).map((_, at) => sum(histograms.map((each) => each[at]))));
}

// A column is [title, row => text], or [title, row => number, format]. Rows are kept and their
// text replaced, so that focus, clicks and selections survive an update.
function fillTable(id, rows, columns, decorate = () => {}) {
  const table = byId(id).querySelector("table");
  byId(id).hidden = rows.length === 0;
  if (!table.tHead) {
    const titles = columns.map(([title, , format]) => element("th", format && "number", title));
    table.createTHead().append(element("tr", "", ...titles));
    table.createTBody();
  }
  const body = table.tBodies[0];
  while (body.rows.length > Math.min(rows.length, MOST_ROWS)) body.deleteRow(-1);
  rows.slice(0, MOST_ROWS).forEach((row, at) => {
    const line = body.rows[at] ?? body.insertRow();
    columns.forEach(([, read, format], column) => {
      const cell = line.cells[column] ?? line.appendChild(element("td", format && "number"));
      const value = read(row);
      const text = format ? (value ? format(value) : "·") : String(value);
      if (cell.textContent !== text) cell.textContent = text;
    });
    decorate(line, row);
  });
}

function choose(key) {
  chosen = chosen === key ? null : key;
  draw();
}

function drawSockets() {
  fillTable("sockets", report.sockets, [
    ["Program", nameOf],
    ["Role", (socket) => socket.role],
    ["Endpoint", (socket) => socket.endpoint.split("?")[0]],
    ["Data", (socket) => measure(socket).sent + measure(socket).received, rate],
    ["Messages/s", (socket) => measure(socket).messages, count],
    ["Repairs/s", (socket) => measure(socket).repairsSent + measure(socket).repairsReceived, count],
    ["Lost", (socket) => socket.received.stats.packets_lost, count],
    ["Host drops", (socket) => socket.stats.kernel_drops, count],
    ["Backlog", (socket) => socket.received.backlog_seconds, duration],
    ["Health", (socket) => socket.health],
  ], (line, socket) => {
    line.className = socket.health;
    line.tabIndex = 0;
    line.setAttribute("aria-selected", keyOf(socket) === chosen);
    line.onclick = () => choose(keyOf(socket));
    line.onkeydown = (event) => event.key === "Enter" && choose(keyOf(socket));
  });
}

const gather = (sockets, list) =>
  sockets.flatMap((socket) => socket[list].map((each) => ({ ...each, socket })));

function drawFindings(sockets) {
  const findings = gather(sockets, "findings");
  const list = byId("findings").querySelector("ul");
  byId("findings").hidden = findings.length === 0;
  if (getSelection().type === "Range" && list.contains(getSelection().anchorNode)) return;
  findings.sort((a, b) => SEVERITIES.indexOf(a.severity) - SEVERITIES.indexOf(b.severity));
  list.replaceChildren(
    ...findings.slice(0, MOST_ROWS).map(({ severity, id, summary, cause, fix, socket }) =>
      element("li", severity,
        element("strong", "", summary),
        element("small", "", `${nameOf(socket)}, ${severity}: ${id}`),
        element("p", "", cause ?? ""),
        fix ? element("code", "", fix) : ""),
    ),
  );
}

function drawReceivers(sockets) {
  const isTrouble = (receiver) => receiver.flags.some((flag) => TROUBLE.includes(flag));
  const asked = (receiver) => receiver.stats.repair_requests;
  const receivers = gather(sockets, "receivers");
  receivers.sort((a, b) => isTrouble(b) - isTrouble(a) || b.share_percent - a.share_percent);
  fillTable("receivers", receivers, [
    ["Receiver", (receiver) => receiver.address],
    ["Of", (receiver) => nameOf(receiver.socket)],
    ["Share of requests", (receiver) => receiver.share_percent, percent],
    ["Asked/s", (receiver) => receiver.per_second.repair_requests, count],
    ["Asked", asked, count],
    ["Refused", (receiver) => receiver.stats.requests_refused, count],
    ["Round trip", (receiver) => receiver.stats.round_trip_us, duration],
    ["Unread", (receiver) => receiver.stats.unread_packets, count],
    ["Flags", (receiver) => receiver.flags.join(", ")],
  ], (line, receiver) => (line.className = isTrouble(receiver) ? "warning" : ""));
}

function drawSources(sockets) {
  const isLosing = (source) => source.per_second.packets_lost > 0;
  const sources = gather(sockets, "sources");
  sources.sort((a, b) => isLosing(b) - isLosing(a) || b.missed_percent - a.missed_percent);
  fillTable("sources", sources, [
    ["Source", (source) => source.address],
    ["Heard by", (source) => nameOf(source.socket)],
    ["State", (source) => source.state],
    ["Data", (source) => 8 * source.per_second.data_bytes, rate],
    ["Missed", (source) => source.missed_percent, percent],
    ["NAKs/s", (source) => source.per_second.naks_sent, count],
    ["Repair p99", (source) => quantile(source.repair_times, 0.99), duration],
    ["Lost", (source) => source.stats.packets_lost, count],
    ["Messages lost", (source) => source.stats.messages_lost, count],
    ["Backlog", (source) => source.backlog_seconds, duration],
    ["Window", (source) => source.stats.window_percent, percent],
    ["TSI", (source) => source.tsi],
  ], (line, source) => {
    line.className = source.missed_percent >= 1 || source.state === "silent" ? "warning" : "";
  });
}

function drawDeliveryTimes(sockets) {
  const time = (title, key) => [title, (source) => duration(source.stats[`delivery_${key}_us`]), String];
  const sources = gather(sockets, "sources").filter((source) => source.stats.messages_timed > 0);
  fillTable("delivery", sources, [
    ["Source", (source) => source.address],
    ["Heard by", (source) => nameOf(source.socket)],
    time("p50", "p50"),
    time("p90", "p90"),
    time("p99", "p99"),
    time("p99.9", "p999"),
    time("Longest", "max"),
    ["Clocks", ({ clock_doubts: doubts }) => (doubts.length ? `untrusted: ${doubts.join(", ")}` : "trusted")],
    ["TSI", (source) => source.tsi],
  ], (line, source) => (line.className = source.clock_doubts.length ? "warning" : ""));
}

function drawLosses(sockets) {
  fillTable("losses", gather(sockets, "losses").sort((a, b) => b.time - a.time), [
    ["Time", (loss) => clock(loss.time) + (loss.time % 1).toFixed(6).slice(1, 5)],
    ["Program", (loss) => nameOf(loss.socket)],
    ["Source", (loss) => loss.address],
    ["First packet", (loss) => String(loss.sqn), String],
    ["Packets", (loss) => loss.count, String],
    ["Cause", (loss) => loss.causes.join(", ")],
  ]);
}

function drawEnded() {
  const both = (sent, received) => (socket) => socket.stats[sent] + socket.received.stats[received];
  fillTable("ended", report.ended_sockets, [
    ["Program", nameOf],
    ["Role", (socket) => socket.role],
    ["Endpoint", (socket) => socket.endpoint.split("?")[0]],
    ["Ended", (socket) => clock(socket.ended)],
    ["Messages", both("messages_sent", "messages_delivered"), count],
    ["Bytes", both("data_bytes_sent", "data_bytes"), count],
    ["Repairs", both("repairs_sent", "repairs_received"), count],
    ["Lost", (socket) => socket.received.stats.packets_lost, count],
    ["Host drops", (socket) => socket.stats.kernel_drops, count],
  ]);
}

function draw() {
  if (!report) return;
  if (!report.sockets.some((socket) => keyOf(socket) === chosen)) chosen = null;
  const sockets = report.sockets.filter((socket) => !chosen || keyOf(socket) === chosen);
  const { hidden_sockets: hidden, unknown_sockets: unknown } = report;
  document.title = `pgmtop ${report.host}`;
  byId("host").textContent = report.host;
  byId("empty").hidden = report.sockets.length > 0;
  byId("graphs").hidden = history.every((point) => point.sockets.size === 0);
  byId("unreadable").hidden = hidden + unknown === 0;
  byId("unreadable").textContent =
    (hidden ? `Sockets of other users: ${hidden}. Run pgmtop with sudo to see them. ` : "") +
    (unknown ? `Sockets of a later release: ${unknown}. Update pgmtop to see them.` : "");
  drawSockets();
  drawEnded();
  const parts = [drawGraphs, drawFindings, drawReceivers, drawSources, drawDeliveryTimes, drawLosses];
  for (const part of parts) part(sockets);
}

function remember(fresh) {
  if (history.at(-1)?.time === fresh.time) return;
  if (history.at(-1)?.time > fresh.time) history.length = 0; // the host's clock was set back
  const sockets = new Map(fresh.sockets.map((socket) => [keyOf(socket), measure(socket)]));
  history.push({ time: fresh.time, sockets });
  while (history[0].time < fresh.time - HISTORY_SECONDS) history.shift();
}

async function poll() {
  const fresh = await fetch("stats.json", { signal: AbortSignal.timeout(10 * POLL_MS) })
    .then((response) => response.json())
    .catch(() => null);
  setTimeout(poll, POLL_MS);
  if (fresh) remember(fresh);
  if (isPaused) return;
  report = fresh ?? report;
  document.body.classList.toggle("stale", !fresh);
  byId("status").textContent = fresh
    ? `Live at ${clock(fresh.time)}`
    : `pgmtop does not answer${report ? `; this is how things stood at ${clock(report.time)}` : ""}`;
  draw();
}

byId("pause").onclick = () => {
  isPaused = !isPaused;
  byId("pause").textContent = isPaused ? "Resume" : "Pause";
  byId("status").textContent = isPaused ? "Paused" : "Resuming";
};
addEventListener("resize", draw);
poll();
