//! A queue whose two common steps, adding at the back and taking from the front, cost less than a ring buffer's.

/// Its entries are `items[front..]`.
pub struct List<T> {
    items: Vec<T>,
    front: usize,
}

impl<T> Default for List<T> {
    fn default() -> Self {
        Self { items: Vec::new(), front: 0 }
    }
}

impl<T: Copy> List<T> {
    #[inline(always)]
    pub fn entries(&self) -> &[T] {
        &self.items[self.front..]
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.front >= self.items.len()
    }

    #[inline(always)]
    pub fn first(&self) -> Option<T> {
        self.items.get(self.front).copied()
    }

    /// Whether [`List::push`] is a plain store.
    #[inline(always)]
    pub fn has_room(&self) -> bool {
        self.items.len() != self.items.capacity()
    }

    #[inline(always)]
    pub fn push(&mut self, item: T) {
        if !self.has_room() {
            self.make_room();
        }
        self.items.push(item);
    }

    /// Leaves room for more than the entries that it moves, so each push pays for at most one move.
    #[cold]
    fn make_room(&mut self) {
        self.items.drain(..std::mem::take(&mut self.front));
        self.items.reserve(self.items.len().max(256));
    }

    /// Drops the first entry, which must exist.
    #[inline(always)]
    pub fn skip_first(&mut self) {
        self.front += 1;
    }

    /// Its cost grows with `index`.
    pub fn remove(&mut self, index: usize) -> T {
        let item = self.entries()[index];
        self.items.copy_within(self.front..self.front + index, self.front + 1);
        self.front += 1;
        item
    }
}
