"use strict";
// Coordinates are thousandths of the axes. A shape is a map of the unit circle or the unit bell.
const byId = (id) => document.getElementById(id);
const { frames: steps, points, radii, numbers, colours, largestShare } =
  JSON.parse(byId("frames").textContent);
const slider = byId("slider");
const INK = "#1f2933";
const along = (f) => Array.from({ length: 97 }, (_, i) => f(i / 96));
const circle = along((t) => [Math.cos(2 * Math.PI * t), Math.sin(2 * Math.PI * t)]);
const bell = along((t) => 8 * t - 4).map((z) => [z, Math.exp((-z * z) / 2)]);

function cleared(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas;
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  const at = ([x, y]) => [(x * width) / 1000, (y * height) / 1000];
  return {
    line(path, colour, thickness, dashes = []) {
      pen.beginPath();
      path.forEach((point) => pen.lineTo(...at(point)));
      pen.setLineDash(dashes);
      Object.assign(pen, { strokeStyle: colour, lineWidth: thickness }).stroke();
    },
    dot(point, radius, colour) {
      pen.beginPath();
      pen.arc(...at(point), radius, 0, 2 * Math.PI);
      Object.assign(pen, { fillStyle: colour }).fill();
    },
    badge(point, number, radius) {
      this.dot(point, radius + 1, colours[numbers.indexOf(number)]);
      this.dot(point, radius, "white");
      const font = `${1.3 * radius}px sans-serif`;
      Object.assign(pen, { fillStyle: INK, font, textAlign: "center", textBaseline: "middle" });
      pen.fillText(number, ...at(point));
    },
  };
}

function show() {
  const step = steps[slider.value];
  const picture = cleared(byId("picture"));
  const crowded = step.shapes.length > 10;
  points.forEach((point, i) => picture.dot(point, 1.3 * radii[i], colours[step.labels[i]] + "99"));
  step.shapes.forEach(([a, b, c, d, x, y], k) => {
    const path = (step.total ? bell : circle).map(([u, v]) => [a * u + c * v + x, b * u + d * v + y]);
    picture.line(path, colours[k], crowded ? 1 : 2);
  });
  if (step.total) picture.line(step.total, INK, 1.2, [5, 3]);
  step.shapes.forEach(([, , , height, x, y], k) => {
    picture.badge([x, step.total ? Math.max(y + height / 2, 500) : y], numbers[k], crowded ? 6 : 8);
  });
  cleared(byId("chart")).dot(step.cursor, 6, "#d55e00");
  byId("iteration").textContent = step.iteration;
  byId("log-likelihood").textContent = step.logLikelihood;
  step.sizes.forEach((figures, line) => {
    const cells = byId("sizes").tBodies[0].rows[line].querySelectorAll("td");
    figures.forEach((figure, place) => (cells[place].textContent = figure));
    cells[3].firstChild.style.width = `${(100 * figures[2]) / largestShare}%`;
  });
}

let timer = null;
function pause() {
  clearInterval(timer);
  timer = null;
  byId("play").textContent = "Play";
}
byId("play").addEventListener("click", () => {
  if (timer) return pause();
  if (slider.value === slider.max) slider.value = 0;
  byId("play").textContent = "Pause";
  timer = setInterval(() => {
    slider.stepUp();
    show();
    if (slider.value === slider.max) pause();
  }, 250);
});
slider.addEventListener("input", () => {
  pause();
  show();
});
// After Back, a browser may put the slider where it was and send no event.
addEventListener("pageshow", show);
// Paper has no slider, so it gets the last iteration.
let onScreen = slider.value;
addEventListener("beforeprint", () => {
  pause();
  onScreen = slider.value;
  slider.value = slider.max;
  show();
});
addEventListener("afterprint", () => {
  slider.value = onScreen;
  show();
});
new ResizeObserver(show).observe(byId("picture"));
show();
