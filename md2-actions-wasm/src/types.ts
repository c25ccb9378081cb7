/** What definitions are checked against. */
export interface Options extends Pick<Wire.Initialize, "bare" | "contextKinds" | "fields"> {
  /** What `md2-actions.json` holds. Only its names, models, imports and limits matter here. */
  settings?: object;
  /** The states that a card can be in. The default is md²'s. */
  states?: string[];
  /** Whether to report what the format's own product would not read, as `check --portable` does. */
  portable?: boolean;
  /** The project's root, for the paths in a dry run. The default is `/`. */
  root?: string;
  /** Paths from the root. The defaults are the root itself, `actions`, `active`, `history` and `diagrams`. */
  folders?: { project?: string; actions?: string; activeCards?: string; releases?: string; diagrams?: string };
}

/** What could be typed at a place. */
export interface Completions {
  /** What each item's `text` replaces. */
  range: Wire.Range;
  items: { label: string; text: string; detail: string; kind: "key" | "value" | "action" | "placeholder" }[];
  /** Whether typing on may bring up others. */
  isPartial: boolean;
}

export type SchemaName = "action" | "yaml" | "markdown" | "manifest" | "test";

/** What any call throws if its input is at fault. */
export interface RefusedError extends Error {
  name: "RefusedError";
  diagnostics: Wire.Diagnostic[];
}
