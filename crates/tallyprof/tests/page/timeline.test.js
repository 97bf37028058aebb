import assert from "node:assert/strict";
import { test } from "node:test";
import {
  amount,
  openTab,
  pointAt,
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

const MARKUP = "<img src=x onerror=alert(1)>";
write("tallyprof.h", tallyprof("header"));
run("cc", "-O1", "-g", "-pthread", "-I.", "-DMARKS", `${TESTS}/programs/waits.c`, "-o", "prog");
tallyprof("record", "--timeline", "-o", "stages.tally", "./prog", "stages", MARKUP);
tallyprof("record", "--timeline", "-o", "pool.tally", "sh", "-c", "./prog pool; ./prog naps; :");
for (const name of ["stages", "pool"]) tallyprof("report", `${name}.tally`, "-o", `${name}.html`);
const [thread] = JSON.parse(tallyprof("export", "--to", "firefox", "stages.tally")).threads;
/** Of the phase in which it naps, as fractions of the run. */
const REST = [thread.markers.startTime[0], thread.markers.endTime[0]].map((ms) => ms / thread.unregisterTime);

/** The frame under `main` and `stages`, in the middle of the graph. */
async function middleFrame(page) {
  await page.locator(".flame").scrollIntoViewIfNeeded();
  for (let depth = 1; ; depth++)
    if ((await pointAt(page, 0.5, depth)).name === "stages")
      return (await pointAt(page, 0.5, depth + 1)).name;
}

async function drag(page, from, to) {
  const canvas = page.locator(".track-row:not(.cores) canvas").first();
  await canvas.scrollIntoViewIfNeeded();
  const { x, y, width } = await canvas.boundingBox();
  await page.mouse.move(x + from * width, y + 10);
  await page.mouse.down();
  await page.mouse.move(x + to * width, y + 10);
  await page.mouse.up();
  await settled(page);
}

const shownTime = async (page) => amount(await page.locator(".status b").textContent());

test("choosing a stretch narrows the flame graph, and the address keeps it", () =>
  withPage("stages.html#view=timeline", async (page) => {
    const whole = await shownTime(page);
    await drag(page, 0.05, REST[0] - 0.05);
    assert.equal(await middleFrame(page), "first");
    await drag(page, 0.99, 0.9);
    assert.equal(await middleFrame(page), "last");
    await drag(page, REST[0] + 0.02, REST[1] - 0.02);
    await page.reload();
    await settled(page);
    assert.equal(await middleFrame(page), "naps");
    const part = await shownTime(page);
    assert.ok(Math.abs(part / 1e6 / thread.unregisterTime - (REST[1] - REST[0] - 0.04)) < 0.02, `${part}`);
    await page.getByRole("button", { name: "Magnify" }).click();
    assert.equal(await shownTime(page), part);
    await page.getByRole("button", { name: "Whole run" }).click();
    assert.equal(await shownTime(page), whole);
    await page.getByLabel("To, in milliseconds").press("Control+a");
    await page.keyboard.type("100");
    await page.keyboard.press("Enter");
    assert.equal(await middleFrame(page), "first");
  }));

test("a track shows what its thread did, and its command as text", () =>
  withPage("stages.html#view=timeline", async (page) => {
    const canvas = page.locator(".track-row:not(.cores) canvas").first();
    const { x, y, width } = await canvas.boundingBox();
    const middle = (REST[0] + REST[1]) / 2;
    await page.mouse.move(x + middle * width, y + 10);
    const said = await tooltip(page);
    assert.deepEqual([said.name, said.phase], [`prog stages ${MARKUP}`, "rest"]);
    assert.match(said.wait, /nanosleep/);
    const colour = (across) =>
      canvas.evaluate((it, across) => {
        const copy = new OffscreenCanvas(1, 1).getContext("2d");
        copy.drawImage(it, -Math.round(across * it.width), 1 - it.height);
        return copy.getImageData(0, 0, 1, 1).data.join();
      }, across);
    assert.notEqual(await colour(middle), await colour(REST[0] / 2));
  }));

test("many threads start as processes, and a track's name keeps only that", () =>
  withPage("pool.html#view=timeline", async (page) => {
    const names = () => page.locator(".track-row button").allTextContents();
    assert.deepEqual((await names()).slice(1), ["prog pool", "prog naps"]);
    await page.getByRole("button", { name: "prog naps", exact: true }).click();
    assert.ok(Math.abs((await shownTime(page)) - 160e6) < 60e6);
    await page.getByRole("button", { name: "Threads" }).click();
    assert.equal((await names()).filter((name) => name === "· pool").length, 40);
  }));

test("a run that waits leads with that, and has a flame graph of it", () =>
  withPage("pool.html", async (page) => {
    assert.match(
      await page.locator(".answer h2").textContent(),
      /^The run mostly waits: .* in (updates|naps)/,
    );
    assert.ok((await tabs(page)).includes("Timeline"));
    await openTab(page, "Waits");
    assert.equal(
      (await table(page.locator("table"))).find((row) => row.function === "updates").on,
      "table_lock",
    );
    await openTab(page, "Flame graph");
    await page.getByRole("button", { name: "wait", exact: true }).click();
    await settled(page);
    assert.match(await page.locator(".status").textContent(), /of wait time/);
  }));
