//! The definitions and the secrets that a run goes on with.

use std::collections::BTreeSet;

use md2_actions_core::{Catalog, Code, Diagnostic, Refusal, Sources};

use crate::journal::{JournalEntry, RunRecord, RunStart};
use crate::prepare::{RunSecrets, read_secrets};
use crate::secrets::Masks;
use crate::services::Services;

/// What a run goes on with.
pub(super) struct Basis {
    pub(super) catalog: Catalog,
    pub(super) secrets: RunSecrets,
    /// The run's start, with its secrets put back.
    pub(super) start: RunStart,
    /// Whether today's definitions differ from those that it has stored. `None` if it has none.
    pub(super) has_changed: Option<bool>,
}

pub(super) fn basis_of(
    services: &Services,
    record: &RunRecord,
    today: &Catalog,
    as_recorded: bool,
) -> Result<Basis, Refusal> {
    let stored = record.entries().iter().rev().find_map(|entry| match entry {
        JournalEntry::Definitions(definitions) => Some(definitions),
        _ => None,
    });
    let mut others = masked_variables(record);
    others.extend(today.secret_names().iter().cloned());
    others.extend(stored.iter().flat_map(|stored| stored.secrets.iter().cloned()));
    let declared = stored.filter(|_| as_recorded).map_or(today.secret_names(), |it| &it.secrets);
    let secrets = read_secrets(services, today, declared, &others);

    let mut start = record.start.clone();
    let unmasked = secrets.hidden.unmask(&mut start, &record.start.masks);
    unmasked.map_err(|what| lost_secret("an input", &what))?;

    let sources = stored.map(|stored| {
        let mut sources = stored.sources.clone();
        let unmasked = secrets.hidden.unmask(&mut sources, &stored.masks);
        unmasked.map_err(|what| lost_secret("a definition", &what))?;
        serde_json::from_value::<Sources>(sources).map_err(|error| {
            Refusal::new(Code::CannotResume, format!("its definitions cannot be read: {error}"))
        })
    });
    let has_changed = (sources.as_ref())
        .map(|then| then.as_ref().ok() != Some(&today.sources_of(&start.request.action)));
    let catalog = match sources {
        Some(sources) if as_recorded && has_changed == Some(true) => {
            Catalog::from_sources(today.host().clone(), &sources?)
        }
        _ => today.clone(),
    };
    // The stored definitions may name other `.env` files.
    let is_same = catalog.env_files() == today.env_files();
    let secrets =
        if is_same { secrets } else { read_secrets(services, &catalog, declared, &others) };
    Ok(Basis { catalog, secrets, start, has_changed })
}

/// The variables whose values were hidden anywhere in a record.
fn masked_variables(record: &RunRecord) -> BTreeSet<String> {
    let of_entries = record.entries().iter().filter_map(|entry| match entry {
        JournalEntry::Step(step) => Some(&step.masks),
        JournalEntry::Decided(decided) => Some(decided.all_masks()),
        JournalEntry::Definitions(definitions) => Some(&definitions.masks),
        _ => None,
    });
    of_entries.chain([&record.start.masks]).flat_map(Masks::variables).map(String::from).collect()
}

fn lost_secret(holder: &str, what: &str) -> Refusal {
    Diagnostic::error(Code::MissingValue, format!("{holder} of the run held {what}"))
        .at("secrets")
        .with_help("set it as it was, or start a new run")
        .into()
}
