//! Opens a session: that of an earlier run if the agent has it, and else a new one.

use std::path::Path;

use md2_actions_plugin::StepError;
use serde_json::{Value, json};

use super::config::text;
use super::options::Offer;
use super::{Conversation, Listener};
use crate::agent::{failure, rpc};

const VERSION: u64 = 1;
const AUTHENTICATION_REQUIRED: i64 = -32000;
/// The most pages of sessions to search, in case the agent's list never ends.
const MAX_PAGES: usize = 20;

impl Conversation {
    pub(super) async fn open_session(&mut self) -> Result<Offer, StepError> {
        let can = self.initialize().await?;
        if self.job.added_tools().next().is_some() {
            if can["mcpCapabilities"]["http"] == true {
                self.listener = Some(Listener::open(self.job.clone()).await?);
            } else {
                let note = "the agent takes no MCP server over HTTP, so it goes without the plugin's tools";
                self.job.warn(note).await;
            }
        }
        // Few agents take a system prompt.
        self.opening.push(self.job.prompt.instructions());
        if let Some(reply) = self.reopen(&can).await? {
            return Ok(Offer::read(&reply));
        }
        self.opening.push(self.job.recap());
        self.cost_so_far = Some(0.0);
        let reply: Value = self.rpc.call("session/new", self.session_request()).await?;
        self.id = rpc::read(reply["sessionId"].clone())?;
        Ok(Offer::read(&reply))
    }

    /// Returns the agent's capabilities.
    async fn initialize(&mut self) -> Result<Value, StepError> {
        let hello = json!({
            "protocolVersion": VERSION,
            "clientCapabilities": {
                "fs": { "readTextFile": false, "writeTextFile": false },
                "terminal": false,
            },
            "clientInfo": { "name": "md2-actions", "version": env!("CARGO_PKG_VERSION") },
        });
        let reply: Value = self.rpc.call("initialize", hello).await?;
        let version: u64 = rpc::read(reply["protocolVersion"].clone())?;
        if version != VERSION {
            return Err(failure(format!(
                "the agent speaks version {version} of the protocol, and this library version {VERSION}"
            )));
        }
        Ok(reply["agentCapabilities"].clone())
    }

    /// Takes up the session of an earlier run, if there is one and the agent can.
    async fn reopen(&mut self, can: &Value) -> Result<Option<Value>, StepError> {
        let Some(id) = self.job.session_id().map(String::from) else { return Ok(None) };
        // Both methods take the same request. Resuming is preferred, because loading also replays
        // the whole session.
        let method = if can["sessionCapabilities"]["resume"].is_object() {
            "session/resume"
        } else if can["loadSession"] == true {
            "session/load"
        } else {
            return Ok(None);
        };
        if can["sessionCapabilities"]["list"].is_object() && !self.may_be_in_folder(&id).await? {
            self.job.warn_of_lost_session("the agent does not list it for this folder").await;
            return Ok(None);
        }
        let mut request = self.session_request();
        request["sessionId"] = id.as_str().into();
        match self.rpc.try_call(method, request).await? {
            // Agents have no common error for a session that they do not have.
            Err(rejection) if rejection.code != Some(AUTHENTICATION_REQUIRED) => {
                self.job.warn_of_lost_session(&rejection.reason).await;
                Ok(None)
            }
            reply => {
                self.id = id;
                Ok(Some(reply?))
            }
        }
    }

    /// A session belongs to the folder that it was made in. Asked to take one up in another folder,
    /// opencode agrees and then hangs.
    async fn may_be_in_folder(&mut self, id: &str) -> Result<bool, StepError> {
        let mut request = json!({ "cwd": self.job.folder.to_string_lossy() });
        for _ in 0..MAX_PAGES {
            let page = self.rpc.try_call("session/list", &request).await?.unwrap_or_default();
            let Some(sessions) = page["sessions"].as_array() else { return Ok(true) };
            if let Some(session) = sessions.iter().find(|session| session["sessionId"] == id) {
                let folder = session["cwd"].as_str().unwrap_or_default();
                return Ok(is_same_folder(folder.as_ref(), &self.job.folder));
            }
            let Some(cursor) = text(&page["nextCursor"]) else { break };
            request["cursor"] = cursor.into();
        }
        Ok(false)
    }

    fn session_request(&self) -> Value {
        let servers: Vec<_> = self.listener.iter().map(Listener::server).collect();
        json!({ "cwd": self.job.folder.to_string_lossy(), "mcpServers": servers })
    }
}

fn is_same_folder(one: &Path, other: &Path) -> bool {
    one.canonicalize().is_ok_and(|one| other.canonicalize().is_ok_and(|other| one == other))
}
