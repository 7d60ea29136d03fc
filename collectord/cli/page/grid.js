/* Every rank as a cell whose colour and shape tell its state. The grid is one stop of the Tab key. */

const CELLS_MAX = 16384;
const NUMBERED_CELLS_MAX = 128;
const ROOMY_CELLS_MAX = 2048;
const ROW_LABEL_PX = 56;
const PADDING_PX = 6;
const STATE_MEANINGS = {
  suspect: "to blame",
  failed: job.cause === "common" ? "all alike" : "too, but not to blame",
  consequence: "saved or ended because another failed",
  terminated: "from outside, with the job",
  waiting: "for other ranks",
  stuck: "or busy, and not waiting for other ranks",
  running: "when it was saved",
  finished: "with exit code 0",
  unknown: "no incident",
};

const ranksPerCell = Math.ceil(job.size / CELLS_MAX);
const grid = { cells: [], columns: 0, current: 0 };

function ranksOfCell(index) {
  const first = index * ranksPerCell;
  return Array.from({ length: Math.min(ranksPerCell, job.size - first) }, (_, i) => first + i);
}

/* The states are listed most severe first, but for "unknown". */
const severity = (state) => (state === "unknown" ? 0 : job.states.length - job.states.indexOf(state));

const worstRank = (index) =>
  ranksOfCell(index).reduce((a, b) => (severity(stateOf(b)) > severity(stateOf(a)) ? b : a));

function makeCell(index) {
  const rank = worstRank(index);
  const state = stateOf(rank);
  const cell = job.size <= NUMBERED_CELLS_MAX
    ? element("div", `cell ${state}`, stateMark(state), String(rank))
    : element("div", `cell mark ${state}`);
  cell.setAttribute("role", "gridcell");
  cell.setAttribute("aria-label", `rank ${rank}, ${state}`);
  cell.dataset.index = index;
  return cell;
}

/* A power of two to a row, so that ranks of one node or one stride line up. */
function layOutGrid() {
  const { cells } = grid;
  const isNumbered = job.size <= NUMBERED_CELLS_MAX;
  const room = Math.max(byId("grid").clientWidth - PADDING_PX - (isNumbered ? 0 : ROW_LABEL_PX), 128);
  const leastPx = isNumbered ? 60 : cells.length <= ROOMY_CELLS_MAX ? 16 : 8;
  const columns = 2 ** Math.floor(Math.log2(room / leastPx));
  byId("grid").style.setProperty("--pitch", `${Math.min(Math.floor(room / columns), leastPx * 1.25)}px`);
  if (columns === grid.columns) return;
  grid.columns = columns;
  const rows = [];
  for (let first = 0; first < cells.length; first += columns) {
    const row = element("div", "", ...cells.slice(first, first + columns));
    row.setAttribute("role", "row");
    if (!isNumbered) row.dataset.first = first * ranksPerCell;
    rows.push(row);
  }
  const hadFocus = document.activeElement === cells[grid.current];
  byId("grid").replaceChildren(...rows);
  if (hadFocus) cells[grid.current].focus({ preventScroll: true });
  byId("grid").scrollTop = rows[Math.floor(grid.current / columns)].offsetTop - byId("grid").clientHeight / 2;
}

function makeCurrent(index) {
  /* A cell that loses its tabindex loses the focus. */
  if (index !== grid.current) grid.cells[grid.current].removeAttribute("tabindex");
  grid.current = index;
  grid.cells[index].tabIndex = 0;
}

function onGridKey(event) {
  const { cells, columns, current } = grid;
  const next = {
    ArrowLeft: current - 1, ArrowRight: current + 1,
    ArrowUp: current - columns, ArrowDown: current + columns,
    Home: 0, End: cells.length - 1,
  }[event.key];
  if (event.altKey || (next === undefined && event.key !== "Enter" && event.key !== " ")) return;
  event.preventDefault();
  if (next === undefined) {
    cells[current].click();
  } else if (cells[next]) {
    makeCurrent(next);
    cells[next].focus();
  }
}

function markChosenCells(isChosen) {
  grid.cells.forEach((cell, index) => {
    if (isChosen && ranksOfCell(index).some(isChosen)) cell.setAttribute("aria-selected", "true");
    else cell.removeAttribute("aria-selected");
  });
}

function showLegend() {
  const members = new Map(job.states.map((state) => [state, []]));
  for (let rank = 0; rank < job.size; rank++) members.get(stateOf(rank)).push(rank);
  for (const [state, numbers] of [...members].sort(([a], [b]) => severity(b) - severity(a)))
    if (numbers.length)
      byId("legend").append(element("li", "", stateMark(state), element("strong", "", state),
        span("faint", ` (${STATE_MEANINGS[state]}) `),
        linkButton(counted(numbers.length, "rank"), () => showLogOf(numbers))));
}

function showGrid() {
  showLegend();
  grid.cells = Array.from({ length: Math.ceil(job.size / ranksPerCell) }, (_, i) => makeCell(i));
  makeCurrent(Math.floor((job.suspects[0] ?? 0) / ranksPerCell));
  byId("grid").classList.toggle("dense", grid.cells.length > ROOMY_CELLS_MAX);
  layOutGrid();
  new ResizeObserver(() => requestAnimationFrame(layOutGrid)).observe(byId("grid"));
  byId("rank-detail").textContent =
    (ranksPerCell > 1 ? `Each cell shows the most severe of ${ranksPerCell} ranks. ` : "") +
    "Point at a rank, or move with the arrow keys, for its host and cause. Click or press Enter for its log.";
  const onCell = (type, act) => byId("grid").addEventListener(type, (event) => {
    const cell = event.target.closest(".cell");
    if (cell) act(Number(cell.dataset.index));
  });
  const describe = (index) => {
    byId("rank-detail").textContent = describeRank(worstRank(index));
    byId("rank-detail").className = "describes";
  };
  onCell("mouseover", describe);
  onCell("focusin", describe);
  onCell("click", (index) => {
    makeCurrent(index);
    grid.cells[index].focus({ preventScroll: true });
    showLogOf(ranksOfCell(index));
  });
  byId("grid").addEventListener("keydown", onGridKey);
}

