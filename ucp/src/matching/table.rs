//! Entries by the bits of their tag that one mask keeps, oldest first.

use std::collections::VecDeque;

use hashbrown::HashMap;
use hashbrown::hash_map::Entry;

struct Bucket<T> {
    oldest: T,
    #[expect(clippy::box_collection, reason = "most buckets have one entry, and small ones are faster")]
    others: Option<Box<VecDeque<T>>>,
}

pub struct Table<T> {
    pub mask: u64,
    buckets: HashMap<u64, Bucket<T>>,
    len: usize,
}

impl<T: Copy> Table<T> {
    pub fn new(mask: u64) -> Self {
        Self { mask, buckets: HashMap::new(), len: 0 }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn push(&mut self, tag: u64, value: T) {
        self.len += 1;
        match self.buckets.entry(tag & self.mask) {
            Entry::Occupied(bucket) => bucket.into_mut().others.get_or_insert_default().push_back(value),
            Entry::Vacant(place) => _ = place.insert(Bucket { oldest: value, others: None }),
        }
    }

    pub fn oldest(&self, tag: u64) -> Option<T> {
        self.buckets.get(&(tag & self.mask)).map(|bucket| bucket.oldest)
    }

    /// Removes the oldest or the newest entry under `tag` if `wanted` picks it, or else any other that it picks.
    pub fn remove(&mut self, tag: u64, wanted: impl Fn(&T) -> bool) -> Option<T> {
        let Entry::Occupied(mut place) = self.buckets.entry(tag & self.mask) else { return None };
        let bucket = place.get_mut();
        let removed = if wanted(&bucket.oldest) {
            match bucket.others.as_mut().and_then(|others| others.pop_front()) {
                Some(next) => std::mem::replace(&mut bucket.oldest, next),
                None => place.remove().oldest,
            }
        } else {
            let others = bucket.others.as_mut()?;
            others.remove(others.iter().rposition(wanted)?)?
        };
        self.len -= 1;
        Some(removed)
    }

    pub fn clear(&mut self) {
        self.buckets.clear();
        self.len = 0;
    }

    pub fn values(&self) -> impl Iterator<Item = &T> {
        self.buckets
            .values()
            .flat_map(|it| std::iter::once(&it.oldest).chain(it.others.iter().flat_map(|it| it.iter())))
    }
}
