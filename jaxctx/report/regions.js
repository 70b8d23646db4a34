// How a case of region_page.py is shown.

const VOID = -1;
const LEAST_ROOM = 14; // pixels round a name, unless its region is chosen

function colourOf(image, label) {
  return label === VOID ? "transparent" : `rgb(${image.classes[label].colour})`;
}

function nameOf(image, label) {
  return label === VOID ? "no class" : image.classes[label].name;
}

function swatched(image, label) {
  return html("span", { class: "key", "--colour": colourOf(image, label) }, nameOf(image, label));
}

function labelMarks(image, when, chosen, choose) {
  const [width, height] = image.size;
  const shapes = image.items.map((item) =>
    svg("path", { d: item.outline, fill: colourOf(image, item[when]), onclick: () => choose(item) },
      svg("title", {}, nameOf(image, item[when]))));
  const outline = ["halo", "chosen"].map((kind) => svg("path", { class: kind, d: chosen.outline }));
  const many = image.items.length > 25;
  const names = image.items
    .filter((item) => item === chosen || item.room >= LEAST_ROOM * (many ? 3 : 1))
    .map((item) => {
      const wrong = item.truth !== VOID && item.truth !== item[when];
      const place = { "--x": item.spot[0] / width, "--y": item.spot[1] / height };
      const text = `${wrong ? "✗ " : ""}${nameOf(image, item[when])}`;
      return html("span", { class: `tag ${wrong ? "wrong" : ""}`, ...place }, text);
    });
  const tint = byId("controls").elements.tint.value;
  const frame = { viewBox: `0 0 ${width} ${height}`, preserveAspectRatio: "none", "--tint": tint };
  return [svg("svg", frame, shapes, outline), ...names];
}

function title(image) {
  const changed = image.items.filter((item) => item.before !== item.after).length;
  return `Image ${image.id}: ${changed} of its ${image.items.length} regions changed`;
}

function itemCells(image, item) {
  const right = item.truth === item.after;
  return [
    swatched(image, item.after),
    item.before === item.after ? "" : nameOf(image, item.before),
    item.confidence.after.toFixed(2),
    item.truth === VOID ? "" : verdict(right, right ? "right" : nameOf(image, item.truth)),
  ];
}

function panels(image, item, choose) {
  const labelled = (when) => canvas(image, labelMarks(image, when, item, choose));
  return [
    panel("Before", "by appearance alone", labelled("before")),
    panel("After", "with context", labelled("after")),
    image.judged ? panel("Truth", "", labelled("truth")) : panel("Image", "", canvas(image)),
  ];
}

function reasons(image, item) {
  const [before, after] = [nameOf(image, item.before), nameOf(image, item.after)];
  const summed = (parts) => {
    const values = [...parts, parts.reduce((sum, part) => sum + part, 0)];
    const chart = { names: [...image.terms, "Sum"], values, labels: values.map(signed) };
    return html("div", { class: "summed energy" }, bars(chart));
  };
  const shares = [
    note(`Each term's share of its energy as “${after}”. Lower is better.`),
    summed(item.shares.after),
  ];
  const now = `${after} ${item.confidence.after.toFixed(2)}`;
  if (item.before === item.after) return [html("h3", {}, `Region ${item.number}: ${now}`), ...shares];
  return [
    html("h3", {}, `Region ${item.number}: ${before} ${item.confidence.before.toFixed(2)} → ${now}`),
    note(`How each term's energy changes from “${before}” to “${after}”. Lower is better.`),
    summed(item.shares.after.map((share, term) => share - item.shares.before[term])),
    ...shares,
  ];
}
