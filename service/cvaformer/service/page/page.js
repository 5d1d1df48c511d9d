// Names and messages reach the page through textContent and the canvas alone, so they stay text.

import { clear, drawAnomalies, drawExplanation, drawForecast, drawMembers, written } from "./charts.js";

const UNTRAINED = "pretrained";
const UNTRAINED_HORIZON = 14;
const NOT_FOR_EXPLAIN = ["quantiles", "total_by", "total_over"];
const FOR_ANOMALIES = ["level", "since"];
const MOST_LISTED = 10;
const MOST_IDS = 2000;

const element = (id) => document.getElementById(id);
const state = { key: "", models: [], file: null, shown: null, work: new AbortController() };

function say(lines, kind = "") {
  element("messages").replaceChildren(
    ...lines.map((text) => Object.assign(document.createElement("li"), { textContent: text, className: kind })),
  );
}

function offer(select, names, titles = names) {
  const before = select.value;
  select.replaceChildren(...names.map((name, place) => new Option(titles[place], name)));
  if (names.includes(before)) select.value = before;
}

async function call(path, { query = {}, body, accept = "application/json", signal } = {}) {
  const headers = { Accept: accept, ...(state.key && { Authorization: `Bearer ${state.key}` }) };
  const method = body ? "POST" : "GET";
  const response = await fetch(`${path}?${new URLSearchParams(query)}`, { method, body, headers, signal });
  if (response.ok) return accept.endsWith("json") ? response.json() : response.blob();
  if (response.status === 401) element("key-form").hidden = false;
  const answer = await response.json().catch(() => null);
  throw new Error(answer?.error?.message ?? `The service answered ${response.status}.`, { cause: response.status });
}

/** Runs `task`, and shows what goes wrong. */
function showingErrors(task) {
  return (event) => {
    event?.preventDefault();
    task(event).catch((error) => error.name === "AbortError" || say([error.message], "error"));
  };
}

/** A signal for new work. The earlier work stops, on the server too. */
function restart() {
  state.work.abort();
  state.work = new AbortController();
  return state.work.signal;
}

/** The flags that a message advises, typed as on the command line. */
function typedFlags() {
  const flags = {};
  const left = element("flags").value.replace(
    /--([a-z-]+)[= ]\s*(?:'([^']*)'|"([^"]*)"|(\S+))/g,
    (_, name, ...values) => {
      flags[name.replaceAll("-", "_")] = values[0] ?? values[1] ?? values[2];
      return "";
    },
  );
  if (left.trim()) throw new Error(`Write flags as --name value. This is not one: ${left.trim()}`);
  return flags;
}

const without = (query, names) => Object.fromEntries(Object.entries(query).filter(([name]) => !names.includes(name)));
const chosenModel = () => state.models.find((each) => each.name === element("model").value);

async function loadModels() {
  const listing = await call("models");
  element("key-form").hidden = true;
  state.models = listing.models.filter((each) => each.version);
  if (!state.models.length) throw new Error("No model is being served. Run `cvaformer train` or `cvaformer models pull`.");
  const titles = state.models.map((each) => (each.trained ? `${each.name}:${each.version}` : "None (Chronos-2, no training)"));
  offer(element("model"), state.models.map((each) => each.name), titles);
  element("model").value = listing.default ?? state.models[0].name;
  await chooseModel();
}

async function chooseModel() {
  const model = chosenModel();
  element("horizon").value = model.trained ? model.horizon : UNTRAINED_HORIZON;
  element("about").textContent = model.trained
    ? `Reads ${model.lookback} rows of ${model.variables.slice(0, 12).join(", ")} at frequency ${model.frequency}.`
    : "Takes any table.";
  await forecast();
}

async function chooseFile(file) {
  if (!file) return;
  state.file = file;
  element("file-name").textContent = file.name;
  element("hint").textContent = "Drop another table here, or choose one.";
  await forecast();
}

async function forecast() {
  const signal = restart();
  const model = chosenModel();
  if (!model) return loadModels();
  element("results").hidden = true;
  say(["Forecasting…"], "busy");
  const horizon = element("horizon").value;
  const flags = typedFlags();
  const query = { model: model.name, ...(horizon && { horizon }), ...without(flags, FOR_ANOMALIES) };
  query.quantiles = [query.quantiles, "0.1,0.9"].filter(Boolean).join(",");
  const path = `models/${encodeURIComponent(model.name)}/example`;
  const body = state.file ?? (await call(path, { accept: "text/csv", signal }));
  const totals = "total_by" in query || "total_over" in query;
  const include = totals ? "history" : "history,members,branches";
  const answer = await call("forecast/table", { query: { ...query, include }, body, signal }).catch((error) => {
    const other = state.file && model.trained && state.models.some((each) => each.name === UNTRAINED);
    if (other && error.cause === 422) error.message += " To forecast any table, choose the model None.";
    throw error;
  });
  state.shown = { model, flags, query, body, answer, totals, answers: new Map() };
  say([...answer.failures, ...answer.warnings]);
  const distinct = (name) => [...new Set(answer.rows.map((row) => row[name]))];
  element("id-label").hidden = !("id" in answer.rows[0]);
  offer(element("id"), element("id-label").hidden ? [] : distinct("id").slice(0, MOST_IDS));
  offer(element("variable"), distinct("variable"));
  element("curl").textContent = curlCommand();
  element("results").hidden = false;
  return showSeries();
}

async function showSeries() {
  const signal = restart();
  const { model, flags, query, body, answer, totals, answers } = state.shown;
  const [id, variable] = [element("id").value, element("variable").value];
  const own = (rows) => rows.filter((row) => row.variable === variable && (row.id ?? "") === id);
  drawForecast("total_over" in query ? [] : own(answer.history), own(answer.rows));
  for (const name of ["members", "explanation", "anomalies"]) element(name).closest("section").hidden = totals;
  if (totals) return;
  element("members").closest("section").hidden = !model.trained;
  drawMembers(own(answer.rows), model.parts);

  const asked = { ...without(query, NOT_FOR_EXPLAIN), ...(id && { ids: csvCell(id) }) };
  if (model.trained) asked.targets = csvCell(variable);
  const panel = async (name, path, more, show) => {
    const note = element(`${name}-note`);
    clear(name);
    note.textContent = "Working…";
    try {
      // With no model, one answer holds every variable, and it may have taken a minute.
      const key = JSON.stringify([path, more]);
      if (!answers.has(key)) answers.set(key, await call(path, { query: more, body, signal }));
      const found = answers.get(key);
      note.textContent = [show(found), ...found.warnings.filter((text) => !answer.warnings.includes(text))].join(" ");
    } catch (error) {
      if (error.name !== "AbortError") note.textContent = error.message;
    }
  };
  // A model forecasts only the rows that are shown, since each stretch of them costs a forecast.
  const recent = own(answer.history).slice(-Math.max(200, 8 * model.horizon * model.trained));
  const since = flags.since ?? (model.trained ? recent[0]?.timestamp : null);
  const searched = { ...without(asked, ["horizon"]), ...(since && { since }), ...(flags.level && { level: flags.level }) };
  listAnomalies([]);
  await Promise.all([
    panel("explanation", "explain/table", asked, (found) => (drawExplanation(own(found.rows))
      ? "What each source adds to the forecast, against its usual values."
      : "This forecast comes from the variable's own history alone.")),
    panel("anomalies", "anomalies/table", { ...searched, include: "history" }, (found) => {
      const read = own(found.history).filter((row) => flags.since || !(row.timestamp < since));
      const history = read.slice(0, read.findLastIndex((row) => row.actual != null) + 1);
      const rows = own(found.rows);
      const earlier = rows.filter((row) => row.timestamp < history[0]?.timestamp).length;
      drawAnomalies(history, rows);
      listAnomalies(rows);
      if (flags.since) return `${rows.length || "None"} since ${since}.`;
      return `${rows.length - earlier || "None"} in the latest ${history.length} rows${earlier ? `, and ${earlier} before them` : ""}.`;
    }),
  ]);
}

function listAnomalies(rows) {
  const table = element("anomalies-list");
  const number = (value) => value?.toLocaleString("en", { maximumSignificantDigits: 5 });
  table.hidden = !rows.length;
  table.tBodies[0].replaceChildren();
  for (const row of rows.slice(-MOST_LISTED).reverse()) {
    const line = table.tBodies[0].insertRow();
    for (const text of [written(row.timestamp), number(row.actual), number(row.expected)]) line.insertCell().textContent = text;
  }
}

const csvCell = (text) => `"${text.replaceAll('"', '""')}"`;
const shellWord = (text) => `'${text.replaceAll("'", "'\\''")}'`;

function curlCommand() {
  const { model, query } = state.shown;
  const curl = state.key ? 'curl -H "Authorization: Bearer $CVAFORMER_API_KEY"' : "curl";
  const address = (path) => shellWord(new URL(path, location.href).href);
  const target = address(`forecast/table?${new URLSearchParams(query)}`);
  if (state.file) return `${curl} --data-binary ${shellWord(`@${state.file.name}`)} ${target}`;
  return `${curl} -s ${address(`models/${encodeURIComponent(model.name)}/example`)} | ${curl} --data-binary @- ${target}`;
}

async function download() {
  const { query, body } = state.shown;
  const file = await call("forecast/table", { query, body, accept: "text/csv" });
  const link = Object.assign(document.createElement("a"), { href: URL.createObjectURL(file), download: "forecast.csv" });
  link.click();
  URL.revokeObjectURL(link.href);
}

async function copy() {
  // The clipboard is open only to https and localhost. Elsewhere the text is left selected.
  if (!navigator.clipboard) {
    getSelection().selectAllChildren(element("curl"));
    return element("curl").scrollIntoView();
  }
  await navigator.clipboard.writeText(element("curl").textContent);
  element("copy").textContent = "Copied";
  return setTimeout(() => { element("copy").textContent = "Copy curl"; }, 1500);
}

element("key-form").onsubmit = showingErrors(async () => {
  state.key = element("key").value.trim();
  await loadModels();
});
element("form").onsubmit = showingErrors(forecast);
element("model").onchange = showingErrors(chooseModel);
element("file").onchange = showingErrors(async ({ target }) => {
  const [file] = target.files;
  target.value = ""; // so that the same file can be chosen again after it was mended
  await chooseFile(file);
});
element("id").onchange = element("variable").onchange = showingErrors(showSeries);
element("download").onclick = showingErrors(download);
element("copy").onclick = showingErrors(copy);
document.ondragover = (event) => event.preventDefault();
document.ondrop = showingErrors((event) => chooseFile(event.dataTransfer.files[0]));
showingErrors(loadModels)();
