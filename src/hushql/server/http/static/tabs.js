// Tabs that the arrow keys move between. A tab gets a `select` event when it is chosen.

export function makeTabs(tabs, panelById) {
  function select(chosen) {
    for (const tab of tabs) {
      tab.setAttribute("aria-selected", tab === chosen);
      tab.tabIndex = tab === chosen ? 0 : -1;
      panelById(tab.getAttribute("aria-controls")).hidden = tab !== chosen;
    }
    chosen.dispatchEvent(new Event("select"));
  }

  tabs.forEach((tab, place) => {
    tab.addEventListener("click", () => select(tab));
    tab.addEventListener("keydown", (event) => {
      const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
      if (!step) return;
      const next = tabs.at((place + step) % tabs.length);
      select(next);
      next.focus();
    });
  });
  select(tabs[0]);
}
