//! Puts an approval or a question to the person behind the client. The model never sees it.

use std::collections::HashMap;

use futures::StreamExt;
use futures::future::{BoxFuture, OptionFuture};
use futures::stream::FuturesUnordered;
use md2_actions_runner::flow::{Answer, Question};
use rmcp::RoleServer;
use rmcp::model::{
    CancelledNotificationParam, ClientResult, ElicitRequest, ElicitRequestParams, ElicitResult,
    ElicitationAction, ElicitationSchema, EnumSchema, RequestId, ServerRequest,
};
use rmcp::service::{Peer, PeerRequestOptions, RequestContext, RequestHandle};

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

/// The forms that a client shows for one call. A server can send those up to MCP revision 2025-11-25.
#[derive(Default)]
pub(super) struct Forms {
    /// The request of each open form, by the id of its question.
    open: HashMap<String, Option<RequestId>>,
    replies: FuturesUnordered<BoxFuture<'static, (Question, Option<Answer>)>>,
}

impl Forms {
    pub(super) async fn show(&mut self, peer: &Peer<RoleServer>, question: Question) {
        let form = ServerRequest::ElicitRequest(request(&question));
        let sent = peer.send_cancellable_request(form, PeerRequestOptions::no_options()).await.ok();
        self.open.insert(question.id.clone(), sent.as_ref().map(|sent| sent.id.clone()));
        self.replies.push(Box::pin(async move {
            let reply = OptionFuture::from(sent.map(RequestHandle::await_response)).await;
            match reply {
                Some(Ok(ClientResult::ElicitResult(result))) => (question, answer(result)),
                _ => (question, None),
            }
        }));
    }

    /// The next form that the person has filled in or closed.
    pub(super) async fn next(&mut self) -> Option<(Question, Option<Answer>)> {
        loop {
            let (question, answer) = self.replies.next().await?;
            if self.open.remove(&question.id).is_some() {
                return Some((question, answer));
            }
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.open.is_empty()
    }

    /// Takes back the form of one question, or else all.
    pub(super) async fn withdraw(&mut self, peer: &Peer<RoleServer>, question: Option<&str>) {
        let forms = self.open.extract_if(|id, _| question.is_none_or(|question| id == question));
        for request in Vec::from_iter(forms.filter_map(|(_, request)| request)) {
            // If the client is gone, so is the form.
            let _ =
                peer.notify_cancelled(CancelledNotificationParam::new(Some(request), None)).await;
        }
    }
}
