// The reporter that `store heal` adds to Playwright Test. It writes one JSON file for each test.

const fs = require("node:fs");
const path = require("node:path");

const { folder, files, timeout_ms } = JSON.parse(process.env.STORE_HEAL);

// The file of the test itself. Its own location may be that of a helper which declares it.
function fileOf(test) {
  let suite = test.parent;
  while (suite.parent.parent.parent) suite = suite.parent;
  return suite.location.file;
}

// The test's number among the tests that one line declares, as in a loop.
function caseOf(test) {
  return test.parent.tests.filter((each) => each.location.line === test.location.line).indexOf(test) + 1;
}

// Whether the suite's own settings would have kept a trace of this attempt.
function wantsTrace(test, result) {
  const { trace = "off" } = test.parent.project().use;
  const mode = trace.mode ?? trace;
  const hasFailed = result.status !== test.expectedStatus;
  return mode === "on" || (mode !== "off" && (result.retry > 0 || (hasFailed && mode.startsWith("retain"))));
}

module.exports = class Reporter {
  count = 0;
  reported = new Set();

  printsToStdio() {
    return false;
  }

  // Playwright releases that lack this hook run every file again.
  async preprocess({ suite, testRun }) {
    if (!files) return;
    testRun.skipSharding();
    for (const test of suite.allTests().filter((each) => !files.includes(fileOf(each)))) {
      try {
        testRun.exclude(test);
        fs.writeFileSync(path.join(folder, "partial"), "");
      } catch {
        // A set-up project always runs.
      }
    }
  }

  // The workers start after this, and get these options as if from the command line.
  onBegin(config, suite) {
    this.suite = suite;
    // Traces are recorded into these folders, which `store heal` deletes if the runner is killed.
    for (const { outputDir } of config.projects) {
      const note = JSON.stringify([outputDir, ".playwright-artifacts-*"]);
      fs.writeFileSync(path.join(folder, `${this.count++}.delete`), note);
    }

    const overrides = Object.getOwnPropertySymbols(config)
      .map((each) => config[each]?.configCLIOverrides)
      .find(Boolean);
    if (!overrides) return;
    overrides.use = { ...overrides.use, trace: "on" };

    // A test that times out as a whole leaves no snapshot of its last page.
    if (timeout_ms && config.projects.some((each) => !each.use.actionTimeout)) {
      const limits = config.projects.map((each) => each.timeout / 3 || timeout_ms);
      overrides.use.actionTimeout = Math.round(Math.min(timeout_ms, ...limits));
    }
  }

  onTestEnd(test, result) {
    const traces = [];
    for (const trace of result.attachments.filter((each) => each.name === "trace" && each.path)) {
      traces.push(path.join(folder, `${this.count++}.zip`));
      try {
        fs.copyFileSync(trace.path, traces.at(-1)); // fails if `store heal` was killed
      } finally {
        if (!wantsTrace(test, result)) {
          fs.rmSync(trace.path); // it has the passwords that the test typed
          result.attachments.splice(result.attachments.indexOf(trace), 1);
        }
      }
    }
    this.report(test, result.status === "passed", traces);
  }

  // A test that has not run, as after a failed set-up, counts as failed.
  onEnd() {
    for (const test of this.suite?.allTests() ?? []) if (!this.reported.has(test)) this.report(test, false, []);
  }

  report(test, passed, traces) {
    this.reported.add(test);
    const [, project, ...titles] = test.titlePath();
    const name = titles.filter(Boolean).join(" › ").replaceAll("\\", "/") + (project ? ` [${project}]` : "");
    if (test.expectedStatus !== "passed") {
      fs.writeFileSync(path.join(folder, `${this.count++}.skipped`), JSON.stringify(name));
      return;
    }
    const result = { runner: "Playwright Test", name, case: caseOf(test), file: fileOf(test), passed, traces };
    fs.writeFileSync(path.join(folder, `${String(this.count++).padStart(9, "0")}.json`), JSON.stringify(result));
  }
};
