//! Runs in two tables.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;
use std::{fs, io};

use md2_actions::plugin::Store;
use rusqlite::Connection;

const TABLES: &str = "
    begin immediate;
    create table if not exists lines (id integer primary key, run text not null, line text not null);
    create index if not exists lines_of_run on lines (run);
    create table if not exists outputs (id integer primary key, run text not null, bytes blob not null);
    commit;";

/// A store for runs in one SQLite file, which is made when the first run starts.
#[derive(Debug)]
pub struct RunStore {
    path: PathBuf,
    database: Mutex<Option<Connection>>,
}

impl RunStore {
    /// The store in the file at this path.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), database: Mutex::default() }
    }

    fn write<T>(&self, work: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> io::Result<T> {
        let mut database = self.database.lock().unwrap_or_else(PoisonError::into_inner);
        let database = match &mut *database {
            Some(open) => open,
            closed => closed.insert(open(&self.path)?),
        };
        work(database).map_err(io::Error::other)
    }

    /// Looking at the history of a project that has none makes no file.
    fn read<T: Default>(
        &self,
        work: impl FnOnce(&Connection) -> rusqlite::Result<T>,
    ) -> io::Result<T> {
        if self.path.exists() { self.write(work) } else { Ok(T::default()) }
    }
}

fn open(path: &Path) -> io::Result<Connection> {
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    // Runs hold prompts and outputs, so only their owner may read the file.
    let mut file = fs::File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut file, 0o600);
    // Closing a file that exists would release the locks that SQLite has on it in this process.
    match file.write(true).create_new(true).open(path) {
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(error),
        _ => {}
    }
    let database = Connection::open(path).map_err(io::Error::other)?;
    database
        .busy_timeout(Duration::from_secs(30))
        .and_then(|()| database.execute_batch(TABLES))
        .map_err(io::Error::other)?;
    Ok(database)
}

fn texts(
    database: &Connection,
    query: &str,
    values: impl rusqlite::Params,
) -> rusqlite::Result<Vec<String>> {
    database.prepare_cached(query)?.query_map(values, |row| row.get(0))?.collect()
}

impl Store for RunStore {
    fn append(&self, run_id: &str, line: &str) -> io::Result<()> {
        self.write(|database| {
            database
                .execute("insert into lines (run, line) values (?, ?)", [run_id, line])
                .map(drop)
        })
    }

    fn lines(&self, run_id: &str) -> io::Result<Vec<String>> {
        self.read(|database| {
            texts(database, "select line from lines where run = ? order by id", [run_id])
        })
    }

    fn save_output(&self, run_id: &str, bytes: &[u8]) -> io::Result<u64> {
        self.write(|database| {
            database.execute("insert into outputs (run, bytes) values (?, ?)", (run_id, bytes))?;
            Ok(database.last_insert_rowid().cast_unsigned())
        })
    }

    fn load_output(&self, run_id: &str, key: u64) -> io::Result<Vec<u8>> {
        let query = "select bytes from outputs where run = ? and id = ?";
        self.write(|database| {
            database.query_row(query, (run_id, key.cast_signed()), |row| row.get(0))
        })
    }

    fn runs(&self) -> io::Result<Vec<String>> {
        self.read(|database| texts(database, "select distinct run from lines", []))
    }

    fn remove(&self, run_id: &str) -> io::Result<()> {
        // The outputs go first, so that a run is listed for as long as anything of it is left.
        self.read(|database| {
            database.execute("delete from outputs where run = ?", [run_id])?;
            database.execute("delete from lines where run = ?", [run_id]).map(drop)
        })
    }
}
