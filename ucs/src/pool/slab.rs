//! Values named by an index and a generation. A key may cross the wire: a stale or invented one finds nothing.

use std::ops::{Index, IndexMut};

/// Names one value of a [`Slab`], and no later value in the same place.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Key {
    index: u32,
    generation: u32,
}

impl Key {
    /// The key as one word, which is never zero.
    pub const fn to_bits(self) -> u64 {
        (self.generation as u64) << 32 | self.index as u64
    }

    /// The inverse of [`Key::to_bits`]. Any word is safe to look up.
    pub const fn from_bits(bits: u64) -> Self {
        Self { index: bits as u32, generation: (bits >> 32) as u32 }
    }

    /// The value's place. Places are dense, and distinct among live values.
    pub const fn index(self) -> usize {
        self.index as usize
    }
}

/// About to wrap, so that every test crosses that.
const FIRST_GENERATION: u32 = u32::MAX - 2;

struct Entry<T> {
    generation: u32,
    value: Option<T>,
}

/// A table with constant-time insertion, look-up and removal.
pub struct Slab<T> {
    entries: Vec<Entry<T>>,
    vacant: Vec<u32>,
}

impl<T> Default for Slab<T> {
    fn default() -> Self {
        Self { entries: Vec::new(), vacant: Vec::new() }
    }
}

impl<T> Slab<T> {
    /// Stores `value`.
    pub fn insert(&mut self, value: T) -> Key {
        let index = self.vacant.pop().unwrap_or_else(|| {
            self.entries.push(Entry { generation: FIRST_GENERATION, value: None });
            u32::try_from(self.entries.len() - 1).expect("fewer than 2^32 values are alive")
        });
        let entry = &mut self.entries[index as usize];
        entry.value = Some(value);
        Key { index, generation: entry.generation }
    }

    /// Takes the value out. Its key finds nothing from now on.
    pub fn remove(&mut self, key: Key) -> Option<T> {
        let entry = self.entries.get_mut(key.index()).filter(|entry| entry.generation == key.generation)?;
        let value = entry.value.take()?;
        entry.generation = entry.generation.checked_add(1).unwrap_or(1);
        self.vacant.push(key.index);
        Some(value)
    }

    /// The value, unless it has been removed.
    #[inline]
    pub fn get(&self, key: Key) -> Option<&T> {
        self.entries.get(key.index()).filter(|entry| entry.generation == key.generation)?.value.as_ref()
    }

    /// The value, unless it has been removed.
    #[inline]
    pub fn get_mut(&mut self, key: Key) -> Option<&mut T> {
        self.entries.get_mut(key.index()).filter(|entry| entry.generation == key.generation)?.value.as_mut()
    }

    /// How many values are stored.
    #[inline]
    pub fn len(&self) -> usize {
        self.entries.len() - self.vacant.len()
    }

    /// Whether nothing is stored.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Every value, in order of place.
    pub fn iter(&self) -> impl Iterator<Item = (Key, &T)> {
        (0..).zip(&self.entries).filter_map(|(index, entry)| {
            entry.value.as_ref().map(|value| (Key { index, generation: entry.generation }, value))
        })
    }

    /// Every value, in order of place.
    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.entries.iter_mut().filter_map(|entry| entry.value.as_mut())
    }

    /// The keys of the values that `wanted` picks, as a list that outlives changes to the slab.
    pub fn keys_where(&self, mut wanted: impl FnMut(&T) -> bool) -> Vec<Key> {
        self.iter().filter(|(_, value)| wanted(value)).map(|(key, _)| key).collect()
    }
}

impl<T> Index<Key> for Slab<T> {
    type Output = T;

    #[inline]
    fn index(&self, key: Key) -> &T {
        self.get(key).expect("the key is alive")
    }
}

impl<T> IndexMut<Key> for Slab<T> {
    #[inline]
    fn index_mut(&mut self, key: Key) -> &mut T {
        self.get_mut(key).expect("the key is alive")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stale_key_misses_the_next_value_in_its_place() {
        let mut slab = Slab::default();
        let old = slab.insert("old");
        assert_eq!(slab.remove(old), Some("old"));
        let new = slab.insert("new");
        assert_eq!(old.index(), new.index());
        assert_eq!((slab.get(old), slab.get(new)), (None, Some(&"new")));
        assert_eq!(slab.remove(old), None);
        assert_eq!(slab.len(), 1);
    }

    #[test]
    fn no_key_is_zero_even_when_generations_wrap() {
        let mut slab = Slab::default();
        slab.insert(());
        slab.entries[0].generation = u32::MAX;
        slab.remove(Key { index: 0, generation: u32::MAX }).unwrap();
        assert_ne!(slab.insert(()).to_bits(), 0);
        assert_eq!(slab.get(Key::from_bits(0)), None);
    }
}
