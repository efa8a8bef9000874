use std::time::{Duration, Instant};

use super::Desk;

/// A program in a real terminal, which tmux provides.
pub struct Terminal<'a>(&'a Desk);

impl<'a> Terminal<'a> {
    /// When the program ends, its status and the terminal's modes are printed.
    pub fn open(desk: &'a Desk, line: &str) -> Self {
        desk.write("session", format!("{line}; echo \"status $?\"; stty -a | grep -o -- '-\\?icanon'; read -r _"));
        desk.sh("tmux -u -S tmux -f /dev/null new-session -d -x 80 -y 24 'bash session'");
        Self(desk)
    }

    pub fn tmux(&self, arguments: &str) -> String {
        self.0.sh(&format!("tmux -u -S tmux {arguments}")).out
    }

    pub fn press(&self, keys: &str) -> &Self {
        self.tmux(&format!("send-keys {keys}"));
        self
    }

    /// The screen, with `»` before the row that has the cursor.
    pub fn screen(&self) -> String {
        let (plain, styled) = (self.tmux("capture-pane -p"), self.tmux("capture-pane -pe"));
        let is_reversed = |line: &str| ["[7m", ";7m", "[7;"].iter().any(|code| line.contains(code));
        let cursor = styled.lines().enumerate().skip(1).find(|(_, line)| is_reversed(line)).map(|(row, _)| row);
        let mark = |(row, line): (usize, &str)| format!("{}{line}", if Some(row) == cursor { "»" } else { " " });
        plain.lines().enumerate().map(|row| mark(row).trim_end().to_owned() + "\n").collect()
    }

    fn settle(&self, patience: u64, is_right: impl Fn(&str) -> bool) -> Result<String, String> {
        let limit = Instant::now() + Duration::from_secs(patience);
        loop {
            match self.screen() {
                screen if is_right(&screen) => return Ok(screen),
                screen if Instant::now() > limit => return Err(screen),
                _ => std::thread::sleep(Duration::from_millis(50)),
            }
        }
    }

    #[track_caller]
    pub fn shows(&self, text: &str) -> String {
        self.settle(60, |screen| screen.contains(text)).unwrap_or_else(|screen| panic!("no `{text}` on:\n{screen}"))
    }

    /// Compares the screen with tests/screens/NAME.txt, which `UPDATE_SCREENS=1` rewrites.
    #[track_caller]
    pub fn looks_like(&self, name: &str) {
        let path = super::root().join(format!("tests/screens/{name}.txt"));
        if std::env::var_os("UPDATE_SCREENS").is_some() {
            let old = std::fs::read_to_string(&path).unwrap_or_default();
            if let Err(new) = self.settle(2, |screen| screen == old) {
                std::fs::write(&path, new).unwrap();
            }
        }
        let expected = std::fs::read_to_string(path).unwrap();
        if let Err(screen) = self.settle(20, |screen| screen == expected) {
            panic!("the screen is not {name}:\n{screen}\nexpected:\n{expected}");
        }
    }

    #[track_caller]
    pub fn assert_restored(&self) {
        self.shows("status 0\n icanon");
        assert_eq!(self.tmux("display -p '#{alternate_on} #{cursor_flag}'"), "0 1\n");
    }
}

impl Drop for Terminal<'_> {
    fn drop(&mut self) {
        self.0.attempt("tmux -S tmux kill-server");
    }
}
