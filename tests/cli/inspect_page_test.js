// Runs after the page's own script on the report of a small kernel, and leaves its verdict as the body's text.
{
  const failures = [];
  const all = (selector) => [...document.querySelectorAll(selector)];
  const expect = (what, holds) => holds || failures.push(what);
  try {
    const panes = all("details[open] .pane");
    const [source, llvm, ptx] = panes;
    const frames = panes.map((pane) => pane.getBoundingClientRect());
    expect("source, IR and PTX", panes.slice(0, 3).map((pane) => pane.firstChild.textContent).join() === "Source,LLVM IR,PTX");
    expect("side by side", frames.every((frame, index) => index === 0 || frame.left >= frames[index - 1].right));

    const line = [...source.querySelectorAll("[data-at]")].find((each) => each.textContent.includes("*="));
    expect("source stays text", line.textContent.endsWith(`</p></${"script"}><img src=x onerror="document.title='run'"> &amp; 和`));
    expect("a file's name stays text", document.querySelector("h1").textContent === "<b>和.cu");
    expect("nothing of the source has run", all("img").length === 0 && document.title !== "run");

    line.dispatchEvent(new MouseEvent("mouseover", { bubbles: true }));
    const marked = (pane) => [...pane.querySelectorAll(".marked")].map((each) => each.textContent).join();
    expect("the line's IR", /load.*mul.*900.*store/.test(marked(llvm)) && !marked(llvm).includes("ret"));
    expect("the line's PTX", /ld.global.*900.*st.global/.test(marked(ptx)) && !marked(ptx).includes("ret"));

    ptx.querySelector(".code").style.maxHeight = "40px";
    line.click();
    expect("a click scrolls", ptx.querySelector(".code").scrollTop > 0);
    expect("the stages", all(".stages li").length === 12);
    expect("the page fits its window", document.documentElement.scrollWidth <= innerWidth);
  } catch (error) {
    failures.push(error.stack);
  }
  document.body.textContent = failures.join("; ") || "all passed";
}
