// Runs a stored program with Playwright, and submits its report: node playwright_executor.mjs NAME
//
// It knows goto, click and fill, targets by role and name, and conditions on the page's text. If a
// target is gone, it tries the only control of that role whose name begins with the old one.
// STORE_BROWSER names a Chromium to use in place of Playwright's own.
import { execFileSync, spawnSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { chromium } from "playwright-core";

const shown = execFileSync("store", ["show", "--json", "--", process.argv[2]]);
const { program, version, definition } = JSON.parse(shown);
const { steps, expect: finalConditions = [] } = definition;
const conditionsFrom = (index) =>
  [...steps.slice(index).flatMap((step) => step.expect ?? []), ...finalConditions];

const keys = (part) => Object.keys(part).sort().join();
const isKnown = ({ action, target, url, value, expect, ...rest }) =>
  !keys(rest) &&
  (action === "goto" || (["click", "fill"].includes(action) && keys(target) === "name,role"));
const areOnText = conditionsFrom(0).every((condition) => keys(condition) === "text");
if (!steps.every(isKnown) || !areOnText || JSON.stringify(definition).includes("{{")) {
  console.error("This example cannot run all of that program, and fills in no placeholders.");
  process.exit(2);
}

const browser = await chromium.launch({ executablePath: process.env.STORE_BROWSER });
const page = await browser.newPage();
const report = { program, version, run_id: randomUUID(), executor: "playwright", steps: [] };
report.started = new Date().toISOString();

async function soon(look, milliseconds = 3000) {
  const deadline = Date.now() + milliseconds;
  while (!(await look()) && Date.now() < deadline) await sleep(100);
  return look();
}

async function holds({ text }) {
  const all = await page.locator("body").innerText();
  return all.replace(/\s+/g, " ").toLowerCase().includes(text.toLowerCase());
}

const check = (conditions) => Promise.all(conditions.map((each) => soon(() => holds(each))));

// The step's control. If that is another than its target says, `result` gets the repair.
async function locate({ role, name }, index, result) {
  const old = page.getByRole(role, { name, exact: true });
  if (await soon(() => old.count())) return old;

  const beginning = new RegExp(`^${name.replace(/\W/g, "\\$&")} `);
  const control = page.getByRole(role, { name: beginning });
  const line = await control.ariaSnapshot({ timeout: 1000 }); // throws unless there is just one
  const target = { role, name: JSON.parse(line.match(/"(\\.|[^"\\])*"/)[0]) };
  const [href, type] = await control.evaluate((node) => [node.href ?? "", node.type]);
  const sensitive = type === "password" ? "password" : "";
  const element = { ...target, url: page.url(), href, sensitive };
  const before = await Promise.all(conditionsFrom(index).map(holds));
  const matches = await page.getByRole(role, { name: target.name, exact: true }).count();
  result.repair = { target, element, matches, before };
  return control;
}

async function execute() {
  for (const [index, step] of steps.entries()) {
    const result = { passed: false, dispatched: false };
    report.steps.push(result);
    const control = step.target && (await locate(step.target, index, result));
    result.dispatched = true;
    if (step.action === "goto") await page.goto(step.url);
    if (step.action === "fill") await control.fill(step.value);
    if (step.action === "click") await control.click();
    result.passed = true;
    result.expect = await check(step.expect ?? []);
    if (result.expect.includes(false)) return;
  }
  report.expect = await check(finalConditions);
}

try {
  await execute();
} catch (error) {
  report.error = error.message.split("\n")[0];
}
await browser.close();

const input = JSON.stringify(report);
const done = spawnSync("store", ["submit", "-"], { input, stdio: ["pipe", "inherit", "inherit"] });
process.exit(done.status ?? 2);
