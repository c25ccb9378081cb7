//! Drives the board on ratatui's test backend.
#![cfg(unix)]

use std::process::Command;
use std::time::Duration;

use board::Board;
use ratatui::Terminal;
use ratatui::backend::TestBackend;
use ratatui::crossterm::event::KeyCode::{self, Char, Down, Enter, Esc, F};
use tempfile::TempDir;

struct Driver {
    board: Board,
    _folder: TempDir,
}

impl Driver {
    fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let sample = concat!(env!("CARGO_MANIFEST_DIR"), "/project/.");
        assert!(
            Command::new("cp").args(["-R", sample]).arg(folder.path()).status().unwrap().success()
        );
        let _ = std::fs::remove_dir_all(folder.path().join(".md2-actions"));
        Self { board: Board::open(folder.path()).unwrap(), _folder: folder }
    }

    async fn press(&mut self, keys: impl IntoIterator<Item = KeyCode>) {
        for key in keys {
            self.board.press(key.into()).await;
        }
    }

    fn screen(&self) -> String {
        let mut terminal = Terminal::new(TestBackend::new(100, 36)).unwrap();
        terminal.draw(|frame| self.board.draw(frame)).unwrap();
        terminal.backend().to_string()
    }

    async fn sees(&mut self, text: &str) {
        while !self.screen().contains(text) {
            let news = tokio::time::timeout(Duration::from_secs(60), self.board.update()).await;
            assert!(news.is_ok(), "`{text}` never appeared in\n{}", self.screen());
        }
    }
}

#[tokio::test]
async fn goes_from_the_menu_to_a_finished_run_and_its_history() {
    let mut driver = Driver::new();
    driver.press([Enter]).await;
    driver.sees("Build a preview").await;
    driver.press([Enter]).await;
    driver.sees("before: Count words").await;
    driver.sees("Target: staging").await;
    driver.press("beta".chars().map(Char).chain([Enter])).await;
    driver.sees("build completed").await;
    driver.sees("Building Dark mode for beta").await;
    driver.press([Char('h')]).await;
    driver.sees("build        completed").await;
}

#[tokio::test]
async fn a_conversation_can_be_finished_or_cancelled() {
    let mut driver = Driver::new();
    driver.press([Enter, Down, Enter]).await;
    driver.sees("F1 Risks  F2 Make it shorter.").await;
    driver.press([Enter]).await;
    driver.sees("(your turn)").await;
    driver.press([F(1), Enter, Enter]).await;
    driver.sees("discuss completed").await;
    driver.sees("> What could go wrong?").await;

    driver.press([Enter, Down, Enter, Enter, Esc]).await;
    driver.sees("discuss cancelled").await;
}

#[tokio::test]
async fn moving_a_card_fires_its_trigger() {
    let mut driver = Driver::new();
    driver.press([Char('>'), Char('>')]).await;
    driver.sees("Dark mode is done.").await;
}

#[tokio::test]
async fn a_column_has_actions_of_its_own() {
    let mut driver = Driver::new();
    driver.press([Char('c'), Enter, Enter]).await;
    driver.sees("Cards in this column: 2").await;
}

#[tokio::test]
async fn a_triggered_flow_waits_until_its_question_is_answered() {
    let mut driver = Driver::new();
    driver.press([Char('>')]).await;
    driver.sees("release waiting").await;
    driver.press([Char('a')]).await;
    driver.sees("Release Dark mode? (y/n)").await;
    driver.press([Char('y')]).await;
    driver.sees("Dark mode is out.").await;
}
