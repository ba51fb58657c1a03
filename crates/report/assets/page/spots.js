// Decodes the spots. src/page/spots.rs specifies the byte layout.

const MISSING = 0;

async function decodeSpots(packed) {
  const text = atob(packed.bytes);
  const deflated = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) deflated[index] = text.charCodeAt(index);
  const stream = new Blob([deflated]).stream().pipeThrough(new DecompressionStream("deflate"));
  const bytes = new Uint8Array(await new Response(stream).arrayBuffer());

  let offset = 0;
  const readBytes = (count) => bytes.subarray(offset, (offset += count));
  const readUint16s = (count) => {
    const [low, high, values] = [readBytes(count), readBytes(count), new Uint16Array(count)];
    for (let index = 0; index < count; index++) values[index] = low[index] | (high[index] << 8);
    return values;
  };
  const [x, y, lengths] = [packed.count, packed.count, packed.patch_count].map(readUint16s);
  const patchIndices = new Uint32Array(packed.count);
  lengths.reduce((start, length, patch) => (patchIndices.fill(patch, start, start + length), start + length), 0);

  // A layer's `getCode(spot)` is 0 for a missing value, and otherwise a 1-based index.
  for (const layer of packed.labels) {
    const codes = readUint16s(packed.count);
    layer.getCode = (spot) => codes[spot];
    layer.formatValue = (spot) => layer.names[codes[spot] - 1] ?? "missing";
  }
  const colormap = interpolateColormap(packed.colormap);
  for (const layer of packed.values) {
    const [codes, [low, high]] = [readBytes(packed.patch_count), layer.range];
    layer.colors = colormap;
    layer.getCode = (spot) => codes[patchIndices[spot]];
    layer.formatValue = (spot) => {
      const code = layer.getCode(spot);
      if (code === MISSING) return "missing";
      return (code === 255 && layer.clipped ? "≥ " : "") + formatNumber(low + ((high - low) * (code - 1)) / 254);
    };
  }
  packed.panels.reduce((start, panel) => (panel.end = (panel.start = start) + panel.count), 0);
  return { ...packed, x, y };
}

function interpolateColormap(stops) {
  return Array.from({ length: 255 }, (_, step) => {
    const position = (step / 254) * (stops.length - 1);
    const lowerIndex = Math.min(Math.floor(position), stops.length - 2);
    const [from, to] = [stops[lowerIndex], stops[lowerIndex + 1]].map(parseHexColor);
    const channels = from.map((value, index) => Math.round(value + (to[index] - value) * (position - lowerIndex)));
    return `#${channels.map((value) => value.toString(16).padStart(2, "0")).join("")}`;
  });
}
