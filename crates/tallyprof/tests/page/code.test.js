// Own code, assembly, and the choice of a metric.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import {
  amount,
  assertShows,
  openTab,
  rows,
  run,
  settled,
  TESTS,
  table,
  tabs,
  tallyprof,
  withPage,
} from "./harness.js";

const SOURCE = `${TESTS}/programs/buried.cpp`;
const HOTTEST =
  readFileSync(SOURCE, "utf8")
    .split("\n")
    .findIndex((line) => line.endsWith("// hottest")) + 1;
run("c++", "-O2", "-g", SOURCE, "-o", "buried");
tallyprof("record", "--instructions", "--", "./buried");
tallyprof("report", "-o", "page.html");

const list = (page) => table(page.locator(".split > section table"));

test("the first screen leads to the hottest line of own code", () =>
  withPage("page.html", async (page) => {
    const card = page.locator(".card", { hasText: "Own functions" });
    const [first] = await table(card.locator("table"));
    assert.match(first.function, /count_distinct/);
    await card.getByRole("link", { name: `buried.cpp:${HOTTEST}` }).click();
    await page.waitForSelector(".listing .chosen");
    assert.match(await page.locator(".listing .chosen").textContent(), /seen\[number/);
    assert.ok(await page.getByLabel("Own code").isChecked());
  }));

test("own code has the figures of --own, for each metric", () =>
  withPage("page.html#view=functions", async (page) => {
    assert.ok((await list(page)).some((row) => row.function.includes("std::__introsort_loop")));
    await page.getByLabel("Own code").check();
    await settled(page);
    for (const [metric, field, column] of [
      ["cpu", "self_ns", "self"],
      ["instructions", "self_instructions", "self instructions"],
    ]) {
      await page.getByRole("group", { name: "Metric" }).getByRole("button", { name: metric }).click();
      await settled(page);
      const [shown, [expected]] = [await list(page), rows("functions", "--own", "--metric", metric)];
      assert.ok(shown[0].function.startsWith(expected.function), shown[0].function);
      assertShows(shown[0][column], expected[field].mean, metric);
      assert.equal((await tabs(page)).includes("Flame graph"), metric === "cpu");
    }
    await openTab(page, "Lines");
    assert.ok(await page.getByLabel("Own code").isChecked());
  }));

test("a function's instructions are those of the asm view", () =>
  withPage("page.html#view=functions&function=main", async (page) => {
    await page.getByText("Instructions", { exact: true }).click();
    const shown = (await table(page.getByRole("table", { name: "Assembly" }))).filter((row) => row.address);
    const expected = new Map(rows("asm", "--function", "main").map((row) => [BigInt(row.address), row]));
    assert.ok(shown.length > 50);
    for (const row of shown) {
      const { text, self_instructions: count } = expected.get(BigInt(row.address));
      assert.ok(row.code.endsWith(text), `${row.code} for ${text}`);
      assert.equal(amount(row.instructions), count);
    }
    assert.match(await page.getByRole("table", { name: "Assembly" }).textContent(), /buried\.cpp:\d+/);
  }));
