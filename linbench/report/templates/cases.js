// The table of all cases, on DataTables. A figure's link narrows it to the cases behind that figure.
async function drawCases() {
  if (!document.getElementById("rows")) return;
  const source = new Blob([document.getElementById("datatables").textContent], { type: "text/javascript" });
  const { default: DataTable } = await import(URL.createObjectURL(source));
  const { columns, filtered, rows } = readJson("rows");
  const asText = DataTable.render.text().display;
  const render = (cell, purpose) => {
    const [text, number] = Array.isArray(cell) ? cell : [cell, cell];
    if (purpose === "sort" || purpose === "type") return number ?? Infinity;
    return purpose === "display" ? asText(text) : text;
  };
  const table = new DataTable("#cases", {
    data: rows,
    columns: columns.map((title, at) => ({ title, render, type: Array.isArray(rows[0][at]) ? "num" : "string" })),
    createdRow: (row) => [...row.cells].slice(1).forEach((cell, at) => (cell.dataset.column = columns[at + 1])),
    order: [],
    pageLength: 25,
    autoWidth: false,
    orderSequence: ["asc", "desc"],
  });

  const selects = filtered.map((title) => {
    const at = columns.indexOf(title);
    const select = document.createElement("select");
    const values = [...new Set(rows.map((row) => row[at]))];
    select.append(new Option(`${title}: all`, ""), ...values.map((value) => new Option(value)));
    select.setAttribute("aria-label", title);
    select.onchange = () => table.draw();
    document.getElementById("filters").append(select);
    return [select, at];
  });
  const banner = document.getElementById("cited");
  let cited = null;
  table.search.fixed("chosen", (_, row, index) => {
    const passes = selects.every(([select, at]) => !select.value || row[at] === select.selectedOptions[0].label);
    return passes && (!cited || cited.has(index));
  });
  const show = (link) => {
    cited = link && new Set(link.dataset.cases.split(",").map(Number));
    banner.hidden = !link;
    const parts = [link?.parentNode.firstChild, ...[...(link?.closest("tr")?.cells ?? [])].slice(0, 2)];
    const texts = new Set(parts.map((part) => part?.textContent.trim()));
    banner.querySelector("b").textContent = [...texts].join(" · ");
    selects.forEach(([select]) => (select.value = ""));
    table.search("").draw();
  };
  // A search is over all cases again.
  document.querySelector(".dt-search input").addEventListener("input", () => ([cited, banner.hidden] = [null, true]));
  banner.querySelector("button").onclick = () => show(null);
  document.querySelectorAll("a.figure").forEach((link) => (link.onclick = () => show(link)));
}

Promise.all([drawCases(), drawCharts()]).then(() => (document.body.dataset.ready = "yes"));
