/* The head of the page: the verdict, and the likeliest suspect. */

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
  const label = { request: "When it was dumped", hang: "Hang" }[job.cause] ?? "Verdict";
  byId("verdict").append(element("strong", "", `${label}: `), job.headline);
  byId("verdict").classList.toggle("blames", job.suspects.length > 0);
  for (const note of job.notes) byId("notes").append(element("li", "", `Note: ${note}`));
  if (job.redaction) byId("notes").append(element("li", "", `Note: ${job.redaction}`));
  byId("footer").textContent =
    `Written by afterlog ${job.version}. This file holds the job's log text and command line.`;
}

function frameRow(frame) {
  const place = element("td", "place", frame.place, span("faint", frame.inlined ? " (inlined)" : ""));
  place.title = frame.file;
  const name = element("td", "function", frame.function || "??");
  return element("tr", frame.own ? "own" : "", element("td", "faint", `#${frame.number}`), name, place);
}

function remarkRow(text) {
  const cell = element("td", "faint", text);
  cell.colSpan = 3;
  return element("tr", "", cell);
}

function showSuspect() {
  const { rank, lines, tid, thread, frames, truncated } = job.focus;
  byId("suspect").hidden = false;
  byId("suspect-title").textContent =
    rank < 0 ? "Newest incident"
    : job.suspects.length > 1 ? `Rank ${rank}, the first of ${counted(job.suspects.length, "suspect")}`
    : `Rank ${rank}, the suspect`;
  byId("cause").append(...lines.map((line) => element("p", "", line)));
  byId("thread").textContent = frames.length
    ? `Stack of thread ${tid}${thread ? ` "${thread}"` : ""}, innermost first`
    : "No stack was saved.";
  for (const frame of frames) {
    byId("stack").append(
      frame.omitted ? remarkRow(`${counted(frame.omitted, "frame")} not kept`) : frameRow(frame));
  }
  if (truncated && frames.length) byId("stack").append(remarkRow("the callers could not be found"));
}

