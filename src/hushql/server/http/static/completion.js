// What the editor offers for a word that has been begun: columns, tables, functions and keywords, in that order.

const KEYWORDS = (
  "SELECT,DISTINCT,FROM,WHERE,GROUP BY,HAVING,QUALIFY,ORDER BY,LIMIT,WITH,AS,JOIN,LEFT JOIN,ON,USING,UNION ALL,INTERSECT,"
  + "EXCEPT,AND,OR,NOT,IN,IS,NULL,BETWEEN,LIKE,EXISTS,CASE,WHEN,THEN,ELSE,END,CAST,FILTER,OVER,PARTITION BY,ROLLUP,CUBE,"
  + "GROUPING SETS,ASC,DESC,DATE,INTERVAL,TRUE,FALSE"
).split(",");
// How many characters before a word are read to tell what it may be.
const CONTEXT = 200;
const WHOLE_KEYWORDS = new Set(KEYWORDS.flatMap((each) => each.toLowerCase().split(" ")));

const columnsOf = (table, score) => [...table.columns, ...table.extra_columns].map((each) => ({ caption: each.name, value: each.sql, meta: table.name, score }));

// What may follow `qualifier.`: the answers of a published report, or the columns of a table or of its alias.
function qualified(tables, qualifier, words) {
  const answers = tables.filter((each) => each.role === "published" && each.sql.toLowerCase().startsWith(`${qualifier}.`));
  if (answers.length) return answers.map((each) => ({ value: each.sql.slice(qualifier.length + 1), meta: "published" }));
  const isMeant = (name) => name === qualifier || [` ${name} ${qualifier} `, ` ${name} as ${qualifier} `].some((each) => words.includes(each));
  return tables.filter((each) => isMeant(each.sql.toLowerCase())).flatMap((each) => columnsOf(each, 0));
}

function unqualified({ tables, functions }, before, words) {
  const names = tables.map((each) => ({ caption: each.name, value: each.sql, meta: "table", score: 200 }));
  if (/\b(from|join)\s+$/i.test(before)) return names;
  return [
    ...tables.flatMap((each) => columnsOf(each, words.includes(` ${each.sql.toLowerCase()} `) ? 400 : 300)),
    ...names,
    ...KEYWORDS.map((value) => ({ value, meta: "keyword", score: 150 })),
    ...functions.map((value) => ({ value, meta: "function", score: 100 })),
  ];
}

export const completer = (schema) => ({
  triggerCharacters: ["."],
  getCompletions(editor, session, { row, column }, prefix, done) {
    const start = session.doc.positionToIndex({ row, column }) - prefix.length, begun = prefix.toLowerCase();
    const before = editor.getValue().slice(Math.max(0, start - CONTEXT), start);
    const words = ` ${editor.getValue().toLowerCase().replace(/[\s,();]+/g, " ")} `;
    const qualifier = before.match(/(\w+)\.$/)?.[1].toLowerCase();
    const offered = (qualifier ? qualified(schema.tables, qualifier, words) : unqualified(schema, before, words))
      .filter((each) => `_${each.caption ?? each.value}`.toLowerCase().replaceAll(".", "_").includes(`_${begun}`));
    // Enter takes the first offer. So there is none where the analyst may be done: in text, in an alias or after a whole word.
    const isText = /^(comment|string)/.test(session.getTokenAt(row, column)?.type ?? "");
    const isWhole = WHOLE_KEYWORDS.has(begun) || offered.some((each) => each.value.toLowerCase() === begun);
    const isAlias = /\bas\s+$/i.test(before) || (/(\b(from|join)\s+\S+|\))\s+$/i.test(before) && [1, 2].includes(prefix.length));
    done(null, isText || isWhole || isAlias || /^\d/.test(prefix) ? [] : offered);
  },
});
