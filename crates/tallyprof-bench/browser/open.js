// `node open.js PAGE ROUNDS` opens a page afresh in each round, and prints a line of milliseconds:
// until the first screen is painted, and then for each of the steps below.

import { execFileSync } from "node:child_process";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

const STEPS = [
  "view=flame",
  "view=flame&search=function_1234",
  "view=flame&graph=inverted",
  "view=functions",
  "view=functions&sort=function",
  "view=functions&function=main",
];

/**
 * Runs in the page. The clock starts with the navigation, or with a change of the selection.
 * @param {string} selection
 */
async function timeToPaint(selection) {
  const began = selection ? performance.now() : 0;
  if (selection) {
    location.hash = selection;
    await new Promise((resolve) => addEventListener("hashchange", resolve, { once: true }));
  }
  const awaited = selection.includes("function=") ? ".detail h2" : "main[aria-busy=false]";
  while (!document.querySelector(awaited)) await new Promise(requestAnimationFrame);
  // A flame graph is painted two frames after it is put in place.
  for (let frame = 0; frame < 3; frame++) await new Promise(requestAnimationFrame);
  return performance.now() - began;
}

const [file, rounds] = process.argv.slice(2);
const executablePath =
  process.env.CHROMIUM ?? execFileSync("which", ["chromium"], { encoding: "utf8" }).trim();
const browser = await chromium.launch({ executablePath });
for (let round = 0; round < Number(rounds); round++) {
  const page = await browser.newPage({ viewport: { width: 1400, height: 900 } });
  await page.goto(pathToFileURL(file).href, { waitUntil: "commit" });
  const times = [];
  for (const selection of ["", ...STEPS]) times.push(await page.evaluate(timeToPaint, selection));
  console.log(times.join(" "));
  await page.close();
}
await browser.close();
