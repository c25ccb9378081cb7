// `*.test.yaml` in the Test Explorer. Tests are listed and run as the editor has them, saved or not.

import * as vscode from "vscode";

import type { Wire } from "./client.js";
import { explain, inBackground } from "./messages.js";
import type { Project } from "./project.js";

const SETTLE_MS = 300;

/** Two tests of a file may have one name, so `index` counts those before it. */
interface Origin {
  project: Project;
  file: string;
  name: string;
  index: number;
}

export class Tests {
  readonly #controller = vscode.tests.createTestController("md2-actions", "Actions");
  /** The item of each project, which holds its files. */
  readonly #projects = new Map<Project, vscode.TestItem>();
  readonly #origins = new WeakMap<vscode.TestItem, Origin>();

  register(): vscode.Disposable {
    this.#controller.createRunProfile("Run", vscode.TestRunProfileKind.Run, (request, token) => this.#run(request, token), true);
    let timer: NodeJS.Timeout | undefined;
    const edits = vscode.workspace.onDidChangeTextDocument(({ document }) => {
      const [project] = [...this.#projects].find(([, item]) => item.children.get(document.uri.toString())) ?? [];
      if (!project) return;
      clearTimeout(timer);
      timer = setTimeout(() => inBackground(this.refresh(project)), SETTLE_MS);
    });
    return vscode.Disposable.from(this.#controller, edits);
  }

  async refresh(project: Project): Promise<void> {
    const { tests } = await project.request("tests/list", { unsaved: await unsavedTexts(project) });
    if (tests.length === 0) return this.remove(project);
    const item = this.#projects.get(project) ?? this.#controller.createTestItem(project.root, project.name);
    if (!this.#projects.has(project)) this.#controller.items.add(item);
    this.#projects.set(project, item);
    item.description = vscode.workspace.asRelativePath(project.root).replace(project.root, "");
    item.children.replace([...Map.groupBy(tests, ({ file }) => file)].map(([file, listed]) => this.#fileItem(project, file, listed)));
  }

  remove(project: Project): void {
    this.#controller.items.delete(project.root);
    this.#projects.delete(project);
  }

  #fileItem(project: Project, file: string, listed: Wire.ListedTest[]): vscode.TestItem {
    const uri = project.uriOf(file);
    const item = this.#controller.createTestItem(uri.toString(), file, uri);
    for (const [name, alike] of Map.groupBy(listed, (test) => test.name)) {
      for (const [index, { line }] of alike.entries()) {
        const test = this.#controller.createTestItem(`${index} ${name}`, name, uri);
        test.range = new vscode.Range(line - 1, 0, line - 1, 0);
        this.#origins.set(test, { project, file, name, index });
        item.children.add(test);
      }
    }
    return item;
  }

  async #run(request: vscode.TestRunRequest, token: vscode.CancellationToken): Promise<void> {
    const run = this.#controller.createTestRun(request);
    const leaves = (item: vscode.TestItem): vscode.TestItem[] => {
      if (request.exclude?.includes(item)) return [];
      return this.#origins.has(item) ? [item] : members(item.children).flatMap(leaves);
    };
    const tests = (request.include ?? members(this.#controller.items)).flatMap(leaves);
    for (const ofFile of Map.groupBy(tests, ({ uri }) => String(uri)).values()) {
      if (!token.isCancellationRequested) await runFile(run, new Map(ofFile.map((test) => [test, this.#origins.get(test)!])));
    }
    run.end();
  }
}

function members(collection: vscode.TestItemCollection): vscode.TestItem[] {
  return [...collection].map(([, item]) => item);
}

/** The texts in the actions folder that differ from their files. */
async function unsavedTexts(project: Project): Promise<Wire.UnsavedText[]> {
  const folder = `${project.uriOf((await project.connect()).project.actionsFolder).path}/`;
  return project.unsaved.filter(({ uri }) => uri.path.startsWith(folder)).map((it) => ({ path: it.uri.fsPath, text: it.getText() }));
}

async function runFile(run: vscode.TestRun, tests: Map<vscode.TestItem, Origin>): Promise<void> {
  const origins = [...tests.values()];
  const { project } = origins[0]!;
  for (const test of tests.keys()) run.started(test);
  try {
    await project.catchUp();
    const chosen = origins.map(({ file, name }) => ({ file, name }));
    const report = await project.request("tests/run", { tests: chosen, unsaved: await unsavedTexts(project) });
    for (const [test, { file, name, index }] of tests) {
      // A fault of the whole file is reported under the file's name.
      const named = (wanted: string): Wire.TestResult[] => report.tests.filter((it) => it.file === file && it.name === wanted);
      const result = named(name)[index] ?? named(file)[0];
      if (result?.status === "passed") run.passed(test);
      else run.failed(test, result ? failures(test, result) : new vscode.TestMessage("The file no longer has this test."));
      if (result?.message) run.appendOutput(`${result.message}\n`.replaceAll("\n", "\r\n"), undefined, test);
    }
  } catch (error) {
    for (const test of tests.keys()) run.errored(test, new vscode.TestMessage(explain(error)));
  }
}

/** Each stands at the expectation that was not met. */
function failures(test: vscode.TestItem, { diagnostics = [] }: Wire.TestResult): vscode.TestMessage[] {
  return diagnostics.map(({ message, help, line }) => {
    const failure = new vscode.TestMessage([message, help].filter(Boolean).join("\n"));
    failure.location = new vscode.Location(test.uri!, line ? new vscode.Position(line - 1, 0) : test.range!);
    return failure;
  });
}
