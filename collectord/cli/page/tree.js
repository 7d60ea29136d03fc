/* The ranks' stacks, merged from the outermost call inwards. */

const CHAIN_ENDS = 4;
const BRANCHES_AT_ONCE = 12;
const OPEN_DEPTH = 3;

const newNode = (frame) => ({ frame, children: new Map(), groups: [], ranks: [], hasSuspect: false });
const ranksOfGroup = (group) => group.members.map(([rank]) => rank);

function mergeStacks() {
  const root = newNode();
  for (const group of job.groups) {
    let node = root;
    for (const frame of group.path.length ? group.path : [null]) {
      if (!node.children.has(frame)) node.children.set(frame, newNode(frame));
      node = node.children.get(frame);
      for (const [rank] of group.members) node.ranks.push(rank);
      node.hasSuspect ||= group.state === "suspect";
    }
    node.groups.push(group);
  }
  return root;
}

function frameElement(frame) {
  if (frame === null) return span("frame faint", "no stack");
  const [name, place] = job.frames[frame];
  return span("frame", span("function", name || "??"), " ", span("place", place));
}

/* A long chain shows its two ends until asked. */
function chainElement(frames) {
  const links = frames.map(frameElement);
  if (links.length > 2 * CHAIN_ENDS + 1) {
    const fold = span("frame", linkButton(`${links.length - 2 * CHAIN_ENDS} more`, (event) => {
      event.preventDefault();
      fold.replaceWith(...middle);
    }));
    const middle = links.splice(CHAIN_ENDS, links.length - 2 * CHAIN_ENDS, fold);
  }
  return span("chain code", ...links);
}

const ranksElement = (numbers) => span("who",
  numbers.length === 1 ? "rank " : `${counted(numbers.length, "rank")}: `, span("ranges code", shortRangesText(numbers)));

/* What the ranks whose stacks end here were doing. */
function groupElement(group, namesRanks) {
  const numbers = ranksOfGroup(group);
  return element("div", "group", stateMark(group.state), group.state,
    group.call ? span("", " in ", span("code", group.call)) : "",
    namesRanks ? span("", ", ", ranksElement(numbers)) : "",
    span("to-log", linkButton("show log", () => showLogOf(numbers))));
}

/* Makes the elements a few at a time, since ten thousand ranks may be in as many places. */
function appendInSteps(list, items, make) {
  list.append(...items.slice(0, BRANCHES_AT_ONCE).map(make));
  const rest = items.slice(BRANCHES_AT_ONCE);
  if (!rest.length) return;
  const more = element("li", "", linkButton(`${numberFormat.format(rest.length)} more`, () => {
    more.remove();
    appendInSteps(list, rest, make);
  }));
  list.append(more);
}

function appendBranches(list, node, depth) {
  const children = [...node.children.values()].sort(
    (a, b) => b.hasSuspect - a.hasSuspect || b.ranks.length - a.ranks.length);
  const groups = node.groups.slice().sort((a, b) => severity(b.state) - severity(a.state));
  appendInSteps(list, groups, (group) => element("li", "", groupElement(group, true)));
  appendInSteps(list, children, (child) => branchElement(child, depth));
}

function branchElement(start, depth) {
  let node = start;
  const frames = [node.frame];
  while (node.children.size === 1 && !node.groups.length) {
    [node] = node.children.values();
    frames.push(node.frame);
  }
  const className = `branch${node.hasSuspect ? " has-suspect" : ""}`;
  const head = [ranksElement(node.ranks), chainElement(frames)];
  if (!node.children.size && node.groups.length === 1)
    return element("li", className, element("div", "head", ...head, groupElement(node.groups[0], false)));
  if (node.hasSuspect) head[0].append(span("tag", " (with a suspect)"));
  const list = element("ul");
  const details = element("details", "", element("summary", "head", ...head), list);
  const fill = () => list.childElementCount || appendBranches(list, node, depth + 1);
  details.addEventListener("toggle", fill);
  details.open = node.hasSuspect || (depth < OPEN_DEPTH && node.ranks.length * 20 >= ranks.size);
  if (details.open) fill();
  return element("li", className, details);
}

function showTree() {
  appendBranches(byId("tree"), mergeStacks(), 0);
}

