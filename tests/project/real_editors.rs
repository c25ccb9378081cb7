//! Neovim and Helix in tmux, set up as the manual says. `scripts/real-clients` installs them.

use std::path::Path;
use std::time::{Duration, Instant};

use crate::sandbox::{BINARY, PATIENCE, Sandbox, until};

const NOTES: &str = "notes.md";
const TYPO: &str = "actions/typo.action.yaml";
const ASKING: &str = "label: Sign
appliesTo: { kind: selection }
args: [{ name: who, type: string, required: true }]
steps: [{ ask: Really sign? }, { command: 'printf \" by %s\" {{args.who}}' }]
apply: insert
";

/// An editor on a copy of the demo.
struct Screen(Sandbox);

impl Screen {
    fn start(editor: &str, file: &str) -> Self {
        let screen = Self(Sandbox::new());
        let sandbox = &screen.0;
        sandbox.copy_from(&Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/demo"));
        sandbox.write(".config/nvim/init.lua", include_str!("../../editors/neovim.lua"));
        sandbox.write(".config/helix/languages.toml", include_str!("../../editors/helix.toml"));
        sandbox.write(NOTES, "😀 Fruit\r\npear\r\nélan\r\napple\r\nend\r\n");
        sandbox.write(TYPO, "{ label: 😀, steps: [proofraed] }\n");
        sandbox.yaml("sign", ASKING);
        screen.tmux(&["new-session", "-d", "-x", "120", "-y", "30", editor, file]);
        screen
    }

    fn tmux(&self, args: &[&str]) -> String {
        let tools =
            std::env::var("MD2_REAL_EDITORS").expect("run this through scripts/real-clients");
        let ours = Path::new(BINARY).parent().unwrap().display();
        let mut tmux = self.0.program(&format!("{tools}/tmux"));
        tmux.env("PATH", format!("{ours}:{tools}:/usr/bin:/bin")).env("LANG", "C.UTF-8");
        let output =
            tmux.args(["-u", "-f", "/dev/null", "-S", "../tmux"]).args(args).output().unwrap();
        String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into()
    }

    fn press(&self, keys: &[&str]) {
        for key in keys {
            self.tmux(&["send-keys", key]);
            // A key that follows at once would be read as one with Alt.
            if *key == "Escape" {
                std::thread::sleep(Duration::from_millis(300));
            }
        }
    }

    fn text(&self) -> String {
        self.tmux(&["capture-pane", "-p"])
    }

    /// Waits for a line with this text, and returns it. `retry` is pressed until it comes.
    #[track_caller]
    fn see_after(&self, retry: &[&str], text: &str) -> String {
        let start = Instant::now();
        loop {
            self.press(retry);
            for _ in 0..40 {
                if let Some(line) = self.text().lines().find(|line| line.contains(text)) {
                    return line.into();
                }
                std::thread::sleep(Duration::from_millis(50));
            }
            assert!(start.elapsed() < PATIENCE / 2, "no {text:?} in:\n{}", self.text());
        }
    }

    #[track_caller]
    fn see(&self, text: &str) -> String {
        self.see_after(&[], text)
    }

    /// The server may still be starting, so the menu is asked for until it has this title.
    #[track_caller]
    fn pick_in_neovim(&self, selection: &str, title: &str) {
        let line = self.see_after(&["Escape", selection, "gra"], title);
        self.press(&[line.split(':').next().unwrap().trim(), "Enter"]);
    }

    /// `downs` is its place in the menu, from 0.
    #[track_caller]
    fn pick_in_helix(&self, selection: &str, title: &str, downs: usize) {
        self.see_after(&["Escape", selection, "Space", "a"], title);
        self.press(&vec!["Down"; downs]);
        self.press(&["Enter"]);
    }

    #[track_caller]
    fn save_until(&self, file: &str, text: &str) {
        let start = Instant::now();
        until(|| {
            self.press(&["Escape", ":w", "Enter"]);
            assert!(start.elapsed() < PATIENCE / 2, "{:?}\n{}", self.0.read(file), self.text());
            self.0.read(file) == text
        });
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        self.tmux(&["kill-server"]);
    }
}

const SORTED: &str = "😀 Fruit\r\napple\r\npear\r\nélan\r\nend\r\n";
const SIGNED: &str = "😀 Fruit by Ada\r\npear\r\nélan\r\napple\r\nend\r\n";
const MENDED: &str = "{ label: 😀, steps: [proofread] }\n";

#[test]
#[ignore = "needs Neovim: run scripts/real-clients"]
fn neovim_sorts_a_selection_and_shows_an_answer() {
    let screen = Screen::start("nvim", NOTES);
    screen.see("pear");
    screen.pick_in_neovim("2GVjj", "Sort lines");
    screen.save_until(NOTES, SORTED);
    screen.pick_in_neovim("2GVj", "Explain");
    screen.see("would explain lines 2 to 3");
}

#[test]
#[ignore = "needs Neovim: run scripts/real-clients"]
fn neovim_mends_a_typo() {
    let screen = Screen::start("nvim", TYPO);
    screen.see("E {");
    screen.pick_in_neovim("0", "Change to `proofread`");
    screen.save_until(TYPO, MENDED);
    until(|| !screen.text().contains("E {"));
}

#[test]
#[ignore = "needs Neovim: run scripts/real-clients"]
fn neovim_asks_for_an_input_and_an_answer() {
    let screen = Screen::start("nvim", NOTES);
    screen.see("pear");
    screen.pick_in_neovim("gg0vg_", "Sign");
    screen.see("Sign needs who");
    screen.press(&["iAda", "Escape", ":w", "Enter"]);
    screen.see("Really sign?");
    screen.press(&["1", "Enter", "Escape", ":b notes", "Enter"]);
    screen.save_until(NOTES, SIGNED);
}

#[test]
#[ignore = "needs Helix: run scripts/real-clients"]
fn helix_sorts_a_selection_and_shows_an_answer() {
    let screen = Screen::start("hx", NOTES);
    screen.see("pear");
    screen.pick_in_helix("2ggxxx", "Sort lines", 3);
    screen.save_until(NOTES, SORTED);
    screen.pick_in_helix("2ggxx", "Explain", 1);
    screen.see("would explain lines 2 to 3");
}

#[test]
#[ignore = "needs Helix: run scripts/real-clients"]
fn helix_mends_a_typo() {
    let screen = Screen::start("hx", TYPO);
    screen.see("● 1");
    screen.pick_in_helix("ggx", "Change to `proofread`", 0);
    screen.save_until(TYPO, MENDED);
    until(|| !screen.text().contains("● 1"));
}

#[test]
#[ignore = "needs Helix: run scripts/real-clients"]
fn helix_asks_for_an_input_and_an_answer() {
    let screen = Screen::start("hx", NOTES);
    screen.see("pear");
    screen.pick_in_helix("ggx_", "Sign", 0);
    screen.see("Sign needs who");
    screen.press(&["iAda", "Escape", ":w", "Enter"]);
    screen.see("Really sign?");
    screen.press(&["iyes", "Escape", ":w", "Enter", ":open notes.md", "Enter"]);
    screen.save_until(NOTES, SIGNED);
}
