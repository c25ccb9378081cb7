//! Puts an approval or a question to the person behind the client. The model never sees it.

use md2_actions_runner::flow::Answer;
use rmcp::RoleServer;
use rmcp::model::{
    ClientResult, ElicitRequest, ElicitRequestParams, ElicitResult, ElicitationAction,
    ElicitationSchema, ServerRequest,
};
use rmcp::service::{Peer, RequestContext};

pub(super) fn is_offered(context: &RequestContext<RoleServer>) -> bool {
    let offer = context.client_capabilities().and_then(|capabilities| capabilities.elicitation);
    // A client that names no mode supports forms.
    offer.is_some_and(|modes| modes.form.is_some() || modes.url.is_none())
}

pub(super) fn request(text: &str) -> ElicitRequest {
    // With no required field, a client might accept the form without showing it.
    let requested_schema = ElicitationSchema::builder()
        .required_bool_with("approved", |field| field.title("Go on?"))
        .optional_string_with("text", |field| field.title("Remark"))
        .build_unchecked();
    ElicitRequest::new(ElicitRequestParams::FormElicitationParams {
        meta: None,
        message: text.into(),
        requested_schema,
    })
}

/// Reads the person's answer. Declining counts as a no, and closing the form as no answer.
pub(super) fn answer(result: ElicitResult) -> Option<Answer> {
    match result.action {
        ElicitationAction::Accept => {
            let content = result.content?;
            let remark = content["text"].as_str().unwrap_or_default();
            Some(Answer::new(content["approved"].as_bool()?).with_text(remark))
        }
        ElicitationAction::Decline => Some(Answer::new(false)),
        _ => None,
    }
}

/// Asks by sending the client a request, which a server can do up to MCP revision 2025-11-25.
pub(super) async fn ask(peer: &Peer<RoleServer>, text: &str) -> Option<Answer> {
    match peer.send_request(ServerRequest::ElicitRequest(request(text))).await {
        Ok(ClientResult::ElicitResult(result)) => answer(result),
        _ => None,
    }
}
