//! Checks a store against the trait's contract.

use std::io;

use crate::Store;

const RUNS: [&str; 2] = ["20300101-000000000-first", "20300101-000000000-second"];

/// Checks a [`Store`] against the trait's contract. `open` is called several times, and each store
/// that it gives must share one place, which starts empty.
///
/// # Errors
/// The first rule that the store breaks, or its own error.
pub fn check_store<S: Store>(open: impl Fn() -> S) -> io::Result<()> {
    let require = |holds: bool, rule: &str| {
        if holds { Ok(()) } else { Err(io::Error::other(format!("broken: {rule}"))) }
    };
    let (store, [first, second]) = (open(), RUNS);
    require(
        store.runs()?.is_empty() && store.lines(first)?.is_empty(),
        "an unknown run has no lines",
    )?;
    store.remove(first)?;

    let awkward = [r#"{"a":"'; -- \u0000 é 😀 \\"}"#.to_owned(), "x".repeat(2 << 20)];
    let lines: Vec<_> =
        awkward.into_iter().chain((0..12).map(|number| (number / 2).to_string())).collect();
    for line in &lines {
        store.append(first, line)?;
        require(
            open().lines(first)?.last() == Some(line),
            "another store sees a line at once, as it is",
        )?;
    }
    require(store.lines(first)? == lines, "lines keep their order, and equal ones are all kept")?;

    let (bytes, other) = (Vec::from_iter(0..=u8::MAX), open());
    other.append(second, "only")?;
    let keys = [
        store.save_output(first, &bytes)?,
        store.save_output(first, b"")?,
        other.save_output(second, b"own")?,
    ];
    require(
        other.load_output(first, keys[0])? == bytes
            && other.load_output(first, keys[1])?.is_empty(),
        "an output comes back as it was",
    )?;
    let mut runs = store.runs()?;
    runs.sort();
    require(runs == RUNS, "each run is listed once")?;

    store.remove(first)?;
    require(other.runs()? == [second] && other.lines(first)?.is_empty(), "a removed run is gone")?;
    require(store.load_output(first, keys[0]).is_err(), "the outputs of a removed run are gone")?;
    require(
        store.lines(second)? == ["only"] && store.load_output(second, keys[2])? == b"own",
        "removing one run leaves the others",
    )?;

    let write = |store: S, run: String| {
        (0..20).try_for_each(|number| store.append(&run, &number.to_string()))
    };
    std::thread::scope(|scope| {
        let writers = [0, 1, 2].map(|run| {
            let store = open();
            scope.spawn(move || write(store, format!("run-{run}")))
        });
        writers
            .into_iter()
            .try_for_each(|writer| writer.join().map_err(|_| io::Error::other("it panicked"))?)
    })?;
    let wanted: Vec<_> = (0..20).map(|number| number.to_string()).collect();
    (0..3).try_for_each(|run| {
        require(
            store.lines(&format!("run-{run}"))? == wanted,
            "several runs can be written at once",
        )
    })
}
