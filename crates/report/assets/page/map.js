// The zoomable map. Panels form a grid in world coordinates, in which a panel's longer side is PANEL_EXTENT.

const PANEL_EXTENT = 65535;
// Above this many visible spots, discs are slow to draw and indistinguishable from squares.
const MAX_DISC_COUNT = 25000;
// The maximum number of spots that are drawn while the view is panned or zoomed.
const MAX_SPOTS_WHILE_MOVING = 150000;

class SpotMap {
  opacity = 1;
  // `getCode(spot)` returns an index into `colors`.
  coloring = { colors: ["#d0d0d0"], getCode: () => 0 };
  onHover = () => {};
  onPick = () => {};
  #view = { scale: 1, x: 0, y: 0 };
  #fitScale = 1;
  #isRedrawPending = false;
  #idleTimer = null;
  #offscreenCanvas = document.createElement("canvas");

  constructor(canvas, spots) {
    Object.assign(this, { canvas, spots });
    for (const panel of spots.panels.filter((panel) => panel.image)) {
      panel.imageElement = createElement("img", { src: panel.image.uri, onload: () => this.redraw() });
    }
    this.#addEventListeners();
    new ResizeObserver(() => this.fit()).observe(canvas);
  }

  // Lays out the panels with the column count that maximises their scale.
  fit() {
    const { canvas, spots: { panels } } = this;
    const [width, height] = [canvas.clientWidth, canvas.clientHeight];
    [canvas.width, canvas.height] = [width, height].map((side) => Math.max(1, Math.round(side * devicePixelRatio)));
    const cell = [0, 1].map((axis) => Math.max(...panels.map((panel) => panel.size[axis])));
    const [gap, caption] = [12, panels.length > 1 ? 20 : 0];
    const getRowCount = (columns) => Math.ceil(panels.length / columns);
    const getScale = (columns) =>
      Math.min(((width - gap) / columns - gap) / cell[0], ((height - gap) / getRowCount(columns) - gap - caption) / cell[1]);
    const columns = panels.reduce((best, _, index) => (getScale(index + 1) > getScale(best) ? index + 1 : best), 1);
    const fitScale = (this.#fitScale = Math.max(getScale(columns), 4 / PANEL_EXTENT));
    const pitch = [cell[0] + gap / fitScale, cell[1] + (gap + caption) / fitScale];
    panels.forEach((panel, index) => {
      panel.left = (index % columns) * pitch[0] + (cell[0] - panel.size[0]) / 2;
      panel.top = Math.floor(index / columns) * pitch[1];
    });
    const [x, y] = [width + gap - columns * pitch[0] * fitScale, height + gap - getRowCount(columns) * pitch[1] * fitScale];
    this.#view = { scale: fitScale, x: x / 2, y: y / 2 + caption };
    this.#draw();
  }

  zoom(factor, x = this.canvas.clientWidth / 2, y = this.canvas.clientHeight / 2) {
    const view = this.#view;
    const maxScale = Math.max(80 / Math.min(...this.spots.panels.map((panel) => panel.diameter)), 4 * this.#fitScale);
    const scale = Math.min(view.scale * factor, maxScale);
    if (scale <= this.#fitScale) return this.fit();
    const ratio = scale / view.scale;
    this.#view = { scale, x: x + (view.x - x) * ratio, y: y + (view.y - y) * ratio };
    this.#handleViewChange();
  }

  #handleViewChange() {
    clearTimeout(this.#idleTimer);
    this.#idleTimer = setTimeout(() => ((this.#idleTimer = null), this.redraw()), 150);
    this.redraw();
  }

  redraw() {
    if (this.#isRedrawPending) return;
    this.#isRedrawPending = true;
    requestAnimationFrame(() => ((this.#isRedrawPending = false), this.#draw()));
  }

  #addEventListeners() {
    const { canvas } = this;
    let drag = null;
    canvas.onpointerdown = (event) => {
      drag = { x: event.offsetX, y: event.offsetY, view: this.#view, moved: false };
      canvas.setPointerCapture(event.pointerId);
    };
    canvas.onpointermove = ({ offsetX: x, offsetY: y }) => {
      if (drag && (drag.moved ||= Math.hypot(x - drag.x, y - drag.y) > 4)) {
        this.#view = { ...drag.view, x: drag.view.x + x - drag.x, y: drag.view.y + y - drag.y };
        this.#handleViewChange();
      }
      this.onHover(drag?.moved ? null : this.#findNearestSpot(x, y), x, y);
    };
    canvas.onpointerup = ({ offsetX: x, offsetY: y }) => {
      if (drag && !drag.moved) this.onPick(this.#findNearestSpot(x, y));
      drag = null;
    };
    canvas.onpointercancel = () => (drag = null);
    canvas.onpointerleave = () => this.onHover(null);
    canvas.onwheel = (event) => {
      // When the whole map is visible, scrolling down scrolls the page.
      if (event.deltaY > 0 && this.#view.scale <= this.#fitScale) return;
      event.preventDefault();
      this.onHover(null);
      this.zoom(Math.exp(-event.deltaY * (event.deltaMode ? 0.05 : 0.002)), event.offsetX, event.offsetY);
    };
  }

  // The spot nearest to a canvas position, or null if none is within the hit radius.
  #findNearestSpot(canvasX, canvasY) {
    const { spots: { x, y, panels } } = this;
    const view = this.#view;
    let [hit, minDistance] = [null, Infinity];
    for (const panel of panels) {
      const [panelX, panelY] = [(canvasX - view.x) / view.scale - panel.left, (canvasY - view.y) / view.scale - panel.top];
      const maxSquaredDistance = Math.max(panel.diameter, 5 / view.scale) ** 2;
      for (let spot = panel.start; spot < panel.end; spot++) {
        const distance = (x[spot] - panelX) ** 2 + (y[spot] - panelY) ** 2;
        if (distance < minDistance && distance < maxSquaredDistance) [hit, minDistance] = [{ spot, panel }, distance];
      }
    }
    return hit;
  }

  #draw() {
    const { canvas, spots } = this;
    const [width, height, ratio] = [canvas.width, canvas.height, devicePixelRatio];
    const scale = this.#view.scale * ratio;
    const context = canvas.getContext("2d");
    context.clearRect(0, 0, width, height);
    const screenPanels = spots.panels.map((panel) => ({
      ...panel,
      left: this.#view.x * ratio + panel.left * scale,
      top: this.#view.y * ratio + panel.top * scale,
      radius: (panel.diameter * scale * (panel.image ? 0.85 : 1)) / 2,
    }));
    const forEachVisible = (visit, step = 1) => {
      const { x, y } = spots, radiusScale = Math.sqrt(step);
      for (const { start, end, left, top, radius } of screenPanels) {
        for (let spot = start; spot < end; spot += step) {
          const screenX = left + x[spot] * scale, screenY = top + y[spot] * scale;
          if (screenX > -radius && screenY > -radius && screenX < width + radius && screenY < height + radius) {
            visit(spot, screenX, screenY, radius * radiusScale);
          }
        }
      }
    };

    Object.assign(context, { font: `${13 * ratio}px system-ui, sans-serif`, textAlign: "center", fillStyle: "#1d232b" });
    for (const { name, image, imageElement, left, top, size } of screenPanels) {
      if (imageElement?.complete) {
        const [x, y, imageWidth, imageHeight] = image.bounds.map((value) => value * scale);
        context.drawImage(imageElement, left + x, top + y, imageWidth, imageHeight);
      }
      if (screenPanels.length > 1) context.fillText(name, left + (size[0] * scale) / 2, top - 5 * ratio, size[0] * scale);
    }
    let visibleCount = 0;
    forEachVisible(() => (visibleCount += 16), 16);
    context.globalAlpha = this.opacity;
    const step = this.#idleTimer ? Math.ceil(visibleCount / MAX_SPOTS_WHILE_MOVING) : 1;
    if (visibleCount > MAX_DISC_COUNT) this.#drawSquares(context, (visit) => forEachVisible(visit, step));
    else this.#drawDiscs(context, forEachVisible);
    context.globalAlpha = 1;
  }

  #drawDiscs(context, forEachVisible) {
    const { colors, getCode } = this.coloring;
    forEachVisible((spot, x, y, radius) => {
      context.fillStyle = colors[getCode(spot)];
      context.beginPath();
      context.arc(x, y, Math.max(radius, 0.9), 0, 2 * Math.PI);
      context.fill();
    });
  }

  #drawSquares(context, forEachVisible) {
    const { width, height } = this.canvas;
    const { colors, getCode } = this.coloring;
    const image = new ImageData(width, height);
    const pixels = new Uint32Array(image.data.buffer);
    const packed = new Uint32Array(new Uint8Array(colors.flatMap((hex) => [...parseHexColor(hex), 255])).buffer);
    forEachVisible((spot, x, y, radius) => {
      const halfSide = Math.max(1.2 * radius, 1), value = packed[getCode(spot)];
      const left = Math.max(0, Math.round(x - halfSide)), right = Math.min(width, Math.round(x + halfSide));
      const bottom = Math.min(height, Math.round(y + halfSide));
      for (let row = Math.max(0, Math.round(y - halfSide)); row < bottom; row++) {
        for (let column = left; column < right; column++) pixels[row * width + column] = value;
      }
    });
    Object.assign(this.#offscreenCanvas, { width, height }).getContext("2d").putImageData(image, 0, 0);
    context.drawImage(this.#offscreenCanvas, 0, 0);
  }
}
