/// What actions need from a card: a Markdown file with a header between two `---` lines.
///
/// The header looks like YAML and is not: each unindented line is cut at its first colon.
///
/// ```
/// let card = md2_actions_core::Card::parse("---\nid: B-12\ntitle: Fix: the \"x\" bug\n---\n");
/// assert_eq!(card.title.as_deref(), Some("Fix: the \"x\" bug"));
/// assert_eq!(card.id_prefix(), Some("B"));
/// ```
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Card {
    /// The id that people see, such as `F-12`.
    pub id: Option<String>,
    /// The identity that outlasts a change of title and file name.
    pub internal_id: Option<String>,
    /// The header's title, or else the first heading.
    pub title: Option<String>,
    /// The state that the card is in. A card whose header is not closed has none.
    pub status: Option<String>,
    /// The worktree that the card is assigned to.
    pub worktree: Option<String>,
    /// The branch that its worktree is on.
    pub branch: Option<String>,
}

impl Card {
    /// Reads a card. What the text does not say is `None`.
    pub fn parse(text: &str) -> Self {
        // A blank line means nothing here, so this reads CRLF as well as CR alone.
        let text = &*text.trim_start_matches('\u{feff}').replace('\r', "\n");
        let (header, body) = match crate::read::split_front_matter(text) {
            Some(parts) if parts.closed => (&text[parts.header], &text[parts.body]),
            _ => ("", text),
        };
        let mut card = Self::default();
        let lines = header.lines().filter(|line| !line.starts_with(char::is_whitespace));
        for (key, value) in lines.filter_map(|line| line.split_once(':')) {
            let field = match key.trim().to_ascii_lowercase().as_str() {
                "id" => &mut card.id,
                "internalid" => &mut card.internal_id,
                "title" => &mut card.title,
                "status" => &mut card.status,
                "worktree" => &mut card.worktree,
                "branch" => &mut card.branch,
                _ => continue,
            };
            *field = Some(value.trim().to_owned()).filter(|value| !value.is_empty());
        }
        card.title = card.title.or_else(|| body.lines().find_map(heading));
        card
    }

    /// The id without its final `-12` or `_12`, which says what type of card this is.
    pub fn id_prefix(&self) -> Option<&str> {
        let (prefix, number) = self.id.as_deref()?.rsplit_once(['-', '_'])?;
        (!number.is_empty() && number.bytes().all(|byte| byte.is_ascii_digit())).then_some(prefix)
    }
}

fn heading(line: &str) -> Option<String> {
    let title = line.strip_prefix('#')?.trim_start_matches('#').strip_prefix([' ', '\t'])?.trim();
    (!title.is_empty()).then(|| title.to_owned())
}
