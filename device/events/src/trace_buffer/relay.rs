//! Lets a recorder that runs as an app use the trace buffer through shell, over two pipes.
//!
//! A request is a line. Its answer is a length and that many bytes: the pages for `read`, and for `check` and `claim`
//! nothing or what went wrong.

use std::fs::File;
use std::io::{self, BufRead, BufReader, PipeReader, PipeWriter, Read, Write};
use std::sync::OnceLock;

use dp_perfdata::Put;

use super::claim::{Claim, Request};
use super::contents::TRACEPOINTS;
use crate::{Error, Kind, Result, inherited_file, pass_to_children};

const LONGEST_REQUEST: u64 = 1024;

/// The app's ends of the pipes.
struct Link {
    requests: File,
    answers: File,
}

static LINK: OnceLock<Link> = OnceLock::new();

/// From now on, shell holds the buffer for this process. `descriptors` is what [`Relay::new`] returned.
pub fn use_relay(descriptors: &str) {
    let mut files = descriptors.split(',').filter_map(|number| inherited_file(number.parse().ok()?).ok());
    if let (Some(requests), Some(answers)) = (files.next(), files.next()) {
        let _ = LINK.set(Link { requests, answers });
    }
}

impl Link {
    fn exchange(&self, line: &str, answer: &mut Vec<u8>) -> io::Result<()> {
        (&self.requests).write_all(format!("{line}\n").as_bytes())?;
        let mut length = [0; 4];
        (&self.answers).read_exact(&mut length)?;
        answer.resize(u32::from_le_bytes(length) as usize, 0);
        (&self.answers).read_exact(answer)
    }
}

/// `None` if there is no relay.
pub(super) fn ask(verb: &str, request: &Request) -> Option<Result<()>> {
    let names: Vec<_> = request.tracepoints.iter().map(|(_, name)| name.as_str()).collect();
    let line = format!("{verb} {} {} {}", request.clock.name(), request.tags, names.join(" "));
    let mut problem = Vec::new();
    Some(match LINK.get()?.exchange(&line, &mut problem) {
        Err(error) => Err(Error::cannot("reach the trace buffer through shell", error)),
        Ok(()) if problem.is_empty() => Ok(()),
        Ok(()) => Err(Error::new(Kind::Other, String::from_utf8_lossy(&problem))),
    })
}

pub(super) fn read(pages: &mut Vec<u8>) {
    if LINK.get().is_some_and(|link| link.exchange("read", pages).is_err()) {
        pages.clear();
    }
}

/// Shell's side. It has the app's ends of the pipes too, for the app to inherit.
#[derive(Debug)]
pub struct Relay {
    requests: (PipeReader, PipeWriter),
    answers: (PipeReader, PipeWriter),
    app: String,
}

impl Relay {
    /// Also returns what to give to [`use_relay`] in the child.
    pub fn new(app: &str) -> io::Result<(Self, String)> {
        let relay = Self { requests: io::pipe()?, answers: io::pipe()?, app: app.to_owned() };
        let descriptors = format!("{},{}", pass_to_children(&relay.requests.1)?, pass_to_children(&relay.answers.0)?);
        Ok((relay, descriptors))
    }

    /// Serves the child that `run` starts and waits for. The buffer is restored when that has ended, however it did.
    pub fn serve_during<T>(self, run: impl FnOnce() -> T) -> T {
        let Self { requests: (requests, mut to_server), answers: (unread, answers), app } = self;
        std::thread::scope(|scope| {
            scope.spawn(|| serve(requests, answers, &app));
            let outcome = run();
            // The child may have died in the middle of an answer, and its workload may still hold the pipes.
            drop(unread);
            let _ = to_server.write_all(b"\nend\n");
            outcome
        })
    }
}

/// The app could have made the line up, so it can only ask for what a recording of it would.
fn parse_request<'a>(mut words: impl Iterator<Item = &'a str>, app: &str) -> Option<Request> {
    let (clock, tags) = (words.next()?.parse().ok()?, words.next()?.parse().ok()?);
    let known = words.filter_map(|name| TRACEPOINTS.into_iter().find(|(_, known)| *known == name));
    let tracepoints = known.map(|(system, name)| (system.to_owned(), name.to_owned())).collect();
    Some(Request { clock, tracepoints, tags, app: Some(app.to_owned()) })
}

fn serve(requests: PipeReader, mut answers: PipeWriter, app: &str) -> Option<()> {
    let mut requests = BufReader::new(requests);
    let mut claim: Option<Claim> = None;
    loop {
        let mut line = String::new();
        requests.by_ref().take(LONGEST_REQUEST).read_line(&mut line).ok()?;
        let mut words = line.split_whitespace();
        let mut answer = Vec::new();
        let outcome = match words.next()? {
            "check" => Claim::check(&parse_request(words, app)?),
            "claim" => Claim::take(&parse_request(words, app)?).map(|taken| claim = Some(taken)),
            "read" => {
                claim.as_mut()?.read(&mut answer);
                Ok(())
            }
            _ => return None,
        };
        let mut framed = Vec::new();
        framed.put_counted(&outcome.map_or_else(|error| error.message.into_bytes(), |()| answer));
        answers.write_all(&framed).ok()?;
    }
}
