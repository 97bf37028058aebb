import assert from "node:assert/strict";
import { test } from "node:test";
import {
  assertShows,
  click,
  colourAt,
  openTab,
  pointAt,
  read,
  rows,
  settled,
  table,
  tabs,
  tallyprof,
  tooltip,
  withPage,
  write,
} from "./harness.js";

// In samples of 1 ms. The mean run has: parse 300 (read 200), solve 600 (read 100, solve again 150), main itself 100.
for (const [index, extra] of [-20, 0, 20].entries()) {
  write(
    `run${index}.folded`,
    `main 100\nmain;parse 100\nmain;parse;read 200\nmain;solve ${350 + extra}\nmain;solve;read 100\nmain;solve;solve 150\n`,
  );
}
const INPUTS = ["run0.folded", "run1.folded", "run2.folded", "--folded-unit", "1ms"];
tallyprof("report", ...INPUTS, "-o", "page.html");

test("the first screen names the costliest function, with its interval", () =>
  withPage("page.html", async (page) => {
    assert.equal(await page.locator(".answer h2").textContent(), "solve takes 50.0% of the CPU time");
    // 500 ± 4.303 × 20 / √3.
    assert.match(
      await page.locator(".answer p").textContent(),
      /500 ms in the mean of 3 runs; with 95% confidence, 450 ms to 550 ms/,
    );
    assert.deepEqual(await tabs(page), ["Overview", "Flame graph", "Functions", "Profiler"]);
    const [first] = await table(page.locator(".table"));
    assert.deepEqual([first.function, first.share, first.self], ["solve", "50.0%", "500 ms ±4%"]);
    const edges = (selector) => page.locator(selector).first().boundingBox();
    const [bar, whisker] = [await edges(".fill"), await edges(".whisker")];
    assert.ok(
      Math.abs((whisker.x - bar.x) / bar.width - 0.9) < 0.02 &&
        Math.abs(whisker.width / bar.width - 0.2) < 0.02,
    );
  }));

test("frames are as wide as their time, and tooltips agree with the JSON view", () =>
  withPage("page.html#view=flame", async (page) => {
    const expected = [
      [0.59, 2, "solve", "600 ms (60.0%)"],
      [0.61, 2, "parse", "300 ms (30.0%)"],
      [0.14, 3, "solve", "150 ms (15.0%)"],
      [0.16, 3, "read", "100 ms (10.0%)"],
      [0.79, 3, "read", "200 ms (20.0%)"],
    ];
    const functions = rows("functions", ...INPUTS);
    for (const [across, depth, name, here] of expected) {
      const shown = await pointAt(page, across, depth);
      assert.deepEqual([shown.name, shown.here], [name, here]);
      const row = functions.find((row) => row.function === name);
      assertShows(shown.self, row.self_ns.mean);
      assertShows(shown.total, row.total_ns.mean);
    }
    assert.equal((await colourAt(page, 0.95, 2))[3], 0);
  }));

test("a click zooms, the address keeps it, and Back undoes it", () =>
  withPage("page.html#view=flame", async (page) => {
    await pointAt(page, 0.7, 2);
    await click(page);
    const assertZoomed = async () => {
      assert.match(await page.locator(".status").textContent(), /parse300 ms30\.0% of all/);
      assert.equal((await pointAt(page, 0.02, 2)).name, "parse");
      assert.equal((await pointAt(page, 0.65, 3)).here, "200 ms (20.0%)");
    };
    await assertZoomed();
    await page.reload();
    await settled(page);
    await assertZoomed();
    await openTab(page, "Functions");
    await openTab(page, "Flame graph");
    await assertZoomed();
    for (let step = 0; step < 3; step++) await page.goBack();
    await page.waitForSelector(".status:has-text('of CPU time')");
    assert.equal((await pointAt(page, 0.02, 2)).name, "solve");
  }));

test("a search marks its frames, and counts a recursive one once", () =>
  withPage("page.html#view=flame", async (page) => {
    const plain = await colourAt(page, 0.3, 2);
    await page.keyboard.press("/");
    await page.keyboard.type("SOLV");
    assert.equal(await page.locator(".found").textContent(), "1 function: 600 ms, 60.0% of all");
    const marked = await colourAt(page, 0.3, 2);
    assert.notDeepEqual(marked, plain);
    assert.deepEqual(await colourAt(page, 0.1, 3), marked);
    assert.notDeepEqual(await colourAt(page, 0.7, 2), marked);
    await page.getByRole("searchbox").fill("r");
    assert.equal(await page.locator(".found").textContent(), "2 functions: 400 ms, 40.0% of all");
    await page.getByRole("searchbox").fill('"r"');
    assert.equal(await page.locator(".found").textContent(), "No frame matches");
    await page.getByRole("searchbox").fill('"read"');
    assert.equal(await page.locator(".found").textContent(), "1 function: 300 ms, 30.0% of all");
    await page.getByRole("searchbox").fill("(");
    assert.equal(await page.locator(".found").textContent(), "No frame matches");
  }));

test("inverted, the first row is self time and callers follow", () =>
  withPage("page.html#view=flame", async (page) => {
    await page.getByRole("button", { name: "Inverted" }).click();
    const expected = [
      [0.49, 1, "solve", "500 ms (50.0%)"],
      [0.51, 1, "read", "300 ms (30.0%)"],
      [0.69, 2, "parse", "200 ms (20.0%)"],
      [0.71, 2, "solve", "100 ms (10.0%)"],
      [0.4, 2, "solve", "150 ms (15.0%)"],
    ];
    for (const [across, depth, name, here] of expected) {
      const shown = await pointAt(page, across, depth);
      assert.deepEqual([shown.name, shown.here], [name, here]);
    }
  }));

test("the keyboard alone walks, zooms, and chooses a function", () =>
  withPage("page.html", async (page) => {
    const tabTo = async (selector) => {
      for (let presses = 0; (await page.locator(`${selector}:focus`).count()) === 0; presses++) {
        assert.ok(presses < 30, `Tab never reaches ${selector}`);
        await page.keyboard.press("Tab");
      }
    };
    const press = async (...keys) => {
      for (const key of keys) await page.keyboard.press(key);
    };
    await tabTo("#tab-flame");
    await press("Enter");
    await page.waitForSelector("main[data-view=flame]");
    await settled(page);
    await tabTo(".flame");
    await press("ArrowDown", "ArrowDown", "ArrowDown", "ArrowRight");
    assert.equal((await tooltip(page)).name, "parse");
    await press("Enter");
    assert.match(await page.locator(".status").textContent(), /parse/);
    await press("Escape");
    assert.doesNotMatch(await page.locator(".status").textContent(), /parse/);
    await openTab(page, "Functions");
    await tabTo("tbody button");
    await press("ArrowDown");
    await page.waitForSelector(".detail h2:text-is('read')");
    await press("Tab");
    assert.equal(await page.locator(".detail :focus, .detail:focus").count(), 1);
    await press("Escape");
    await page.waitForSelector(".detail", { state: "hidden" });
  }));

test("the theme follows the system, and a switch overrides it", () =>
  withPage(
    "page.html#view=flame",
    async (page) => {
      const lightness = async () => (await colourAt(page, 0.5, 0))[0];
      assert.ok((await lightness()) < 100);
      await page.locator("#theme").click();
      await settled(page);
      assert.ok((await lightness()) > 200);
      await openTab(page, "Functions");
      await page.locator("#theme").click();
      await page.goBack();
      await page.waitForSelector("main[data-view=flame]");
      await settled(page);
      assert.ok((await lightness()) < 100);
      assert.match(page.url(), /theme=dark/);
    },
    { colorScheme: "dark" },
  ));

test("a diff puts the significant change first, and colours its stacks", async () => {
  for (const [side, parse, solve] of [
    ["old", 300, 600],
    ["new", 600, 300],
  ]) {
    const files = [0, 1, 2, 3, 4].map((index) => {
      const renamed = side === "old" ? "" : "main;fresh 50\n";
      write(
        `${side}${index}`,
        `main;parse ${10 * parse + index}\nmain;solve ${10 * solve - index}\nmain;steady ${4000 + index}\n${renamed}`,
      );
      return `${side}${index}`;
    });
    tallyprof("merge", ...files, "--folded-unit", "1ms", "-o", `${side}.tally`);
  }
  tallyprof("diff", "old.tally", "new.tally", "-o", "diff.html");
  const expected = JSON.parse(tallyprof("diff", "old.tally", "new.tally", "--format", "json")).rows;
  await withPage("diff.html", async (page) => {
    assert.match(await page.locator(".answer h2").textContent(), /^parse is worse: self time \+100%/);
    const shown = await table(page.locator(".table"));
    assert.deepEqual(
      shown.map((row) => `${row.name} ${row.verdict}`),
      ["parse worse", "solve better"],
    );
    for (const row of shown) {
      const wanted = expected.find(({ name }) => name === row.name);
      assertShows(row.old, wanted.old.mean);
      assertShows(row.new, wanted.new.mean);
      const percents = [row.change, ...row["95% interval"].split(" to ")].map(Number.parseFloat);
      assert.deepEqual(
        percents,
        [wanted.change, wanted.low, wanted.high].map((it) => Math.round(100 * it)),
      );
    }
    await page.getByRole("link", { name: "solve" }).first().click();
    await page.waitForSelector(".found:text-is('1 function: old 6.00 s, new 3.00 s')");
    await page.getByRole("searchbox").fill("");
    await settled(page);
    // By their new widths: parse, steady, solve.
    const [more, same, less] = [
      await colourAt(page, 0.2, 2),
      await colourAt(page, 0.6, 2),
      await colourAt(page, 0.9, 2),
    ];
    assert.ok(
      more[0] > more[2] + 100 && less[2] > less[0] + 100 && Math.abs(same[0] - same[2]) < 20,
      `${[more, same, less]}`,
    );
    const parse = await pointAt(page, 0.2, 2);
    assert.match(
      `${parse.here}; ${parse["Self time"]}`,
      /^3\.00 s → 6\.00 s, \+3\.00 s .*; 3\.00 s → 6\.00 s, worse/,
    );
    await page.getByRole("button", { name: "Old widths" }).click();
    assert.equal((await pointAt(page, 0.2, 2)).name, "solve");
  });
});

test("a file that was cut says so", () => {
  write("cut.htm", read("page.html").slice(0, -200));
  const opened = withPage("cut.htm", (page) => page.waitForSelector("text=may have been cut"));
  return assert.rejects(opened, /its end is missing/);
});

test("a page that is too large prunes the smallest frames, says so, and keeps self times", async () => {
  const files = [0, 1, 2].map((part) => {
    const lines = Array.from(
      { length: 150_000 },
      (_, at) => `main;part${part};g${at % 1000};leaf${Math.floor(at / 1000)} 1\n`,
    );
    write(`large${part}`, `${lines.join("")}main;hot 50000\n`);
    return `large${part}`;
  });
  tallyprof("report", ...files, "--folded-unit", "1ms", "-o", "large.html");
  await withPage("large.html#view=flame", async (page) => {
    assert.match(
      await page.locator(".remark").textContent(),
      /450,000 of 453,005 frames were pruned.* 75\.0% of all/,
    );
    assert.equal((await colourAt(page, 0.9, 3))[3], 255);
    await pointAt(page, 0.9, 2);
    await click(page);
    assert.equal((await pointAt(page, 0.0005, 4)).name, "[smaller frames]");
    await page.getByRole("button", { name: "Inverted" }).click();
    const leaf = await pointAt(page, 0.252, 1);
    assert.deepEqual([leaf.here, leaf.self], ["1.00 s (0.5%)", "1.00 s"]);
  });
});
