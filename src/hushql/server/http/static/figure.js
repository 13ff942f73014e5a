// Draws a chart that the server has laid out, with Vega-Lite, at the width that the page has for it. An answer with
// several measures shows one at a time, so that its table stays near.

import { element, fill } from "./elements.js";

// `ast` has Vega interpret its expressions, since the page may not evaluate text as code. Nor may Vega add styles.
const OPTIONS = { renderer: "svg", ast: true, actions: false, defaultStyle: false, logLevel: 1 };
const LEGEND_COLUMN = 170, LABEL_SHARE = 0.33, NARROW = 600;

export function figureView(panels, signal) {
  const choice = element("select", { change: redraw }, panels.map((each) => element("option", {}, each.measure)));
  const box = element("div", { class: "panel", role: "img" }), caption = element("figcaption");
  const tip = element("div", { class: "tip", hidden: true });
  const figure = element(
    "figure", {},
    panels.length > 1 && element("label", {}, "Chart of ", choice),
    box, caption, tip,
  );
  let drawn = null, drawing = Promise.resolve();

  function tooltip(_handler, event, _item, text) {
    fill(tip, text || null);
    if (!text) return;
    tip.style.left = `${Math.max(4, Math.min(event.clientX + 12, innerWidth - tip.offsetWidth - 4))}px`;
    tip.style.top = `${event.clientY + 14}px`;
  }

  async function draw() {
    await import("./vega.js");
    const panel = panels[choice.selectedIndex], width = box.clientWidth;
    if (signal.aborted || (drawn?.panel === panel && drawn.width === width)) return;
    drawn?.finalize();
    caption.textContent = panel.caption;
    box.setAttribute("aria-label", `A chart of ${panel.title}. The table below has its values.`);
    drawn = { panel, width, ...(await window.vegaEmbed(box, sized(panel, width), { ...OPTIONS, tooltip })) };
    // Making room for the text beside the bars moves that text, so it takes a second pass to fit.
    await drawn.view.resize().runAsync();
  }

  function redraw() {
    drawing = drawing.then(draw).catch((error) => {
      fill(figure, element("figcaption", {}, "The chart could not be drawn. Reload the page to try again."));
      reportError(error);
    });
  }

  const watcher = new ResizeObserver(redraw);
  watcher.observe(box);
  signal.addEventListener("abort", () => {
    watcher.disconnect();
    drawing.then(() => drawn?.finalize());
  });
  return figure;
}

// Text keeps its size at any width. Where the values' figures would crowd out the picture, they are left to the table.
function sized({ spec, kind }, width) {
  const below = { orient: "bottom", columns: Math.max(1, Math.floor(width / LEGEND_COLUMN)) };
  const legend = { ...spec.config.legend, ...(width < NARROW && below), labelLimit: LEGEND_COLUMN - 25, layout: { bottom: { direction: "vertical" } } };
  const axis = { ...spec.config.axis, labelLimit: LABEL_SHARE * width };
  const config = { ...spec.config, legend, axis, padding: 6, background: "transparent", font: "system-ui, sans-serif" };
  if (kind === "heat map" && spec.width <= (1 - LABEL_SHARE) * width) return { ...spec, config };
  const withoutFigures = spec.layer.filter(({ mark }) => mark.type !== "text").map((each) => ({ ...each, mark: { ...each.mark, xOffset: 0 } }));
  const layer = kind === "heat map" || width < NARROW ? withoutFigures : spec.layer;
  return { ...spec, config, layer, width, autosize: { type: "fit-x", contains: "padding" } };
}
