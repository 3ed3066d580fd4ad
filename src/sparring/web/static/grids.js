// A heat map is one stop for the Tab key, and the arrow keys move among its cells.
(() => {
  const MOVES = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] };

  function prepare() {
    for (const table of document.querySelectorAll("table.heat")) {
      table.querySelectorAll("a[href]").forEach((link, n) => (link.tabIndex = n ? -1 : 0));
    }
  }

  document.addEventListener("keydown", (event) => {
    const table = event.target.closest?.("table.heat");
    const move = MOVES[event.key];
    if (!table || !move || event.altKey || event.metaKey) return;
    event.preventDefault();
    const from = event.target.closest("td, th");
    let [row, column] = [from.parentElement.rowIndex, from.cellIndex];
    for (let cell; (cell = table.rows[(row += move[0])]?.cells[(column += move[1])]); ) {
      const link = cell.querySelector("a[href]");
      if (link) return link.focus();
    }
  });
  document.addEventListener("focusin", ({ target }) => {
    const stop = target.closest?.("table.heat")?.querySelector('a[tabindex="0"]');
    if (stop) [stop.tabIndex, target.tabIndex] = [-1, 0];
  });
  document.addEventListener("sparring:updated", prepare);
  prepare();
})();
