// The tables, their columns and the links between them. Choosing a name or a link writes it in the editor.

import { button, element, list, soft } from "./elements.js";

const GROUPS = [
  ["Private", ["unit", "belongs_to", "row_level"], "Answers are noisy, and cost epsilon."],
  ["Published", ["published"], "Noisy answers that anyone may read, free."],
  ["Public", ["public"], "Exact and free."],
];
// With more columns than this in all, the tables start closed.
const FEW_COLUMNS = 24;

export function tablesView({ tables }, editor) {
  const links = tables.filter((each) => each.belongs_to).map((child) => linkOf(child, tables));
  const isSmall = tables.flatMap((each) => each.columns).length <= FEW_COLUMNS;
  return GROUPS.flatMap(([heading, roles, meaning]) => {
    const own = tables.filter((each) => roles.includes(each.role));
    const views = own.map((table) => tableView(table, links, editor, isSmall || table === tables[0]));
    return own.length ? [element("h2", {}, heading, " ", soft(meaning)), ...views] : [];
  });
}

// The server gives a link as {column: "parent.column"}, and a name may itself hold a dot.
function linkOf(child, tables) {
  const named = (table, name) => table.columns.find((each) => each.name.toLowerCase() === name);
  const target = (table, text) => text.startsWith(`${table.name}.`) && named(table, text.slice(table.name.length + 1));
  const entries = Object.entries(child.belongs_to), parent = tables.find((table) => target(table, entries[0][1]));
  const pairs = entries.map(([own, other]) => `${child.sql}.${named(child, own).sql} = ${parent.sql}.${target(parent, other).sql}`);
  return { child, parent, columns: entries.map(([own]) => named(child, own).name), condition: pairs.join(" AND ") };
}

function tableView(table, links, editor, isOpen) {
  const unit = [table.unit ?? []].flat();
  const column = (each) => button(
    [each.name, soft(` ${each.type}${unit.includes(each.name.toLowerCase()) ? ", the person" : ""}`)],
    () => editor.insert(each.sql), "name",
  );
  const join = (words, other, { columns, condition }) => button(
    [soft(`${words} `), other.name, soft(` by ${columns.join(", ")}`)],
    () => editor.insert(`JOIN ${other.sql} ON ${condition}`), "name joins",
  );
  return element(
    "details", { open: isOpen },
    element("summary", {}, table.name, table.role === "row_level" && soft(" each row is protected")),
    list([
      ...[...table.columns, ...table.extra_columns].map(column),
      ...links.filter((each) => each.child === table).map((each) => join("→ belongs to", each.parent, each)),
      ...links.filter((each) => each.parent === table).map((each) => join("← has", each.child, each)),
      ...(["public", "published"].includes(table.role) ? [button("Query its rows", () => editor.replace(`SELECT *\nFROM ${table.sql}\nLIMIT 1000`), "link")] : []),
    ]),
  );
}
