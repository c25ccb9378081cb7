// The start of both pages. Text reaches the screen only as the children of elements, never as markup.

import { render } from "preact";

import { FormPage } from "./form/page.js";
import { RunPage } from "./run/page.js";

render(document.body.dataset["page"] === "form" ? <FormPage /> : <RunPage />, document.body.appendChild(document.createElement("div")));
