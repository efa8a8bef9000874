// Finds the causes of slow operations in the page, as a person would. Usage: node causes.js SCENARIO
// `gallery` and `firefox` are of tests/programs/gallery.c, and `pool` of a service whose clients have filled its pool.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { resolve } from "node:path";
import { pathToFileURL } from "node:url";
import puppeteer from "puppeteer-core";
import { formatThread } from "../../host/views/web/page/format.js";
import { withPage } from "./browser.js";

function press(page, name) {
  return page.getByRole("button", { name }).first().click();
}

function stored(page, name) {
  return new URLSearchParams(new URL(page.url()).hash.slice(1)).get(name);
}

async function assertAnswers(page, pattern) {
  assert.match(await page.textContent("#answer"), pattern);
}

async function chain(page) {
  assert.match(
    await page.textContent("#causes li"),
    /indexer computed in rebuild_index.*find_thumbnail.*held by refresher/,
  );
  await press(page, "indexer computed");
  await assertAnswers(page, /100% running.*rebuild_index/);
  const lanes = await page.locator(".lane:has(.chain) .label").allTextContents();
  assert.deepEqual(
    lanes.map((label) => label.split(" ")[0]),
    ["gallery", "refresher", "indexer"],
  );
  await page.getByLabel("State", { exact: true }).selectOption("running");
  await press(page, "held by refresher");
  await assertAnswers(page, /100% sleeping.*refresh_cache/);
}

async function holderDuringSlowCalls(page) {
  await press(page, "Latency");
  await page.locator("#histogram button").last().click();
  await page.locator("#wakers").getByRole("button", { name: "refresher" }).click();
  await assertAnswers(page, /refresh_cache/);
  await page.getByLabel("State", { exact: true }).selectOption("unknown");
  await assertAnswers(page, /no samples .* because of the state/);
  await press(page, "Remove that filter");
  await assertAnswers(page, /refresh_cache/);
}

async function callsInTheTimeline(page) {
  const track = await page.locator(".calls .track").boundingBox();
  const tallest = await page.locator(".calls canvas").evaluate((canvas) => {
    const top = canvas.getContext("2d").getImageData(0, 1, canvas.width, 1).data;
    return (top.findIndex((value, index) => index % 4 === 3 && value > 0) / 4 + 2) / canvas.width;
  });
  await page.mouse.click(track.x + track.width * tallest, track.y + 5);
  await assertAnswers(page, /sleeping.*find_thumbnail/);
}

async function code(page) {
  await press(page, "Code");
  await page.locator(".lane").getByRole("button", { name: "indexer" }).click();
  assert.match(
    await page.getByLabel("Function", { exact: true }).evaluate((it) => it.selectedOptions[0].text),
    /indexer|rebuild_index/,
  );
  await press(page, "indexer computed");
  await press(page, "Code");
  assert.match((await page.locator("#listing .source td:first-child").allTextContents()).join(), /\d%/);
  // A resize draws the page anew, so an element must be found and measured in one step.
  const place = () => page.evaluate(() => document.querySelector(".scroller").scrollTop);
  await page.locator(".scroller").evaluate((it) => it.scrollTo(0, 50));
  await page.getByRole("searchbox").fill("x");
  await page.setViewportSize({ width: 1200, height: 800 });
  assert.equal(await place(), 50);
}

async function search(page) {
  await page.locator(".lane").getByRole("button", { name: "gallery" }).click();
  await page.getByRole("searchbox").fill("refresh");
  await press(page, "1 more thread has it");
  await page.getByRole("searchbox").press("Enter");
  const first = await page.textContent("#details h2");
  assert.match(await page.textContent("#threads"), /refresher/);
  assert.equal(await page.locator(".box.match.cursor").count(), 1);
  await page.getByRole("searchbox").press("Enter");
  assert.deepEqual([first, await page.textContent("#details h2")].sort(), ["refresh_cache", "refresher"]);
  await page.keyboard.press("Escape");
  await page.keyboard.press("3");
  assert.equal(stored(page, "tab"), "functions");
}

async function controls(page) {
  await page.getByLabel("Thread", { exact: true }).focus();
  await page.keyboard.type("ga");
  assert.match(
    await page.getByLabel("Thread", { exact: true }).evaluate((it) => it.selectedOptions[0].text),
    /^gallery/,
  );
  await press(page, "Functions");
  const steps = () => page.evaluate(() => history.length);
  const before = await steps();
  await press(page, "Functions");
  assert.equal(await steps(), before);

  await page.setViewportSize({ width: 640, height: 800 });
  const nameWidth = () => page.evaluate(() => document.querySelector("#functions td.name").offsetWidth);
  const beside = await nameWidth();
  await press(page, "Side panel");
  assert.ok(beside > 100 && (await nameWidth()) > beside, `${beside}`);
  assert.equal(formatThread({ name: "שלום", tid: 12 }), "\u2068שלום\u2069 (12)");
}

const SCENARIOS = {
  gallery: () =>
    withPage("page.html", async (page) => {
      const start = page.url();
      for (const step of [chain, holderDuringSlowCalls, callsInTheTimeline, code, search, controls]) {
        await page.goto(`${start}#`);
        await step(page);
      }
    }),

  pool: () =>
    withPage("page.html", async (page) => {
      assert.match(
        await page.textContent("#causes"),
        /pool of demo_service .* was full.*IWork\.hang from (gallery|backup)/s,
      );
      await page.locator("#clients").getByRole("button", { name: "gallery" }).click();
      assert.match(await page.textContent("#methods"), /100\.00%demo\.IWork\.hang/);
      await press(page, "See where its time went");
      await assertAnswers(page, /of thread time/);
    }),

  // Playwright drives only its own build of Firefox.
  firefox: async () => {
    const executablePath = execFileSync("sh", ["-c", "command -v firefox-esr"], { encoding: "utf8" }).trim();
    const browser = await puppeteer.launch({ browser: "firefox", executablePath, timeout: 120_000 });
    try {
      const page = await browser.newPage();
      const problems = [];
      page.on("pageerror", (error) => problems.push(error));
      page.setDefaultTimeout(120_000);
      await page.goto(pathToFileURL(resolve("page.html")).href);
      await (await page.waitForSelector("#causes button")).click();
      assert.match(await page.$eval("#answer", (it) => it.textContent), /100% running.*rebuild_index/);
      for (const [tab, part] of ["#flames", "#flames", "#functions", "#listing", "#histogram", "dl"].entries()) {
        await page.keyboard.press(String(tab + 1));
        assert.ok(await page.$eval(`#view ${part}`, (it) => it.offsetHeight > 0), part);
      }
      assert.deepEqual(problems, []);
    } finally {
      await browser.close();
    }
  },
};

await SCENARIOS[process.argv[2]]();
