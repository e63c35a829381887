//! The words and payloads of frames. Keys and addresses cannot be guessed, so an input names them by their origin.

use rucx_uct::Frame;

use crate::input::{Input, MAX_SIZE};

/// Ends a payload.
pub const END: u8 = 0;
/// One byte.
pub const BYTE: u8 = 1;
/// A size, for so many bytes of data.
pub const FILL: u8 = 2;
// Each of the rest is a word:
pub const SIZE: u8 = 3;
pub const LITERAL: u8 = 4;
/// A power of two, less a byte.
pub const HUGE: u8 = 5;
/// A region, a distance back from its end, and a few bytes more or less.
pub const ADDRESS: u8 = 6;
/// A region.
pub const REGION_KEY: u8 = 7;
/// A kind, a place among the words of the worker's last frame of that kind, and a small change.
pub const HEARD: u8 = 8;

pub const REGION_LEN: usize = 64 << 10;
/// The start and the key of each of the worker's regions.
pub type Regions = [(u64, u64); 2];

/// By kind: the word of the last such frame, and the first words of its payload.
pub struct Heard([[u64; 4]; 256]);

impl Heard {
    pub fn new() -> Self {
        Self([[0; _]; _])
    }

    pub fn note(&mut self, frame: Frame<'_>) {
        let [word, rest @ ..] = &mut self.0[usize::from(frame.kind)];
        *word = frame.word;
        rest.iter_mut().zip(frame.payload.as_chunks().0).for_each(|(to, &from)| *to = u64::from_le_bytes(from));
    }

    pub fn word(&self, form: u8, input: &mut Input<'_>, regions: &Regions) -> u64 {
        match form % (HEARD + 1) {
            LITERAL => input.word(),
            HUGE => 1_u64.unbounded_shl(u32::from(input.byte() % 65)).wrapping_sub(input.byte().into()),
            ADDRESS => {
                let end = input.pick(regions).0 + REGION_LEN as u64;
                end.wrapping_sub(input.size() as u64).wrapping_add_signed((input.byte() as i8).into())
            }
            REGION_KEY => input.pick(regions).1,
            HEARD => {
                let words = self.0[usize::from(input.byte())];
                let (word, change) = (input.pick(&words), u64::from(input.byte()));
                // A neighbour in a slab, or in its generations.
                word ^ (change & 7) ^ (change >> 6) << 32
            }
            _ => input.size() as u64,
        }
    }

    pub fn payload(&self, input: &mut Input<'_>, regions: &Regions) -> Vec<u8> {
        let mut payload = Vec::new();
        for _ in 0..8 {
            match input.byte() % (HEARD + 1) {
                END => break,
                // No lane takes more.
                _ if payload.len() > MAX_SIZE / 2 => break,
                BYTE => payload.push(input.byte()),
                FILL => payload.extend_from_slice(&vec![0; input.size()]),
                form => payload.extend(self.word(form, input, regions).to_le_bytes()),
            }
        }
        payload
    }
}
