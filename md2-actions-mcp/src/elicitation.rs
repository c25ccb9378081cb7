//! Puts an approval or a question to the person behind the client. The model never sees it.

use md2_actions_runner::flow::{Answer, Question};
use rmcp::RoleServer;
use rmcp::model::{
    ClientResult, ElicitRequest, ElicitRequestParams, ElicitResult, ElicitationAction,
    ElicitationSchema, EnumSchema, ServerRequest,
};
use rmcp::service::{Peer, RequestContext};

pub(super) fn is_offered(context: &RequestContext<RoleServer>) -> bool {
    let offer = context.client_capabilities().and_then(|capabilities| capabilities.elicitation);
    // A client that names no mode supports forms.
    offer.is_some_and(|modes| modes.form.is_some() || modes.url.is_none())
}

pub(super) fn request(question: &Question) -> ElicitRequest {
    // With no required field, a client might accept the form without showing it.
    let form = match question.options.clone() {
        options if options.is_empty() => ElicitationSchema::builder()
            .required_bool_with("approved", |field| field.title("Go on?")),
        options => ElicitationSchema::builder()
            .required_enum_schema("choice", EnumSchema::builder(options).build()),
    };
    let requested_schema =
        form.optional_string_with("text", |field| field.title("Remark")).build_unchecked();
    ElicitRequest::new(ElicitRequestParams::FormElicitationParams {
        meta: None,
        message: question.text.clone(),
        requested_schema,
    })
}

/// Reads the person's answer. Declining counts as a no, and closing the form as no answer.
pub(super) fn answer(result: ElicitResult) -> Option<Answer> {
    match result.action {
        ElicitationAction::Accept => {
            let content = result.content?;
            let remark = content["text"].as_str().unwrap_or_default();
            let answer = content["choice"].as_str().map(Answer::choose);
            Some(answer.or(content["approved"].as_bool().map(Answer::new))?.with_text(remark))
        }
        ElicitationAction::Decline => Some(Answer::new(false)),
        _ => None,
    }
}

/// Asks by sending the client a request, which a server can do up to MCP revision 2025-11-25.
pub(super) async fn ask(peer: &Peer<RoleServer>, question: &Question) -> Option<Answer> {
    match peer.send_request(ServerRequest::ElicitRequest(request(question))).await {
        Ok(ClientResult::ElicitResult(result)) => answer(result),
        _ => None,
    }
}
