#![no_main]

use md2_actions_runner::RunRecord;

const START: &str = r#"{"runId":"r","startedAt":"2026-01-02T03:04:05Z","request":{"action":"a"}}"#;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let start = text.lines().chain([START]).find_map(|line| serde_json::from_str(line).ok());
    let entries = text.lines().filter_map(|line| serde_json::from_str(line).ok());
    let record = RunRecord::new(start.expect("the stand-in start is valid"), entries, false);
    let written = serde_json::to_string(&record).expect("a record that was read can be written");
    match serde_json::from_str::<RunRecord>(&written) {
        Ok(read) => {
            assert_eq!((read.status, read.steps.len()), (record.status, record.steps.len()))
        }
        // A record holds its steps one level deeper than their entries do.
        Err(error) => assert!(error.to_string().contains("recursion limit"), "{error}"),
    }
});
