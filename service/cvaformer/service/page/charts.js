// Each chart takes the rows of one series, as the routes for tables give them in JSON.

const INK = "#30343b";
const BLUE = "#1769c2";
const PALETTE = ["#d98c1f", "#2b9467", "#8a4fc4", "#d4506e", "#1aa3b5", "#8c6d31", "#7f8794"];
const TITLES = {
  pretrained: "Chronos-2", steps: "step heads", linear: "ridge", cvaformer: "CVAformer",
  sellm: "SE-LLM", last_value: "last value", seasonal_naive: "seasonal naive",
};
const HORIZONS_OF_HISTORY = 4;
const MOST_SOURCES = 6;

const column = (rows, name) => rows.map((row) => row[name]);
const colour = (place) => PALETTE[place % PALETTE.length];
export const written = (time) => String(time).replace("T", " ").replace(/(\d:\d\d):00($|[+-].*)/, "$1");

function line(label, data, color, more = {}) {
  const pointRadius = data.filter((value) => value != null).length < 3 ? 3 : 0;
  return { label, data, borderColor: color, backgroundColor: color, borderWidth: 1.6, pointRadius, ...more };
}

function draw(id, times, datasets, type = "line") {
  const canvas = document.getElementById(id);
  Chart.getChart(canvas)?.destroy();
  canvas.parentElement.hidden = !datasets.length;
  if (!datasets.length) return;
  const stacked = type === "bar";
  new Chart(canvas, {
    type,
    data: { labels: times.map(written), datasets },
    options: {
      animation: false,
      maintainAspectRatio: false,
      interaction: { mode: "index", intersect: false },
      scales: {
        x: { stacked, grid: { display: false }, ticks: { maxRotation: 0, autoSkipPadding: 24 } },
        y: { stacked },
      },
      plugins: {
        legend: { labels: { boxWidth: 12, filter: (item) => item.text !== "10%" } },
        tooltip: { filter: (item) => item.raw != null },
      },
    },
  });
}

export function clear(id) {
  draw(id, [], []);
}

export function drawForecast(history, rows) {
  const past = history.filter((row) => row.timestamp < rows[0].timestamp)
    .slice(-Math.max(36, HORIZONS_OF_HISTORY * rows.length));
  const ahead = (name) => [...past.map(() => null), ...column(rows, name)];
  const band = { borderWidth: 0 };
  draw("forecast", column([...past, ...rows], "timestamp"), [
    line("history", column(past, "actual"), INK),
    line("forecast", ahead("forecast"), BLUE, { borderWidth: 2.2 }),
    line("10%", ahead("q0.1"), `${BLUE}33`, band),
    line("80% interval", ahead("q0.9"), `${BLUE}33`, { ...band, fill: "-1" }),
  ]);
}

/** `weights` is by member. Those with none start hidden, and the legend shows them on a click. */
export function drawMembers(rows, weights) {
  const parts = Object.keys(rows[0]).map((name) => name.split(" ")).filter((words) => words[1]);
  draw("members", column(rows, "timestamp"), [
    line("forecast", column(rows, "forecast"), BLUE, { borderWidth: 3 }),
    ...parts.map(([kind, name], place) => {
      const values = column(rows, `${kind} ${name}`);
      if (kind === "branch") {
        return line(`${name} branch`, values, name === "temporal" ? INK : "#e0479e", { borderDash: [5, 3] });
      }
      const weight = weights[name] ?? 0;
      const label = `${TITLES[name] ?? name} ${Math.round(100 * weight)}%`;
      return line(label, values, colour(place), { hidden: !weight });
    }),
  ]);
}

/** Returns whether there is any source beside the base. */
export function drawExplanation(rows) {
  const bySource = new Map();
  for (const { source, contribution } of rows) {
    if (!bySource.has(source)) bySource.set(source, []);
    bySource.get(source).push(contribution);
  }
  bySource.delete("base");
  const size = ([, values]) => values.reduce((sum, value) => sum + Math.abs(value), 0);
  const ranked = [...bySource].sort((one, other) => size(other) - size(one));
  const rest = ranked.splice(MOST_SOURCES).map(([, values]) => values);
  if (rest.length) {
    ranked.push(["all others", rest[0].map((_, step) => rest.reduce((sum, each) => sum + each[step], 0))]);
  }
  const bars = ranked.map(([label, data], place) => ({ label, data, backgroundColor: colour(place) }));
  draw("explanation", [...new Set(column(rows, "timestamp"))], bars, "bar");
  return bars.length > 0;
}

export function drawAnomalies(history, rows) {
  const flagged = new Map(rows.map((row) => [row.timestamp, row]));
  const marks = (name) => history.map((row) => flagged.get(row.timestamp)?.[name] ?? null);
  const dots = { showLine: false, pointRadius: 4 };
  draw("anomalies", column(history, "timestamp"), [
    line("anomaly", marks("actual"), "#c4314b", dots),
    line("expected", marks("expected"), BLUE, dots),
    line("history", column(history, "actual"), INK, { borderWidth: 0.8 }),
  ]);
}
