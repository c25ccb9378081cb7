//! Optional parts of a request, which are dropped if the server refuses them.

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Extra {
    /// Chat Completions: token counts at the end of a stream.
    Usage,
    /// Chat Completions: the old name of `max_completion_tokens`, which more servers know.
    OldLimitName,
    /// Responses: reasoning to show. OpenAI gives it only to verified organizations.
    Summary,
    /// Responses: reasoning to send back. A model that does not reason has none.
    EncryptedReasoning,
    /// Messages: marks for the prompt cache.
    Caching,
}

/// Remembers which extras the server has refused.
#[derive(Default)]
pub(super) struct Extras {
    refused: Vec<Extra>,
}

impl Extras {
    pub(super) fn allow(&self, extra: Extra) -> bool {
        !self.refused.contains(&extra)
    }

    /// Stops sending the extras that a server's error message names.
    pub(super) fn heed(&mut self, complaint: &str) {
        const CUES: [(&str, Extra); 6] = [
            ("stream_options", Extra::Usage),
            ("include_usage", Extra::Usage),
            ("max_completion_tokens", Extra::OldLimitName),
            ("summar", Extra::Summary),
            ("encrypted", Extra::EncryptedReasoning),
            ("cache_control", Extra::Caching),
        ];
        let complaint = complaint.to_lowercase();
        let named = CUES.into_iter().filter(|(cue, _)| complaint.contains(cue));
        self.refused.extend(named.map(|(_, extra)| extra));
    }
}
