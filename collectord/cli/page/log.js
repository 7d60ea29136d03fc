/* All ranks' records by time. Only a window of the rows that match is in the document. */

const WINDOW_ROWS = 300;
const STEP_ROWS = 200;

/* Habit from printf ends many messages in a newline. */
const records = job.logs.flatMap(({ rank, records }) =>
  records.map(([ns, level, tid, component, place, message]) =>
    ({ rank, ns, level, tid, component, place, message: message.replace(/\\x0a$/, "") })));
records.sort((a, b) => a.ns - b.ns);

const MOMENT = { ns: 0 };
const timeline = { rows: [], first: 0 };
const filters = { rank: byId("rank-filter"), level: byId("level-filter"), text: byId("text-filter") };

/* A test of ranks for "0-3,8", null for "", and undefined for what is neither. */
function parseRanges(text) {
  const parts = text.replace(/\s*-\s*/g, "-").split(/[\s,]+/).filter(Boolean);
  if (!parts.length) return null;
  const chosen = new Uint8Array(job.size);
  for (const part of parts) {
    const [, first, dash, last] = /^(\d+)(-(\d*))?$/.exec(part) ?? [];
    if (!first) return undefined;
    chosen.fill(1, Number(first), (dash ? Number(last || job.size) : Number(first)) + 1);
  }
  return (rank) => chosen[rank] === 1;
}

function offsetText(ns) {
  const [scale, unit] = Math.abs(ns) >= 1e9 ? [1e9, "s"] : [1e6, "ms"];
  return `${ns > 0 ? "+" : "\u2212"}${(Math.abs(ns) / scale).toFixed(3)} ${unit}`;
}

function timeElement(ns) {
  const { date, clock, fraction } = localTime(ns);
  const time = span("time", `${clock}.${fraction}`);
  time.title = `${date} ${job.moment.zone}`;
  return time;
}

function momentElement() {
  const who = job.focus?.rank >= 0 ? `rank ${job.focus.rank}` : null;
  const what = job.moment.had_begun ? `${who ?? "the process"} began to fail`
    : job.moment.reason === "hang" ? "the hang was saved"
    : job.moment.reason === "stall" ? "the stall was saved"
    : job.moment.reason === "request" ? "the job was dumped"
    : who && job.moment.reason === "peer" ? `${who} was saved`
    : who ? `${who} failed (${ranks.get(job.focus.rank).cause})`
    : `first incident (${job.moment.reason})`;
  const row = element("div", "", timeElement(0), " ", what);
  row.id = "moment";
  return row;
}

function rowElement(record) {
  if (record === MOMENT) return momentElement();
  const level = job.levels[record.level] ?? "?";
  const origin = [record.component, record.place].filter(Boolean).join(" ");
  const rank = span("rank", record.rank < 0 ? "" : `rank ${record.rank}`);
  rank.title = `${ranks.get(record.rank)?.host ?? ""} thread ${record.tid}`;
  return element("div", `row ${level}${isSuspect(record.rank) ? " of-suspect" : ""}`,
    timeElement(record.ns), span("offset", offsetText(record.ns)), rank, span("level", level),
    span("text", span("place", origin && `${origin} `), span("message", record.message)));
}

/* Moves the window to start at `first`, and scrolls so that the row `anchor` is `anchorPx` down. */
function showWindow(first, anchor, anchorPx) {
  const { rows } = timeline;
  timeline.first = Math.max(0, Math.min(first, rows.length - WINDOW_ROWS));
  const shown = rows.slice(timeline.first, timeline.first + WINDOW_ROWS);
  const left = { earlier: timeline.first, later: rows.length - timeline.first - shown.length };
  byId("rows").replaceChildren(...shown.map(rowElement));
  for (const [side, count] of Object.entries(left)) {
    byId(side).hidden = !count;
    byId(side).textContent = counted(count, `${side} row`);
  }
  byId("log-box").scrollTop = byId("rows").children[anchor - timeline.first].offsetTop - anchorPx;
}

function moveWindow(step) {
  const edge = step < 0 ? 0 : WINDOW_ROWS - 1;
  const edgePx = byId("rows").children[edge].offsetTop - byId("log-box").scrollTop;
  showWindow(timeline.first + step, timeline.first + edge, edgePx);
}

function describeMatches(count, isChosen) {
  const logs = job.logs.filter(({ rank }) => !isChosen || isChosen(rank));
  const later = logs.reduce((sum, log) => sum + (log.later_left_out ?? 0), 0);
  const older = logs.reduce((sum, log) => sum + log.total - log.records.length, 0) - later;
  const leftOut = [older && counted(older, "older record"),
    later && `${counted(later, "record")} from after the marked moment`].filter(Boolean).join(" and ");
  const chosen = isChosen ? [...new Set(logs.map(({ rank }) => rank))] : [];
  byId("log-status").textContent =
    `${numberFormat.format(count)} of ${counted(records.length, "record")} in this page.` +
    (leftOut ? ` ${isChosen ? `Of ${ranksPhrase(chosen)} it` : "It"} leaves out ${leftOut}.` : "");
  const only = /^\d+$/.test(filters.rank.value.trim()) ? Number(filters.rank.value) : job.size;
  byId("log-rank").textContent = only < job.size ? describeRank(only) : "";
}

function applyFilters() {
  const isChosen = parseRanges(filters.rank.value);
  const level = job.levels.indexOf(filters.level.value);
  const text = filters.text.value.toLowerCase();
  const rows = isChosen === undefined ? [] : records.filter((record) =>
    (!isChosen || isChosen(record.rank)) && record.level >= level &&
    (!text || `${record.component} ${record.place} ${record.message}`.toLowerCase().includes(text)));
  describeMatches(rows.length, isChosen);
  filters.rank.setAttribute("aria-invalid", isChosen === undefined);
  if (isChosen === undefined) byId("log-status").textContent = "Give ranks as numbers and ranges, such as 0-3,8.";
  markChosenCells(isChosen);
  const after = rows.findIndex((record) => record.ns > 0);
  const moment = after < 0 ? rows.length : after;
  rows.splice(moment, 0, MOMENT);
  timeline.rows = rows;
  /* The box has its height only once it has rows. */
  showWindow(moment - STEP_ROWS, moment, 0);
  byId("log-box").scrollTop = byId("moment").offsetTop - byId("log-box").clientHeight * 0.7;
}

/* The address keeps the filters, so that a view can be sent along with the file. */
function onFiltersChanged() {
  applyFilters();
  const values = Object.entries(filters).map(([name, input]) => [name, input.value]);
  const address = new URL(location.href);
  address.hash = new URLSearchParams(values.filter(([, value]) => value));
  try {
    history.replaceState(null, "", address);
  } catch {
    /* A mail program's preview may have no history. */
  }
}

function readFiltersFromAddress() {
  const values = new URLSearchParams(location.hash.slice(1));
  for (const [name, input] of Object.entries(filters)) input.value = values.get(name) ?? "";
  applyFilters();
}

/* Filters that were set for another rank would hide this one's records. */
function resetFilters(rankText) {
  for (const input of Object.values(filters)) input.value = "";
  filters.rank.value = rankText;
  onFiltersChanged();
}

function showLogOf(numbers) {
  resetFilters(rangesText(numbers));
  byId("log").scrollIntoView();
}

function showLogNotes() {
  const note = (...parts) => byId("log-notes").append(element("li", "", ...parts));
  const damaged = [...new Set(job.logs.filter((log) => log.damaged).map((log) => log.rank))];
  note(`Times are in ${job.moment.zone}, and offsets count from the marked moment.`);
  if (job.host_count > 1)
    note("Each host has its own clock. Records of different hosts are in order only as far as those agree.");
  if (damaged.length) note(`The stored log of ${ranksPhrase(damaged)} is damaged, so records are missing.`);
  note("The page holds the last records of each rank's processes, most for the suspects, and cuts long messages. ",
    element("code", "", `afterlog log --job ${job.moment.id}${job.store_options}`), " has all.");
}

function showLog() {
  filters.level.append(new Option("all", ""),
    ...job.levels.slice(1).map((level) => new Option(`${level} and above`, level)));
  for (const input of Object.values(filters)) input.addEventListener("input", onFiltersChanged);
  byId("earlier").addEventListener("click", () => moveWindow(-STEP_ROWS));
  byId("later").addEventListener("click", () => moveWindow(STEP_ROWS));
  byId("only-suspects").hidden = !job.suspects.length;
  byId("only-suspects").addEventListener("click", () => {
    filters.rank.value = rangesText(job.suspects);
    onFiltersChanged();
  });
  byId("reset").addEventListener("click", () => resetFilters(""));
  addEventListener("hashchange", readFiltersFromAddress);
  byId("rows").style.setProperty("--rank-width", `${`rank ${job.size - 1}`.length}ch`);
  showLogNotes();
  readFiltersFromAddress();
}

