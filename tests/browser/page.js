// Uses the HTML page as a person would. Usage: node page.js SCENARIO
// tests/e2e/page.rs makes page.html and perf.data in the working folder, and says what they hold.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { withFile, withPage } from "./browser.js";

/** The event that the page opens on, in `droidperf report`, which other tests compare with perf's. */
function report(...flags) {
  const words = ["report", "--json", "--sort", "symbol", ...flags];
  const { events } = JSON.parse(execFileSync("droidperf", words, { encoding: "utf8", maxBuffer: 1 << 28 }));
  return events.find(({ name }) => name === "wall-clock") ?? events[0];
}

function share(part, whole) {
  return `${((100 * part) / whole).toFixed(2)}%`;
}

function box(page, name) {
  return page.locator("#flames").getByText(name, { exact: true });
}

function press(page, name) {
  return page.getByRole("button", { name, exact: true }).first().click();
}

/** In percent of the graph's. */
function widthOf(page, name) {
  return box(page, name).evaluate((element) => Number.parseFloat(element.style.width));
}

function rowsOf(page, selector) {
  const cellsOf = (rows) => rows.map((row) => [...row.cells].map((cell) => cell.textContent));
  return page.locator(`${selector} tr:has(td)`).evaluateAll(cellsOf);
}

function stored(page, name) {
  return new URLSearchParams(new URL(page.url()).hash.slice(1)).get(name);
}

function assertNear(actual, expected, margin) {
  assert.ok(Math.abs(actual - expected) <= margin, `${actual} is not within ${margin} of ${expected}`);
}

/** Self and Children of each of `names` must be the report's, with the same filters. */
async function assertTableAgrees(page, names, ...flags) {
  const { rows, period } = report(...flags);
  await press(page, "Functions");
  const table = await rowsOf(page, "#functions");
  for (const name of names) {
    const [self, , children] = table.find((cells) => cells[4] === name);
    const row = rows.find(({ symbol }) => symbol === name);
    const expected = [row.period, row.children_period].map((part) => (part === 0 ? "" : share(part, period)));
    assert.deepEqual([self, children], expected, name);
  }
}

/** The selected time as --time takes it. The page's times count from the first sample too. */
function timeFlag(page) {
  return ["--time", `+${stored(page, "range").replace(",", ",+")}`];
}

async function flameGraphs(page) {
  const { rows, period } = report();
  const scramble = rows.find(({ symbol }) => symbol === "scramble").period;
  assertNear(await widthOf(page, "scramble"), (100 * scramble) / period, 0.01);
  await box(page, "scramble").click();
  assert.equal(await widthOf(page, "scramble"), 100);
  assert.deepEqual(await rowsOf(page, "#callers"), [[share(scramble, period), "checksum"]]);
  await page.goBack();
  assertNear(await widthOf(page, "scramble"), (100 * scramble) / period, 0.01);

  await page.getByRole("searchbox").fill("SCRAMBLE");
  assert.equal(await page.textContent("#found"), `${share(scramble, period)} match`);
  assert.deepEqual(await page.locator(".box.match").allTextContents(), ["scramble"]);

  await press(page, "Bottom-up");
  const top = (locator) => locator.evaluateAll((boxes) => boxes.map((element) => element.offsetTop / 20));
  assert.deepEqual(await top(box(page, "scramble")), [1]);
  assert.deepEqual(await top(box(page, "checksum")), [1, 2]);
  await page.getByRole("searchbox").fill("");
}

async function tableAndCode(page) {
  await assertTableAgrees(page, ["checksum", "scramble", "main"]);
  const names = async () => (await rowsOf(page, "#functions")).map((cells) => cells[4]);
  assert.deepEqual((await names()).slice(0, 2), ["checksum", "scramble"]);
  await press(page, "Function");
  assert.deepEqual(await names(), (await names()).sort());
  await page.getByRole("searchbox").fill("sum");
  assert.deepEqual(await names(), ["checksum"]);
  await page.getByRole("searchbox").fill("");

  await page.locator("#functions").getByText("checksum").click();
  assert.deepEqual((await rowsOf(page, "#callees"))[0][1], "scramble");
  await press(page, "Show its code");
  await assertListingAgrees(page);
}

async function assertListingAgrees(page, ...flags) {
  const annotated = execFileSync("droidperf", ["annotate", "--json", ...flags, "checksum"], { encoding: "utf8" });
  const { instructions, period } = JSON.parse(annotated).functions[0];
  const expected = instructions.map((row) => (row.period === 0 ? "" : share(row.period, period)));
  assert.deepEqual(await page.locator("#listing tr:not(.source) td:first-child").allTextContents(), expected);
}

async function timeline(page) {
  const track = await page.locator(".thread .track").boundingBox();
  await page.mouse.move(track.x + track.width * 0.3, track.y + 5);
  await page.mouse.down();
  await page.mouse.move(track.x + track.width * 0.5, track.y + 5);
  await page.mouse.up();
  const selected = report(...timeFlag(page)).samples;
  assertNear(selected, report().samples / 5, 15);
  assert.match(await page.textContent("#answer"), new RegExp(` ${selected} samples`));
  await assertListingAgrees(page, ...timeFlag(page));
  await assertTableAgrees(page, ["checksum", "scramble"], ...timeFlag(page));

  const before = await page.innerText("#application");
  await page.reload();
  await page.waitForSelector("#functions");
  assert.equal(await page.innerText("#application"), before);

  await page.getByRole("button", { name: "Remove the filter" }).click();
  await page.getByLabel("Event", { exact: true }).selectOption("page-faults:u");
  assert.match(await page.textContent("#answer"), /^43 of page-faults:u, in 8 samples/);
}

async function keyboard(page) {
  const keys = async (...names) => {
    for (const name of names) await page.keyboard.press(name);
  };
  await keys("g", ...Array(5).fill("ArrowDown"), "Enter");
  assert.equal(await page.textContent("#details h2"), "checksum");
  assert.equal(await widthOf(page, "checksum"), 100);
  await keys("Escape");
  assert.equal(stored(page, "zoom"), null);

  await keys("t", "ArrowRight", "ArrowRight", "Shift+ArrowRight");
  const [from, to] = stored(page, "range").split(",").map(Number);
  assertNear(to, 3 * from, 1e-6);
  await keys("Escape", "3", "/", "s", "c", "r");
  assert.equal(stored(page, "range"), null);
  assert.equal((await rowsOf(page, "#functions")).length, 1);
}

async function themes(page) {
  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  assert.equal(await background(), "rgb(255, 255, 255)");
  await page.emulateMedia({ colorScheme: "dark" });
  assert.equal(await background(), "rgb(22, 24, 29)");
  await press(page, "Light / dark");
  assert.equal(await background(), "rgb(255, 255, 255)");
}

/** No tab may fail, or make an image of a name. */
async function everyTab(page) {
  for (const tab of await page.locator("#tabs button").allTextContents()) {
    await press(page, tab);
    assert.equal(await page.locator("img").count(), 0);
  }
}

const SCENARIOS = {
  pointer: () =>
    withPage("page.html", async (page) => {
      for (const step of [flameGraphs, tableAndCode, timeline]) await step(page);
    }),

  keyboard: () =>
    withPage("page.html", async (page) => {
      for (const step of [keyboard, themes, everyTab]) await step(page);
      // An address that was cut short or edited still opens.
      await page.goto(`${page.url().split("#")[0]}#tab=x&fn=9999&zoom=a.7&range=3,x&event=y&slower=z&thread=q&sort=w`);
      await everyTab(page);
    }),

  names: () =>
    withPage("page.html", async (page) => {
      await page.getByRole("searchbox").fill("<img");
      await page.locator(".box.match").first().click();
      assert.match(await page.textContent("#details h2"), /^<img src=x .*<\/script>&amp;/);
      await everyTab(page);
      assert.notEqual(await page.title(), "owned");
    }),

  // Prints the listing of the hottest function, with its warnings.
  code: () =>
    withPage("page.html", async (page) => {
      await press(page, "Code");
      console.log(await page.innerText("#application"));
    }),

  large: () =>
    withPage("page.html", async (page) => {
      assert.match(await page.textContent("#findings"), /rare callers left out/);
      const { rows, period, samples } = report();
      assert.match(await page.textContent("#answer"), new RegExp(` ${samples.toLocaleString("en-US")} samples`));
      await press(page, "Bottom-up");
      await page.locator("#flames .box").last().hover();
      assert.match(await page.textContent("#pointed"), /\d smaller functions/);
      await press(page, "Functions");
      const table = await rowsOf(page, "#functions");
      for (const row of rows.filter(({ symbol, period }) => symbol?.startsWith("turn_") && period > 0)) {
        assert.equal(table.find((cells) => cells[4] === row.symbol)[0], share(row.period, period));
      }
    }),

  // One call in a hundred of `request` waits in `take_lock`, while another thread sleeps in `hold`.
  slowCall: () =>
    withPage("page.html", async (page) => {
      assert.match(await page.textContent("#answer"), /The slowest of 100 calls of request took/);
      await press(page, "See where its time went");
      assert.match(await page.textContent("#answer"), /sleeping.*request › take_lock/);
      const holder = (await rowsOf(page, "#wakers"))[0][1];
      assert.equal(await box(page, "hold").count(), 0);
      const stripes = await box(page, "take_lock").evaluate((element) => element.style.background);
      const [, from, to] = stripes.match(/--sleeping\) (\S+)% (\S+)%/);
      assert.ok(to - from > 50, stripes);
      await page.getByLabel("Thread", { exact: true }).selectOption({ label: holder });
      assert.match(await page.textContent("#answer"), /hold/);

      await page.goBack();
      await page.goBack();
      await press(page, "Latency");
      const [calls] = JSON.parse(execFileSync("droidperf", ["latency", "--json"], { encoding: "utf8" })).calls;
      const slowest = await rowsOf(page, "#slowest");
      assertNear(Number(slowest[0][1]), calls.slowest[0].start, 2e-6);
      const counts = await page.locator("#histogram b").allTextContents();
      assert.equal(
        counts.reduce((sum, count) => sum + Number(count), 0),
        100,
      );
      await page.locator("#histogram button").last().click();
      await assertTableAgrees(page, ["take_lock"], "--slower-than", `${stored(page, "slower")}ns`);
    }),

  spike: () =>
    withPage("page.html", async (page) => {
      const strongest = page.locator("#spikes li").first();
      assert.match(await strongest.textContent(), /worker .* sleeping in .*mutex_lock < look_up/);
      await strongest.getByRole("button").click();
      assert.match(await page.textContent("#answer"), /sleeping.*handle › look_up/);
      await press(page, "Code");
      assert.match(await page.textContent("#listing .hottest"), /call.*pthread_mutex_lock/);
    }),

  // For the benchmark: the milliseconds until the first picture, in three new browsers.
  opening: async () => {
    const untilPainted = () =>
      new Promise((done) => requestAnimationFrame(() => setTimeout(() => done(performance.now()))));
    for (let round = 0; round < 3; round++) {
      await withPage("page.html", async (page) => console.log(await page.evaluate(untilPainted)));
    }
  },

  svg: () =>
    withFile("flame.svg", async (page) => {
      const scramble = page.locator("#flames > svg").filter({ has: page.getByText("scramble", { exact: true }) });
      const width = async () => Number.parseFloat(await scramble.getAttribute("width"));
      const before = await width();
      await page.keyboard.press("/");
      await page.keyboard.type("SCRAMBLE");
      assert.equal(await page.textContent("#found"), `${before.toFixed(2)}% match`);
      assert.equal(await scramble.getAttribute("class"), "match");
      await scramble.locator("text").click();
      assertNear(await width(), 100, 1e-6);
    }),
};

await SCENARIOS[process.argv[2]]();
