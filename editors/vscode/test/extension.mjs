// The extension as a person uses it. The tests share one window, and the first one trusts its workspace.

await import("./scenes/starting.mjs");
await import("./scenes/editing.mjs");
await import("./scenes/runs.mjs");
await import("./scenes/agents.mjs");
await import("./scenes/authoring.mjs");
await import("./scenes/projects.mjs");
