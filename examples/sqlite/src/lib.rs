//! A plugin of md2-actions for SQLite.
//!
//! It adds the step `sql`, the field `database`, the placeholder `{{db-schema}}`, the kind of context
//! `table` with two actions, and a store for runs.
//!
//! ```yaml
//! database: shop.db
//! steps:
//!   - sql: create table if not exists notes (text)
//!   - sql: { query: "insert into notes values (?)", values: ["{{card-prompt}}"] }
//! ```

mod query;
mod store;

use std::path::PathBuf;

use md2_actions::{ContextKind, Plugin, Registry, Tool};
use serde_json::json;

pub use store::RunStore;

/// The plugin.
#[derive(Debug, Default)]
pub struct Sqlite {
    runs: Option<PathBuf>,
}

impl Sqlite {
    /// The plugin, with runs left where the project keeps them.
    pub fn new() -> Self {
        Self::default()
    }

    /// Keeps the project's runs in the database at this path.
    #[must_use]
    pub fn keeping_runs_in(self, path: impl Into<PathBuf>) -> Self {
        Self { runs: Some(path.into()) }
    }
}

impl Plugin for Sqlite {
    fn name(&self) -> &str {
        "sqlite"
    }

    fn register(&self, registry: &mut Registry) {
        let database = json!({ "type": "string", "description": "The SQLite file, from the step's folder. The default is app.db." });
        registry
            .tool(Tool::new("query", query::run).description("Runs one SQL statement.").step("sql"))
            .placeholder(
                "db-schema",
                "The statements that made the database's tables.",
                query::schema,
            )
            .field("database", database)
            .context_kind(ContextKind::new("table").placeholder("table").queue_by("table"))
            .actions([
                ("columns.action.yaml", include_str!("../actions/columns.action.yaml")),
                ("explain.action.yaml", include_str!("../actions/explain.action.yaml")),
                ("tables.test.yaml", include_str!("../actions/tables.test.yaml")),
            ]);
        if let Some(path) = &self.runs {
            registry.store(RunStore::new(path));
        }
    }
}
