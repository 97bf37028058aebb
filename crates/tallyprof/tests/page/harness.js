// Makes pages with the binary that TALLYPROF names, and opens them in Chromium, or if ENGINE says so in Firefox.

import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, afterEach, before } from "node:test";
import { fileURLToPath, pathToFileURL } from "node:url";
import { chromium, firefox } from "playwright-core";

export const TESTS = fileURLToPath(new URL("..", import.meta.url));
const folder = mkdtempSync(join(tmpdir(), "tallyprof-page-"));
const ROW = 20;
let browser;

const isFirefox = process.env.ENGINE === "firefox";
const which = (name) => execFileSync("which", [name], { encoding: "utf8" }).trim();

/** Later versions of Playwright send commands that Firefox ESR lacks. It takes the system's look from its preferences, at its start. */
function launchFirefox(colorScheme) {
  return firefox.launch({
    channel: "moz-firefox",
    executablePath: process.env.FIREFOX ?? which("firefox-esr"),
    firefoxUserPrefs: {
      "ui.prefersReducedMotion": 1,
      "ui.systemUsesDarkTheme": Number(colorScheme === "dark"),
    },
  });
}

before(async () => {
  browser = await (isFirefox
    ? launchFirefox()
    : chromium.launch({ executablePath: process.env.CHROMIUM ?? which("chromium") }));
});

after(async () => {
  await browser?.close();
  rmSync(folder, { recursive: true });
});

afterEach(async () => {
  await Promise.all(browser.contexts().map((context) => context.close()));
});

export function write(name, text) {
  writeFileSync(join(folder, name), text);
}

export function read(name) {
  return readFileSync(join(folder, name), "utf8");
}

export function run(program, ...words) {
  const { status, stdout, stderr } = spawnSync(program, words, {
    cwd: folder,
    encoding: "utf8",
    maxBuffer: 1 << 28,
  });
  assert.equal(status, 0, `${program} ${words.join(" ")}: ${stderr}`);
  return stdout;
}

export function tallyprof(...words) {
  return run(process.env.TALLYPROF, ...words);
}

export function rows(view, ...words) {
  return JSON.parse(tallyprof("report", "--view", view, "--format", "json", ...words)).rows;
}

/** Fails the test on any message in the console, any dialog, and any request beyond the file itself. */
export async function withPage(name, use, options = {}) {
  const [file, fragment = ""] = name.split("#");
  const address = pathToFileURL(join(folder, file)).href;
  const { viewport = { width: 1300, height: 900 }, colorScheme } = options;
  const own = isFirefox && colorScheme ? await launchFirefox(colorScheme) : null;
  const page = await (own ?? browser).newPage({ viewport, reducedMotion: "reduce", colorScheme });
  const faults = [];
  page.on("console", (message) => faults.push(message.text()));
  page.on("pageerror", (error) => faults.push(error.stack));
  page.on("dialog", (dialog) => faults.push(`dialog: ${dialog.message()}`));
  page.on("request", (request) => {
    if (!request.url().startsWith(address) && !request.url().startsWith("data:"))
      faults.push(`request: ${request.url()}`);
  });
  await page.goto(fragment ? `${address}#${fragment}` : address);
  if (file.endsWith(".html")) await settled(page);
  await use(page).finally(() => own?.close());
  assert.deepEqual(faults, []);
}

export async function settled(page) {
  await page.waitForSelector("main[aria-busy=false]");
  // The flame graph is laid out in the frame after it gets its size.
  await page.evaluate(async () => {
    for (let frame = 0; frame < 3; frame++) await new Promise(requestAnimationFrame);
  });
}

export async function openTab(page, title) {
  await page.getByRole("navigation").getByRole("link", { name: title, exact: true }).click();
  await page.waitForSelector(`nav [aria-current]:text-is("${title}")`);
  await settled(page);
}

export function tabs(page) {
  return page.locator("nav a").allTextContents();
}

/** Each row as an object, by the titles of the columns. A name that is shortened is given in full. */
export function table(locator) {
  return locator.first().evaluate((element) => {
    const titles = [...element.querySelectorAll("thead tr > *")].map((cell) => cell.textContent);
    const text = (cell) => cell.querySelector("[title]")?.title ?? cell.textContent;
    return [...element.querySelectorAll("tbody tr")].map((row) =>
      Object.fromEntries([...row.cells].map((cell, index) => [titles[index], text(cell)])),
    );
  });
}

export function tooltip(page) {
  return page.locator("#tooltip:visible").evaluate((element) => ({
    name: element.querySelector(".name")?.textContent,
    ...Object.fromEntries(
      [...element.querySelectorAll("dt")].map((term) => [term.textContent, term.nextSibling.textContent]),
    ),
  }));
}

/** Points at the flame graph, `across` of the way from the left, in row `depth`. */
export async function pointAt(page, across, depth) {
  const box = await page.locator(".flame canvas").boundingBox();
  const scrolled = await page.locator(".flame").evaluate((element) => element.scrollTop);
  await page.mouse.move(box.x + across * box.width, box.y + (depth + 0.5) * ROW - scrolled);
  return tooltip(page);
}

export async function click(page) {
  await page.mouse.down();
  await page.mouse.up();
}

/** Red, green and blue near the top of a frame, where it has no letters. */
export function colourAt(page, across, depth) {
  return page.locator(".flame canvas").evaluate(
    (canvas, [across, top]) => {
      const pen = new OffscreenCanvas(1, 1).getContext("2d");
      pen.drawImage(canvas, -Math.round(across * canvas.width), -top);
      return [...pen.getImageData(0, 0, 1, 1).data];
    },
    [across, depth * ROW + 2],
  );
}

const SCALES = { ns: 1, µs: 1e3, ms: 1e6, s: 1e9, B: 1, KiB: 2 ** 10, MiB: 2 ** 20, "%": 0.01 };

/** The first figure in a text, in nanoseconds, bytes or ones. Null for a dash. */
export function amount(text) {
  if (text.trim() === "-") return null;
  const [, digits, unit] = /([+-]?[\d,]+\.?\d*) ?(ns|µs|ms|s\b|B|KiB|MiB|%)?/.exec(text);
  return Number(digits.replaceAll(",", "")) * (SCALES[unit] ?? 1);
}

/** Pages show three digits. */
export function assertShows(text, expected, what = "") {
  const shown = amount(text);
  const isClose =
    expected === null ? shown === null : Math.abs(shown - expected) <= 0.0051 * Math.abs(expected);
  assert.ok(isClose, `${what}: "${text}" for ${expected}`);
}
