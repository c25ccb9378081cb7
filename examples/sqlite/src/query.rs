//! The tool and the placeholder.

use md2_actions::{ToolCall, ToolError};
use rusqlite::types::{Value as SqlValue, ValueRef};
use rusqlite::{Connection, InterruptHandle, OpenFlags, params_from_iter};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Query {
    /// One statement, with a `?` for each value.
    #[schemars(extend("x-code" = true))]
    query: String,
    /// The values, which never run as SQL.
    #[serde(default)]
    values: Vec<Value>,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Rows {
    /// Each row, by the names of its columns.
    rows: Vec<Map<String, Value>>,
    /// How many rows were added, changed or removed.
    changed: u64,
}

/// A cancel drops the tool's future, and with it this.
struct InterruptOnDrop(InterruptHandle);

impl Drop for InterruptOnDrop {
    fn drop(&mut self) {
        self.0.interrupt();
    }
}

pub(crate) async fn run(call: ToolCall, query: Query) -> Result<Rows, ToolError> {
    in_database(&call, OpenFlags::default(), query).await
}

pub(crate) async fn schema(call: ToolCall) -> Result<String, ToolError> {
    let query = Query {
        query: "select sql from sqlite_schema where sql is not null".into(),
        values: Vec::new(),
    };
    let Rows { rows, .. } = in_database(&call, OpenFlags::SQLITE_OPEN_READ_ONLY, query).await?;
    Ok(rows.iter().filter_map(|row| Some(format!("{};\n", row["sql"].as_str()?))).collect())
}

async fn in_database(call: &ToolCall, flags: OpenFlags, query: Query) -> Result<Rows, ToolError> {
    let file = call.fields.get("database").and_then(Value::as_str).unwrap_or("app.db");
    let database = Connection::open_with_flags(call.folder.join(file), flags)?;
    let (_interrupt, limit) =
        (InterruptOnDrop(database.get_interrupt_handle()), call.limits.output_bytes);
    let work = move || rows_of(&database, query, limit);
    // A long query must not hold up other steps. The test kit has no runtime.
    match tokio::runtime::Handle::try_current() {
        Ok(runtime) => runtime.spawn_blocking(work).await?,
        Err(_) => work(),
    }
}

fn rows_of(
    database: &Connection,
    Query { query, values }: Query,
    limit: usize,
) -> Result<Rows, ToolError> {
    let mut statement = database.prepare(&query)?;
    let columns: Vec<_> = statement.column_names().into_iter().map(String::from).collect();
    let mut found = statement.query(params_from_iter(values.into_iter().map(to_sql)))?;
    let (mut rows, mut bytes) = (Vec::new(), 0);
    while let Some(row) = found.next()? {
        let cell =
            |(index, name): (usize, &String)| Ok((name.clone(), to_json(row.get_ref(index)?)?));
        let row: Map<_, _> =
            columns.iter().enumerate().map(cell).collect::<Result<_, ToolError>>()?;
        if row.len() < columns.len() {
            return Err(ToolError::new("two columns have one name; rename one with `as`"));
        }
        bytes += serde_json::to_vec(&row)?.len();
        if bytes > limit {
            return Err(ToolError::new(format!(
                "the rows are larger than the output limit of {limit} bytes"
            )));
        }
        rows.push(row);
    }
    Ok(Rows { rows, changed: database.total_changes() })
}

fn to_sql(value: Value) -> SqlValue {
    match value {
        Value::Null => SqlValue::Null,
        Value::Bool(flag) => flag.into(),
        Value::Number(number) => number.as_i64().map_or(number.as_f64().into(), SqlValue::from),
        Value::String(text) => text.into(),
        Value::Array(_) | Value::Object(_) => value.to_string().into(),
    }
}

fn to_json(cell: ValueRef) -> Result<Value, ToolError> {
    Ok(match cell {
        ValueRef::Null => Value::Null,
        ValueRef::Integer(number) => number.into(),
        ValueRef::Real(number) => number.into(),
        ValueRef::Text(bytes) => std::str::from_utf8(bytes)?.into(),
        ValueRef::Blob(_) => {
            return Err(ToolError::new("JSON has no blobs; select one with `hex`"));
        }
    })
}
