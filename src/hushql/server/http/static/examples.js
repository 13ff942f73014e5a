// Queries that the server has made from the schema, and has checked. Choosing one only puts it in the editor.

import { button, element, soft } from "./elements.js";

export async function showExamples(node, session, editor) {
  node.replaceChildren(element("p", {}, soft("Loading…")));
  try {
    const { examples } = await session.request("v1/examples");
    const choice = ({ title, sql }) => button([title, element("code", { class: "brief soft" }, sql)], () => editor.replace(sql));
    node.replaceChildren(element("ul", { class: "choices" }, examples.map((each) => element("li", {}, choice(each)))));
  } catch (problem) {
    node.replaceChildren(element("p", { class: "problem" }, problem.message), button("Try again", () => showExamples(node, session, editor)));
  }
}
