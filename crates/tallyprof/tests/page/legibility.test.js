// Narrow screens, contrast, and the meaning of signs.

import assert from "node:assert/strict";
import { test } from "node:test";
import axe from "axe-core";
import {
  assertShows,
  openTab,
  rows,
  run,
  settled,
  TESTS,
  tabs,
  tallyprof,
  tooltip,
  withPage,
  write,
} from "./harness.js";

const LONG = "a_function_whose_name_is_far_too_long_for_the_screen_of_a_phone";
write("tallyprof.h", tallyprof("header"));
tallyprof(
  "instrument",
  "cc",
  "-O1",
  "-g",
  "-pthread",
  "-I.",
  `-Dwork=${LONG}`,
  `${TESTS}/page/subject.c`,
  "-o",
  "counted",
);
run("cc", "-O1", "-g", "-pthread", "-I.", `-Dwork=${LONG}`, `${TESTS}/page/subject.c`, "-o", "subject");
tallyprof("record", "-r", "3", "--calls", "--", "./subject");
tallyprof("report", "-o", "page.html");
tallyprof("record", "--timeline", "-o", "counted.tally", "--", "./counted");
tallyprof("report", "counted.tally", "-o", "counted.html");
tallyprof("diff", "profile.tally", "counted.tally", "-o", "diff.html");

/** Calls `check` in every tab of every page, and with a function's details open. */
async function everywhere(fragment, options, check) {
  for (const file of ["page.html", "counted.html", "diff.html"])
    await withPage(
      `${file}#${fragment}`,
      async (page) => {
        for (const title of await tabs(page)) {
          if (file === "counted.html" && !["Timeline", "Memory", "Objects"].includes(title)) continue;
          await openTab(page, title);
          await check(page, `${file}: ${title}`);
          if (title !== "Functions") continue;
          await page.getByTitle(LONG, { exact: true }).first().click();
          await page.getByText("Go to the hottest line").click();
          await page.getByText("Instructions", { exact: true }).click();
          await settled(page);
          await check(page, `${file}: details`);
        }
      },
      options,
    );
}

for (const width of [800, 375])
  test(`all can be reached and read in a window ${width} pixels wide`, () =>
    everywhere("view=", { viewport: { width, height: 700 } }, async (page, where) => {
      const faults = await page.evaluate(() => {
        const all = [...document.querySelectorAll("body *")].filter((it) => it instanceof HTMLElement);
        const scrolls = (it) =>
          it &&
          it !== document.body &&
          (getComputedStyle(it).overflowX === "auto" || scrolls(it.parentElement));
        const isCut = (it) =>
          getComputedStyle(it).textOverflow === "ellipsis" && it.scrollWidth > it.clientWidth + 1;
        const isOutside = (it) =>
          it.getBoundingClientRect().right > innerWidth + 1 && !scrolls(it.parentElement);
        const isDropped = (it) =>
          it.matches("th:not(.chart, .split:has(.detail:not([hidden])) .spare)") &&
          getComputedStyle(it).display === "none";
        return all
          .filter((it) => isCut(it) || isOutside(it) || isDropped(it))
          .map((it) => `${it.tagName} ${it.textContent.slice(0, 60)}`);
      });
      assert.deepEqual(faults, [], where);
    }));

function luminance(colour) {
  const [red, green, blue] = colour.map((it) =>
    it / 255 <= 0.04045 ? it / 255 / 12.92 : ((it / 255 + 0.055) / 1.055) ** 2.4,
  );
  return 0.2126 * red + 0.7152 * green + 0.0722 * blue;
}

function contrast(one, other) {
  const [low, high] = [one, other].map(luminance).sort((first, second) => first - second);
  return (high + 0.05) / (low + 0.05);
}

async function colourOf(page, variable) {
  const text = await page.evaluate((variable) => {
    const probe = document.body.appendChild(document.createElement("span"));
    probe.style.color = `var(--${variable})`;
    return getComputedStyle(probe).color;
  }, variable);
  return text.match(/\d+/g).map(Number);
}

for (const theme of ["light", "dark"]) {
  test(`text has the contrast of WCAG AA in the ${theme} theme`, () =>
    everywhere(`theme=${theme}`, {}, async (page, where) => {
      await page.evaluate(`if (!globalThis.axe) { ${axe.source}\n} null`);
      const { passes, violations } = await page.evaluate(() => axe.run({ runOnly: ["color-contrast"] }));
      assert.deepEqual(
        violations.flatMap(({ nodes }) => nodes.map((it) => `${it.html}: ${it.any[0].message}`)),
        [],
        where,
      );
      assert.ok(passes[0].nodes.length > 5, where);
    }));

  test(`frames are legible and the hottest cells stand out in the ${theme} theme`, () =>
    withPage(`page.html#theme=${theme}`, async (page) => {
      const [text, card] = [await colourOf(page, "text"), await colourOf(page, "card")];
      for (const frame of [0, 1, 2, 3, 4, "other", "less", "more"])
        assert.ok(contrast(text, await colourOf(page, `frame-${frame}`)) >= 4.5, `frame-${frame}`);
      const heats = [];
      for (const level of [0, 1, 2, 3, 4]) heats.push(await colourOf(page, `heat-${level}`));
      const contrasts = heats.map((it) => contrast(it, card));
      assert.deepEqual(
        contrasts,
        contrasts.toSorted((one, other) => one - other),
      );
      assert.ok(Math.min(...heats[4]) < 0.1 * Math.max(...heats[4]), `${heats[4]} is pale`);
    }));
}

test("± is only the standard deviation, and an interval has its ends", () =>
  withPage("page.html", async (page) => {
    const wall = rows("runs").find((row) => row.metric === "wall_ns");
    const [, low, high] = /95%: (.*) to (.*)/.exec(await page.locator(".tile").first().textContent());
    assertShows(low, Math.max(0, wall.value.mean * (1 - wall.relative_ci95)));
    assertShows(high, wall.value.mean * (1 + wall.relative_ci95));
    await openTab(page, "Runs");
    assert.doesNotMatch(await page.locator("main").textContent(), /±.{0,20}(95%|confidence)/);
    await page.getByRole("img", { name: "wall in each run" }).press("ArrowRight");
    const shown = await tooltip(page);
    assert.deepEqual([shown["95% interval"], shown.mean.includes("±")], [`${low} to ${high}`, false]);
  }));

test("a phase's pane has its imbalance", () =>
  withPage("page.html#view=phases", async (page) => {
    const { phase, imbalance } = rows("phases").find((row) => row.workers?.max === 2);
    await page.getByRole("button", { name: phase, exact: true }).click();
    assert.ok(
      (await page.locator(".detail dt:text-is('imbalance') + dd").textContent()).startsWith(
        imbalance < 0.0005 ? "<0.1%" : `${(100 * imbalance).toFixed(1)}%`,
      ),
    );
  }));
