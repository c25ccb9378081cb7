//! Drawing.

use md2_actions::Popup;
use md2_actions::action::Phrase;
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::Stylize;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, Clear, Padding, Paragraph};

use crate::{Board, Screen};

impl Board {
    /// Draws the board, the log, and whatever is open above them.
    pub fn draw(&self, frame: &mut Frame) {
        let [columns, log, help] = frame.area().layout(&Layout::vertical([
            Constraint::Fill(3),
            Constraint::Fill(2),
            Constraint::Length(1),
        ]));
        self.draw_columns(frame, columns);
        self.draw_log(frame, log);
        let keys = match &self.screen {
            Screen::Menu { entries, selected, .. } => {
                let lines = entries.iter().enumerate().map(|(index, entry)| {
                    let remark = entry.reason.as_ref().unwrap_or(&entry.description);
                    Line::from_iter([
                        highlight(format!("{:20}", entry.label), index == *selected),
                        format!(" {remark}").dim(),
                    ])
                });
                dialog(frame, columns, "Actions", lines.collect());
                "↑↓ choose · enter open · esc back"
            }
            Screen::Popup { popup, values, selected, .. } => {
                dialog(frame, columns, &popup.entry.label, popup_lines(popup, values, *selected));
                "↑↓ field · enter run · esc back"
            }
            Screen::History(runs) => {
                let lines = runs.iter().map(|run| {
                    Line::from(format!("{}  {:12} {}", run.started_at, run.action, run.status))
                });
                dialog(frame, columns, "Past runs", lines.collect());
                "any key back"
            }
            Screen::Running { .. } => "enter send · enter on an empty line finish · esc cancel",
            Screen::Cards | Screen::Closed => {
                "arrows choose · enter actions · < > move · c column's actions · a answer · h past runs · q quit"
            }
        };
        frame.render_widget(keys.dim(), help);
    }

    fn draw_columns(&self, frame: &mut Frame, area: Rect) {
        let areas = Layout::horizontal(self.states.iter().map(|_| Constraint::Fill(1))).split(area);
        for (column, (state, area)) in self.states.iter().zip(areas.iter()).enumerate() {
            let lines = self.cards_in(column).enumerate().map(|(row, card)| {
                let [id, title] = ["cardId", "title"].map(|key| card.get(key).unwrap_or_default());
                let busy = if self.project.is_busy(card) { " ●" } else { "" };
                Line::from_iter([
                    format!("{id} ").cyan(),
                    highlight(title.into(), (column, row) == (self.column, self.row)),
                    busy.yellow(),
                ])
            });
            let title = if column == self.column {
                format!(" {state} ").bold()
            } else {
                format!(" {state} ").into()
            };
            frame.render_widget(
                Paragraph::new(lines.collect::<Vec<_>>()).block(frame_with(title)),
                *area,
            );
        }
    }

    fn draw_log(&self, frame: &mut Frame, area: Rect) {
        let mut lines: Vec<_> = self
            .log
            .lines()
            .map(|line| {
                if line.starts_with(['▸', '■']) {
                    line.green().into()
                } else {
                    Line::from(line)
                }
            })
            .collect();
        if let Screen::Running { typed, phrases, .. } = &self.screen {
            lines.push(Line::from_iter([format!("> {typed}█  ").bold(), phrase_keys(phrases)]));
        }
        let visible =
            lines.split_off(lines.len().saturating_sub(usize::from(area.height.saturating_sub(2))));
        frame.render_widget(Paragraph::new(visible).block(frame_with(" log ".into())), area);
    }
}

fn popup_lines(popup: &Popup, values: &[String], selected: usize) -> Vec<Line<'static>> {
    let mut lines = vec![Line::from(popup.entry.description.clone())];
    lines.extend(popup.entry.reason.clone().map(|reason| reason.red().into()));
    lines.extend(popup.defaults.agent.as_ref().map(|agent| format!("agent: {agent}").dim().into()));
    lines.extend(popup.links.iter().map(|link| {
        let reason =
            link.entry.reason.as_ref().map(|reason| format!(" ({reason})")).unwrap_or_default();
        Line::from_iter([format!("{}: {}", link.phase, link.entry.label).dim(), reason.red()])
    }));
    let steps = popup.steps.iter().filter(|part| part.is_step);
    lines.extend(
        steps.map(|part| format!("{}{}", "  ".repeat(part.depth), part.label).dim().into()),
    );
    lines.push(Line::default());
    let args = popup.form.args.iter().map(|arg| {
        (&*arg.name, arg.default.as_ref().map_or(arg.ty.to_string(), ToString::to_string))
    });
    let params = popup.form.params.iter().map(|param| {
        let options: Vec<_> = param.options.iter().map(|option| &*option.value).collect();
        (&*param.label, param.default.clone().unwrap_or_else(|| options.join(" | ")))
    });
    let fields = args.chain(params).chain([("Prompt", String::new())]).zip(values).enumerate();
    lines.extend(fields.map(|(index, ((label, hint), value))| {
        let text = if value.is_empty() { hint.dim() } else { value.clone().into() };
        Line::from_iter([highlight(format!("{label}:"), index == selected), " ".into(), text])
    }));
    lines.extend((!popup.phrases.is_empty()).then(|| phrase_keys(&popup.phrases).into()));
    lines
}

fn phrase_keys(phrases: &[Phrase]) -> Span<'static> {
    (1..)
        .zip(phrases)
        .map(|(number, phrase)| format!("F{number} {}  ", phrase.title))
        .collect::<String>()
        .dim()
}

fn highlight(text: String, is_selected: bool) -> Span<'static> {
    if is_selected { text.reversed() } else { text.into() }
}

fn frame_with(title: Span<'_>) -> Block<'_> {
    Block::bordered().title(title).padding(Padding::horizontal(1))
}

fn dialog(frame: &mut Frame, over: Rect, title: &str, lines: Vec<Line>) {
    let [_, area] = over.layout(&Layout::vertical([
        Constraint::Fill(1),
        Constraint::Length(lines.len() as u16 + 3),
    ]));
    let area = area.centered_horizontally(Constraint::Percentage(80));
    let area = Rect { height: area.height.saturating_sub(1), ..area };
    frame.render_widget(Clear, area);
    frame.render_widget(
        Paragraph::new(lines).block(frame_with(format!(" {title} ").bold()).cyan()).white(),
        area,
    );
}
