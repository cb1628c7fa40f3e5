// Sorting and filtering for the longer tables. The page is complete without it.
for (const table of document.querySelectorAll("table")) {
  const body = table.tBodies[0];
  if (body.rows.length < 4) continue;
  const headers = [...table.tHead.rows[0].cells];
  headers.forEach((header, column) => addSorting(header, column, headers, body));
  if (body.rows.length > 10 || table.closest("#scenarios")) addFilter(table, body);
}

function addSorting(header, column, headers, body) {
  const button = document.createElement("button");
  button.append(...header.childNodes);
  header.append(button);
  const words = new Intl.Collator("en", { numeric: true });
  button.onclick = () => {
    const sign = header.ariaSort === "ascending" ? -1 : 1;
    for (const other of headers) other.ariaSort = null;
    header.ariaSort = sign > 0 ? "ascending" : "descending";
    const order = (a, b) => {
      const emptiesLast = a.classList.contains("empty") - b.classList.contains("empty");
      const areNumbers = "value" in a.dataset && "value" in b.dataset;
      return emptiesLast || sign * (areNumbers ? a.dataset.value - b.dataset.value : words.compare(a.textContent, b.textContent));
    };
    body.append(...[...body.rows].sort((a, b) => order(a.cells[column], b.cells[column])));
  };
}

// A word keeps the rows that hold it anywhere, and nodes=10 those with just that value in that column.
function addFilter(table, body) {
  const input = Object.assign(document.createElement("input"), { type: "search", placeholder: "Filter: word or column=value" });
  input.ariaLabel = "Filter the rows";
  const count = document.createElement("output");
  const bar = Object.assign(document.createElement("div"), { className: "filter" });
  bar.append(input, count);
  table.parentNode.before(bar);
  const holds = (cell, word) => {
    const text = cell.textContent.toLowerCase();
    if (!word.includes("=")) return text.includes(word);
    return [text, cell.dataset.value].some(value => word === `${cell.dataset.column.toLowerCase()}=${value}`);
  };
  input.oninput = () => {
    const wanted = input.value.toLowerCase().split(/\s+/).filter(Boolean);
    let shown = 0;
    for (const row of body.rows) {
      row.hidden = !wanted.every(word => [...row.cells].some(cell => holds(cell, word)));
      shown += !row.hidden;
    }
    count.value = wanted.length ? `${shown} of ${body.rows.length} rows` : "";
  };
}

addEventListener("beforeprint", () => document.querySelectorAll("details").forEach(details => (details.open = true)));
