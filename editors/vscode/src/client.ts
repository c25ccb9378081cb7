// The client that `md2-actions bindings typescript` puts in its output, without any project's actions.

import { Connection as TypedConnection } from "../../../md2-actions-schema/src/bindings/runtime/runtime.js";

export { RefusedError, TransportError } from "../../../md2-actions-schema/src/bindings/runtime/runtime.js";
export type { Wire } from "../../../md2-actions-schema/src/bindings/runtime/wire.js";

export type Connection = TypedConnection<Record<never, never>>;

/** Its runs outlive it, and so the window. */
export function open(program: string, dir: string): Promise<Connection> {
  return TypedConnection.open({ program, dir, detach: true }, new Map());
}
