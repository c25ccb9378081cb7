//! Tool actions, their inputs, and `generate`.

use md2_actions_core::{Catalog, Code, Context, Host};
use md2_actions_runner::testing::{Kit, Reply, Transcript};
use md2_actions_runner::{ParamValue, Request, RunError, Runner, Status, Tools};
use serde_json::{Value, json};

use crate::support::*;

fn file_path() -> Value {
    json!({ "type": "string", "format": "file-path" })
}

/// The plugin `p`, with these actions and the tool `t`.
fn plugin(schema: Value, mut actions: Vec<Value>) -> Catalog {
    for action in &mut actions {
        (action["kind"], action["toolId"]) = ("tool".into(), "t".into());
        action["title"] = action["id"].clone();
    }
    let tools = json!([{ "id": "t", "schema": "t.json" }]);
    let manifest = json!({ "name": "p", "contributes": { "tools": tools, "actions": actions } });
    let files = [("plugins/p/filer-plugin.json", manifest), ("plugins/p/t.json", schema)];
    Catalog::from_texts(Host::new(), files.map(|(path, json)| (path, json.to_string())))
}

fn kit_for(schema: Value, action: Value) -> Kit {
    let kit = Kit::new(plugin(schema, vec![action]));
    kit.tool("p/t", Reply::ok("done"));
    kit
}

fn on<const N: usize>(files: [&str; N]) -> Request {
    Request::new("a").context(Context::files(files))
}

fn inputs(run: &Transcript) -> Value {
    run.tool_calls("t").into_iter().map(|(input, _)| input.clone()).collect()
}

fn texts<const N: usize>(ids: [&str; N]) -> Value {
    ids.iter().map(|id| json!({ "id": id, "type": "text" })).collect()
}

#[test]
fn the_path_goes_to_the_file_property_that_is_no_param() {
    let schema = json!({ "properties": { "logo": file_path(), "source": file_path() } });
    let kit = kit_for(schema, json!({ "id": "a", "params": texts(["logo"]) }));
    let run = kit.run(on(["docs/a.md"]).param("logo", "logo.png"));
    let input = json!({ "source": "/project/docs/a.md", "logo": "/project/docs/logo.png" });
    assert_eq!(inputs(&run), json!([input]));
}

#[test]
fn a_declared_output_describes_one_call() {
    let action = json!({ "id": "a", "label": "A", "description": "A", "type": "tool", "toolId": "t",
                         "output": { "type": "string" } });
    let kit = Kit::new(Catalog::from_texts(Host::new(), [("a.json", action.to_string())]));
    kit.tool("t", Reply::ok("done"));
    assert_eq!(kit.run(on(["a.md"])).report().output, "done");
    assert_eq!(kit.run(on(["a.md", "b.md"])).report().output, json!(["done", "done"]));
}

#[test]
fn params_are_converted_and_blank_or_unknown_ones_are_left_out() {
    let schema = json!({ "properties": {
        "path": { "type": "string" }, "width": { "type": "integer" },
        "crop": { "type": "boolean" }, "name": { "type": "string" }, "note": { "type": "string" },
    } });
    let params = texts(["width", "crop", "name", "note", "extra"]);
    let kit = kit_for(schema, json!({ "id": "a", "params": params }));
    let request = on(["a"]).param("crop", "True").param("name", "12").param("extra", "x");
    let run = kit.run(request.clone().param("width", "80"));
    assert_eq!(
        inputs(&run)[0],
        json!({ "path": "/project/a", "width": 80, "crop": true, "name": "12" })
    );
    assert_eq!(fields(&kit.refusal(request.param("width", "wide"))), ["params.width"]);
}

#[test]
fn an_output_path_is_made_up_and_never_taken() {
    let properties = json!({ "path": file_path(), "outputPath": file_path() });
    let schema = json!({ "properties": properties, "required": ["outputPath"] });
    let files = Files::new();
    files.write("a.pdf", "");
    let kit = kit_for(schema, json!({ "id": "a", "params": texts(["targetFormat"]) }))
        .with_runner(|runner| runner.workspace(files));
    let outputs = |request| -> Vec<_> {
        kit.run(request).tool_calls("t").iter().map(|it| it.0["outputPath"].clone()).collect()
    };
    let converted = outputs(on(["a.md", "a.txt", "b.md"]).param("targetFormat", "pdf"));
    assert_eq!(converted, ["/project/a-2.pdf", "/project/a-3.pdf", "/project/b.pdf"]);
    assert_eq!(outputs(on(["b.md"])), ["/project/b-2.md"]);
}

#[test]
fn independent_calls_go_on_past_a_failure_and_then_fail_the_step() {
    let kit = kit_for(json!({ "properties": { "path": file_path() } }), json!({ "id": "a" }));
    let unsuccessful = json!({ "success": false, "error": "no fonts" });
    let run = kit
        .script("a", [Reply::ok(unsuccessful.clone()), Reply::fail("crashed")])
        .run(on(["1", "2", "3"]));
    let crashed = json!({ "success": false, "error": "crashed" });
    run.assert_status(Status::Failed).assert_output(json!([unsuccessful, crashed, "done"]));
    assert_mentions(run, "2 of 3 calls failed, the first with: no fonts");
}

fn video(helper_params: Value) -> Kit {
    let schema = json!({ "properties": {
        "images": { "type": "array", "items": file_path() },
        "captions": { "type": "array", "items": { "type": "string" } },
        "intro": { "type": "string" },
    } });
    let action = json!({
        "id": "a",
        "multiFileMode": "batch",
        "params": [{ "id": "intro", "type": "text" },
                   { "id": "captions", "type": "per-file-text", "required": true }],
        "generate": { "label": "Draft", "actionId": "draft", "populateParamId": "captions",
                      "forwardParamIds": ["intro"] },
    });
    let helper = json!({ "id": "draft", "multiFileMode": "batch", "params": helper_params });
    Kit::new(plugin(schema, vec![action, helper]))
}

#[test]
fn a_batch_gets_all_the_files_in_one_call() {
    let kit = video(json!([]));
    let run = kit.always("a", Reply::ok("done")).run(on(["2", "1"]).param("captions", ["b", "a"]));
    let input = json!({ "images": ["/project/2", "/project/1"], "captions": ["b", "a"] });
    assert_eq!(inputs(run.assert_output("done")), json!([input]));
}

#[test]
fn generate_forwards_params_and_fills_in_one_text_a_file() {
    for helper_params in [texts(["intro"]), json!([])] {
        let echo = Tools::new().function("p/t", "", |input: Value| async move {
            Ok(json!({ "captions": [input["intro"], input["images"][1]] }))
        });
        let kit = video(helper_params).with_runner(|runner| runner.tools(echo));
        let generate = |request| kit.block_on(kit.runner().generate(kit.catalog(), request));
        let request = generate(on(["1", "2"]).param("intro", "Hi")).unwrap();
        assert_eq!(request.params["captions"], ParamValue::from(["Hi", "/project/2"]));
        let too_few = generate(on(["1", "2", "3"]).param("intro", "Hi"));
        assert!(matches!(too_few, Err(RunError::Output(_))));
    }
}

#[test]
fn a_plugins_tool_may_be_supplied_under_its_bare_id_and_must_be_supplied() {
    let kit = kit_for(json!({}), json!({ "id": "a" }));
    let run = |runner: Runner| kit.block_on(runner.run(kit.catalog(), "a"));
    assert!(run(Runner::builder().build()).unwrap_err().has(Code::UnknownTool));
    let bare = Tools::new().function("t", "", |_: Value| async { Ok("bare") });
    assert_eq!(run(Runner::builder().tools(bare).build()).unwrap().output, "bare");
}
