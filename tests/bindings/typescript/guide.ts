import { createHash } from "node:crypto";

import { connect, serve } from "./actions.js";

const hashPassword = ({ password }: { password: string }): string =>
  createHash("sha256").update(password).digest("hex"); // Real code needs a slow, salted hash.

const action = connect(serve({ tools: { hashPassword } }));
const user = await action("create-user", { email: "ada@example.com" });
console.log(user.login, user.passwordHash);
