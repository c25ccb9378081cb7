//! A terminal board that embeds md2-actions. Give it a project's folder, or nothing for a sample.

use board::Board;
use futures::StreamExt;
use futures::channel::mpsc;
use ratatui::crossterm::event::{self, Event};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let root = std::env::args_os()
        .nth(1)
        .unwrap_or_else(|| concat!(env!("CARGO_MANIFEST_DIR"), "/project").into());
    let mut board = Board::open(root.as_ref())?;

    let (sender, mut inputs) = mpsc::unbounded();
    std::thread::spawn(move || {
        while event::read().is_ok_and(|input| sender.unbounded_send(input).is_ok()) {}
    });

    let mut terminal = ratatui::init();
    while board.is_open() && terminal.draw(|frame| board.draw(frame)).is_ok() {
        tokio::select! {
            input = inputs.next() => match input {
                Some(Event::Key(key)) if key.is_press() => board.press(key).await,
                Some(_) => {}
                None => break,
            },
            () = board.update() => {}
        }
    }
    ratatui::restore();
    Ok(())
}
