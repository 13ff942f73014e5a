// Reads the form as a question: the route that answers it, and the body to send there.

const QUOTES_AND_COMMENTS = /'[^']*'|"[^"]*"|\$(\w*)\$.*?\$\1\$|--[^\n]*|\/\*.*?\*\//gs;

// Several statements are a report, and so is one with a name.
export function isReport(sql) {
  return /^\s*--\s*name\s*:/i.test(sql) || /;\s*[^\s;]/.test(sql.replace(QUOTES_AND_COMMENTS, " "));
}

export function readQuestion(sql, part) {
  const text = (id) => part(id).value.trim();
  const body = { sql: sql.trim(), epsilon: text("epsilon"), delta: text("delta") || "0", mechanism: text("mechanism"), raw: part("raw").checked };
  if (isReport(sql)) return { route: "report", body };
  // What is not a number becomes null, which `faultOf` finds.
  if (text("within")) body.within = Number((text("within").replace(/%$/, "") / 100).toPrecision(12)) || null;
  return { route: "query", body };
}

// What is wrong with a question, of the things that the server's explanation does not check.
export function faultOf({ body }) {
  if (!body.sql) return "Write a query first, or choose one under Examples.";
  if ("within" in body && !(body.within > 0 && body.within < 1)) return "The accuracy wanted must be a percentage above 0 and below 100, such as 5, or be left empty.";
  return null;
}

export const isSame = (one, other) => JSON.stringify(one) === JSON.stringify(other);
