//! What an operation can own: one buffer, or several that make one message.

use super::{ReceiveBuffer, SendBuffer};
use crate::raw::{Iov, Sink, Source};

const TOO_LONG: &str = "the pieces add up to more bytes than a message can have";

/// Buffers that are sent, or filled, one after another as one message. The two sides may cut it differently.
///
/// ```
/// # use rucx_ucp::{Context, Pieces, Settings, Worker};
/// # let mut settings = Settings::default();
/// # settings.set("TLS", "sm,self")?;
/// # let worker = Worker::new(&Context::new(settings)?)?;
/// # let endpoint = worker.connect(&worker.address())?;
/// let receiving = worker.start_receive(7, Pieces(vec![vec![0; 1], vec![0; 4]]));
/// endpoint.start_send(7, Pieces(vec!["hel", "lo"])).wait().0?;
/// assert_eq!(receiving.wait().1.0, [&b"h"[..], b"ello"]);
/// # Ok::<(), rucx_ucp::Error>(())
/// ```
#[derive(Debug, Clone, Default)]
pub struct Pieces<B>(pub Vec<B>);

/// A [`SendBuffer`], or [`Pieces`] of them.
pub trait Gather: sealed::Gather {}
impl<B: sealed::Gather> Gather for B {}

/// A [`ReceiveBuffer`], or [`Pieces`] of them.
pub trait Scatter: sealed::Scatter {}
impl<B: sealed::Scatter> Scatter for B {}

/// What these give stays valid while the value is only moved or leaked, so nobody else may implement them.
mod sealed {
    use crate::raw::{Sink, Source};

    pub trait Gather: 'static {
        fn len_to_send(&self) -> usize;

        /// The message, if it is one run of memory.
        fn whole(&self) -> Option<&[u8]>;

        /// # Safety
        /// `self` is left alone for as long as the result is used.
        unsafe fn source(&self) -> Source;
    }

    pub trait Scatter: 'static {
        fn len_to_fill(&mut self) -> usize;

        /// # Safety
        /// `self` is left alone for as long as the result is used.
        unsafe fn sink(&mut self) -> Sink;
    }
}

impl<B: SendBuffer> sealed::Gather for B {
    #[inline(always)]
    fn len_to_send(&self) -> usize {
        self.bytes().len()
    }

    #[inline(always)]
    fn whole(&self) -> Option<&[u8]> {
        Some(self.bytes())
    }

    #[inline(always)]
    unsafe fn source(&self) -> Source {
        Source::Bytes(self.bytes().into())
    }
}

impl<B: SendBuffer> sealed::Gather for Pieces<B> {
    fn len_to_send(&self) -> usize {
        self.0.iter().map(|piece| piece.bytes().len()).sum()
    }

    fn whole(&self) -> Option<&[u8]> {
        None
    }

    unsafe fn source(&self) -> Source {
        // SAFETY: the caller's promise, and that of each buffer.
        unsafe { Iov::new(self.0.iter().map(|piece| piece.bytes().into())) }.expect(TOO_LONG).into_source()
    }
}

impl<B: ReceiveBuffer> sealed::Scatter for B {
    #[inline(always)]
    fn len_to_fill(&mut self) -> usize {
        self.room().len()
    }

    #[inline(always)]
    unsafe fn sink(&mut self) -> Sink {
        Sink::Bytes(self.room().into())
    }
}

impl<B: ReceiveBuffer> sealed::Scatter for Pieces<B> {
    fn len_to_fill(&mut self) -> usize {
        self.0.iter_mut().map(|piece| piece.room().len()).sum()
    }

    unsafe fn sink(&mut self) -> Sink {
        // SAFETY: the caller's promise, and that of each buffer.
        unsafe { Iov::new(self.0.iter_mut().map(|piece| piece.room().into())) }.expect(TOO_LONG).into_sink()
    }
}
