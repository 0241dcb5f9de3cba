//! A program's three pipes, as one stream of events.
//!
//! Each pipe has a thread that blocks on it. So a program that writes before it has read everything
//! cannot deadlock with skep, and the statement's own thread stays free to notice a cancel. A
//! thread ends when its pipe does, which killing the program brings about.

use std::io::{self, ErrorKind, Read, Write};
use std::process::Child;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender, SyncSender};
use std::time::Duration;

/// The most that is read or written at once.
const PIECE_BYTES: usize = 64 << 10;

/// How many events may wait. Beyond that the threads wait, and so in the end does the program.
const WAITING_EVENTS: usize = 8;

pub enum PipeEvent {
    Output(Vec<u8>),
    Errors(Vec<u8>),
    /// Standard output or standard error has ended.
    OutputEnded,
    /// The program has read a part of the text that was sent.
    PartSent,
    AllSent,
    /// The program has stopped reading, as `head` does. Its exit status says whether that is bad.
    InputRefused,
}

type EventSender = SyncSender<io::Result<PipeEvent>>;

pub struct Pipes {
    /// `None` once standard input has been closed, from either end.
    input: Option<Sender<Vec<u8>>>,
    is_sending: bool,
    open_outputs: usize,
    events: Receiver<io::Result<PipeEvent>>,
}

impl Pipes {
    /// Takes the pipes of a child that was started with all three.
    pub fn of(child: &mut Child) -> io::Result<Self> {
        let (Some(stdin), Some(stdout), Some(stderr)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err(ErrorKind::NotConnected.into());
        };
        let (sender, events) = mpsc::sync_channel(WAITING_EVENTS);
        let (input, texts) = mpsc::channel();
        serve(&sender, move |events| write_texts(stdin, texts, events))?;
        serve(&sender, move |events| read_pieces(stdout, PipeEvent::Output, events))?;
        serve(&sender, move |events| read_pieces(stderr, PipeEvent::Errors, events))?;
        Ok(Self { input: Some(input), is_sending: false, open_outputs: 2, events })
    }

    pub fn wants_input(&self) -> bool {
        self.input.is_some() && !self.is_sending
    }

    pub fn send(&mut self, text: Vec<u8>) {
        self.is_sending = self.input.as_ref().is_some_and(|input| input.send(text).is_ok());
    }

    pub fn close_input(&mut self) {
        self.input = None;
    }

    /// Whether standard output or standard error may give more.
    pub fn has_output(&self) -> bool {
        self.open_outputs > 0
    }

    /// `None` if nothing happens within `pause`.
    pub fn next_event(&mut self, pause: Duration) -> io::Result<Option<PipeEvent>> {
        let event = match self.events.recv_timeout(pause) {
            Ok(event) => event?,
            Err(RecvTimeoutError::Timeout) => return Ok(None),
            Err(RecvTimeoutError::Disconnected) => {
                std::thread::sleep(pause);
                return Ok(None);
            }
        };
        match event {
            PipeEvent::OutputEnded => self.open_outputs -= 1,
            PipeEvent::AllSent => self.is_sending = false,
            PipeEvent::InputRefused => self.input = None,
            PipeEvent::Output(_) | PipeEvent::Errors(_) | PipeEvent::PartSent => {}
        }
        Ok(Some(event))
    }
}

/// Runs `work` on a thread of its own. What it returns is its last event.
fn serve(
    events: &EventSender,
    work: impl FnOnce(&EventSender) -> io::Result<PipeEvent> + Send + 'static,
) -> io::Result<()> {
    let events = events.clone();
    let run = move || drop(events.send(work(&events)));
    std::thread::Builder::new().name("skep-pipe".into()).spawn(run).map(drop)
}

fn write_texts(
    mut pipe: impl Write,
    texts: Receiver<Vec<u8>>,
    events: &EventSender,
) -> io::Result<PipeEvent> {
    for text in texts {
        for piece in text.chunks(PIECE_BYTES) {
            match pipe.write_all(piece) {
                Err(error) if error.kind() == ErrorKind::BrokenPipe => {
                    return Ok(PipeEvent::InputRefused);
                }
                outcome => outcome?,
            }
            report(events, PipeEvent::PartSent)?;
        }
        report(events, PipeEvent::AllSent)?;
    }
    Ok(PipeEvent::AllSent)
}

fn read_pieces(
    mut pipe: impl Read,
    event: fn(Vec<u8>) -> PipeEvent,
    events: &EventSender,
) -> io::Result<PipeEvent> {
    let mut buffer = vec![0; PIECE_BYTES];
    loop {
        match pipe.read(&mut buffer) {
            Ok(0) => return Ok(PipeEvent::OutputEnded),
            Ok(count) => report(events, event(buffer[..count].to_vec()))?,
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
}

/// Fails if nobody listens any more, which ends the thread.
fn report(events: &EventSender, event: PipeEvent) -> io::Result<()> {
    events.send(Ok(event)).map_err(|_| ErrorKind::NotConnected.into())
}
