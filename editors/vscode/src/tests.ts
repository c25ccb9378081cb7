// `*.test.yaml` in the Test Explorer.

import * as vscode from "vscode";

import { explain } from "./messages.js";
import type { Project } from "./project.js";

interface Origin {
  project: Project;
  file: string;
}

export class Tests {
  readonly #controller = vscode.tests.createTestController("md2-actions", "Actions");
  /** For the item of each file. */
  readonly #origins = new WeakMap<vscode.TestItem, Origin>();

  constructor() {
    this.#controller.createRunProfile("Run", vscode.TestRunProfileKind.Run, (request, token) => this.#run(request, token), true);
  }

  dispose(): void {
    this.#controller.dispose();
  }

  async refresh(project: Project): Promise<void> {
    const { tests } = await project.request("tests/list", {});
    const items = [...Map.groupBy(tests, ({ file }) => file)].map(([file, listed]) => {
      const uri = vscode.Uri.joinPath(project.folder.uri, file);
      const item = this.#controller.createTestItem(uri.toString(), file, uri);
      this.#origins.set(item, { project, file });
      for (const { name, line } of listed) {
        const test = this.#controller.createTestItem(name, name, uri);
        test.range = new vscode.Range(line - 1, 0, line - 1, 0);
        item.children.add(test);
      }
      return item;
    });
    this.replace(project, items);
  }

  replace(project: Project, items: vscode.TestItem[]): void {
    const others = members(this.#controller.items).filter((item) => this.#origins.get(item)?.project !== project);
    this.#controller.items.replace([...others, ...items]);
  }

  async #run(request: vscode.TestRunRequest, token: vscode.CancellationToken): Promise<void> {
    const run = this.#controller.createTestRun(request);
    const isWanted = (test: vscode.TestItem): boolean => !request.exclude?.some((it) => it === test || it === test.parent);
    const roots = request.include ?? members(this.#controller.items);
    const tests = roots.flatMap((item) => (item.parent ? [item] : members(item.children))).filter(isWanted);
    for (const [item, chosen] of Map.groupBy(tests, (test) => test.parent!)) {
      if (!token.isCancellationRequested) await runFile(run, this.#origins.get(item)!, chosen);
    }
    run.end();
  }
}

function members(collection: vscode.TestItemCollection): vscode.TestItem[] {
  return [...collection].map(([, item]) => item);
}

async function runFile(run: vscode.TestRun, { project, file }: Origin, tests: vscode.TestItem[]): Promise<void> {
  for (const test of tests) run.started(test);
  try {
    await project.catchUp();
    const report = await project.request("tests/run", { tests: tests.map(({ id }) => ({ file, name: id })) });
    for (const test of tests) {
      const result = report.tests.find(({ name }) => name === test.id);
      // A fault of the whole file is reported under a name of its own.
      const reason = (result ?? report.tests.find(({ message }) => message))?.message;
      const message = new vscode.TestMessage(reason ?? "The file no longer has this test.");
      message.location = new vscode.Location(test.uri!, test.range!);
      if (result?.status === "passed") run.passed(test);
      else run.failed(test, message);
    }
  } catch (error) {
    for (const test of tests) run.errored(test, new vscode.TestMessage(explain(error)));
  }
}
