// A bar for each row of an answer, with its interval: one chart for each numeric aggregate.

import { element } from "./elements.js";

const MOST_BARS = 40, MOST_CHARTS = 4, LABEL = 20;
const WIDTH = 640, LEFT = 170, RIGHT = 150, STEP = 22;

export function charts(result) {
  const places = result.columns.map((_, i) => i);
  const keys = places.filter((i) => !result.aggregated[i]);
  const measures = places.filter((i) => result.aggregated[i] && result.rows.some((row) => typeof row[i] === "number"));
  return measures.slice(0, MOST_CHARTS).map((column) => chart(result, keys, column));
}

function chart({ rows, intervals, noisy, subtotal = [], shown }, keys, column) {
  const groups = [...shown.cells.keys()].filter((i) => !subtotal[i]);
  const bars = groups.slice(0, MOST_BARS).map((i) => ({
    label: [...keys.map((key) => shown.cells[i][key][0]).join(", ")],
    value: rows[i][column] ?? 0,
    ends: intervals[i][column],
    text: shown.cells[i][column][0],
    noisy: noisy[i],
  }));
  const reach = [0, ...bars.flatMap((bar) => [bar.value, ...(bar.ends ?? [])])];
  const low = Math.min(...reach), span = Math.max(...reach) - low || 1;
  const x = (value) => LEFT + ((value - low) / span) * (WIDTH - LEFT - RIGHT);
  const drawn = bars.map(({ label, value, ends, text, noisy }, i) => element(
    "g", { transform: `translate(0 ${i * STEP})` },
    element("text", { x: LEFT - 8, y: 15, "text-anchor": "end" }, label.slice(0, LABEL).join("") + (label.length > LABEL ? "…" : "")),
    element("rect", { x: x(Math.min(0, value)), y: 3, width: Math.abs(x(value) - x(0)), height: STEP - 6, class: noisy ? "noisy" : "clear" }),
    ...(ends ? [element("line", { x1: x(ends[0]), x2: x(ends[1]), y1: STEP / 2, y2: STEP / 2 })] : []),
    element("text", { x: x(Math.max(0, value, ...(ends ?? []))) + 6, y: 15 }, text),
  ));
  const cut = groups.length > MOST_BARS ? `, for the first ${MOST_BARS} rows` : "";
  const without = subtotal.includes(true) ? ", without the totals" : "";
  const caption = `${shown.columns[column]}${cut}${without}. Lines are 95% intervals, and a grey bar cannot be told from noise.`;
  return element(
    "figure", {},
    element("svg", { viewBox: `0 0 ${WIDTH} ${bars.length * STEP}`, role: "img", "aria-label": caption }, ...drawn),
    element("figcaption", {}, caption),
  );
}
