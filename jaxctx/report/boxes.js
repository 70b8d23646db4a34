// How a case of box_cases.py is shown.

const OUTCOMES = { 1: ["right", "✓"], 0: ["wrong", "✗"] };

function scoreText(score) {
  return score.toFixed(Math.abs(score) < 0.01 ? 3 : 2);
}

/** A box and its tag. Smaller boxes lie on top, so that each can be clicked. */
function boxMarks({ name, corners: [x1, y1, x2, y2] }, kind, label, more = {}) {
  const layer = Math.round(1000 * (1 - (x2 - x1) * (y2 - y1)));
  const size = { "--width": x2 - x1, "--height": y2 - y1, "--layer": layer };
  const shared = { "--x": x1, "--y": y1, title: name, ...more };
  return [
    html("div", { class: `box ${kind}`, ...size, ...shared }),
    label && html("span", { class: `tag corner ${kind}`, ...shared }, label),
  ];
}

function scorePanel(image, when, chosen, choose) {
  const { top, truth } = byId("controls").elements;
  const score = (item) => image.boxes[item.box][when];
  const best = image.items.toSorted((a, b) => score(b) - score(a)).slice(0, top.value);
  const marks = [...new Set([chosen, ...best])].flatMap((item) => {
    const box = image.boxes[item.box];
    const [kind, tick] = OUTCOMES[item.outcome?.[when]] ?? ["", ""];
    const state = item !== chosen ? "" : best.includes(item) ? "chosen" : "chosen fallen";
    const label = `${tick} ${box.name} ${scoreText(box[when])}`;
    return boxMarks(box, `${kind} ${state}`, label, { onclick: () => choose(item) });
  });
  const objects = (truth.checked && image.objects) || [];
  const legend = best.includes(chosen) ? "" : `dashed: not in the top ${top.value}`;
  return panel(when === "before" ? "Before" : "After", legend,
    canvas(image, marks, objects.flatMap((object) => boxMarks(object, "object", object.name))));
}

function votePanel(image, chosen, choose) {
  const reach = Math.max(0.1, ...chosen.votes.map(({ vote }) => Math.abs(vote)));
  const marks = chosen.votes.flatMap(({ box, vote }) => {
    const strength = Math.abs(vote) / reach;
    const voter = image.items.find((item) => item.box === box);
    const label = strength >= 0.2 && `${image.boxes[box].name} ${signed(vote)}`;
    const more = { "--strength": strength, onclick: () => voter && choose(voter) };
    return boxMarks(image.boxes[box], `voter ${side(vote)}`, label, more);
  });
  const box = image.boxes[chosen.box];
  const legend = ["for", "against"].map((word) => html("span", { class: `key ${word}` }, word));
  return panel("Votes", legend, canvas(image, boxMarks(box, "subject", box.name), marks));
}

function outcomeOf({ outcome, overlap }) {
  if (!outcome) return "";
  if (outcome.after < 0) return "not judged";
  if (outcome.after > 0) return verdict(true, "true");
  return verdict(false, overlap >= 0.5 ? "duplicate" : overlap >= 0.1 ? "poor fit" : "false");
}

function voteBars(image, item) {
  const voter = (box) => `${image.boxes[box].name} ${scoreText(image.boxes[box].before)}`;
  const parts = [
    ["Its own score", item.base],
    ...item.own.map(([name, vote]) => [name[0].toUpperCase() + name.slice(1), vote]),
    ...item.votes.map(({ box, vote }) => [`Neighbour: ${voter(box)}`, vote]),
    ...(item.rest ? [["Other neighbours", item.rest]] : []),
  ];
  const total = parts.reduce((sum, [, vote]) => sum + vote, 0);
  const values = [...parts.map(([, vote]) => vote), total];
  const names = [...parts.map(([name]) => name), "Sum"];
  const chance = scoreText(item.alone);
  return [
    note(`From its score alone it would get ${chance}. These parts add up to the new score's log-odds.`),
    html("div", { class: "summed" }, bars({ names, values, labels: values.map(signed) })),
  ];
}

function sourceBars(sources) {
  const label = ([, chance, share]) =>
    chance ? `chance ${scoreText(chance)}, ${Math.round(100 * share)}% of the corners` : "no such box";
  const [names, values] = [0, 1].map((column) => sources.map((source) => source[column]));
  return [html("h3", {}, "Sources"), bars({ names, values, labels: sources.map(label) })];
}

function title(image) {
  const some = image.items.length < image.total;
  return `Image ${image.id}${some ? `: ${image.items.length} of its ${image.total} boxes` : ""}`;
}

function itemCells(image, item) {
  const { name, before, after } = image.boxes[item.box];
  return [name, scoreText(before), scoreText(after), outcomeOf(item)];
}

function panels(image, item, choose) {
  const { top, count, truth } = byId("controls").elements;
  count.value = top.value;
  truth.parentElement.hidden = !image.objects;
  const scores = ["before", "after"].map((when) => scorePanel(image, when, item, choose));
  return [...scores, votePanel(image, item, choose)];
}

function reasons(image, item) {
  const { name, before, after } = image.boxes[item.box];
  return [
    html("h3", {}, `${name}: ${scoreText(before)} → ${scoreText(after)}`),
    ...voteBars(image, item),
    ...(item.sources?.length > 1 ? sourceBars(item.sources) : []),
  ];
}
