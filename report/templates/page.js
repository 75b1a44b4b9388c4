// The graph viewer. Names from the model reach the page only through textContent.
"use strict";
(() => {
  const byId = (id) => document.getElementById(id);
  const view = byId("view");
  if (!view) return;
  const [overview, about, which, search, shade] = ["overview", "about", "which", "search", "shade"].map(byId);
  const details = JSON.parse(byId("details").textContent);
  const ZOOM_STEP = 1.3, MIN_ZOOM = 0.1, MAX_ZOOM = 2, DRAG_PIXELS = 4;

  let graph, svg, layers, nodes, boxes;
  let zoom = 1, chosen = null, found = [], strip = null;

  function element(tag, text, properties = {}) {
    return Object.assign(document.createElement(tag), { textContent: text }, properties);
  }

  function show(number) {
    graph = which.value = number;
    for (const each of view.children) each.toggleAttribute("hidden", each.dataset.graph !== number);
    svg = view.querySelector(`[data-graph="${number}"]`);
    layers = details[number];
    nodes = [...svg.querySelectorAll(".node")];
    boxes = nodes.map((node) => {
      const { e: x, f: y } = node.transform.baseVal[0].matrix, { width, height } = node.firstChild;
      return { x, y, width: width.baseVal.value, height: height.baseVal.value };
    });
    chosen = null;
    setZoom(zoom);
    centre(boxes[0].x + boxes[0].width / 2, 0);
    restyle();
  }

  // What the view shows, in the graph's own units.
  function visible() {
    const frame = view.getBoundingClientRect(), picture = svg.getBoundingClientRect();
    const x = (frame.left - picture.left) / zoom, y = (frame.top - picture.top) / zoom;
    return { x, y, width: view.clientWidth / zoom, height: view.clientHeight / zoom };
  }

  function centre(x, y) {
    view.scrollTo(x * zoom - view.clientWidth / 2, y * zoom - view.clientHeight / 2);
  }

  function setZoom(wanted) {
    const { x, y, width, height } = visible();
    zoom = Math.min(MAX_ZOOM, Math.max(MIN_ZOOM, wanted));
    svg.setAttribute("width", svg.viewBox.baseVal.width * zoom);
    svg.setAttribute("height", svg.viewBox.baseVal.height * zoom);
    centre(x + width / 2, y + height / 2);
    drawOverview();
  }

  // Applies the search and the shading.
  function restyle() {
    const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
    const matches = (layer) => words.every((word) => `${layer.op} ${layer.name}`.toLowerCase().includes(word));
    found = words.length ? [...layers.keys()].filter((index) => matches(layers[index])) : [];
    const amounts = layers.map((layer) => layer[shade.value] ?? 0), most = Math.max(1, ...amounts);
    const isFound = new Set(found);
    nodes.forEach((node, index) => {
      node.classList.toggle("found", isFound.has(index));
      node.style.setProperty("--heat", Math.sqrt(amounts[index] / most));
    });
    svg.classList.toggle("searched", words.length > 0);
    svg.classList.toggle("shaded", shade.value !== "");
    byId("matches").value = words.length && !found.length ? "no match" : "";
    strip = null;
    drawOverview();
  }

  function drawOverview() {
    const width = (overview.width = overview.clientWidth * devicePixelRatio);
    const height = (overview.height = overview.clientHeight * devicePixelRatio);
    if (!width || !height) return;
    view.parentElement.classList.toggle("fits", view.scrollHeight <= view.clientHeight && view.scrollWidth <= view.clientWidth);
    const across = width / svg.viewBox.baseVal.width, down = height / svg.viewBox.baseVal.height;
    const place = (box) => [box.x * across, box.y * down, Math.max(3, box.width * across), Math.max(1, box.height * down)];
    if (strip?.height !== height) {
      strip = new OffscreenCanvas(width, height);
      const pen = strip.getContext("2d");
      nodes.forEach((node, index) => {
        const style = getComputedStyle(node);
        pen.fillStyle = style.getPropertyValue("--hue");
        const strength = shade.value ? 0.08 + 0.92 * style.getPropertyValue("--heat") : 0.6;
        pen.globalAlpha = search.value.trim() ? (node.classList.contains("found") ? 1 : 0.08) : strength;
        pen.fillRect(...place(boxes[index]));
      });
    }
    const pen = overview.getContext("2d");
    pen.drawImage(strip, 0, 0);
    pen.strokeStyle = getComputedStyle(view).color;
    pen.lineWidth = 1.5 * devicePixelRatio;
    const [x, y, w, h] = place(visible());
    pen.strokeRect(Math.max(1, x), y, Math.min(w, width - 2), Math.max(4, h));
  }

  const readersOf = (index) => [...layers.keys()].filter((other) => layers[other].reads.includes(index));

  function choose(index, { scrolls = true } = {}) {
    chosen = index;
    for (const each of view.querySelectorAll(".chosen, .lit")) each.classList.remove("chosen", "lit");
    for (const edge of svg.querySelectorAll(`[data-from="${index}"], [data-to="${index}"]`)) edge.classList.add("lit");
    nodes[index].classList.add("chosen");
    if (scrolls) centre(boxes[index].x + boxes[index].width / 2, boxes[index].y + boxes[index].height / 2);
    if (found.includes(index)) byId("matches").value = `${found.indexOf(index) + 1} of ${found.length}`;

    const layer = layers[index], list = element("dl", "");
    for (const [label, text] of layer.facts) list.append(element("dt", label), element("dd", text));
    for (const [label, others] of [["Reads", layer.reads], ["Read by", readersOf(index)]]) {
      if (!others.length) continue;
      const links = element("dd", "");
      for (const other of others) {
        links.append(element("a", `${other} ${layers[other].op}`, { href: `#op-${graph}-${other}`, title: layers[other].name }));
      }
      list.append(element("dt", label), links);
    }
    about.replaceChildren(element("h3", `${index} ${layer.op}`), element("code", layer.name), list);
  }

  // Goes to the node of an anchor, if it is drawn.
  function reveal(hash) {
    const [, number, index] = /^#op-(\d+)-(\d+)$/.exec(hash) ?? [];
    if (!details[number]?.[index]) return false;
    if (number !== graph) show(number);
    byId("graph").scrollIntoView({ block: "nearest" });
    choose(Number(index));
    return true;
  }

  document.addEventListener("click", (event) => {
    if (reveal(event.target.closest("a")?.getAttribute("href"))) event.preventDefault();
  });
  which.addEventListener("change", () => show(which.value));
  shade.addEventListener("change", restyle);
  search.addEventListener("input", () => {
    restyle();
    if (found.length) choose(found[0]);
  });
  search.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && found.length) {
      choose(found.at((found.indexOf(chosen) + (event.shiftKey ? -1 : 1)) % found.length));
    }
  });
  byId("smaller").addEventListener("click", () => setZoom(zoom / ZOOM_STEP));
  byId("larger").addEventListener("click", () => setZoom(zoom * ZOOM_STEP));

  view.addEventListener("scroll", drawOverview);
  view.addEventListener("wheel", (event) => {
    if (!event.ctrlKey) return;
    event.preventDefault();
    setZoom(zoom * Math.exp(-event.deltaY / 300));
  });
  view.addEventListener("keydown", (event) => {
    if (chosen === null) return;
    const next = { ArrowUp: layers[chosen].reads.at(-1), ArrowDown: readersOf(chosen)[0] }[event.key];
    if (next === undefined) return;
    event.preventDefault();
    choose(next);
  });
  let dragged = 0;
  view.addEventListener("pointerdown", () => (dragged = 0));
  view.addEventListener("pointermove", (event) => {
    if (event.buttons !== 1 || event.pointerType !== "mouse") return;
    dragged += Math.abs(event.movementX) + Math.abs(event.movementY);
    view.scrollBy(-event.movementX, -event.movementY);
  });
  view.addEventListener("click", (event) => {
    const index = nodes.indexOf(event.target.closest(".node"));
    if (index >= 0 && dragged < DRAG_PIXELS) choose(index, { scrolls: false });
  });

  function jump(event) {
    if (event.buttons !== 1) return;
    const { width, height } = svg.viewBox.baseVal;
    centre((event.offsetX / overview.clientWidth) * width, (event.offsetY / overview.clientHeight) * height);
  }
  overview.addEventListener("pointerdown", jump);
  overview.addEventListener("pointermove", jump);
  addEventListener("resize", drawOverview);
  addEventListener("hashchange", () => reveal(location.hash));
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", restyle);

  show(which.value);
  reveal(location.hash);
})();
