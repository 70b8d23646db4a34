// Choosing a list, an image and an item. The script for boxes or for regions supplies
// `title`, `itemCells`, `panels` and `reasons`.

/** Radio buttons, to which the browser gives keyboard control. Returns a way to pick a value. */
function offer(id, kind, values, content, onpick) {
  const group = byId(id);
  const inputs = values.map((value) =>
    html("input", { type: "radio", name: id, onchange: () => onpick(value) }));
  const labels = values.map((value, i) => html("label", { class: kind }, inputs[i], content(value)));
  group.replaceChildren(...labels);
  return (value) => {
    const place = values.indexOf(value);
    inputs[place].checked = true;
    onpick(value);
    group.scrollTo(0, labels[place].offsetTop - group.clientHeight / 2);
  };
}

function showImage(image) {
  const cells = (item) => itemCells(image, item).map((cell) => html("span", {}, cell));
  const choose = offer("items", "item", image.items, cells, (item) => {
    const draw = () => {
      byId("panels").replaceChildren(...panels(image, item, choose));
      document.querySelectorAll(".canvas").forEach(spreadTags);
    };
    byId("controls").oninput = window.onresize = draw;
    draw();
    byId("why").replaceChildren(...reasons(image, item));
  });
  byId("image-name").textContent = title(image);
  choose(image.items[image.chosen]);
}

function showList({ note, cases }) {
  byId("list-note").textContent = note;
  byId("viewer").hidden = !cases.length;
  byId("nothing").hidden = cases.length > 0;
  const preview = (image) => [
    image.picture ? html("img", { src: image.picture, alt: `Image ${image.id}` }) : html("b", {}, image.id),
    html("span", { title: image.caption }, image.caption),
  ];
  const choose = offer("cases", "case", cases, preview, showImage);
  if (cases.length) choose(cases[0]);
}

const { lists, sections } = JSON.parse(byId("data").textContent);
offer("lists", "tab", lists, (list) => list.title, showList)(lists[0]);
for (const section of sections) {
  const cards = section.cards.filter((charts) => charts.length).map(chartCard);
  const content = [html("h2", {}, section.title), html("div", { class: "cards" }, cards)];
  document.querySelector("main").append(html("section", {}, content));
}
