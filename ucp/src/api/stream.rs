//! Streams of bytes between an endpoint and its partner.

use super::{Endpoint, Gather, Reading, Scatter, Sending};
use crate::Result;
use crate::raw::{Sink, Source};

impl Endpoint {
    /// Appends to the stream that this endpoint's partner reads, and returns when `data` is no longer needed.
    ///
    /// A client and the endpoint that accepted it are partners. So are the first endpoints that two workers
    /// [connect](crate::Worker::connect) to each other, and the second ones, and so on.
    ///
    /// ```
    /// # use rucx_ucp::{Context, Settings, Worker};
    /// # let mut settings = Settings::default();
    /// # settings.set("TLS", "sm,self")?;
    /// # let context = Context::new(settings)?;
    /// # let (left, right) = (Worker::new(&context)?, Worker::new(&context)?);
    /// let (writer, reader) = (left.connect(&right.address())?, right.connect(&left.address())?);
    /// writer.stream_send(b"hel")?;
    /// writer.stream_send(b"lo")?;
    /// let mut text = [0; 5];
    /// reader.stream_receive_exact(&mut text)?;
    /// assert_eq!(&text, b"hello");
    /// # Ok::<(), rucx_ucp::Error>(())
    /// ```
    #[inline]
    pub fn stream_send(&self, data: &[u8]) -> Result<()> {
        if self.raw().stream_send_short(data) {
            return Ok(());
        }
        // SAFETY: `complete` outlasts the request, and `data` is borrowed for longer.
        let post = |request| unsafe { self.raw().stream_send(Source::Bytes(data.into()), request) };
        self.explain(self.worker().complete(post).0)
    }

    /// Like [`Endpoint::stream_send`], without blocking.
    #[inline]
    pub fn start_stream_send<B: Gather>(&self, buffer: B) -> Sending<B> {
        if buffer.whole().is_some_and(|data| self.raw().stream_send_short(data)) {
            return Sending::ended(Ok(()), buffer);
        }
        // SAFETY: the promise of `post`.
        Sending::post(self, buffer, |source, request| unsafe { self.raw().stream_send(source, request) })
    }

    /// Waits for some of the stream's next bytes, and returns how many it has got. It fails once the peer has gone
    /// and all that it sent has been received.
    pub fn stream_receive(&self, room: &mut [u8]) -> Result<usize> {
        self.read_borrowed(room, 1)
    }

    /// Like [`Endpoint::stream_receive`], until `room` is full.
    pub fn stream_receive_exact(&self, room: &mut [u8]) -> Result<()> {
        self.read_borrowed(room, UNTIL_FULL).map(drop)
    }

    /// Like [`Endpoint::stream_receive`], without blocking. Receives are served in the order of these calls.
    pub fn start_stream_receive<B: Scatter>(&self, buffer: B) -> Reading<B> {
        self.read_owned(buffer, 1)
    }

    /// Like [`Endpoint::stream_receive_exact`], without blocking.
    pub fn start_stream_receive_exact<B: Scatter>(&self, buffer: B) -> Reading<B> {
        self.read_owned(buffer, UNTIL_FULL)
    }

    /// Takes some of the bytes that have arrived and that no receive waits for. This makes no progress.
    pub fn try_stream_take(&self) -> Result<Option<Vec<u8>>> {
        self.raw().stream_take()
    }

    /// Waits until [`Endpoint::try_stream_take`] has bytes. Dropping the future loses none, so it suits a timeout.
    pub async fn stream_take(&self) -> Result<Vec<u8>> {
        self.worker().until_some(|| self.try_stream_take().transpose()).await
    }

    #[inline]
    fn read_borrowed(&self, room: &mut [u8], unit: usize) -> Result<usize> {
        // SAFETY: `complete` outlasts the request, and `room` is borrowed for longer.
        let post = |request| unsafe { self.raw().stream_receive(Sink::Bytes(room.into()), unit, request) };
        let (status, info) = self.worker().complete(post);
        self.explain(status).map(|()| info.len)
    }

    #[inline]
    fn read_owned<B: Scatter>(&self, buffer: B, unit: usize) -> Reading<B> {
        // SAFETY: the promise of `post`.
        Reading::post(self, buffer, None, |sink, request| unsafe { self.raw().stream_receive(sink, unit, request) })
    }
}

/// A unit of which no buffer holds a multiple.
const UNTIL_FULL: usize = usize::MAX;
