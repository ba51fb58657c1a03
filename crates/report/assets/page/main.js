// Renders the page: the heading, the explorer, and one card for each other stored result.

function appendCard(title, ...children) {
  document.querySelector("main").append(createElement("section", { className: "card" }, createElement("h2", {}, title), ...children));
}

function renderStackedBars({ title, rows, categories, colors, fractions }) {
  const createSegment = (fraction, index) => {
    const [red, green, blue] = parseHexColor(colors[index]);
    const color = 0.3 * red + 0.59 * green + 0.11 * blue < 135 ? "#fff" : "#1d232b";
    const style = { width: `${100 * fraction}%`, background: colors[index], color };
    return createElement("span", { style, title: `${categories[index]}: ${formatNumber(100 * fraction)}%` }, fraction >= 0.04 ? formatPercent(fraction) : "");
  };
  const createBar = (row) => createElement("div", { className: "bar" }, ...row.flatMap((fraction, index) => (fraction > 0 ? [createSegment(fraction, index)] : [])));
  const bars = createElement("div", { className: "bars" }, ...rows.flatMap((row, index) => [createNameLabel(row), createBar(fractions[index])]));
  appendCard(title, bars, createElement("div", { className: "legend" }, ...categories.map((category, index) => createLegendEntry(colors[index], category))));
}

function renderFigures({ title, caption, svgs }) {
  const parseSvg = (svg) => new DOMParser().parseFromString(svg, "image/svg+xml").documentElement;
  appendCard(title, createNote(caption), createElement("div", { className: "figures" }, ...svgs.map(parseSvg)));
}

function createJobDetails([title, settings]) {
  const createRow = ([key, value]) => createElement("tr", {}, createElement("th", { scope: "row" }, key), createElement("td", {}, value));
  return createElement("details", {}, createElement("summary", {}, title), createElement("table", {}, ...settings.map(createRow)));
}

const content = JSON.parse($("content").textContent);
document.title = `${content.title} · tissuegraph`;
$("title").textContent = content.title;
$("overview").append(...content.overview.map(([key, value]) => createElement("div", {}, createElement("dt", {}, key), createElement("dd", {}, value))));
startExplorer(content, await decodeSpots(content.spots));
content.compositions.forEach(renderStackedBars);
content.figures.forEach(renderFigures);
appendCard("Methods", createElement("p", {}, content.methods.text), createElement("ol", { className: "note" }, ...content.methods.references.map((reference) => createElement("li", {}, reference))));
appendCard("Settings and scores", ...content.notes.map((text) => createNote(text)), ...content.jobs.map(createJobDetails));
document.body.dataset.ready = "true";
