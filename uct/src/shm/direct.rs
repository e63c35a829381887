//! A single copy from the sender's buffer to the receiver's, by cross-memory attach, with both sides at work.
//!
//! - Either side can finish alone.
//! - Any failure spoils the transfer, and the protocol above sends it through the lane instead. Nothing is probed
//!   beforehand, so a seccomp filter that comes later is handled too.
//! - A sender that takes an offered buffer back raises its epoch first. The receiver checks it after each copy.

use std::ops::Range;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::{Acquire, Relaxed, SeqCst};
use std::sync::atomic::fence;

use rucx_ucs::arch;

use super::claims::{End, MAX_GENERATION, MAX_UNITS, Slot, Verdict};
use super::segment::Side;

/// How many transfers a receiver can have open on one lane.
pub const SHARES: usize = 4;
const MIN_UNIT: usize = 4096;
/// Bounds the time of one progress call, and of the wait for the other side's last claim.
const MAX_CLAIM: usize = 512 << 10;

/// Whose memory the peer's addresses name.
#[derive(Clone, Copy)]
pub enum Owner {
    Ourselves,
    Process(libc::pid_t),
    /// Cross-memory attach is switched off, or the peer is in a pid namespace that we cannot see into.
    OutOfReach,
}

/// Names an open transfer to the sender.
#[derive(Debug, Clone, Copy)]
pub struct Share(pub u64);

impl Share {
    fn slot(self) -> usize {
        self.0 as usize % SHARES
    }

    fn generation(self) -> u64 {
        self.0 / SHARES as u64
    }
}

/// The two ends of a transfer.
#[derive(Debug, Clone, Copy)]
pub struct Span {
    /// Our buffer.
    pub local: *mut u8,
    /// The peer's buffer.
    pub remote: u64,
    /// The length of both.
    pub len: usize,
}

/// What one turn at a transfer came to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Step {
    /// We copied a part.
    Copied,
    /// All that is left is in the other side's hands.
    Idle,
    /// Every byte has arrived.
    Finished,
    /// For the receiver only: the transfer has failed, and the sender has stopped writing.
    Spoiled,
}

/// A length in units.
#[derive(Clone, Copy)]
struct Units {
    size: usize,
    total: u64,
}

impl Units {
    fn of(len: usize) -> Self {
        let size = len.div_ceil(MAX_UNITS as usize).next_multiple_of(MIN_UNIT).max(MIN_UNIT);
        Self { size, total: len.div_ceil(size) as u64 }
    }

    /// Half each keeps system calls few.
    fn in_claim(self) -> u64 {
        self.total.div_ceil(2).min(MAX_CLAIM.div_ceil(self.size) as u64)
    }

    fn bytes(self, units: &Range<u64>, len: usize) -> Range<usize> {
        units.start as usize * self.size..len.min(units.end as usize * self.size)
    }
}

/// See the [module](self).
pub struct Direct {
    ours: NonNull<Side>,
    theirs: NonNull<Side>,
    owner: Owner,
    /// The transfer that we receive in each slot, with its total of units.
    open: [Option<(Share, u64)>; SHARES],
    generation: u64,
}

impl Direct {
    /// # Safety
    /// The sides outlive the result.
    pub(super) unsafe fn new(ours: &Side, theirs: &Side, owner: Owner) -> Self {
        // About to wrap, so that every test crosses that.
        let generation = MAX_GENERATION - 2;
        Self { ours: ours.into(), theirs: theirs.into(), owner, open: [None; SHARES], generation }
    }

    pub(super) fn ours(&self) -> &Side {
        // SAFETY: the promise given to `new`.
        unsafe { self.ours.as_ref() }
    }

    #[inline(always)]
    pub(super) fn theirs(&self) -> &Side {
        // SAFETY: the promise given to `new`.
        unsafe { self.theirs.as_ref() }
    }

    /// Whether we can copy, as far as is known.
    pub fn is_usable(&self) -> bool {
        !matches!(self.owner, Owner::OutOfReach)
    }

    /// Whether the peer is another process, so that two can copy at once.
    pub fn is_worth_sharing(&self) -> bool {
        matches!(self.owner, Owner::Process(_))
    }

    /// What an offer of one of our buffers must carry.
    pub fn epoch(&self) -> u64 {
        self.ours().notices.0.epoch.load(Relaxed)
    }

    /// Makes the peer distrust whatever it reads from now on from buffers offered so far.
    pub fn revoke_offers(&mut self) {
        self.ours().notices.0.epoch.fetch_add(1, SeqCst);
        fence(SeqCst);
    }

    /// Starts to receive `len` bytes, unless too many transfers are open.
    pub fn open(&mut self, len: usize) -> Option<Share> {
        let slot = self.open.iter().position(Option::is_none)?;
        self.generation = (self.generation + 1) & MAX_GENERATION;
        let (share, total) = (Share(self.generation * SHARES as u64 + slot as u64), Units::of(len).total);
        self.ours().slots[slot].0.open(self.generation, total);
        self.open[slot] = Some((share, total));
        Some(share)
    }

    /// The receiver's turn. `epoch` is the offer's. The share is closed once this says `Finished` or `Spoiled`.
    ///
    /// # Safety
    /// `share` is open for this span. The local buffer is writable until the share is closed or the lane dropped.
    /// On a lane to ourselves, the remote one is readable unless offers have been revoked since `epoch`.
    pub unsafe fn pull(&mut self, share: Share, span: Span, epoch: u64) -> Step {
        let units = Units::of(span.len);
        let claimed = self.our_slot(share).claim(share.generation(), units.total, End::Front, units.in_claim());
        if let Some(claimed) = claimed.clone() {
            let still_offered = |direct: &Self| {
                // Pairs with `revoke_offers`: a byte that was written after it implies the new epoch.
                fence(Acquire);
                direct.theirs().notices.0.epoch.load(Relaxed) == epoch
            };
            let copied = still_offered(self)
                // SAFETY: the caller's promise, and the range is within the span.
                && unsafe { self.copy(libc::process_vm_readv, span, units.bytes(&claimed, span.len)) }
                && still_offered(self);
            self.our_slot(share).settle(claimed, copied, units.total);
        }
        let slot = self.our_slot(share);
        if slot.verdict(units.total) == Verdict::Failing {
            slot.spoil_the_rest(share.generation(), units.total);
        }
        let over = match slot.verdict(units.total) {
            Verdict::Open | Verdict::Failing => return if claimed.is_some() { Step::Copied } else { Step::Idle },
            Verdict::Copied => {
                arch::note_written(span.local, span.len);
                Step::Finished
            }
            Verdict::Spoiled => Step::Spoiled,
        };
        self.open[share.slot()] = None;
        over
    }

    /// The sender's turn. Once it is `Idle`, the receiver says how the transfer ended.
    ///
    /// # Safety
    /// The local buffer is readable.
    pub unsafe fn push(&mut self, share: Share, span: Span) -> Step {
        let units = Units::of(span.len);
        let claim = |slot: &Slot| slot.claim(share.generation(), units.total, End::Back, units.in_claim());
        let Some(claimed) = self.is_worth_sharing().then(|| claim(self.their_slot(share))).flatten() else {
            return Step::Idle;
        };
        // SAFETY: the caller's promise, and the range is within the span.
        let copied = unsafe { self.copy(libc::process_vm_writev, span, units.bytes(&claimed, span.len)) };
        match self.their_slot(share).settle(claimed, copied, units.total) {
            Verdict::Open => Step::Copied,
            Verdict::Copied => Step::Finished,
            Verdict::Failing | Verdict::Spoiled => Step::Idle,
        }
    }

    /// Whether every byte of a transfer that we receive has arrived.
    pub fn is_copied(&self, share: Share, span: Span) -> bool {
        let is_copied =
            self.open[share.slot()].is_some_and(|(_, total)| self.our_slot(share).verdict(total) == Verdict::Copied);
        if is_copied {
            arch::note_written(span.local, span.len);
        }
        is_copied
    }

    /// Stops new claims on all that we receive. Returns whether the peer may still be writing to our buffers.
    pub(super) fn stop_receiving(&self) -> bool {
        let mut busy = false;
        for &(share, total) in self.open.iter().flatten() {
            self.our_slot(share).spoil_the_rest(share.generation(), total);
            busy |= matches!(self.our_slot(share).verdict(total), Verdict::Open | Verdict::Failing);
        }
        busy
    }

    fn our_slot(&self, share: Share) -> &Slot {
        &self.ours().slots[share.slot()].0
    }

    fn their_slot(&self, share: Share) -> &Slot {
        &self.theirs().slots[share.slot()].0
    }

    /// # Safety
    /// `call` may access `bytes` of the local buffer. On a lane to ourselves it reads, and so may we.
    unsafe fn copy(&mut self, call: CrossMemoryCall, span: Span, bytes: Range<usize>) -> bool {
        let local = span.local.wrapping_add(bytes.start);
        let remote = std::ptr::with_exposed_provenance_mut::<u8>(span.remote as usize).wrapping_add(bytes.start);
        let pid = match self.owner {
            Owner::OutOfReach => return false,
            Owner::Ourselves => {
                // SAFETY: the caller's promise.
                unsafe { std::ptr::copy(remote, local, bytes.len()) };
                return true;
            }
            Owner::Process(pid) => pid,
        };
        let [local, remote] = [local, remote].map(|base| libc::iovec { iov_base: base.cast(), iov_len: bytes.len() });
        // SAFETY: the caller's promise for our side; the kernel checks the other.
        let copied = unsafe { call(pid, &local, 1, &remote, 1, 0) };
        let cause = std::io::Error::last_os_error();
        // A bad address is the fault of one buffer. Anything else will happen again.
        if copied < 0 && cause.raw_os_error() != Some(libc::EFAULT) {
            log::info!("no cross-memory attach to pid {pid} ({cause}); large messages will go through the ring");
            self.owner = Owner::OutOfReach;
        }
        copied == bytes.len() as isize
    }
}

type CrossMemoryCall = unsafe extern "C" fn(
    libc::pid_t,
    *const libc::iovec,
    libc::c_ulong,
    *const libc::iovec,
    libc::c_ulong,
    libc::c_ulong,
) -> isize;
