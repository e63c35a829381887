//! One test from set-up to end, on each side. Every test gets new workers, so none inherits another's state.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::Result;
use rucx_ucp::Context;

use crate::control::{Control, Message};
use crate::link::{Connection, Links, Role, Signal};
use crate::params::Params;
use crate::pattern::{Pattern, Rounds};
use crate::recorder::{ClockCost, Figures, OnInterval, Recorder};
use crate::threads::{self, Gate};

const MAX_WARM_UP: Duration = Duration::from_millis(100);

/// How long to measure.
#[derive(Clone, Copy)]
pub enum Length {
    Iterations(u64),
    /// A quarter of it is for warming up.
    Time(Duration),
}

pub struct Outcome {
    pub figures: Figures,
    pub transport: &'static str,
}

/// Runs a test against the server at the end of `control`, or else in loopback.
pub fn initiate(
    context: &Context,
    control: Option<&mut Control>,
    params: &Params,
    length: Length,
    on_interval: OnInterval<'_>,
) -> Result<Outcome> {
    let control = control.map(Mutex::new);
    let links = Links::new(context, params, if control.is_some() { Role::Initiator } else { Role::Both })?;
    let measure = |gate, on_interval: OnInterval<'_>| {
        let Some(control) = &control else {
            return Initiator::measure(&*links.open(Ok)?, params, true, gate, length, on_interval);
        };
        let mut turn = lock(control);
        let link = links.open(|address| {
            turn.send(&Message::Start { params: params.clone(), address })?;
            let Message::Ready { address } = turn.receive()? else { return Err(turn.out_of_turn()) };
            Ok(address)
        })?;
        drop(turn);
        Initiator::measure(&*link, params, false, gate, length, on_interval)
            .map_err(|error| root_cause(error, &*link, control))
    };
    let on_thread = |gate, on_interval: OnInterval<'_>| links.spread(measure(gate, on_interval));
    let outcomes =
        threads::run(params.threads, |gate| on_thread(gate, on_interval), |gate| on_thread(gate, &mut |_| Ok(())))?;
    control.map_or(Ok(()), |control| lock(&control).send(&Message::Finished))?;
    let together = |all: Outcome, one: Outcome| Outcome { figures: all.figures.beside(&one.figures), ..all };
    Ok(outcomes.into_iter().reduce(together).expect("a test has a thread"))
}

/// The threads take turns to set their links up.
type SharedControl<'a> = Mutex<&'a mut Control>;

fn lock<'a, 'b>(control: &'a SharedControl<'b>) -> MutexGuard<'a, &'b mut Control> {
    control.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Tells the server that there are no more tests.
pub fn dismiss(control: &mut Control) -> Result<()> {
    control.send(&Message::Goodbye)
}

/// Serves tests until the client has no more.
pub fn respond(context: &Context, control: &mut Control, on_start: impl Fn(&Params) -> Result<()>) -> Result<()> {
    loop {
        let (params, address) = match control.receive()? {
            Message::Start { params, address } => (params, address),
            Message::Goodbye => return Ok(()),
            _ => return Err(control.out_of_turn()),
        };
        params.check()?;
        on_start(&params)?;
        let links = Links::new(context, &params, Role::Responder)?;
        let answer = |control: &mut Control, theirs| {
            let mut address = Vec::new();
            let link = links.open(|ours| {
                address = ours;
                Ok(theirs)
            })?;
            control.send(&Message::Ready { address }).map(|()| link)
        };
        let first = answer(control, address)?;
        let shared = Mutex::new(&mut *control);
        let serve = |link: Box<dyn Connection>| {
            respond_to_rounds(&*link, &params).map_err(|error| root_cause(error, &*link, &shared))
        };
        let answer_next = || {
            let mut control = lock(&shared);
            let Message::Start { address, .. } = control.receive()? else { return Err(control.out_of_turn()) };
            answer(&mut control, address)
        };
        threads::run(params.threads, |_| links.spread(serve(first)), |_| links.spread(answer_next().and_then(serve)))?;
        let Message::Finished = control.receive()? else { return Err(control.out_of_turn()) };
    }
}

fn respond_to_rounds(link: &dyn Connection, params: &Params) -> Result<()> {
    let (mut traffic, mut last_round) = (link.prepare(params)?, 0);
    loop {
        let iterations = link.await_signal(Signal::Round)?;
        traffic.check_data(std::mem::replace(&mut last_round, iterations))?;
        link.signal(Signal::Ready, 0)?;
        if iterations == 0 {
            // The initiator leaves first, so that it never loses its peer.
            link.await_departure();
            return Ok(());
        }
        traffic.respond(params.test.pattern, iterations)?;
        if params.test.pattern == Pattern::Stream {
            link.signal(Signal::Arrived, 0)?;
        }
    }
}

/// A lost peer may have said why it went.
fn root_cause(error: anyhow::Error, link: &dyn Connection, control: &SharedControl<'_>) -> anyhow::Error {
    link.is_lost().then(|| lock(control).last_words()).flatten().unwrap_or(error)
}

struct Initiator<'a> {
    link: &'a dyn Connection,
    params: &'a Params,
    loopback: bool,
    traffic: Box<dyn Rounds + 'a>,
    /// The iterations of the next round that is bounded by time.
    next_round: u64,
    last_round: u64,
}

impl<'a> Initiator<'a> {
    fn measure(
        link: &'a dyn Connection,
        params: &'a Params,
        loopback: bool,
        gate: Gate,
        length: Length,
        on_interval: OnInterval<'_>,
    ) -> Result<Outcome> {
        let traffic = link.prepare(params)?;
        Self { link, params, loopback, traffic, next_round: 1, last_round: 0 }.run(gate, length, on_interval)
    }

    fn run(mut self, gate: Gate, length: Length, on_interval: OnInterval<'_>) -> Result<Outcome> {
        let warm_up = match length {
            Length::Iterations(_) => MAX_WARM_UP,
            Length::Time(time) => time / 4,
        };
        self.rounds_within(warm_up, self.params.warm_up, &mut self.recorder(&mut |_| Ok(())))?;

        let mut recorder = self.recorder(on_interval);
        gate.pass();
        match length {
            Length::Iterations(iterations) => _ = self.round(iterations, &mut recorder)?,
            Length::Time(time) => self.rounds_within(time - warm_up, u64::MAX, &mut recorder)?,
        }
        self.announce_round(0)?;
        Ok(Outcome { figures: recorder.into_figures(), transport: self.link.transport() })
    }

    fn recorder<'r>(&self, on_interval: OnInterval<'r>) -> Recorder<'r> {
        let pattern = self.params.test.pattern;
        let cost = if pattern == Pattern::PingPong && !self.loopback { ClockCost::Hidden } else { ClockCost::Exposed };
        Recorder::new(pattern.messages_per_iteration(), cost, on_interval)
    }

    /// The responder must know a round's length beforehand. So each is at most twice the last, and sized to fit.
    fn rounds_within(&mut self, time: Duration, mut iterations: u64, recorder: &mut Recorder) -> Result<()> {
        let deadline = Instant::now() + time;
        let mut count = self.next_round.min(iterations);
        while count > 0 {
            let took = self.round(count, recorder)?;
            let that_fit = |time: Duration| (count as f64 * time.div_duration_f64(took)) as u64;
            iterations -= count;
            self.next_round = that_fit(time).clamp(1, self.next_round.max(2 * count));
            count = that_fit(deadline.saturating_duration_since(Instant::now())).min(self.next_round).min(iterations);
        }
        Ok(())
    }

    /// Returns how long the traffic took.
    fn round(&mut self, iterations: u64, recorder: &mut Recorder) -> Result<Duration> {
        self.announce_round(iterations)?;
        let (pattern, start) = (self.params.test.pattern, Instant::now());
        recorder.begin_round();
        if self.loopback {
            self.traffic.loop_back(pattern, iterations, recorder)?;
        } else {
            self.traffic.initiate(pattern, iterations, recorder)?;
            // A send completes before its message arrives, and only what has arrived counts.
            if pattern == Pattern::Stream {
                self.link.await_signal(Signal::Arrived)?;
            }
        }
        recorder.end_round();
        Ok(start.elapsed())
    }

    /// Has both sides check the last round's data, outside the measured time.
    fn announce_round(&mut self, iterations: u64) -> Result<()> {
        if !self.loopback {
            self.link.signal(Signal::Round, iterations)?;
            self.link.await_signal(Signal::Ready)?;
        }
        // Only now is the responder's last put known to be whole.
        self.traffic.check_data(std::mem::replace(&mut self.last_round, iterations))
    }
}
