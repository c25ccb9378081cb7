//! Opens a session: that of an earlier run if the agent has it, and else a new one.

use std::path::Path;

use agent_client_protocol_schema::ProtocolVersion;
use agent_client_protocol_schema::v1::{
    AgentCapabilities, Implementation, InitializeRequest, InitializeResponse, ListSessionsRequest,
    ListSessionsResponse, LoadSessionRequest, McpServer, NewSessionRequest, SessionId,
};
use md2_actions_runner::StepError;
use serde_json::Value;

use super::options::Offer;
use super::{Conversation, Listener};
use crate::agent::{failure, rpc};

const AUTHENTICATION_REQUIRED: i64 = -32000;
/// The most pages of sessions to search, in case the agent's list never ends.
const MAX_PAGES: usize = 20;

impl Conversation {
    pub(super) async fn open_session(&mut self) -> Result<Offer, StepError> {
        let can = self.initialize().await?;
        if self.job.added_tools().next().is_some() {
            if can.mcp_capabilities.http {
                self.listener = Some(Listener::open(self.job.clone()).await?);
            } else {
                let note = "the agent takes no MCP server over HTTP, so it goes without the plugin's tools";
                self.job.warn(note).await;
            }
        }
        // Few agents take a system prompt.
        self.opening.push(self.job.prompt.instructions());
        if let Some(reply) = self.reopen(&can).await? {
            return Offer::read(reply);
        }
        self.opening.push(self.job.recap());
        let request = NewSessionRequest::new(&self.job.folder).mcp_servers(self.servers());
        let reply: Value = self.rpc.call("session/new", request).await?;
        self.id = rpc::read(reply["sessionId"].clone())?;
        Offer::read(reply)
    }

    async fn initialize(&mut self) -> Result<AgentCapabilities, StepError> {
        let client = Implementation::new("md2-actions", env!("CARGO_PKG_VERSION"));
        let hello = InitializeRequest::new(ProtocolVersion::V1).client_info(client);
        let InitializeResponse { protocol_version, agent_capabilities, .. } =
            self.rpc.call("initialize", hello).await?;
        if protocol_version != ProtocolVersion::V1 {
            return Err(failure(format!(
                "the agent speaks version {protocol_version} of the protocol, and this library version 1"
            )));
        }
        Ok(agent_capabilities)
    }

    /// Takes up the session of an earlier run, if there is one and the agent can.
    async fn reopen(&mut self, can: &AgentCapabilities) -> Result<Option<Value>, StepError> {
        let Some(id) = self.job.session_id().map(SessionId::new) else { return Ok(None) };
        // Both methods take the same request. Resuming is preferred, because loading also replays
        // the whole session.
        let method = if can.session_capabilities.resume.is_some() {
            "session/resume"
        } else if can.load_session {
            "session/load"
        } else {
            return Ok(None);
        };
        if can.session_capabilities.list.is_some() && !self.may_be_in_folder(&id).await? {
            self.job.warn_of_lost_session("the agent does not list it for this folder").await;
            return Ok(None);
        }
        let request =
            LoadSessionRequest::new(id.clone(), &self.job.folder).mcp_servers(self.servers());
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
    async fn may_be_in_folder(&mut self, id: &SessionId) -> Result<bool, StepError> {
        let mut request = ListSessionsRequest::new().cwd(self.job.folder.clone());
        for _ in 0..MAX_PAGES {
            let reply = self.rpc.try_call("session/list", &request).await?;
            let page = reply.ok().and_then(|page| rpc::read::<ListSessionsResponse>(page).ok());
            let Some(page) = page else { return Ok(true) };
            if let Some(session) = page.sessions.iter().find(|session| session.session_id == *id) {
                return Ok(is_same_folder(&session.cwd, &self.job.folder));
            }
            request.cursor = page.next_cursor;
            if request.cursor.is_none() {
                break;
            }
        }
        Ok(false)
    }

    fn servers(&self) -> Vec<McpServer> {
        self.listener.iter().map(Listener::server).collect()
    }
}

fn is_same_folder(one: &Path, other: &Path) -> bool {
    one.canonicalize().is_ok_and(|one| other.canonicalize().is_ok_and(|other| one == other))
}
