import assert from "node:assert/strict";
import { test } from "node:test";
import {
  amount,
  assertShows,
  openTab,
  pointAt,
  rows,
  settled,
  TESTS,
  table,
  tabs,
  tallyprof,
  tooltip,
  withPage,
  write,
} from "./harness.js";

async function cells(page) {
  const found = [];
  for (const cell of await page.locator(".heat .cell").all()) {
    await cell.hover();
    found.push(await tooltip(page));
  }
  return found;
}

test("a heat map folds empty space, switches what it counts, and reaches the top of memory", async () => {
  const records = [
    ["r 1000 4", 1000],
    ["w 1008 8", 10],
    ["i 9000 2", 70],
    ["w fffffffffffffff8 1", 3],
  ];
  write("trace.din", records.map(([record, times]) => `${record}\n`.repeat(times)).join(""));
  tallyprof("report", "trace.din", "-o", "trace.html");
  await withPage("trace.html", async (page) => {
    assert.match(
      await page.locator(".answer").textContent(),
      /has 1,083 accesses.*1,000 reads, 13 writes, 70 fetches/,
    );
    assert.ok(!(await tabs(page)).some((title) => ["Flame graph", "Functions", "Phases"].includes(title)));
    await openTab(page, "Memory");
    const expected = rows("memory", "trace.din").map((row) => [
      row.address,
      row.reads,
      row.writes,
      row.fetches,
    ]);
    assert.deepEqual(
      (await cells(page)).map((it) => [it.name, ...[it.reads, it.writes, it.fetches].map(amount)]),
      expected,
    );
    assert.deepEqual(await page.locator(".fold").allTextContents(), [
      "⋯ 31.9 KiB empty ⋯",
      "⋯ 16.0 EiB empty ⋯",
    ]);
    const modes = { Reads: ["0x1000"], Writes: ["0x1008", "0xfffffffffffffff8"], Fetches: ["0x9000"] };
    for (const [mode, addresses] of Object.entries(modes)) {
      await page.getByRole("button", { name: mode }).click();
      assert.deepEqual(
        (await cells(page)).map((it) => it.name),
        addresses,
      );
      assert.match(await page.locator(".scale").textContent(), new RegExp(`^${mode.toLowerCase()} per 1 B`));
    }
    await page.getByRole("button", { name: "Widths" }).click();
    const colours = (selector, property) =>
      page
        .locator(selector)
        .evaluateAll((all, property) => all.map((it) => getComputedStyle(it)[property]), property);
    const key = await colours(".swatch", "backgroundColor");
    assert.deepEqual(await colours(".cell", "fill"), [key[2], key[3], key[0]]);
  });
});

test("a click on a coarse cell zooms into its row", async () => {
  write("dense.din", Array.from({ length: 20_000 }, (_, at) => `r ${(4 * at).toString(16)} 4\n`).join(""));
  tallyprof("report", "dense.din", "--view", "memory", "-o", "dense.html");
  await withPage("dense.html", async (page) => {
    const cell = page.locator(".cell").nth(64);
    await cell.hover();
    assert.deepEqual(await tooltip(page), {
      name: "0x1000 to 0x103f",
      reads: "16",
      writes: "0",
      "4 B wide": "16",
    });
    await cell.click();
    assert.match(await page.locator("main h2").textContent(), /1,024 accesses from 0x1000 to 0x1fff/);
    await page.getByRole("button", { name: "Zoom out" }).click();
    assert.match(await page.locator("main h2").textContent(), /20,000 accesses$/);
  });
});

test("objects and contended lines agree with the JSON views", async () => {
  tallyprof("instrument", "cc", "-O2", "-g", "-pthread", `${TESTS}/programs/data_sharing.c`, "-o", "sharing");
  tallyprof("record", "--", "./sharing", "false");
  tallyprof("report", "-o", "sharing.html");
  await withPage("sharing.html#view=objects", async (page) => {
    const [shown, expected] = [await table(page.locator(".table")), rows("objects")];
    assert.deepEqual(
      shown.map((row) => [row.object, amount(row.writes)]),
      expected.map((row) => [row.object, row.writes?.mean ?? null]),
    );
    await page.getByRole("button", { name: "packed" }).click();
    // The memset counts once, at its first byte.
    assert.deepEqual(
      (await cells(page)).map((it) => [it.field, it.writes]),
      [
        ["first", "1,001"],
        ["second", "1,000"],
      ],
    );
    await openTab(page, "Sharing");
    const [[line], [wanted]] = [await table(page.locator(".table")), rows("sharing")];
    assert.deepEqual([line.kind, amount(line.transfers)], ["false", wanted.transfers]);
  });
});

test("a GC log's distribution holds every pause", async () => {
  const log = `${TESTS}/gc/hotspot/serial/gc.log.gz`;
  tallyprof("report", log, "-o", "gc.html");
  const expected = rows("phases", log);
  await withPage("gc.html", async (page) => {
    assertShows(
      (await page.locator(".answer h2").textContent()).replace("pause takes", ""),
      expected[0].span_ns.sum,
    );
    await openTab(page, "Phases");
    const shown = await table(page.locator(".split table"));
    assert.deepEqual(
      shown.map((row) => row.phase),
      expected.map((row) => row.phase),
    );
    for (const [index, row] of shown.entries()) assertShows(row.p99, expected[index].p99_ns, row.phase);
    let [occurrences, last] = [0, null];
    for (const bin of await page.locator(".bin").all()) {
      await bin.hover();
      last = await tooltip(page);
      occurrences += amount(last.occurrences);
    }
    assert.equal(occurrences, expected[0].occurrences);
    assertShows(last.span.split(" to ")[1], expected[0].span_ns.max);
  });
});

test("a count that no double can hold keeps every digit", async () => {
  // From main to leaf in that program, as `nm` lists them.
  const arc = Buffer.alloc(21, 0xff);
  arc.writeUInt8(1);
  arc.writeBigUInt64LE(0x40163bn, 1);
  arc.writeBigUInt64LE(0x4011b6n, 9);
  const header = Buffer.from("gmon\x01".padEnd(20, "\0"));
  write("many.gmon", Buffer.concat([header, Buffer.alloc(arc.length * (2 ** 21 + 1), arc)]));
  const program = `${TESTS}/foreign/corpus/x86_64-nopie-O0/prog`;
  tallyprof("report", "many.gmon", "--exe", program, "-o", "many.html");
  await withPage("many.html", async (page) => {
    await openTab(page, "Functions");
    const leaf = (await table(page.locator(".table"))).find((row) => row.function === "leaf");
    assert.equal(leaf.calls, ((2n ** 21n + 1n) * (2n ** 32n - 1n)).toLocaleString("en-US"));
  });
});

/** A protobuf field: a number below 128, or a short message of these parts. */
function field(tag, ...parts) {
  if (typeof parts[0] === "number") return Buffer.from([tag << 3, parts[0]]);
  const body = Buffer.concat(parts.map((part) => Buffer.from(part)));
  return Buffer.concat([Buffer.from([(tag << 3) | 2, body.length]), body]);
}

test("a page switches between the metrics of its profile", async () => {
  const texts = ["", "objects", "count", "space", "bytes", "main", "many", "large"];
  const sample = (leaf, objects, space) =>
    field(2, field(1, leaf), field(1, 5), field(2, objects), field(2, space));
  const heap = [
    ...[1, 3].map((name) => field(1, field(1, name), field(2, name + 1))),
    sample(6, 9, 20),
    sample(7, 1, 80),
    ...[5, 6, 7].flatMap((id) => [
      field(4, field(1, id), field(4, field(1, id))),
      field(5, field(1, id), field(2, id)),
    ]),
    ...texts.map((text) => field(6, text)),
  ];
  write("heap.pb", Buffer.concat(heap));
  tallyprof("report", "heap.pb", "-o", "heap.html");
  await withPage("heap.html", async (page) => {
    assert.match(await page.locator(".answer").textContent(), /large takes 80.0% of the space.*That is 80 B/);
    await openTab(page, "Flame graph");
    assert.deepEqual(Object.values(await pointAt(page, 0.1, 2)).slice(0, 2), ["large", "80 B (80.0%)"]);
    await page.getByRole("button", { name: "objects" }).click();
    await page.waitForSelector(".status:has-text('of objects')");
    await settled(page);
    assert.deepEqual(Object.values(await pointAt(page, 0.2, 2)).slice(0, 2), ["many", "9 (90.0%)"]);
    await openTab(page, "Functions");
    const [{ share, self, space }] = await table(page.locator("main table"));
    assert.deepEqual([share, self, space], ["90.0%", "9", "20 B"]);
  });
});
