//! Atomics on a word of a peer's region.

use std::marker::PhantomData;
use std::pin::Pin;
use std::ptr::NonNull;
use std::task::{Context, Poll};

use super::RemoteKey;
use super::attempt::Attempt;
use super::operation::Operation;
use super::region::check_alignment;
use crate::raw::{self, AtomicOp, Request, Width};
use crate::{Access, Result};

/// `u32` or `u64`.
pub trait Word: sealed::Word {}
impl Word for u32 {}
impl Word for u64 {}

/// Any bytes make one of these, so nobody else may implement it.
mod sealed {
    pub trait Word: Copy + Default + Into<u64> + Unpin + 'static {}
    impl Word for u32 {}
    impl Word for u64 {}
}

/// What is done to a word. It is atomic against those of the same width from every peer, and from the owner.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Atomic<W> {
    /// Adds this, and wraps.
    Add(W),
    /// Keeps these bits.
    And(W),
    /// Sets these bits.
    Or(W),
    /// Flips these bits.
    Xor(W),
    /// Stores this.
    Swap(W),
    /// Stores a value if the word has another.
    CompareAndSwap {
        /// What the word must be.
        expected: W,
        /// What it then becomes.
        new: W,
    },
}

impl<W: Word> Atomic<W> {
    #[inline(always)]
    fn raw(self) -> raw::Atomic {
        let (op, operand, expected) = match self {
            Self::Add(operand) => (AtomicOp::Add, operand, 0),
            Self::And(operand) => (AtomicOp::And, operand, 0),
            Self::Or(operand) => (AtomicOp::Or, operand, 0),
            Self::Xor(operand) => (AtomicOp::Xor, operand, 0),
            Self::Swap(operand) => (AtomicOp::Swap, operand, 0),
            Self::CompareAndSwap { expected, new } => (AtomicOp::CompareAndSwap, new, expected.into()),
        };
        let width = if size_of::<W>() == 4 { Width::Narrow } else { Width::Wide };
        raw::Atomic { op, width, operand: operand.into(), expected }
    }
}

/// An atomic whose old value is on its way. Await it, or [`wait`](Self::wait). If it is dropped, it goes on.
#[must_use = "RemoteKey::post does without the old value"]
pub struct Fetching<W>(Attempt<()>, PhantomData<W>);

impl<W: Word> Fetching<W> {
    /// Whether [`wait`](Self::wait) would return at once. This makes no progress.
    #[inline(always)]
    pub fn is_done(&self) -> bool {
        self.0.is_done()
    }

    /// Makes progress until the atomic has been applied, and gives the word's old value.
    #[inline(always)]
    pub fn wait(self) -> Result<W> {
        self.0.wait(Self::old_value).0
    }

    /// It lands in the request's client area, which a dropped operation keeps until it has ended.
    #[inline(always)]
    fn old_value(request: Request) -> W {
        // SAFETY: the attempt still has the request, and an atomic that succeeds writes the word there.
        unsafe { request.handle().cast::<W>().read_unaligned() }
    }
}

impl<W: Word> Future for Fetching<W> {
    type Output = Result<W>;

    #[inline(always)]
    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<W>> {
        self.0.poll(context, Self::old_value).map(|(result, ())| result)
    }
}

impl RemoteKey {
    /// Starts an atomic on the aligned word at `offset`, without waiting. A flush waits for the effect, and tells
    /// whether the owner has refused it.
    #[inline(always)]
    pub fn post<W: Word>(&self, offset: usize, atomic: Atomic<W>) -> Result<()> {
        let address = self.word_address::<W>(offset)?;
        // SAFETY: nothing is fetched.
        self.endpoint().explain(unsafe { self.endpoint().raw().atomic(atomic.raw(), address, self.raw(), None) })
    }

    /// Applies an atomic to the aligned word at `offset`, and gives the word's old value.
    ///
    /// ```
    /// # use rucx_ucp::{Access, Atomic, Context, Region, Settings, Worker};
    /// # let mut settings = Settings::default();
    /// # settings.set("TLS", "sm,self")?;
    /// # let context = Context::new(settings)?;
    /// # let (worker, owner) = (Worker::new(&context)?, Worker::new(&context)?);
    /// # let region = Region::allocate(&context, 4096, Access::all())?;
    /// # let key = worker.connect(&owner.address())?.unpack_key(&region.key())?;
    /// key.post(8, Atomic::Add(5_u64))?;
    /// assert_eq!(key.fetch(8, Atomic::CompareAndSwap { expected: 5_u64, new: 9 })?, 5);
    /// assert_eq!(region.atomic_u64(8)?.load(std::sync::atomic::Ordering::Acquire), 9);
    /// # Ok::<(), rucx_ucp::Error>(())
    /// ```
    #[inline(always)]
    pub fn fetch<W: Word>(&self, offset: usize, atomic: Atomic<W>) -> Result<W> {
        let (address, mut old) = (self.word_address::<W>(offset)?, W::default());
        let place = NonNull::from(&mut old).cast();
        // SAFETY: `old` has the atomic's width.
        if unsafe { self.endpoint().raw().atomic_at_once(atomic.raw(), address, self.raw(), Some(place)) } {
            return Ok(old);
        }
        // SAFETY: `complete` outlasts the request, and `old` has the atomic's width and lives for longer.
        let post = |request| unsafe {
            self.endpoint().raw().atomic(atomic.raw(), address, self.raw(), Some((place, request)))
        };
        let (status, _) = self.endpoint().worker().complete(post);
        self.endpoint().explain(status).map(|()| old)
    }

    /// Like [`RemoteKey::fetch`], without blocking.
    #[inline(always)]
    pub fn start_fetch<W: Word>(&self, offset: usize, atomic: Atomic<W>) -> Fetching<W> {
        let (endpoint, address) = match self.word_address::<W>(offset) {
            Ok(address) => (self.endpoint(), address),
            Err(error) => return Fetching(Attempt::Refused(Some((error, ()))), PhantomData),
        };
        // SAFETY: every worker's requests have a client area of one word, which is not null and lives as they do.
        let operation = Operation::start(endpoint.worker(), (), |(), request| unsafe {
            let place = NonNull::new_unchecked(request.handle().cast());
            endpoint.raw().atomic(atomic.raw(), address, self.raw(), Some((place, request)))
        });
        Fetching(Attempt::Posted(operation, endpoint.clone()), PhantomData)
    }

    #[inline(always)]
    fn word_address<W>(&self, offset: usize) -> Result<u64> {
        let address = self.address(offset, size_of::<W>(), Access::all())?;
        check_alignment(address, offset, size_of::<W>()).map(|()| address)
    }
}
