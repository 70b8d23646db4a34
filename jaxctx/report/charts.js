// The three kinds of chart in charts.py.

const MOST_ROOMY = 24; // columns of a grid whose cells show their values

/** Bars that grow to either side of a common zero. */
function bars({ names, values, labels }) {
  if (!names.length) return note("There is nothing to show.");
  const low = Math.min(0, ...values);
  const span = Math.max(0, ...values) - low || 1;
  const rows = values.map((value, i) => {
    const place = { "--from": (Math.min(value, 0) - low) / span, "--size": Math.abs(value) / span };
    const bar = html("span", { class: `bar ${side(value)}`, ...place });
    return html("li", {},
      html("span", { class: "name", title: names[i] }, names[i]),
      html("span", { class: "track", "--zero": -low / span }, bar),
      html("span", { class: "number" }, labels[i]));
  });
  return html("ol", { class: "bars" }, rows);
}

function curves(chart) {
  const [width, height] = [320, 270];
  const at = ([x, y]) => [(x * width).toFixed(1), ((1 - y) * height).toFixed(1)];
  const line = (kind, points) => svg("polyline", { class: kind, points: points.map(at).join(" ") });
  const text = (x, y, words, more) => svg("text", { x, y, ...more }, words);
  const rules = [0, 0.25, 0.5, 0.75, 1].flatMap((tick) => [
    line("rule", [[tick, 0], [tick, 1]]),
    line("rule", [[0, tick], [1, tick]]),
    text(tick * width, height + 16, `${tick}`),
    text(-18, (1 - tick) * height + 4, `${tick}`),
  ]);
  const lines = ["before", "after"].filter((when) => when in chart.lines);
  const dots = (when) =>
    chart.lines[when].map(at).map(([cx, cy]) => svg("circle", { class: when, cx, cy, r: 3 }));
  const frame = { viewBox: `-52 -8 ${width + 62} ${height + 46}`, "aria-label": chart.title };
  return html("div", { class: "curves" },
    svg("svg", { role: "img", ...frame },
      rules,
      chart.diagonal && line("diagonal", [[0, 0], [1, 1]]),
      lines.map((when) => line(when, chart.lines[when])),
      chart.diagonal && lines.flatMap(dots),
      text(width / 2, height + 34, chart.x),
      text(-height / 2, -40, chart.y, { transform: "rotate(-90)" })),
    html("p", { class: "legend" }, lines.map((when) => html("span", { class: when }, when))));
}

/** A shaded table. The pointer or the arrow keys pick the cell that is read out above it. */
function grid({ title, x, y, rows, columns, values }) {
  if (!rows.length) return note("There is nothing to show.");
  const reach = Math.max(1e-9, ...values.flat().map(Math.abs));
  const readout = html("p", { class: "readout", "aria-live": "polite" }, `Rows: ${y}. Columns: ${x}.`);
  const heading = (scope) => (name) => html("th", { scope, title: name }, html("span", {}, name));
  const [left, top] = [rows.map(heading("row")), columns.map(heading("col"))];
  const counts = values.flat().every(Number.isInteger);
  const roomy = columns.length <= MOST_ROOMY;
  let [row, column] = [0, -1];

  const cells = values.map((line, i) => line.map((value, j) => {
    const shade = Math.sqrt(Math.abs(value) / reach);
    const digits = counts ? `${value}` : value.toFixed(reach < 3 ? 2 : 1).replace(/\b0\./, ".");
    const attributes = { class: side(value), "--shade": shade.toFixed(2), onpointerenter: () => read(i, j) };
    return html("td", attributes, roomy && (counts ? value : shade > 0.2) && digits);
  }));

  function read(i, j) {
    const mark = (on) => [cells[row][column], left[row], top[column]]
      .forEach((node) => node?.classList.toggle("read", on));
    mark(false);
    [row, column] = [i, j];
    mark(true);
    readout.textContent = `${y} “${rows[i]}”, ${x} “${columns[j]}”: ${values[i][j]}`;
  }

  function onkeydown(event) {
    const step = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] }[event.key];
    if (!step) return;
    event.preventDefault();
    const within = (place, names) => Math.max(0, Math.min(place, names.length - 1));
    read(within(row + step[0], rows), within(column + step[1], columns));
    cells[row][column].scrollIntoView({ block: "nearest", inline: "nearest" });
  }

  const table = html("table", {},
    html("thead", {}, html("tr", {}, html("th", {}), top)),
    html("tbody", {}, cells.map((line, i) => html("tr", {}, left[i], line))));
  const focusable = { tabindex: 0, role: "group", "aria-label": title, onkeydown };
  return html("div", {}, readout, html("div", { class: "grid", ...focusable }, table));
}

/** One chart, or several with a menu. */
function chartCard(charts) {
  const body = html("div", { class: "chart" });
  const show = (chart) =>
    body.replaceChildren(note(chart.note), { bars, curves, grid }[chart.type](chart));
  const onchange = (event) => show(charts[event.target.selectedIndex]);
  const menu = () => html("select", { "aria-label": "Chart", onchange },
    charts.map((chart) => html("option", {}, chart.title)));
  show(charts[0]);
  const columns = charts[0].columns?.length ?? 0;
  return html("article", { class: `card ${columns > MOST_ROOMY ? "dense" : "roomy"}`, "--columns": columns },
    html("h3", {}, charts.length > 1 ? menu() : charts[0].title), body);
}
