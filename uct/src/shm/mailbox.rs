//! One cache line that both directions share, with room for one tiny frame each. A reply rides the line that the
//! request brought over, which halves the transfers of a ping-pong.
//!
//! - Each side writes only its own half, and publishes it by flipping its *turn* bit with `Release`.
//! - A half is reused only after the peer has echoed that turn in its own *echo* bit.
//! - Ring records carry their writer's turn, which orders them against its mail.

use std::cell::UnsafeCell;
use std::ptr::NonNull;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::Frame;

/// The longest payload.
pub const CAPACITY: usize = 16;
const TURN: u64 = 1;
const ECHO: u64 = 2;

/// One side's part of the line.
#[repr(C)]
pub struct Half {
    /// From the lowest byte up: turn and echo, the frame's kind, its length.
    control: AtomicU64,
    word: AtomicU64,
    payload: UnsafeCell<[u8; CAPACITY]>,
}

/// The peer's control word, as read once.
#[derive(Clone, Copy)]
pub struct Notice(u64);

/// One side's view of the line.
pub struct Mailbox {
    ours: NonNull<Half>,
    theirs: NonNull<Half>,
    /// Our control word.
    written: u64,
    /// The last of the peer's control words that was dealt with.
    seen: u64,
}

impl Mailbox {
    /// # Safety
    /// The halves start as zero and outlive the result, and no other mailbox writes `ours`.
    pub unsafe fn new(ours: &Half, theirs: &Half) -> Self {
        Self { ours: ours.into(), theirs: theirs.into(), written: 0, seen: 0 }
    }

    #[inline(always)]
    fn ours(&self) -> &Half {
        // SAFETY: the promise given to `new`.
        unsafe { self.ours.as_ref() }
    }

    #[inline(always)]
    fn theirs(&self) -> &Half {
        // SAFETY: the promise given to `new`.
        unsafe { self.theirs.as_ref() }
    }

    /// The mark for a ring record written now.
    #[inline(always)]
    pub fn our_turn(&self) -> bool {
        self.written & TURN != 0
    }

    /// The mark of the ring records that come before the peer's next mail.
    #[inline(always)]
    pub fn their_turn(&self) -> bool {
        self.seen & TURN != 0
    }

    #[inline(always)]
    fn echo(&self) -> u64 {
        (self.seen & TURN) * ECHO
    }

    /// Whether the peer is known to be done with our last mail.
    #[inline(always)]
    pub fn is_free(&self) -> bool {
        ((self.seen / ECHO) ^ self.written) & TURN == 0
    }

    /// Posts a frame of up to `room` bytes from `fill`. The mailbox must be [free](Self::is_free).
    #[inline(always)]
    pub fn post(&mut self, kind: u8, word: u64, room: usize, fill: impl FnOnce(&mut [u8]) -> usize) {
        let control = !self.written & TURN | self.echo() | u64::from(kind) << 8;
        let ours = self.ours();
        // SAFETY: only we write this half, and the peer has finished reading it.
        let len = fill(&mut unsafe { &mut *ours.payload.get() }[..room]).min(room);
        let control = control | (len as u64) << 16;
        ours.word.store(word, Relaxed);
        ours.control.store(control, Release);
        self.written = control;
    }

    /// Frees the peer's half, if that is owed, when we answer through the ring.
    #[inline(always)]
    pub fn acknowledge(&mut self) {
        if self.written & ECHO != self.echo() {
            self.written ^= ECHO;
            self.ours().control.store(self.written, Release);
        }
    }

    /// The peer's control word, if it has changed.
    #[inline(always)]
    pub fn peek(&self) -> Option<Notice> {
        let control = self.theirs().control.load(Acquire);
        (control != self.seen).then_some(Notice(control))
    }

    /// Deals with `notice`. Returns its mail, unless it only acknowledges ours.
    #[inline(always)]
    pub fn take(&mut self, Notice(control): Notice) -> Option<Frame<'_>> {
        if (std::mem::replace(&mut self.seen, control) ^ control) & TURN == 0 {
            return None;
        }
        let len = usize::from((control >> 16) as u8).min(CAPACITY);
        // SAFETY: the `Acquire` load of the notice made the payload visible, and the peer leaves it alone until our
        // echo, which the borrow of `self` holds off.
        let payload = &unsafe { &*self.theirs().payload.get() }[..len];
        Some(Frame { kind: (control >> 8) as u8, word: self.theirs().word.load(Relaxed), payload })
    }
}
