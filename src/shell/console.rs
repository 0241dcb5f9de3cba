//! Where results go, and what a terminal adds: colours, a width and a progress bar.

use std::fs::File;
use std::io::{self, BufWriter, IsTerminal, Read, Write};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use super::failure::{Failure, ShellResult};
use super::text::{Palette, bar, escape_controls};

const BUFFER_BYTES: usize = 64 << 10;

/// A statement that ends sooner than this shows no progress bar.
const PROGRESS_DELAY: Duration = Duration::from_millis(500);
const PROGRESS_CELLS: usize = 24;

/// Standard output, or the file that `.output` named.
pub struct Console {
    out: BufWriter<Box<dyn Write>>,
    pub is_terminal: bool,
    /// Whether the terminal is behind a pager, which scrolls what does not fit.
    pub is_paged: bool,
    pub style: Palette,
    pub progress: ProgressBar,
}

impl Console {
    pub fn new() -> Self {
        let stdout = io::stdout();
        let is_terminal = stdout.is_terminal();
        let style = Palette::of(&stdout);
        Self {
            out: BufWriter::with_capacity(BUFFER_BYTES, Box::new(stdout)),
            is_terminal,
            is_paged: false,
            style,
            progress: ProgressBar::default(),
        }
    }

    /// Sends later results to the file, or with `None` to standard output.
    pub fn redirect(&mut self, path: Option<&Path>) -> ShellResult {
        self.flush()?;
        *self = match path {
            Some(path) => self.to_file(create(path)?),
            None => Self { progress: self.progress.clone(), ..Self::new() },
        };
        Ok(())
    }

    pub fn to_file(&self, file: File) -> Self {
        Self { is_terminal: false, is_paged: false, style: Palette::PLAIN, ..self.through(file) }
    }

    /// A console that writes to a pager.
    pub fn through(&self, pager: impl Write + 'static) -> Self {
        let out: Box<dyn Write> = Box::new(pager);
        let out = BufWriter::with_capacity(BUFFER_BYTES, out);
        Self { out, is_paged: true, progress: self.progress.clone(), ..*self }
    }

    /// The columns and the lines of the screen, if output has to fit one.
    pub fn size(&self) -> Option<(usize, usize)> {
        let measured = || {
            terminal_size::terminal_size()
                .map_or((80, 24), |(width, height)| (width.0.into(), height.0.into()))
        };
        (self.is_terminal && !self.is_paged).then(measured)
    }

    pub fn width(&self) -> Option<usize> {
        self.size().map(|(width, _)| width)
    }

    /// Prints lines of text as they are, except that on a terminal control characters are escaped.
    pub fn print_text(&mut self, text: &str) -> io::Result<()> {
        for line in text.split('\n') {
            let shown = if self.is_terminal {
                escape_controls(&line.replace('\t', "    ")).into_owned()
            } else {
                line.into()
            };
            writeln!(self, "{shown}")?;
        }
        Ok(())
    }

    /// Hides the progress bar and flushes the results, so that a message on standard error comes
    /// after them.
    pub fn flush_for_message(&mut self) -> io::Result<()> {
        self.progress.hide();
        self.flush()
    }
}

pub fn refuse_database(path: &Path) -> ShellResult {
    if is_database(path) {
        return Err(Failure::in_file(path, "it is a skep database, and will not be written over"));
    }
    Ok(())
}

pub fn create(path: &Path) -> ShellResult<File> {
    refuse_database(path)?;
    File::create(path).map_err(|error| Failure::in_file(path, error))
}

/// Only a regular file is looked at, since reading a pipe would wait.
pub fn is_database(path: &Path) -> bool {
    let mut start = [0; 5];
    path.is_file()
        && File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && start == *b"\x89SKEP"
}

impl Write for Console {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.is_terminal {
            self.progress.hide();
        }
        self.out.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

/// One line on standard error, redrawn from the library's progress thread.
#[derive(Clone, Default)]
pub struct ProgressBar(Arc<Mutex<BarState>>);

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum BarState {
    #[default]
    Hidden,
    Allowed,
    Drawn,
}

impl ProgressBar {
    /// Lets the bar appear, until anything else is printed.
    pub fn allow(&self) {
        *self.0.lock() = BarState::Allowed;
    }

    pub fn hide(&self) {
        if std::mem::take(&mut *self.0.lock()) == BarState::Drawn {
            let _ = io::stderr().write_all(b"\r\x1b[K");
        }
    }

    pub fn draw(&self, progress: crate::Progress) {
        let mut state = self.0.lock();
        if *state == BarState::Hidden || progress.elapsed < PROGRESS_DELAY {
            return;
        }
        *state = BarState::Drawn;
        let mut line = format!("{:.1} s", progress.elapsed.as_secs_f64());
        if progress.rows_to_scan > 0 {
            // Work may go on after the last row has been read, so the bar never claims to be full.
            let share = (progress.rows_scanned as f64 / progress.rows_to_scan as f64).min(0.99);
            line = format!(
                "{:2.0}% ▕{:PROGRESS_CELLS$}▏ {line}",
                (share * 100.0).floor(),
                bar(share, PROGRESS_CELLS)
            );
        }
        let _ = io::stderr().write_all(format!("\r{line}\x1b[K").as_bytes());
    }
}
