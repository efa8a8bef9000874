// Opens files in the Chromium that is on the PATH, with nothing else within its reach.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

/** On a loaded machine even starting takes a while. */
const PATIENCE = 120_000;

/** Runs `work` with an empty tab. */
export async function withTab(work, options = {}) {
  const executablePath = execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim();
  const args = ["--disable-gpu", "--disable-quic"];
  const browser = await chromium.launch({ executablePath, args, timeout: PATIENCE });
  try {
    const page = await browser.newPage({ viewport: { width: 1280, height: 800 }, ...options });
    page.setDefaultTimeout(PATIENCE);
    await work(page);
  } finally {
    await browser.close();
  }
}

/** Runs `work` on an export. It fails if the file's script does, or if the file asks for any other. */
export function withFile(file, work, options = {}) {
  return withTab(async (page) => {
    const address = pathToFileURL(resolve(file)).href;
    const problems = [];
    const crash = new Promise((_, reject) => page.on("pageerror", reject));
    page.on("console", (message) => message.type() === "error" && problems.push(message.text()));
    page.on("request", (request) => request.url().startsWith(address) || problems.push(request.url()));
    await Promise.race([crash, page.goto(address).then(() => work(page))]);
    assert.deepEqual(problems, []);
  }, options);
}

/** As `withFile`, once the HTML page has drawn itself. */
export function withPage(file, work, options = {}) {
  return withFile(file, (page) => page.waitForSelector("#flames").then(() => work(page)), options);
}
