// The sections of the page, and what the reader has chosen in them.

const WORK = "drywarp__time_attributed.sum";
const THREADS = "drywarp__threads_executed.sum";
const compared = new Set();

const show = (id, ...children) => document.getElementById(id).replaceChildren(...fill(html("div"), {}, children).childNodes);
const table = (heads, rows, style = "") => html("table", { class: style }, html("thead", {}, html("tr", {}, heads)), html("tbody", {}, rows));
const cell = (content, style = "") => html("td", { class: style }, content);
const head = (content, style = "") => html("th", { class: style }, content);
const mark = (name) => (data.legend[name].basis === "estimated" ? "~" : "");
const valueOf = (name, metrics) => metrics[name] === undefined ? "–" : `${mark(name)}${number(metrics[name], 2)} ${data.legend[name].unit}`;
const shortened = (name) => (name.length > 100 ? `${name.slice(0, 100)}…` : name);
const titleOf = (launch) => `${shortened(launch.kernel)}<<<${extent(launch.grid)}, ${extent(launch.block)}>>>`;
const placeOf = ({ file, line }) => (file ? `${(data.sources[file]?.name ?? file).split("/").at(-1)}:${line}` : "no line information");
const callsOf = (calls) => (calls.length ? `inlined at ${calls.map(placeOf).join(" ← ")}` : "not inlined");
const costliest = (items, cost) => items.reduce((best, item) => ((cost(item) ?? 0) > (cost(best) ?? 0) ? item : best), items[0]);

// A row that the mouse or the keyboard can choose, in the place of whichever was chosen in `scope`.
function choosableRow(scope, isChosen, choose, ...cells) {
  const act = () => {
    document.querySelector(`${scope} [aria-current="true"]`)?.setAttribute("aria-current", false);
    row.setAttribute("aria-current", true);
    choose();
  };
  const keydown = (event) => event.key === "Enter" && act();
  const row = html("tr", { tabindex: 0, "aria-current": isChosen, click: act, keydown }, cells);
  return row;
}

function revealChosen(scope) {
  const frame = document.querySelector(scope);
  frame.scrollTop = frame.querySelector('[aria-current="true"]').offsetTop - frame.clientHeight / 2;
}

const adviceList = (advice = []) => advice.map(({ finding, help }) =>
  html("div", { class: "advice" }, html("p", {}, finding), html("p", { class: "faint" }, `Try this: ${help}.`)));

const metricTable = (metrics) => html("table", { class: "metrics" },
  Object.keys(metrics).map((name) => html("tr", {}, cell(name, "text"), cell(valueOf(name, metrics)))));

function showLaunches(chosen) {
  const columns = [
    ["load efficiency", "smsp__sass_average_data_bytes_per_sector_mem_global_op_ld.pct", percent],
    ["store efficiency", "smsp__sass_average_data_bytes_per_sector_mem_global_op_st.pct", percent],
    ["worst bank conflict", "drywarp__bank_conflict_ways.max", number],
    ["active lanes", "smsp__thread_inst_executed_pred_on_per_inst_executed.ratio", number],
    ["occupancy", "sm__warps_active.avg.pct_of_peak_sustained_active", percent],
    ["at most", "sm__maximum_warps_per_active_cycle_pct", percent],
  ];
  const longest = largest(data.launches.map((launch) => launch.metrics[TIME]));
  const toggle = (launch) => (event) => {
    event.stopPropagation();
    if (!compared.delete(launch)) compared.add(launch);
    showComparison();
  };
  const row = (launch) => choosableRow("#launches", launch === chosen, () => showLaunch(launch),
    cell(html("input", { type: "checkbox", "aria-label": `Compare ${launch.kernel}`, click: toggle(launch) })),
    html("td", { class: "name", title: launch.kernel }, launch.kernel),
    [extent(launch.grid), extent(launch.block), number(launch.runs), duration(launch.metrics[TIME])].map((text) => cell(text)),
    cell(html("div", { style: `width: ${(100 * launch.metrics[TIME]) / longest}%` }), "bar"),
    cell(launch.failed ? "(failed)" : launch.bottleneck, "text"),
    columns.map(([, name, format]) => cell(format(launch.metrics[name]))));
  const heads = [head(""), head("kernel", "text"), ["grid", "block", "runs", "~time", ""].map((text) => head(text)),
                 head("~bound by", "text"), columns.map(([title, name]) => head(mark(name) + title))];
  show("launches", html("h2", {}, "Launches"),
    html("p", { class: "faint" }, "Choose a row to see its lines. Tick several to set them side by side."),
    html("div", { class: "scroll" }, table(heads, data.launches.map(row))),
    data.unlisted.map((more) => html("p", { class: "faint" },
      `${more.kernel}: ${number(more.count)} more, of ~${duration(more.nanoseconds)} in all, are not listed.`)));
}

function showComparison() {
  const launches = data.launches.filter((launch) => compared.has(launch));
  if (!launches.length) return show("comparison");
  const row = (name) => {
    const values = launches.map((launch) => valueOf(name, launch.metrics));
    return html("tr", { class: new Set(values).size > 1 ? "differs" : "faint" }, cell(name, "text"), values.map((value) => cell(value)));
  };
  const names = Object.keys(data.legend).filter((name) => launches.some((launch) => launch.metrics[name]));
  show("comparison", html("h2", {}, "Side by side"), html("div", { class: "scroll" },
    table([head("metric", "text"), launches.map((launch) => head(titleOf(launch), "name"))], names.map(row))));
}

function showLine(line) {
  const unitOf = (kind) => (kind.startsWith("shared") ? "wavefronts" : kind.startsWith("constant") ? "addresses" : "sectors");
  const request = (each) => html("figure", { class: "request" },
    html("h3", {}, `One ${each.kind}: ${each.units} ${unitOf(each.kind)}, of which ${each.least} would do`), requestPicture(each),
    html("figcaption", {}, `The most wasteful request, ${callsOf(each.inlined_at)}. Numbers are lanes, and * is several.`));
  const site = ({ inlined_at, metrics }) => html("tr", {}, cell(callsOf(inlined_at), "text"), cell(number(metrics[THREADS] ?? 0)), cell(duration(metrics[WORK] ?? 0)));
  const instruction = ([text, runs]) => html("tr", { class: runs ? "" : "faint" }, cell(number(runs)), cell(text, "code"));
  show("line", html("h3", {}, placeOf(line)), line.within && html("p", { class: "faint" }, `With what it calls; most in ${placeOf(line.within)}.`),
    adviceList(line.advice),
    line.ptx.length > 0 && html("div", { id: "ptx", class: "scroll" }, table([head("warps"), head("PTX", "text")], line.ptx.map(instruction))),
    line.ptx_count > line.ptx.length && html("p", { class: "faint" }, `${number(line.ptx_count - line.ptx.length)} more; --ptx lists them all.`),
    (line.requests ?? []).slice(0, 8).map(request),
    line.call_sites && table([head("call site", "text"), head("threads"), head("~work")], line.call_sites.map(site), "metrics"),
    html("h3", {}, "Metrics of the line"), metricTable(line.metrics));
}

function sourceTable(launch, chosen) {
  const hottest = largest(launch.lines.map((line) => line.metrics[WORK] ?? 0));
  const rowsOf = ([file, lines]) => {
    const { name, lines: texts } = data.sources[file];
    const byNumber = new Map(lines.map((line) => [line.line, line]));
    const near = lines.flatMap(({ line }) => range(7).map((step) => line + step - 3)).filter((at) => byNumber.has(at) || at in texts);
    const numbers = [...new Set(near)].sort((a, b) => a - b);
    return [html("tr", {}, html("td", { colspan: 4, class: "text faint" }, name)), numbers.map((at, index) => {
      const gap = index > 0 && numbers[index - 1] !== at - 1 && html("tr", {}, cell(""), cell(""), cell("⋮", "faint"));
      const line = byNumber.get(at);
      const text = [cell(`${at}`, "faint"), cell(texts[at] ?? "(the source is not at hand)", "code")];
      if (!line) return [gap, html("tr", { class: "faint" }, cell(""), cell(""), text)];
      const work = line.metrics[WORK] ?? 0;
      return [gap, choosableRow(".source", line === chosen, () => showLine(line),
        html("td", { class: "heat", style: `background: rgb(var(--heat) / ${(0.75 * work) / (hottest || 1)})` },
          percent((100 * work) / (launch.metrics[WORK] || 1))),
        cell(number(line.metrics[THREADS] ?? 0)), text)];
    })];
  };
  return table([head("~work"), head("threads"), head("line"), head("")], [...grouped(launch.lines, (line) => line.file)].map(rowsOf));
}

function showLaunch(launch) {
  const figure = (id, title, chart, caption) => html("figure", { id }, html("h3", {}, title), chart, html("figcaption", {}, caption));
  const achieved = launch.metrics["sm__warps_active.avg.pct_of_peak_sustained_active"];
  const line = costliest(launch.lines, (each) => each.metrics[WORK]);
  show("launch", html("h2", { title: launch.kernel }, `${titleOf(launch)}: ~${duration(launch.metrics[TIME])}`), adviceList(launch.advice),
    launch.caveats.map((caveat) => html("p", { class: "faint" }, `Note: ${caveat}.`)),
    html("div", { class: "charts" },
      figure("bounds", "What bounds it", boundsChart(launch), "The time that each resource alone would take, estimated."),
      figure("occupancy", "Occupancy", occupancyChart(launch),
        `${launch.metrics.launch__registers_per_thread} registers; limited by ${launch.occupancy_limit}; ~${percent(achieved)} achieved.`),
      figure("roofline", "Roofline", rooflineChart(launch, data.launches, data.card),
        rooflinePoint(launch) ? "Estimated. Grey dots are the other launches." : "This launch does no floating-point arithmetic.")),
    html("div", { class: "split" },
      html("div", {}, html("h3", {}, "Source"), html("div", { class: "source scroll" }, sourceTable(launch, line)),
        html("details", {}, html("summary", {}, "All metrics of the launch"), metricTable(launch.metrics))),
      html("div", { id: "line" })));
  if (!line) return;
  showLine(line);
  revealChosen(".source");
}

function showTimeline() {
  if (!data.timeline.length) return;
  const rows = timelineRows(data.timeline);
  const end = largest(data.timeline.map((span) => span.end));
  const zoom = (from, to) => show("timeline", html("h2", {}, "Timeline"),
    html("p", { class: "faint" }, "Estimated. Kernels are blue, copies in green, copies out orange and NVTX ranges grey. Drag to zoom. ",
      to - from < end && html("button", { click: () => zoom(0, end) }, "Show all")),
    html("div", { class: "scroll" }, timelineChart(rows, from, to, zoom)));
  zoom(0, end);
}

document.title = `${data.program} – drywarp profile`;
show("subject", `${data.program}: ${number(data.launch_count)} launch${data.launch_count === 1 ? "" : "es"} on ${data.card.name}. ~ marks estimates; the rest is counted.`);
if (data.launches.length) {
  const slowest = costliest(data.launches, (launch) => launch.metrics[TIME]);
  showLaunches(slowest);
  revealChosen("#launches .scroll");
  showLaunch(slowest);
}
showTimeline();
