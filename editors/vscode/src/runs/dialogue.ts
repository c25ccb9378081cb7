// What a run asks of a person: approvals, answers and messages.

import * as vscode from "vscode";

import type { Wire } from "../client.js";
import { fitsNotification, tell, warn, withoutIcons, withoutLinks } from "../messages.js";
import type { Texts } from "../texts.js";
import type { Approval, Run } from "./run.js";
import type { Runs } from "./runs.js";

const ENDINGS: Record<Wire.PreviewKind, string> = { command: "sh", diff: "diff", text: "txt" };

/** A notification that is closed leaves its matter open, for the Answer button of the Runs view. */
export class Dialogue {
  readonly #runs: Runs;
  readonly #texts: Texts;
  /** Numbers the notifications, so that each can be told from the others and matched with its tab. */
  #shown = 0;

  constructor(runs: Runs, texts: Texts) {
    this.#runs = runs;
    this.#texts = texts;
  }

  /** Asks again for all that is open. */
  async answer(run: Run): Promise<void> {
    if (!run.isLive) await run.load();
    await Promise.all([
      ...[...run.approvals.values()].map((approval) => this.approve(run, approval)),
      ...run.questions.map((question) => this.ask(run, question)),
      run.listening && this.#takeTurn(run),
    ]);
  }

  async approve(run: Run, { id, tool, reason, preview, offersAlways }: Approval): Promise<void> {
    const key = `${run.id}/approval/${id}`;
    const request = [preview?.text.trimEnd(), preview?.details.trimEnd()].filter(Boolean).join("\n\n");
    const isShort = fitsNotification(request);
    const title = `${run.label}, request ${++this.#shown}`;
    if (!isShort) await this.#texts.show(key, `${title}.${ENDINGS[preview?.kind ?? "text"]}`, () => request, { preview: false });
    const message = [`${title}: allow ${tool}?`, isShort ? request : "It is in the tab of that name.", reason && `(${reason})`];
    const button = await warn(message.filter(Boolean).join(" "), "Allow", ...(offersAlways ? ["Always"] : []), "Deny", "Deny with a Reason…");
    const why = button === "Deny with a Reason…" ? await typed(run, "What the agent is told") : "";
    await this.#texts.close(key);
    if (!button || why === undefined || !run.approvals.delete(id)) return;
    this.#runs.changed();
    const always = button === "Always";
    await run.project.request("run/answer", { runId: run.id, id, allow: always || button === "Allow", always, reason: why });
  }

  async ask(run: Run, { id, text, options: choices = [] }: Wire.Question): Promise<void> {
    const key = `${run.id}/question/${id}`;
    const isShort = fitsNotification(text.trim());
    const title = `${run.label}, question ${++this.#shown}`;
    if (!isShort) await this.#texts.show(key, `${title}.txt`, () => text, { preview: false });
    let button = await tell(`${title}: ${isShort ? text : "it is in the tab of that name."}`, "Yes", "No", "With a Remark…");
    let remark: string | undefined = "";
    if (button === "With a Remark…") {
      remark = await typed(run, "Your remark");
      const options = { title: run.label, placeHolder: "Your answer", ignoreFocusOut: true };
      button = remark === undefined ? undefined : ((await vscode.window.showQuickPick(["Yes", "No"], options)) as typeof button);
    }
    let choice: string | undefined;
    if (button === "Yes" && choices.length > 0) {
      choice = await vscode.window.showQuickPick(choices, { title: run.label, placeHolder: "Your choice", ignoreFocusOut: true });
      if (choice === undefined) button = undefined;
    }
    await this.#texts.close(key);
    if (!button) return;
    const reply = { runId: run.id, question: id, approved: button === "Yes", choice: choice ?? null, text: remark, interactive: true };
    await keeping(remark, run.project.request("run/reply", reply));
    run.questions = run.questions.filter((question) => question.id !== id);
    this.#runs.changed();
  }

  /** An input that opened by itself would take the keys of someone who is typing elsewhere. */
  async invite(run: Run): Promise<void> {
    await this.show(run);
    const button = await tell(`${run.label} waits for your message.`, "Reply…", "Finish");
    if (!run.listening) return;
    if (button === "Reply…") await this.#takeTurn(run);
    if (button === "Finish") await run.project.request("run/finish", { runId: run.id });
  }

  async followUp(run: Run): Promise<void> {
    const prompt = await typed(run, "Your message");
    if (!prompt) return;
    const { runId } = await keeping(prompt, run.project.request("run/continue", { runId: run.id, prompt, interactive: true }));
    Object.assign(this.#runs.get(run.project, runId), { action: run.action, context: run.context, label: run.label });
  }

  show(run: Run): Promise<void> {
    return this.#texts.show(run.id, `${run.label}.txt`, () => run.text);
  }

  async #takeTurn(run: Run): Promise<void> {
    const { phrases } = await run.project.request("actions/popup", { action: run.action, context: run.context });
    const turn = await compose(run.label, phrases);
    if (turn?.text !== undefined) await keeping(turn.text, run.project.request("run/send", { runId: run.id, text: turn.text }));
    else if (turn) await run.project.request("run/finish", { runId: run.id });
  }
}

/** If the request is refused, what was typed for it opens as a new file. */
async function keeping<Result>(content: string | undefined, request: Promise<Result>): Promise<Result> {
  try {
    return await request;
  } catch (error) {
    if (content) await vscode.window.showTextDocument(await vscode.workspace.openTextDocument({ content }));
    throw error;
  }
}

async function typed(run: Run, question: string): Promise<string | undefined> {
  return vscode.window.showInputBox({ title: run.label, prompt: withoutLinks(question), ignoreFocusOut: true });
}

/** One without a text ends the conversation. */
interface Turn extends vscode.QuickPickItem {
  text?: string;
}

function compose(title: string, phrases: Wire.Phrase[]): Promise<Turn | undefined> {
  const input = vscode.window.createQuickPick<Turn>();
  const ready = [...phrases.map((it) => ({ label: withoutIcons(it.title), text: it.text })), { label: "$(check) Finish the conversation" }];
  Object.assign(input, { title, placeholder: "Type your message", ignoreFocusOut: true, items: ready });
  input.onDidChangeValue((text) => (input.items = text.trim() ? [{ label: "$(send) Send", alwaysShow: true }] : ready));
  return new Promise((resolve) => {
    input.onDidAccept(() => {
      resolve(input.value.trim() ? { label: "", text: input.value } : input.selectedItems[0]);
      input.dispose();
    });
    input.onDidHide(() => resolve(undefined));
    input.show();
  });
}
