// Draws each figure, from the JSON inside it or from its `data-source`.
"use strict";

const PLOT_CONFIG = { displayModeBar: false, doubleClick: false, responsive: true, showTips: false, typesetMathJax: false };
const LABEL_ROOM = 90;
const MOVES = { left: [-0.5, -0.5], right: [0.5, 0.5], in: [0.25, -0.25], out: [-0.5, 0.5] };

// This script runs before plotly.js, so that the server prepares the plots while that loads.
const plotlyLoaded = new Promise((resolve) => document.addEventListener("DOMContentLoaded", resolve));

function setUpFigure(figure, position) {
  const area = figure.querySelector(".plot");
  const choices = [...figure.querySelectorAll("select")];
  const refines = "zooms" in figure.dataset;
  const view = recall(`figure ${position}`) ?? { picks: choices.map(() => "0"), ranges: {} };
  let fileName;
  let latest = 0;

  async function load() {
    if (!figure.dataset.source) return JSON.parse(figure.querySelector("script").textContent);
    const query = new URLSearchParams(view.picks.map((pick) => ["pick", pick]));
    for (const end of (refines && view.ranges.xaxis) || []) query.append("window", end);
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
      fileName = plot.file;
      // On a touch screen a drag must scroll the page.
      if (matchMedia("(pointer: coarse)").matches) plot.layout.dragmode = false;
      for (const [axis, range] of Object.entries(view.ranges)) {
        if (refines && axis.startsWith("x")) continue;
        plot.layout[axis] = { ...plot.layout[axis], range: [...range], autorange: false };
      }
      // A plot of fixed shape needs less height on a narrow screen.
      const needed = LABEL_ROOM + area.clientWidth * (plot.layout.meta?.aspect ?? Infinity);
      area.style.height = `${Math.min(plot.layout.height, needed)}px`;
      delete plot.layout.height;
      const first = !area.on;
      await Plotly.react(area, plot.data, plot.layout, PLOT_CONFIG);
      if (first) {
        area.on("plotly_relayout", zoom);
        area.on("plotly_doubleclick", reset);
      }
    }
    figure.removeAttribute("aria-busy");
  }

  function zoom(change) {
    const axes = Object.keys(change).flatMap((key) => key.match(/^[xy]axis\d*(?=\.range)/) ?? []);
    for (const axis of axes) view.ranges[axis] = [...area.layout[axis].range];
    remember(`figure ${position}`, view);
    if (refines && axes.includes("xaxis")) draw();
  }

  function reset() {
    Object.assign(view, { picks: choices.map(({ value }) => value), ranges: {} });
    remember(`figure ${position}`, view);
    draw();
  }

  figure.addEventListener("change", reset);
  figure.addEventListener("stale", draw);
  addEventListener("beforeprint", () => area.style.setProperty("--drawn-width", area.querySelector("svg")?.getAttribute("width")));
  figure.querySelector(".tools").addEventListener("click", ({ target: { dataset } }) => {
    if ("reset" in dataset) reset();
    if (dataset.save) {
      const size = { width: area.clientWidth, height: area.clientHeight, scale: dataset.save === "png" ? 3 : 1 };
      Plotly.downloadImage(area, { format: dataset.save, filename: fileName, ...size });
    }
    if (dataset.move) {
      const ends = area.layout.xaxis.range;
      const moved = ends.map((end, side) => end + MOVES[dataset.move][side] * (ends[1] - ends[0]));
      Plotly.relayout(area, { "xaxis.range": moved });
    }
  });
  choices.forEach((choice, index) => (choice.value = view.picks[index]));
  draw();
}

document.querySelectorAll(".figure").forEach(setUpFigure);
