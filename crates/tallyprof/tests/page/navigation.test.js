// Scrolling, links, focus and filters.

import assert from "node:assert/strict";
import { test } from "node:test";
import {
  amount,
  assertShows,
  openTab,
  rows,
  run,
  settled,
  table,
  tallyprof,
  tooltip,
  withPage,
  write,
} from "./harness.js";

const numbers = (count) => Array.from({ length: count }, (_, at) => at);
const deep = numbers(90)
  .map((at) => `d${at}`)
  .join(";");
write(
  "many.folded",
  `${numbers(3000)
    .map((at) => `main;f${at} ${9000 - at}\n`)
    .join("")}main;${deep} 9000000\n`,
);
tallyprof("report", "many.folded", "--folded-unit", "1us", "-o", "many.html");
const lines = numbers(400).map((at) => `    for (int i = 0; i < ${1000 + at}; i++) sink += i;\n`);
write(
  "long.c",
  `volatile int sink;\nvoid work(void) {\n${lines.join("")}}\nint main(void) {\n for (int i = 0; i < 50; i++) work();\n}\n`,
);
run("cc", "-g", "long.c", "-o", "long");
tallyprof("record", "--instructions", "-o", "long.tally", "--", "./long");
tallyprof("report", "long.tally", "--metric", "instructions", "-o", "long.html");

const scrollOf = (locator) => locator.evaluate((element) => element.scrollTop);
const scrollDown = async (locator) => {
  await locator.evaluate((element) => element.scrollTo(0, 600));
  assert.ok((await scrollOf(locator)) > 300);
};
const isInSight = (locator) =>
  locator.evaluate((element) => {
    const { left, top, height } = element.getBoundingClientRect();
    return element.contains(document.elementFromPoint(left + 5, top + height / 2));
  });
const focused = (page) =>
  page.evaluate(() => document.activeElement.title || document.activeElement.ariaLabel);

test("a sort, a filter and an inversion show the top", () =>
  withPage("many.html#view=functions", async (page) => {
    const list = page.locator(".split > section");
    await scrollDown(list);
    await page.getByRole("button", { name: "total", exact: true }).click();
    assert.equal(await scrollOf(list), 0);
    await scrollDown(list);
    await page.getByRole("searchbox").fill("f");
    assert.equal(await scrollOf(list), 0);
    await openTab(page, "Flame graph");
    await scrollDown(page.locator(".flame"));
    await page.getByRole("button", { name: "Inverted" }).click();
    await settled(page);
    assert.equal(await scrollOf(page.locator(".flame")), 0);
  }));

test("a link to a function shows its row, however far down", async () => {
  for (const name of ["f90", "f2500"])
    await withPage(`many.html#view=functions&function=${name}`, async (page) => {
      assert.equal(await page.locator("tr.chosen button").textContent(), name);
      assert.ok(await isInSight(page.locator("tr.chosen")));
    });
});

test("a link to a line shows it, and lines sort by number", () =>
  withPage("long.html#view=lines&filter=long.c", async (page) => {
    await page.getByRole("button", { name: "line", exact: true }).click();
    const shown = (await table(page.locator("table"))).map((row) => Number(row.line.split(":")[1]));
    assert.deepEqual(
      shown.slice(0, 100),
      numbers(100).map((at) => at + 2),
    );
    await page.getByRole("link", { name: "long.c:90", exact: true }).click();
    await page.waitForSelector(".detail");
    await settled(page);
    assert.equal(await page.locator(".listing .chosen .line").textContent(), "90");
    assert.ok(await isInSight(page.locator(".listing .chosen")));
  }));

test("a click on the current tab changes nothing", () =>
  withPage("many.html#view=functions", async (page) => {
    await page.getByRole("searchbox").fill("f29");
    await page.getByTitle("f290", { exact: true }).click();
    const address = await page.evaluate(() => location.href);
    await openTab(page, "Functions");
    assert.equal(await page.evaluate(() => location.href), address);
    assert.equal(await page.locator(".detail h2").textContent(), "f290");
  }));

test("the focus returns to the row when its pane closes", () =>
  withPage("many.html#view=functions", async (page) => {
    const close = page.getByRole("button", { name: "Close" });
    for (const leave of [() => close.click(), () => close.press("Escape")]) {
      await page.getByTitle("f7", { exact: true }).first().click();
      await leave();
      await page.waitForSelector(".detail", { state: "hidden" });
      assert.equal(await focused(page), "f7");
    }
  }));

test("the focus stays in a heat map that Escape zooms out of", async () => {
  write(
    "dense.din",
    numbers(20_000)
      .map((at) => `r ${(4 * at).toString(16)} 4\n`)
      .join(""),
  );
  tallyprof("report", "dense.din", "--view", "memory", "-o", "dense.html");
  await withPage("dense.html", async (page) => {
    await page.locator(".heat").focus();
    for (const key of ["ArrowRight", "Enter"]) await page.keyboard.press(key);
    assert.match(await page.locator("main h2").textContent(), /from 0x0/);
    await page.keyboard.press("Escape");
    assert.match(await page.locator("main h2").textContent(), /20,000 accesses$/);
    assert.match(await focused(page), /^accesses in /);
  });
  await withPage("dense.html", async (page) => {
    const cell = page.locator(".cell").nth(64);
    const touch = async () => {
      for (const type of ["pointerover", "pointerdown", "pointerup", "pointerout"])
        await cell.dispatchEvent(type, { pointerType: "touch" });
      await page.locator(".heat").dispatchEvent("pointerleave", { pointerType: "touch" });
      await cell.dispatchEvent("click");
    };
    await touch();
    assert.equal((await tooltip(page)).name, "0x1000 to 0x103f");
    await touch();
    assert.match(await page.locator("main h2").textContent(), /from 0x1000 to 0x1fff/);
  });
});

test("a small table says that it is filtered, and the filter can be cleared", async () => {
  tallyprof("report", "long.tally", "--view", "runs", "--filter", "wall", "-o", "few.html");
  await withPage("few.html", async (page) => {
    assert.match(await page.locator(".filtered").textContent(), /^Filtered by “wall”: 1 of \d+ rows/);
    await page.getByRole("searchbox").fill("");
    assert.ok(await page.locator(".filtered").isHidden());
    assert.ok((await table(page.locator("table"))).length > 1);
  });
});

test("functions have their time for each call", () =>
  withPage("long.html#view=functions&metric=cpu", async (page) => {
    const shown = (await table(page.locator(".split table"))).find((row) => row.function === "work");
    const { self_ns: self, total_ns: total } = rows("functions", "long.tally").find(
      (row) => row.function === "work",
    );
    assert.equal(amount(shown.calls), 50);
    assertShows(shown["self/call"], self.sum / 50);
    assertShows(shown["total/call"], total.sum / 50);
  }));

test("a change beyond the scale is marked, and a vanished function leads to its old figures", async () => {
  const sides = {
    old: (run) => `main;grows ${1000 + run}\nmain;gone 900\nmain;slower ${2000 + run}\n`,
    new: (run) => `main;grows ${9000 + run}\nmain;slower ${3000 + run}\n`,
  };
  for (const [side, stacks] of Object.entries(sides)) {
    for (const run of numbers(4)) write(`${side}${run}.folded`, stacks(run));
    tallyprof(
      "merge",
      "--folded-unit",
      "1ms",
      "-o",
      `${side}.tally`,
      ...numbers(4).map((run) => `${side}${run}.folded`),
    );
  }
  tallyprof("diff", "old.tally", "new.tally", "-o", "diff.html");
  await withPage("diff.html", async (page) => {
    const marks = (name, kind) =>
      page
        .locator(".card", { hasText: "Significant" })
        .locator("tr", { hasText: name })
        .first()
        .locator(kind)
        .count();
    assert.deepEqual([await marks("grows", ".beyond"), await marks("grows", ".dot")], [1, 0]);
    assert.deepEqual([await marks("slower", ".beyond"), await marks("slower", ".dot")], [0, 1]);
    await page.locator(".card", { hasText: "Vanished" }).getByRole("link", { name: "gone" }).click();
    await page.waitForSelector(".flame");
    assert.equal(await page.getByRole("button", { name: "Old widths" }).getAttribute("aria-pressed"), "true");
    assert.equal(await page.locator(".found").textContent(), "1 function: old 900 ms, new 0");
  });
});

test("objects of one name are told apart, and their fields are labelled", async () => {
  const part = (name, times) =>
    `static volatile struct { long hits, misses; } tally;\nvoid ${name}(void) { for (int i = 0; i < ${times}; i++) tally.hits = tally.misses; }\n`;
  write("one.c", part("one", 70));
  write("two.c", `${part("two", 30)}void one(void);\nint main(void) { one(); two(); }\n`);
  tallyprof("instrument", "cc", "-O1", "-g", "one.c", "two.c", "-o", "namesakes");
  tallyprof("record", "-o", "namesakes.tally", "--", "./namesakes");
  tallyprof("report", "namesakes.tally", "--view", "objects", "-o", "namesakes.html");
  await withPage("namesakes.html", async (page) => {
    for (const [file, accesses] of [
      ["one", 140],
      ["two", 60],
    ]) {
      await page.getByRole("button", { name: new RegExp(`^tally in .*${file}\\.c`) }).click();
      assert.match(await page.locator(".pinned h2").textContent(), new RegExp(`${accesses} accesses$`));
      assert.deepEqual(await page.locator(".heat .field").allTextContents(), ["hits", "misses"]);
    }
  });
});
