import init, { Catalog, setField } from "md2-actions-wasm";

await init();
let catalog = new Catalog({ "actions/greet.action.yaml": "lable: Greet\ncommand: echo {{card-prompt}}\n" });
for (const { file, range, help } of catalog.diagnostics()) console.log(file, range.start.line, help);

catalog = catalog.withFile("actions/greet.action.yaml", "label: Greet\ncommand: echo {{card-prompt}}\n");
catalog = catalog.withDraft(setField(catalog.draft("greet"), "description", "Says it back."));
console.log(catalog.menu()[0]?.description, catalog.dryRun({ action: "greet", prompt: "it's me" })[0]?.command);
