// Runs after the page's own script on the report of `kernels count`, and leaves its verdict as the body's text.
{
  const failures = [];
  const all = (selector) => [...document.querySelectorAll(selector)];
  const text = (selector) => document.querySelector(selector).textContent;
  const expect = (what, holds) => holds || failures.push(what);
  try {
    const rows = all("#launches tbody tr");
    expect("a row for each launch", rows.length === 6);
    expect("a kernel's name stays text", rows[2].querySelector(".name").textContent === "strided<int>");

    for (const row of rows) {
      row.click();
      for (const line of all(".source tr[tabindex]")) {
        line.click();
        expect(`no broken number for ${text("#line h3")}`, !/NaN|undefined|Infinity/.test(document.querySelector("main").innerHTML));
      }
    }
    expect("the last launch is on the roofline", all("#roofline circle.hot").length === 1);

    rows[2].dispatchEvent(new KeyboardEvent("keydown", { key: "Enter" }));
    const store = all(".source tr[tabindex]").find((line) => line.textContent.includes("[hostile]"));
    store.click();
    expect("source stays text", store.textContent.includes(`</${"script"}><img src=x onerror="document.title='run'"> &amp;`));
    expect("nothing of the source has run", all("img").length === 0 && document.title !== "run");
    expect("a line has full heat", all(".heat").some((heat) => getComputedStyle(heat).backgroundColor.endsWith(", 0.75)")));
    expect("the line's PTX, with its warps", all("#ptx tr").some((row) => /^8st\.global/.test(row.textContent)));
    expect("a roof for the tensor cores", text("#roofline").includes("tensor cores"));
    expect("advice", text("#line .advice").includes("4,096 bytes apart"));
    expect("a sector for each lane", all("#line .request .moved").length === 32 && all("#line .request .mark").length === 32);
    expect("an occupancy for each block size", document.querySelector("#occupancy .curve").points.length === 32);

    rows[1].querySelector("input").click();
    rows[2].querySelector("input").click();
    const sectors = all("#comparison tr.differs").find((row) => row.textContent.includes("sectors_per_request"));
    expect("side by side", [...sectors.cells].slice(1).map((cell) => parseInt(cell.textContent)).join() === "4,32");

    const spans = () => all("#timeline .span").length;
    const drag = (type, part) => {
      const chart = document.querySelector("#timeline svg");
      const frame = chart.getBoundingClientRect();
      chart.dispatchEvent(new PointerEvent(type, { clientX: frame.left + part * frame.width }));
    };
    expect("six kernels and a memset", spans() === 7);
    drag("pointerdown", 0.8);
    drag("pointerup", 1);
    expect("zooming in", spans() > 0 && spans() < 7);
    document.querySelector("#timeline button").click();
    expect("zooming out", spans() === 7);
    expect("the page fits its window", document.documentElement.scrollWidth <= innerWidth);
  } catch (error) {
    failures.push(error.stack);
  }
  document.body.textContent = failures.join("; ") || "all passed";
}
