import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import {
  amount,
  assertShows,
  openTab,
  pointAt,
  rows,
  run,
  settled,
  TESTS,
  table,
  tabs,
  tallyprof,
  tooltip,
  withPage,
  write,
} from "./harness.js";

const MARKUP = `"'><img src=x onerror=alert(1)>`;
const SOURCE = readFileSync(`${TESTS}/page/subject.c`, "utf8");
const PHASE = 'round/<b>"phase"</b>';
write(`${MARKUP}.c`, SOURCE);
write("tallyprof.h", tallyprof("header"));
run("cc", "-O1", "-g", "-pthread", `-I${TESTS}/page`, `${MARKUP}.c`, "-o", "subject");
tallyprof(
  "record",
  "-r",
  "3",
  "--calls",
  "--label",
  `key=</script>${MARKUP}`,
  "--",
  "./subject",
  `</title>${MARKUP}`,
);
tallyprof("report", "-o", "page.html");

const list = (page) => table(page.locator(".split > section table"));

test("the table of functions has the figures of the JSON view, with and without inlined ones", () =>
  withPage("page.html#view=functions", async (page) => {
    for (const options of [[], ["--inlines"]]) {
      await page.getByLabel("Inlined frames").setChecked(options.length > 0);
      await settled(page);
      const [shown, expected] = [await list(page), rows("functions", ...options).slice(0, 100)];
      for (const row of expected.filter((row) => row.module === "subject")) {
        const found = shown.find(
          (it) => it.function.replace(/ \[(subject.*|inlined)\]$/, "") === row.function,
        );
        assertShows(found.self, row.self_ns.mean, row.function);
        assertShows(found.total, row.total_ns.mean, row.function);
        assert.equal(amount(found.calls), row.calls?.mean ?? null, row.function);
      }
      assert.equal(shown[0].function, options.length > 0 ? "folded_in [inlined]" : "work");
      assert.equal(shown.find((it) => it.function === "leaf").calls, "4,000");
    }
  }));

test("columns sort both ways with the unmeasured last, and the filter narrows", () =>
  withPage("page.html#view=functions", async (page) => {
    const calls = async () => (await list(page)).map((row) => amount(row.calls));
    const counted = rows("functions", "--sort", "calls").flatMap((row) => row.calls?.mean ?? []);
    await page.getByRole("button", { name: "calls" }).click();
    assert.deepEqual((await calls()).slice(0, counted.length + 1), [...counted, null]);
    await page.getByRole("button", { name: "calls" }).click();
    await page.reload();
    await settled(page);
    assert.deepEqual((await calls()).slice(0, counted.length + 1), [...counted.toReversed(), null]);
    await page.getByRole("searchbox").fill("LEAF");
    assert.deepEqual(
      (await list(page)).map((row) => row.function),
      ["leaf"],
    );
  }));

test("a chosen function shows its callers, callees, threads and source", () =>
  withPage("page.html#view=functions", async (page) => {
    await page
      .locator("tr", { has: page.getByTitle("work", { exact: true }) })
      .locator("td")
      .first()
      .click();
    const callers = await table(page.getByRole("table", { name: "Callers" }));
    assert.deepEqual(callers.map((row) => `${row.Callers} ${row.calls}`).sort(), ["helper 1", "main 1"]);
    for (const row of callers) {
      const pair = rows("graph").find(({ caller, callee }) => caller === row.Callers && callee === "work");
      assertShows(row.total, pair.total_ns / 3);
    }
    const [ns] = await table(page.getByRole("table", { name: "Over threads" }));
    const over = rows("threads").find((row) => row.function === "work").self_ns;
    assertShows(ns.least, over.min);
    assertShows(ns.most, over.max);

    await page.getByRole("button", { name: "Go to the hottest line" }).click();
    const hottest = (await table(page.locator(".listing:has(.hottest)"))).find((row) =>
      row[""].includes("30000000"),
    );
    const [line] = rows("lines");
    assert.deepEqual(
      [Number(hottest.line), hottest[""].trim()],
      [line.line, SOURCE.split("\n")[line.line - 1].trim()],
    );
    assertShows(hottest.self, line.self_ns / 3);

    await page.getByRole("table", { name: "Callees" }).getByTitle("leaf").click();
    await page.waitForSelector(".detail h2:text-is('leaf')");
    const calls = (await table(page.getByRole("table", { name: "Over threads" }))).at(-1);
    assert.deepEqual([calls.least, calls.mean, calls.most], ["1,000", "2,000", "3,000"]);
  }));

test("the flame graph shows inlined frames on request, and calls in its tooltips", () =>
  withPage("page.html#view=flame&graph=inverted", async (page) => {
    const work = await pointAt(page, 0.1, 1);
    assert.deepEqual([work.name, work.calls], ["work", "2"]);
    await page.getByLabel("Inlined frames").check();
    await settled(page);
    assert.deepEqual(
      [(await pointAt(page, 0.1, 1)).name, (await pointAt(page, 0.1, 2)).name],
      ["folded_in [inlined]", "work"],
    );
  }));

test("a phase shows its span against covered and busy time", () =>
  withPage("page.html#view=phases", async (page) => {
    await page.getByRole("button", { name: PHASE }).click();
    const expected = rows("phases").find((row) => row.phase === PHASE);
    const [span, covered, busy] = await page.locator(".detail td.number").allTextContents();
    assertShows(span, expected.span_ns.mean);
    assertShows(covered, expected.covered_ns.mean);
    assertShows(busy, expected.busy_ns.mean / 2);
  }));

test("each run is a mark in the plot", () =>
  withPage("page.html#view=runs", async (page) => {
    const wall = rows("runs").find((row) => row.metric === "wall_ns");
    await page.getByRole("img", { name: "wall in each run" }).focus();
    const values = [];
    for (const run of [1, 2, 3]) {
      await page.keyboard.press("ArrowRight");
      values.push((await tooltip(page))[`run ${run}`]);
    }
    values.sort((one, other) => amount(one) - amount(other));
    for (const [index, expected] of [wall.value.min, wall.median, wall.value.max].entries())
      assertShows(values[index], expected);
  }));

test("commands, labels, paths and markers stay text in every view", () =>
  withPage("page.html", async (page) => {
    assert.match(
      await page.title(),
      /^\.\/subject .*<\/title>.*<img src=x onerror=alert\(1\)>.* · tallyprof$/,
    );
    const titles = await tabs(page);
    // Whether its threads wait enough for a tab is up to the machine.
    assert.deepEqual(
      titles.filter((title) => title !== "Waits"),
      ["Overview", "Flame graph", "Functions", "Lines", "Threads", "Runs", "Phases", "Counters", "Profiler"],
    );
    const texts = {
      Overview: `key=</script>${MARKUP}`,
      Lines: `${MARKUP}.c:`,
      Phases: PHASE,
      Counters: "<i>count</i>",
    };
    for (const title of titles) {
      await openTab(page, title);
      assert.ok((await page.locator("main").textContent()).includes(texts[title] ?? "e"), title);
      assert.equal(await page.locator("img, main i, td b").count(), 0);
    }
  }));

test("names of functions stay text, in the page, its address and the picture", async () => {
  const names = [
    `</script><script>alert(1)</script>`,
    `${MARKUP}&amp#a=b%20+`.replaceAll(" ", "_"),
    "<!--]]>\u202e\uffff",
  ];
  write("names.folded", names.map((name, index) => `main;${name} ${30 - index}\n`).join(""));
  const shown = [...names.slice(0, 2), "<!--]]>\\u{202e}\\u{ffff}"];
  for (const file of ["names.html", "names.svg"])
    tallyprof("report", "names.folded", "--folded-unit", "1ms", "-o", file);
  await withPage("names.html#view=functions", async (page) => {
    for (const name of shown) {
      await page.getByTitle(name, { exact: true }).first().click();
      await page.reload();
      await settled(page);
      assert.equal(await page.locator(".detail h2").textContent(), name);
    }
    await openTab(page, "Flame graph");
    assert.equal((await pointAt(page, 0.1, 2)).name, shown[0]);
  });
  await withPage("names.svg", async (page) => {
    const titles = await page.locator("g > title").allTextContents();
    assert.deepEqual(
      titles.map((title) => title.replace(/ \(\d.*/, "")),
      ["main", ...shown],
    );
  });
});

test("options choose where the page opens, and --no-source leaves the text out", async () => {
  tallyprof("report", "--function", "folded_in", "--inlines", "--no-source", "-o", "bare.html");
  await withPage("bare.html", async (page) => {
    const detail = await page.locator(".detail").textContent();
    assert.match(detail, /folded_in \[inlined\].*left out by --no-source/);
    assert.doesNotMatch(detail, /sink/);
    await openTab(page, "Overview");
    assert.match(await page.locator(".answer h2").textContent(), /^folded_in \[inlined\] takes/);
  });
});
