// Everything on the page is built here, from text nodes, so no value is ever read as markup.

// A child that is false, null or undefined is left out, so that a view can write `condition && element(…)`.
const present = (children) => children.flat(Infinity).filter((each) => each !== false && each != null);

export function element(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (value !== false) node.setAttribute(name, value === true ? "" : value);
  }
  node.append(...present(children));
  return node;
}

// Replaces a node's content, and hides the node if there is none.
export function fill(node, ...children) {
  node.replaceChildren(...present(children));
  node.hidden = !node.hasChildNodes();
}

export const button = (label, click, kind = "") => element("button", { type: "button", class: kind, click }, label);
export const soft = (...children) => element("span", { class: "soft" }, children);
export const list = (items, kind = "") => items.length > 0 && element("ul", { class: kind }, items.map((each) => element("li", {}, each)));

export const amount = (number) => String(Number(number.toPrecision(6)));
export const counted = (count, one, many = `${one}s`) => `${count.toLocaleString("en")} ${count === 1 ? one : many}`;
