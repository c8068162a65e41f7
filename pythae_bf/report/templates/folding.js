// Unfolds the details on request, and parts wide heatmaps so that they fit a printed page.
(() => {
  const PRINTED_COLUMNS = 14;
  const all = [...document.querySelectorAll("#details details")], button = document.getElementById("unfold");
  const allOpen = () => all.every(details => details.open || !details.matches(".fold"));
  button.hidden = false;
  button.onclick = () => {
    const open = !allOpen();
    for (const details of all) details.open = open;
  };
  addEventListener("toggle", () => button.textContent = allOpen() ? "Fold all" : "Unfold all", true);

  function unfold(hash) {
    const target = document.getElementById(hash.slice(1));
    if (target?.matches("details")) target.open = true;
  }
  addEventListener("click", event => unfold(event.target.closest?.("a[href^='#']")?.hash ?? ""));
  unfold(location.hash);

  addEventListener("beforeprint", () => {
    for (const table of document.querySelectorAll(".heat:not(.parted, .part)")) {
      const columns = table.rows[0].cells.length - 1;
      if (columns <= PRINTED_COLUMNS) continue;
      const width = Math.ceil(columns / Math.ceil(columns / PRINTED_COLUMNS));
      for (let first = 1; first <= columns; first += width) {
        const part = table.cloneNode(true);
        part.classList.add("part");
        part.removeAttribute("style");
        for (const row of part.rows) {
          row.replaceChildren(row.cells[0], ...[...row.cells].slice(first, first + width));
        }
        table.before(part);
      }
      table.classList.add("parted");
    }
  });
})();
