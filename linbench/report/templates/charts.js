// Each chart is drawn at its container's width, and again when that changes: on a resize, or when
// a folded section opens.
const specs = JSON.parse(document.getElementById("specs").textContent);

document.querySelectorAll(".chart").forEach((container, index) => {
  const spec = specs[index];
  let drawnAt = 0;
  let drawing = Promise.resolve();
  const draw = () => {
    const width = container.clientWidth || 600;
    if (width === drawnAt) return;
    drawnAt = width;
    const legend = { columns: Math.max(2, Math.floor(width / 85)), ...spec.config.legend };
    const sized = { ...spec, width, config: { ...spec.config, legend } };
    drawing = drawing.then(async (earlier) => {
      earlier?.finalize();
      return vegaEmbed(container, sized, { mode: "vega-lite", renderer: "svg", actions: false });
    });
  };
  draw();
  new ResizeObserver(draw).observe(container);
});
