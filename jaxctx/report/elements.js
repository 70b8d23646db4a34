// Elements are built from nodes and never from markup, so users' text stays text.

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node[name] = value;
    else if (name.startsWith("--")) node.style.setProperty(name, value);
    else node.setAttribute(name, value);
  }
  node.append(...children.flat().filter(Boolean));
  return node;
}

function html(tag, attributes, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

function svg(tag, attributes, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function byId(id) {
  return document.getElementById(id);
}

function note(text) {
  return html("p", { class: "note" }, text);
}

function signed(value) {
  return `${value < 0 ? "−" : "+"}${Math.abs(value).toFixed(2)}`;
}

function side(value) {
  return value < 0 ? "against" : "for";
}

function verdict(right, text) {
  return html("span", { class: right ? "right" : "wrong" }, `${right ? "✓" : "✗"} ${text}`);
}

/** An image, or a blank canvas of its shape, with marks on it. */
function canvas(image, ...marks) {
  const picture = image.picture && html("img", { src: image.picture, alt: "" });
  return html("div", { class: "canvas", "--aspect": image.aspect }, picture, ...marks);
}

/** Bring the tags inside their canvas, and move each one down until it hides no earlier one. */
function spreadTags(canvas) {
  const frame = canvas.getBoundingClientRect();
  const tags = [...canvas.querySelectorAll(".tag")];
  const placed = tags.map((tag) => tag.getBoundingClientRect());
  placed.forEach((own, i) => {
    const { x, y } = own;
    own.x = Math.max(frame.left, Math.min(x, frame.right - own.width));
    own.y = Math.max(frame.top, Math.min(y, frame.bottom - own.height));
    const hides = (other) =>
      own.left < other.right && other.left < own.right && own.top < other.bottom && other.top < own.bottom;
    for (let other; (other = placed.slice(0, i).find(hides)); ) own.y = other.bottom + 1;
    tags[i].style.margin = `${own.y - y}px 0 0 ${own.x - x}px`;
  });
}

function panel(title, legend, content) {
  const caption = html("figcaption", {}, html("b", {}, title), html("span", {}, legend));
  return html("figure", {}, caption, content);
}
