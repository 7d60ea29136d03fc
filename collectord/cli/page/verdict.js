/* The head of the page: the verdict, and the incident that shows it best. */

const HOSTS_NAMED_MAX = 16;
const ADVICE = {
  fix: "fix the program or its input",
  retry: "retry the job",
  drain: "drain the suspect hosts, and have them checked",
};

function hostsText(hosts) {
  const more = hosts.length - HOSTS_NAMED_MAX;
  return hosts.slice(0, HOSTS_NAMED_MAX).join(", ") + (more > 0 ? ` and ${numberFormat.format(more)} more` : "");
}

function showGrounds() {
  const silent = job.suspects.filter((rank) => !ranks.has(rank));
  const terms = [
    ["Confidence", job.confidence],
    ["Because", ...job.because],
    ["Left nothing", silent.length && ranksPhrase(silent)],
    [job.suspect_hosts.length > 1 ? "Suspect hosts" : "Suspect host", hostsText(job.suspect_hosts)],
    ["Advice", ADVICE[job.advice] ?? job.advice],
  ];
  for (const [term, ...texts] of terms)
    if (texts[0])
      byId("grounds").append(element("dt", "faint", term), ...texts.map((text) => element("dd", "", text)));
}

function showVerdict() {
  const name = `Job ${job.name}${job.restart ? `, restart ${job.restart}` : ""}`;
  const { date, clock } = localTime(0);
  document.title = `${name}: ${job.cause} - afterlog`;
  byId("title").textContent = name;
  byId("facts").textContent = [
    job.size && `${job.size_is_known ? "" : "at least "}${counted(job.size, "rank")}`,
    `incidents from ${counted(job.host_count, "host")}`,
    job.launcher,
    `${date} ${clock} ${job.moment.zone}`,
  ].filter(Boolean).join(" \u00b7 ");
  const label = { request: "When it was dumped", hang: "Hang", slow: "Slow" }[job.cause] ?? "Verdict";
  byId("verdict").append(element("strong", "", `${label}: `), job.headline);
  byId("verdict").classList.toggle("blames", job.suspects.length > 0 || job.cause === "common");
  showGrounds();
  for (const note of job.notes) byId("notes").append(element("li", "", `Note: ${note}`));
  if (job.redaction) byId("notes").append(element("li", "", `Note: ${job.redaction}`));
  byId("footer").textContent =
    `Written by afterlog ${job.version}. This file holds the job's log text, its command line and a few lines of its source.`;
}

function frameRow(frame) {
  const remarks = (frame.inlined ? " (inlined)" : "") + (frame.guessed ? " (a guess)" : "");
  const place = element("td", "place", frame.place, span("faint", remarks));
  place.title = frame.file;
  const name = element("td", "function", frame.function || "??");
  name.title = frame.whole_function;
  return element("tr", frame.own ? "own" : "", element("td", "faint", `#${frame.number}`), name, place);
}

function remarkRow(text) {
  const cell = element("td", "faint", `\u2026 ${text}`);
  cell.colSpan = 3;
  return element("tr", "", cell);
}

function showStack() {
  const { tid, thread, frames, folded_frames: folded } = job.focus;
  const fill = (rows) =>
    byId("stack").replaceChildren(...rows.map((row) => (row.remark ? remarkRow(row.remark) : frameRow(row))));
  byId("thread").textContent = frames.length
    ? `Stack of thread ${tid}${thread ? ` "${thread}"` : ""}, innermost first`
    : "No stack was saved.";
  fill(folded);
  if (folded.length === frames.length) return;
  const toggle = linkButton("unfold", () => {
    const unfolds = toggle.textContent === "unfold";
    fill(unfolds ? frames : folded);
    toggle.textContent = unfolds ? "fold" : "unfold";
  });
  byId("thread").append(" ", toggle);
}

function focusTitle() {
  const { rank } = job.focus;
  if (rank < 0) return "Newest incident";
  if (!isSuspect(rank))
    return `Rank ${rank}, ${job.cause === "common" ? "one of those that failed alike" : "which is not to blame"}`;
  return job.suspects.length > 1 ? `Rank ${rank}, one of ${counted(job.suspects.length, "suspect")}`
    : `Rank ${rank}, the suspect`;
}

function showFocus() {
  byId("suspect").hidden = false;
  byId("suspect-title").textContent = focusTitle();
  byId("cause").append(...job.focus.lines.map((line) => element("p", "", line)));
  byId("source").append(...job.focus.source.map((line) => element("p", line.startsWith(">") ? "marked" : "", line)));
  showStack();
}
