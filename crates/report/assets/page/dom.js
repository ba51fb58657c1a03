// DOM and formatting helpers. Strings become text nodes, so a name is never parsed as markup.

const $ = (id) => document.getElementById(id);

function createElement(tag, { style, ...properties }, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  Object.assign(node.style, style);
  node.append(...children);
  return node;
}

const createSwatch = (background) => createElement("span", { className: "swatch", style: { background } });
const createNameLabel = (text) => createElement("span", { className: "name", title: text }, text);
const createNote = (text, tag = "p") => createElement(tag, { className: "note" }, text);
const createLegendEntry = (color, text) => createElement("span", { className: "entry" }, createSwatch(color), createNameLabel(text));

const formatInteger = (value) => value.toLocaleString("en");
const formatNumber = (value) => value.toLocaleString("en", { maximumSignificantDigits: 3 });
const formatPercent = (fraction) => (fraction > 0 && fraction < 0.005 ? "<1%" : `${Math.round(100 * fraction)}%`);
const parseHexColor = (hex) => [1, 3, 5].map((index) => parseInt(hex.slice(index, index + 2), 16));
