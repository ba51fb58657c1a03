// The map with its controls, the group list and the marker gene table.

const FADE_FRACTION = 0.8;

function startExplorer(content, spots) {
  const map = new SpotMap($("map"), spots);
  const layers = [...spots.labels, ...spots.values];
  // If there are groups, they are the first label layer.
  const groups = content.groups && spots.labels[0];
  let [layer, selectedGroup] = [layers[0], null];

  function showLayer(nextLayer) {
    layer = nextLayer;
    const colors = [spots.missing, ...layer.colors];
    map.coloring = { colors, getCode: layer.getCode };
    if (layer === groups && selectedGroup !== null) {
      const fadeColor = (hex) => `#${parseHexColor(hex).map((channel) => Math.round(channel + (255 - channel) * FADE_FRACTION).toString(16)).join("")}`;
      map.coloring.colors = colors.map((color, code) => (code === selectedGroup + 1 ? color : fadeColor(color)));
    }
    map.redraw();
    $("layer").value = layers.indexOf(layer);
    $("legend").replaceChildren(...createLegend());
    for (const button of $("markers").querySelectorAll("button")) {
      button.ariaPressed = spots.values[button.value] === layer;
    }
  }

  function createLegend() {
    if (layer === groups) return [createNote("Click a spot for its markers. Scroll to zoom, drag to move.", "span")];
    if (layer.names) return layer.names.map((text, index) => createLegendEntry(layer.colors[index], text));
    const colorBar = createElement("span", { className: "color-bar", style: { background: `linear-gradient(90deg, ${spots.colormap})` } });
    const [low, high] = layer.range.map(formatNumber);
    const poolingNote = spots.patch_count < spots.count ? `, mean of about ${Math.round(spots.count / spots.patch_count)} neighbouring spots` : "";
    const scale = createElement("span", { className: "entry" }, low, colorBar, (layer.clipped ? "≥ " : "") + high);
    return [createElement("strong", {}, layer.name), scale, createNote(layer.unit + poolingNote, "span")];
  }

  function selectGroup(group) {
    selectedGroup = group;
    const list = $("groups"), row = list.children[group];
    const top = row ? row.offsetTop - list.offsetTop : list.scrollTop;
    if (top < list.scrollTop || top > list.scrollTop + list.clientHeight - 20) list.scrollTop = top - list.clientHeight / 2;
    [...$("groups").children].forEach((button, index) => (button.ariaPressed = index === group));
    $("markers").replaceChildren(...(group === null ? [createNote("Select a group, here or on the map, to see its marker genes.")] : createMarkerTable(group)));
  }

  function createMarkerTable(group) {
    const { spot_count: spotCount, markers, confounded } = content.groups[group];
    const groupName = groups.names[group];
    const heading = [createElement("h2", {}, `Markers of ${/^\d+$/.test(groupName) ? `${groups.name} ` : ""}${groupName}`)];
    if (!markers.length) return [...heading, createNote(`${formatInteger(spotCount)} spots. No gene is significantly upregulated compared with the other spots.`)];
    const columns = {
      Gene: "Click a gene to see its expression",
      "log₂ FC": "The log2 fold change against all other spots",
      "In group": "The fraction of this group's spots that express the gene",
      Rest: "The fraction of the other spots that express the gene",
      "Adj. p": "Wilcoxon rank-sum test, adjusted by Benjamini–Hochberg",
    };
    const rows = markers.map(({ layer: value, log2_fold_change, fraction_in_group, fraction_in_reference, p_adjusted: p }) => {
      const gene = createElement("button", { className: "name", value }, spots.values[value].name);
      const formattedP = p === null ? "–" : p < 1e-300 ? "<1e-300" : p < 0.001 ? p.toExponential(0) : p.toFixed(3);
      const cells = [gene, log2_fold_change.toFixed(2), formatPercent(fraction_in_group), formatPercent(fraction_in_reference), formattedP];
      return createElement("tr", { onclick: () => showLayer(spots.values[value]) }, ...cells.map((cell) => createElement("td", {}, cell)));
    });
    const titles = Object.entries(columns).map(([text, title]) => createElement("th", { title, scope: "col" }, text));
    const warning = confounded ? " The groups consist of whole samples, so p-values are omitted." : "";
    return [
      ...heading,
      createNote(`${formatInteger(spotCount)} spots against the rest. Click a gene to map it.${warning}`),
      createElement("table", {}, createElement("thead", {}, createElement("tr", {}, ...titles)), createElement("tbody", {}, ...rows)),
    ];
  }

  function renderGroupList() {
    const total = content.groups.reduce((sum, group) => sum + group.spot_count, 0);
    const maxNameLength = Math.max(...groups.names.map((text) => text.length));
    $("groups-title").textContent = groups.name === "domain" ? "Domains" : groups.name;
    $("groups").style.setProperty("--min-column-width", `min(100%, ${Math.min(maxNameLength, 28) * 8.5 + 78}px)`);
    content.groups.forEach((group, index) => {
      const onclick = () => (selectGroup(selectedGroup === index && layer === groups ? null : index), showLayer(groups));
      const parts = [createSwatch(groups.colors[index]), createNameLabel(groups.names[index]), createNote(formatPercent(group.spot_count / total), "span")];
      $("groups").append(createElement("button", { onclick, hidden: group.spot_count === 0 }, ...parts));
    });
    selectGroup(null);
    map.onPick = (hit) => {
      const code = hit ? groups.getCode(hit.spot) : MISSING;
      selectGroup(code === MISSING ? null : code - 1);
      showLayer(layer);
    };
  }

  map.onHover = (hit, x, y) => {
    const tooltip = Object.assign($("tooltip"), { hidden: !hit });
    if (!hit) return;
    const lines = [...new Set([groups ?? layer, layer])].map((shownLayer) => `${shownLayer.name}: ${shownLayer.formatValue(hit.spot)}`);
    if (spots.panels.length > 1) lines.push(`sample: ${hit.panel.name}`);
    tooltip.replaceChildren(...lines.map((line) => createElement("div", { className: "name" }, line)));
    const getTooltipOffset = (position, size, containerSize) => `${Math.max(0, position + 14 + size < containerSize ? position + 14 : position - 10 - size)}px`;
    tooltip.style.left = getTooltipOffset(x, tooltip.offsetWidth, $("stage").clientWidth);
    tooltip.style.top = getTooltipOffset(y, tooltip.offsetHeight, $("stage").clientHeight);
  };

  for (const label of new Set(layers.map((candidate) => candidate.kind))) {
    const options = layers.flatMap((candidate, value) => (candidate.kind === label ? [createElement("option", { value }, candidate.name)] : []));
    options.sort((a, b) => (label === "Marker genes" ? a.text.localeCompare(b.text) : 0));
    $("layer").append(createElement("optgroup", { label }, ...options));
  }
  $("layer").onchange = ({ target }) => showLayer(layers[target.value]);
  $("opacity-control").hidden = !spots.panels.some((panel) => panel.image);
  $("opacity").oninput = ({ target }) => ((map.opacity = target.valueAsNumber), map.redraw());
  $("zoom-in").onclick = () => map.zoom(1.6);
  $("zoom-out").onclick = () => map.zoom(1 / 1.6);
  $("fit").onclick = () => map.fit();
  if (groups) renderGroupList();
  else $("side").hidden = true;
  showLayer(layer);
}
