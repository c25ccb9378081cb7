// A code-server with the packaged extension, and a browser window on it.

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { createInterface } from "node:readline";

import { chromium } from "playwright-core";

const PATIENCE_MS = Number(process.env.PATIENCE_MS ?? 60_000);
const SETTINGS = {
  "chat.disableAIFeatures": true,
  // A tooltip that opens where the mouse happens to rest would be in the way of the next click.
  "editor.hover.enabled": "off",
  "workbench.hover.delay": 3_600_000,
  "editor.minimap.enabled": false,
  "extensions.autoCheckUpdates": false,
  "files.autoSave": "off",
  "git.enabled": false,
  "security.workspace.trust.startupPrompt": "never",
  "telemetry.telemetryLevel": "off",
  "testing.saveBeforeTest": false,
  "workbench.secondarySideBar.defaultVisibility": "hidden",
  "workbench.startupEditor": "none",
};

/** Starts it with its files in `home`, and opens `folder`. */
export async function startWorkbench(home, program, folder) {
  for (const [scope, settings] of Object.entries({ User: SETTINGS, Machine: { "md2-actions.program": program } })) {
    mkdirSync(`${home}/data/${scope}`, { recursive: true });
    writeFileSync(`${home}/data/${scope}/settings.json`, JSON.stringify(settings));
  }
  const env = { HOME: home, PATH: process.env.PATH, EXTENSIONS_GALLERY: "{}" };
  const entry = [`${process.env.CODE_SERVER}/out/node/entry.js`, "--user-data-dir", `${home}/data`];
  execFileSync("node", [...entry, "--install-extension", "dist/md2-actions.vsix"], { env });

  const flags = ["--bind-addr", "127.0.0.1:0", "--auth", "none", "--disable-telemetry", "--disable-update-check"];
  const server = spawn("node", [...entry, ...flags], { env, stdio: ["ignore", "pipe", "ignore"] });
  const address = await new Promise((resolve, reject) => {
    server.on("exit", () => reject(new Error("code-server has ended")));
    createInterface({ input: server.stdout }).on("line", (line) => {
      const [, url] = /listening on (http:\S+)/.exec(line) ?? [];
      if (url) resolve(url);
    });
  });
  const browser = await chromium.launch({ executablePath: process.env.CHROMIUM, args: ["--disable-gpu"] });
  const page = await browser.newPage({ viewport: { width: 1200, height: 800 } });
  page.setDefaultTimeout(PATIENCE_MS);
  await page.goto(`${address}?folder=${folder}`);
  const stop = async () => {
    await browser.close();
    server.kill();
    await once(server, "exit");
  };
  return new Workbench(page, stop);
}

async function retry(attempt) {
  const deadline = Date.now() + PATIENCE_MS;
  for (;;) {
    try {
      return await attempt(4000);
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
  }
}

class Workbench {
  constructor(page, stop) {
    this.page = page;
    this.stop = stop;
  }

  /** The page of the run or the form that is in view. */
  get panel() {
    return this.page.locator("iframe.webview:visible").last().contentFrame().locator("#active-frame").contentFrame();
  }

  output(text) {
    return this.panel.getByRole("log").getByText(text).first();
  }

  state(words) {
    return this.panel.getByRole("status").getByText(words);
  }

  step(name) {
    return this.panel.getByRole("treeitem", { name });
  }

  question(text) {
    return this.panel.getByRole("group").filter({ hasText: text });
  }

  button(name) {
    return this.panel.getByRole("button", { name, exact: true });
  }

  /** A reload by the browser's own button may come before VS Code has stored its layout. */
  async reload() {
    await Promise.all([this.page.waitForEvent("load"), this.command("Developer: Reload Window")]);
  }

  async openFolder(folder) {
    await this.page.goto(new URL(`?folder=${folder}`, this.page.url()).href);
    await this.page.locator(".statusbar").getByText("Restricted Mode").click();
    await this.page.getByRole("button", { name: /^Trust\b/ }).first().click();
    await this.closeOverlay();
  }

  /** Settings and the workspace's trust open above the editors. */
  closeOverlay() {
    return this.page.locator(".monaco-modal-editor-block").getByRole("button", { name: /^Close/ }).first().click();
  }

  option(label) {
    return this.page.locator(".quick-input-list .monaco-list-row:visible", { hasText: label }).first();
  }

  /** A list does not take in what is registered or indexed after it has opened. */
  async #find(key, text, label) {
    await retry(async (timeout) => {
      await this.page.keyboard.press(key);
      await this.page.locator(".quick-input-box input").fill(text, { timeout });
      await this.option(label).waitFor({ timeout }).catch(async (error) => {
        await this.page.keyboard.press("Escape");
        throw error;
      });
    });
    await this.option(label).click();
  }

  command(title) {
    return this.#find("F1", `>${title}`, title);
  }

  async codeAction(title) {
    const item = this.page.locator(".action-widget .monaco-list-row", { hasText: title }).first();
    await retry(async (timeout) => {
      await this.page.keyboard.press("Control+.");
      await item.waitFor({ timeout }).catch(async (error) => {
        if (await this.page.locator(".action-widget").isVisible()) await this.page.keyboard.press("Escape");
        throw error;
      });
    });
    // A sheet lies over the list until the mouse has moved.
    await item.hover({ force: true });
    await item.click();
  }

  async run(label) {
    await this.command("Actions: Run Action…");
    await this.page.getByPlaceholder("Run an action").fill(label);
    await this.option(label).click();
  }

  async open(name) {
    await this.#find("Control+P", name, name);
    await this.page.locator(".tab.active", { hasText: name }).waitFor();
  }

  async save() {
    await this.command("Save All Files");
    await this.page.locator(".tab.dirty").waitFor({ state: "detached" });
  }

  /** A click on the view that is open would close it. */
  async showView(name) {
    const tab = this.page.locator(".activitybar").getByRole("tab", { name });
    if ((await tab.getAttribute("aria-selected")) !== "true") await tab.click();
  }

  async contextMenu(target, item) {
    await target.click({ button: "right" });
    // A menu ignores clicks just after it has opened.
    await this.page.getByRole("menuitem", { name: item }).click({ delay: 300 });
  }

  file(name) {
    return this.page.getByRole("tree", { name: "Files Explorer" }).getByRole("treeitem", { name, exact: true });
  }

  /** A line in an editor, where each space is a non-breaking one. */
  line(text) {
    return this.page.locator(".view-line", { hasText: text }).first();
  }

  toast(text) {
    return this.page.locator(".notification-toast", { hasText: text });
  }

  press(toast, button) {
    return this.toast(toast).getByRole("button", { name: button, exact: true }).click();
  }

  /** A run, by its title and state. */
  row(name) {
    return this.page.getByRole("tree", { name: "Runs" }).getByRole("treeitem", { name }).first();
  }

  async pressInRow(name, button) {
    await this.row(name).hover();
    await this.row(name).getByRole("button", { name: button }).click();
  }

  async tidy() {
    await this.page.keyboard.press("Escape");
    await this.command("Notifications: Clear All Notifications");
    await this.save();
    await this.command("View: Close All Editor Groups");
  }

  async screenshot(name) {
    await this.page.screenshot({ path: `${process.env.SCREENSHOTS}/${name}.png`, animations: "disabled" });
  }
}
