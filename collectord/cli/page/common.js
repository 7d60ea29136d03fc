/* The job's data, and what all parts of the page use. Text enters the page only as text nodes. */
"use strict";

const byId = (id) => document.getElementById(id);
const job = JSON.parse(byId("data").textContent);

/* By number. A rank of which nothing is known has no entry. */
const ranks = new Map();
for (const group of job.groups)
  for (const [number, host, pid, cause, incident] of group.members)
    ranks.set(number, { group, host, pid, cause, incident });

const suspects = new Set(job.suspects);
const isSuspect = (rank) => suspects.has(rank);
const stateOf = (rank) => (isSuspect(rank) ? "suspect" : ranks.get(rank)?.group.state ?? "unknown");
const ascending = (a, b) => a - b;
const numberFormat = new Intl.NumberFormat("en-US");
const counted = (count, noun) => `${numberFormat.format(count)} ${noun}${count === 1 ? "" : "s"}`;

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

const span = (className, ...children) => element("span", className, ...children);
const stateMark = (state) => span(`mark ${state}`);

function linkButton(text, onClick) {
  const button = element("button", "link", text);
  button.type = "button";
  button.addEventListener("click", onClick);
  return button;
}

/* "0-3,8", of ranks in any order. */
function rangesText(numbers) {
  const runs = [];
  for (const number of [...numbers].sort(ascending)) {
    if (runs.at(-1)?.[1] === number - 1) runs.at(-1)[1] = number;
    else runs.push([number, number]);
  }
  return runs.map(([first, last]) => (first === last ? first : `${first}-${last}`)).join(",");
}

function shortRangesText(numbers) {
  const WIDTH = 40;
  const text = rangesText(numbers);
  return text.length > WIDTH ? `${text.slice(0, text.lastIndexOf(",", WIDTH))},\u2026` : text;
}

const ranksPhrase = (numbers) =>
  `${numbers.length === 1 ? "rank" : "ranks"} ${shortRangesText(numbers)}`;

/* `ns` counts from the job's moment. The zone is the one in which the page was written. */
function localTime(ns) {
  const microseconds = Math.floor((job.moment.ns + ns) / 1e3);
  const seconds = Math.floor(microseconds / 1e6);
  const text = new Date((job.moment.local_seconds + seconds) * 1e3).toISOString();
  const fraction = String(microseconds - seconds * 1e6).padStart(6, "0");
  return { date: text.slice(0, 10), clock: text.slice(11, 19), fraction };
}

function describeRank(number) {
  const rank = ranks.get(number);
  if (!rank) return `Rank ${number}: ${stateOf(number)}; it left no incident that bears on the verdict`;
  const { state, call, path } = rank.group;
  const where = call || job.frames[path.at(-1)]?.filter(Boolean).join(" at ");
  return (
    `Rank ${number} on ${rank.host}: ${state} (${rank.cause})${where ? ` in ${where}` : ""}; ` +
    `pid ${rank.pid}, incident ${rank.incident}`
  );
}

