//! Reads an input as a row of choices. Past its end every choice is zero.

pub struct Input<'a>(pub &'a [u8]);

impl<'a> Input<'a> {
    /// The next byte, unless the input is used up.
    pub fn step(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    pub fn byte(&mut self) -> u8 {
        self.step().unwrap_or(0)
    }

    pub fn flag(&mut self) -> bool {
        self.byte() & 1 != 0
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[usize::from(self.byte()) % choices.len()]
    }

    pub fn word(&mut self) -> u64 {
        u64::from_le_bytes(std::array::from_fn(|_| self.byte()))
    }

    /// Mostly below 4 KiB, and always below [`MAX_SIZE`].
    pub fn size(&mut self) -> usize {
        let code = usize::from(u16::from_le_bytes([self.byte(), self.byte()]));
        (code & 0xfff) << (code >> 12).saturating_sub(8)
    }

    /// A count, and then up to so many bytes.
    pub fn bytes(&mut self) -> &'a [u8] {
        let count = usize::from(self.byte());
        let (bytes, rest) = self.0.split_at(count.min(self.0.len()));
        self.0 = rest;
        bytes
    }
}

pub const MAX_SIZE: usize = 4096 << 7;

/// What [`Input::size`] reads as `size`.
pub fn size(size: usize) -> [u8; 2] {
    let shift = (0..8).find(|shift| size >> shift < 4096).filter(|shift| size >> shift << shift == size);
    let shift = shift.expect("the size has a code");
    ((size >> shift | if shift > 0 { (shift + 8) << 12 } else { 0 }) as u16).to_le_bytes()
}

/// Flips the bits of `original` that are set in `changes`. Much of an address or a key is drawn anew by each process,
/// so only an input that holds the difference from one means the same when it is run again.
pub fn change(original: &mut [u8], changes: &[u8]) {
    original.iter_mut().zip(changes).for_each(|(byte, change)| *byte ^= change);
}
