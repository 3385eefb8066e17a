// The pictures. Each takes data and gives an element.

const TIME = "gpu__time_duration.sum";

function boundsChart(launch) {
  const bounds = Object.entries(launch.bounds).filter(([, time]) => time > 0).sort((a, b) => b[1] - a[1]);
  const scale = 245 / launch.metrics[TIME];
  return picture(400, Math.max(230, 20 * bounds.length + 10), "The time that each resource alone would take", bounds.map(([name, time], row) => [
    label(78, 20 * row + 18, name, "end"),
    box(84, 20 * row + 8, Math.max(time * scale, 1), 13, name === launch.bottleneck ? "hot" : "mark"),
    label(89 + time * scale, 20 * row + 18, duration(time)),
  ]));
}

function occupancyChart(launch) {
  const points = launch.blocks_by_size.map((blocks, index) => [32 * (index + 1), (100 * blocks * (index + 1)) / launch.max_warps]);
  const own = [launch.metrics.launch__block_size, launch.metrics.sm__maximum_warps_per_active_cycle_pct];
  return plot("Occupancy against block size",
    { low: 0, high: 1024, ticks: [0, 256, 512, 768, 1024], title: "threads in a block" },
    { low: 0, high: 100, ticks: [0, 25, 50, 75, 100], title: "occupancy, %" },
    (x, y) => [
      path(points.map(([threads, occupancy]) => [x(threads), y(occupancy)]), "curve"),
      svg("circle", { cx: x(own[0]), cy: y(own[1]), r: 5, class: "hot" }, svg("title", {}, `this launch: ${percent(own[1])}`)),
    ]);
}

// Where a launch stands on the roofline, or null if it has no floating-point arithmetic.
function rooflinePoint({ metrics }) {
  const flops = metrics["drywarp__flops_single.sum"] + metrics["drywarp__flops_double.sum"] + metrics["drywarp__flops_tensor.sum"];
  const bytes = metrics["dram__bytes_read.sum"] + metrics["dram__bytes_write.sum"];
  return flops > 0 ? [flops / Math.max(bytes, 1), flops / metrics[TIME]] : null;
}

function rooflineChart(launch, launches, card) {
  const across = { low: 0.01, high: 10000, ticks: [0.01, 0.1, 1, 10, 100, 1000], scale: Math.log, title: "operations for each byte of DRAM" };
  const up = { low: 0.001, high: 10000, ticks: [0.001, 0.01, 0.1, 1, 10, 100, 1000], scale: Math.log, title: "TFLOP/s" };
  const within = (value, axis) => Math.min(Math.max(value, axis.low), axis.high);
  return plot("Roofline", across, up, (x, y) => {
    const at = (intensity, gflops) => [x(within(intensity, across)), y(within(gflops / 1000, up))];
    const roof = (gflops, name) => [
      path([at(across.low, across.low * card.gb_per_s), at(gflops / card.gb_per_s, gflops), at(across.high, gflops)], "roof"),
      label(x(across.high), at(1, gflops)[1] + (name === "double" ? 12 : -4), name, "end"),
    ];
    const dot = (each) => {
      const point = rooflinePoint(each);
      if (!point) return null;
      const [cx, cy] = at(...point);
      return svg("circle", { cx, cy, r: each === launch ? 5 : 3.5, class: each === launch ? "hot" : "quiet" },
        svg("title", {}, `${each.kernel}: ~${number(point[1])} GFLOP/s at ~${number(point[0], 2)} a byte`));
    };
    return [card.tensor_gflops > 0 && roof(card.tensor_gflops, "tensor cores, half"), roof(card.gflops, "float"), roof(card.double_gflops, "double"),
            launches.filter((each) => each !== launch).map(dot), dot(launch)];
  });
}

// A row for each 128 bytes that the request touches: four sectors, or one word of each of the 32 banks.
function requestPicture(request) {
  const inBanks = request.kind.startsWith("shared");
  const hasSectors = !inBanks && !request.kind.startsWith("constant");
  const lanes = range(32).filter((lane) => (request.lanes >>> lane) & 1);
  const rows = [...grouped(lanes, (lane) => Math.floor(request.offsets[lane] / 128))].sort((a, b) => a[0] - b[0]);
  const [left, top, byte, step] = [80, 18, 3.25, rows.length > 16 ? 12 : 16];
  const cell = inBanks ? 4 : 32;
  const drawRow = ([line, members], row) => {
    const y = top + row * step;
    const byOffset = grouped(members, (lane) => request.offsets[lane] % 128);
    const isMoved = (index) => hasSectors && [...byOffset.keys()].some((offset) => Math.floor(offset / cell) === index);
    return [
      label(left - 5, y + step - 3, `+${number(line * 128)}`, "end"),
      range(128 / cell).map((index) => box(left + index * cell * byte, y, cell * byte, step, isMoved(index) ? "moved" : "idle")),
      [...byOffset].map(([offset, users]) => [
        box(left + offset * byte + 0.5, y + 0.5, request.width * byte - 1, step - 1, "mark", `lane ${users.join(", ")}`),
        request.width >= 4 && label(left + (offset + request.width / 2) * byte, y + step / 2 + 3, users.length > 1 ? "*" : `${users[0]}`, "middle", "on-mark"),
      ]),
    ];
  };
  const heads = inBanks ? range(8).map((index) => label(left + 16 * index * byte, 12, `${index ? "" : "bank "}${4 * index}`))
                        : range(4).map((index) => label(left + 32 * index * byte, 12, `${hasSectors ? "sector" : "byte"} ${hasSectors ? index : 32 * index}`));
  return picture(500, top + rows.length * step + 2, `The addresses of one ${request.kind}`, heads, rows.map(drawRow));
}

// Work that overlaps on one track goes to further rows.
function timelineRows(spans) {
  const processes = [...new Set(spans.map((span) => span.process))];
  const hasDevices = spans.some((span) => span.device > 0);
  const ordered = [...spans].sort((a, b) =>
    processes.indexOf(a.process) - processes.indexOf(b.process) || a.device - b.device || a.stream - b.stream || a.start - b.start);
  const nameOf = (span) => `${processes.length > 1 ? `${span.process}: ` : ""}${hasDevices ? `GPU ${span.device}, ` : ""}${span.track}`;
  return [...grouped(ordered, nameOf)].flatMap(([name, members]) => {
    const rows = [];
    for (const span of members) {
      const row = rows.find((each) => each.spans.at(-1).end <= span.start);
      if (row) row.spans.push(span);
      else rows.push({ name: rows.length ? "" : name, spans: [span] });
    }
    return rows;
  });
}

// Dragging calls `zoom(from, to)`.
function timelineChart(rows, from, to, zoom) {
  const [width, left, top, step] = [1300, 200, 20, 22];
  const height = top + rows.length * step;
  const x = (time) => left + ((width - left) * (Math.min(Math.max(time, from), to) - from)) / (to - from);
  const drawRow = ({ name, spans }, row) => {
    const y = top + row * step;
    // What is too short to see is drawn wider, and then hides others of its kind. Kernels go on top.
    const drawnTo = {};
    const visible = spans.filter((span) => span.end > from && span.start < to);
    visible.sort((a, b) => (a.activity === "kernel") - (b.activity === "kernel"));
    return [label(left - 8, y + 15, name, "end"), visible.map((span) => {
      if (x(span.end) < drawnTo[span.activity]) return null;
      const length = Math.max(x(span.end) - x(span.start), 2);
      drawnTo[span.activity] = x(span.start) + length;
      const tip = `${span.name}: ~${duration(span.end - span.start)} from ${duration(span.start, 3)}${span.bytes ? `, ${number(span.bytes)} bytes` : ""}`;
      return [fill(box(x(span.start), y + 2, length, step - 4, "span", tip), { "data-activity": span.activity }, []),
              length > 30 && label(x(span.start) + 4, y + 14, span.name.slice(0, (length - 8) / 5.5), "start", "on-mark")];
    })];
  };
  const decade = 10 ** Math.floor(Math.log10((to - from) / 10));
  const interval = [1, 2, 5, 10].map((factor) => factor * decade).find((each) => 10 * each >= to - from);
  const ticks = range(11).map((tick) => (Math.ceil(from / interval) + tick) * interval).filter((time) => x(time) < width - 50).map((time) =>
    [path([[x(time), top - 4], [x(time), height]], "rule"), label(x(time) + 3, 12, duration(time, 6))]);
  const band = box(0, top, 0, height, "quiet");
  const chart = picture(width, height, "Timeline", ticks, rows.map(drawRow), band);
  const timeAt = (event) => {
    const frame = chart.getBoundingClientRect();
    return from + ((to - from) * Math.max(((event.clientX - frame.left) * width) / frame.width - left, 0)) / (width - left);
  };
  let anchor = null;
  const dragged = (event) => [Math.min(anchor, timeAt(event)), Math.max(anchor, timeAt(event))];
  return fill(chart, {
    pointerdown: (event) => { anchor = timeAt(event); },
    pointermove: (event) => {
      if (anchor === null) return;
      const [start, end] = dragged(event);
      fill(band, { x: x(start), width: x(end) - x(start) }, []);
    },
    pointerup: (event) => {
      if (anchor === null) return;
      const [start, end] = dragged(event);
      zoom(...(x(end) - x(start) > 4 && end - start > 10 ? [start, end] : [from, to]));
    },
  }, []);
}
