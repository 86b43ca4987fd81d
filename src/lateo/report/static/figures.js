// Draws each figure, from the JSON inside it or from its `data-source`.
"use strict";

const PLOT_CONFIG = { displayModeBar: false, responsive: true, showTips: false, typesetMathJax: false };
const LABEL_ROOM = 90;
const MOVES = { left: [-0.5, -0.5], right: [0.5, 0.5], in: [0.25, -0.25], out: [-0.5, 0.5] };

// This script runs before plotly.js, so that the server prepares the plots while that loads.
const plotlyLoaded = new Promise((resolve) => document.addEventListener("DOMContentLoaded", resolve));

function setUpFigure(figure) {
  const area = figure.querySelector(".plot");
  const choices = [...figure.querySelectorAll("select")];
  let zoomed = null;
  let latest = 0;

  async function load() {
    if (!figure.dataset.source) return JSON.parse(figure.querySelector("script").textContent);
    const query = new URLSearchParams(choices.map((choice) => ["pick", choice.value]));
    for (const end of zoomed ?? []) query.append("window", end);
    const response = await fetch(`${figure.dataset.source}?${query}`);
    if (!response.ok || response.redirected) throw new Error("Reload the page to try again.");
    return response.json();
  }

  async function draw() {
    const turn = ++latest;
    figure.setAttribute("aria-busy", "true");
    const plot = await load().catch((error) => ({ data: [], note: `Not drawn. ${error.message}` }));
    await plotlyLoaded;
    // A task of its own, so that each figure shows as soon as it is drawn.
    await new Promise((resolve) => setTimeout(resolve));
    if (turn !== latest) return;
    figure.classList.toggle("empty", !plot.data.length);
    figure.querySelector(".note").textContent = plot.note;
    if (plot.data.length) {
      // On a touch screen a drag must scroll the page.
      if (matchMedia("(pointer: coarse)").matches) plot.layout.dragmode = false;
      // A plot of fixed shape needs less height on a narrow screen.
      const needed = LABEL_ROOM + area.clientWidth * (plot.layout.meta?.aspect ?? Infinity);
      area.style.height = `${Math.min(plot.layout.height, needed)}px`;
      delete plot.layout.height;
      const first = !area.on;
      await Plotly.react(area, plot.data, plot.layout, PLOT_CONFIG);
      if (first && "zooms" in figure.dataset) area.on("plotly_relayout", refine);
    }
    figure.removeAttribute("aria-busy");
  }

  function refine(change) {
    if (!Object.keys(change).some((key) => key.startsWith("xaxis."))) return;
    zoomed = change["xaxis.autorange"] ? null : [...area.layout.xaxis.range];
    draw();
  }

  function reset() {
    zoomed = null;
    draw();
  }

  figure.addEventListener("change", reset);
  figure.addEventListener("stale", draw);
  figure.querySelector(".tools").addEventListener("click", ({ target: { dataset } }) => {
    if ("reset" in dataset) reset();
    if (dataset.save) {
      const size = { width: area.clientWidth, height: area.clientHeight, scale: dataset.save === "png" ? 3 : 1 };
      Plotly.downloadImage(area, { format: dataset.save, filename: figure.dataset.name, ...size });
    }
    if (dataset.move) {
      const ends = area.layout.xaxis.range;
      const moved = ends.map((end, side) => end + MOVES[dataset.move][side] * (ends[1] - ends[0]));
      Plotly.relayout(area, { "xaxis.range": moved });
    }
  });
  draw();
}

document.querySelectorAll(".figure").forEach(setUpFigure);
