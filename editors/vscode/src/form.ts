// The panel for an action's inputs. The server judges the values.

import type { FormHost } from "../web/contract.js";
import type { Wire } from "./client.js";
import type { Project } from "./project.js";
import type { Webviews } from "./webviews.js";

export function needsForm({ form }: Wire.Popup): boolean {
  return form.args.length + form.params.length > 0 || form.takesPrompt;
}

/** The form stays open, with what was typed, until `submit` succeeds. */
export function askForInputs(
  webviews: Webviews,
  project: Project,
  popup: Wire.Popup,
  context: Wire.Context,
  submit: (filled: Wire.FilledForm) => Promise<void>,
): void {
  const panel = webviews.create("form", `Run ${popup.label}`, false);
  const inContext = ({ request, typed }: Wire.FilledForm): Wire.FilledForm => ({ request: { ...request, action: popup.id, context }, typed });
  webviews.serve<FormHost>(panel, "form", {
    load: async () => ({ popup, paths: context.paths ?? [context["file"] ?? []].flat() }),
    check: async (filled) => (await project.request("form/check", inContext(filled))).diagnostics,
    generate: async (filled) => (await project.request("actions/generate", inContext(filled).request)).params,
    async submit(filled) {
      await submit(inContext(filled));
      panel.dispose();
    },
    close: async () => void panel.dispose(),
  });
}
