const readJson = (id) => JSON.parse(document.getElementById(id).textContent);
const OPTIONS = { mode: "vega-lite", renderer: "svg", actions: false };

function atWidth(spec, width, pixels) {
  const legend = { columns: Math.max(2, Math.floor(pixels / 85)), ...spec.config.legend };
  return { ...spec, width, config: { ...spec.config, legend } };
}

// Drawn afresh, with its title, at a size that suits a slide.
async function save(spec, view, title, caption, format) {
  const heading = { text: title, subtitle: caption.match(/\S.{0,120}(?=\s|$)/g) ?? [] };
  const titled = { ...atWidth(spec, 800, 800), title: heading, height: spec.height + 100 };
  const copy = await vegaEmbed(document.createElement("div"), titled, OPTIONS);
  if (spec.params) await copy.view.signal("shown", view.signal("shown")).runAsync();
  const link = document.createElement("a");
  link.href = await copy.view.toImageURL(format, format === "png" ? 2 : 1);
  link.download = `${title.replace(/[^\p{L}\p{N}]+/gu, "-").slice(0, 80)}.${format}`;
  link.click();
  copy.finalize();
}

// A finger cannot hover, and misses small points: a tap shows the nearest one's values.
function showNearest(figure, event) {
  const distance = (mark) => {
    const box = mark.getBoundingClientRect();
    const across = Math.max(box.left - event.clientX, event.clientX - box.right, 0);
    return Math.hypot(across, Math.max(box.top - event.clientY, event.clientY - box.bottom, 0));
  };
  const marks = [...figure.querySelectorAll(".role-mark > *")].filter((m) => m.__data__?.tooltip);
  const nearest = marks.sort((a, b) => distance(a) - distance(b))[0];
  const values = nearest && distance(nearest) < 40 ? nearest.__data__.tooltip : {};
  const parts = Object.entries(values).map(([name, value]) => `${name}: ${value}`);
  figure.querySelector("output").textContent = parts.join(" · ");
}

function addPlayButton(figure, view, last) {
  const button = Object.assign(document.createElement("button"), { type: "button", textContent: "Play" });
  let timer = null;
  const stop = () => {
    clearInterval(timer);
    [timer, button.textContent] = [null, "Play"];
  };
  const advance = () => {
    view.signal("shown", view.signal("shown") + 1).run();
    if (view.signal("shown") >= last) stop();
  };
  button.onclick = () => {
    if (timer) return stop();
    if (view.signal("shown") >= last) view.signal("shown", 0).run();
    [timer, button.textContent] = [setInterval(advance, 200), "Pause"];
  };
  figure.querySelector(".vega-bind").prepend(button);
}

async function drawCharts() {
  const figures = document.querySelectorAll("figure");
  for (const [index, spec] of readJson("specs").entries()) {
    const figure = figures[index];
    const [container, title] = [figure.querySelector(".chart"), figure.querySelector("h3")];
    const caption = figure.querySelector("figcaption span");
    const sized = atWidth(spec, "container", container.clientWidth);
    const { view } = await vegaEmbed(container, sized, OPTIONS);
    container.addEventListener("click", (event) => showNearest(figure, event));
    for (const button of figure.querySelectorAll(".actions button")) {
      button.onclick = () => save(spec, view, title.textContent, caption.textContent, button.value);
    }
    if (spec.params) addPlayButton(figure, view, spec.params[0].bind.max);
  }
}

// Each chart takes its room first, so that a link to a later section lands on it.
readJson("specs").forEach((spec, index) => {
  document.querySelectorAll(".chart")[index].style.setProperty("--height", `${spec.height}px`);
});
const folds = () => document.querySelectorAll("details");
addEventListener("beforeprint", () => folds().forEach((f) => ([f.wasOpen, f.open] = [f.open, true])));
addEventListener("afterprint", () => folds().forEach((fold) => (fold.open = fold.wasOpen)));
