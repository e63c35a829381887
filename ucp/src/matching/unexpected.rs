//! Messages that wait for a receive.
//!
//! - Messages are numbered in order of arrival. One that is taken from the middle leaves a gap.
//! - An index covers the numbers below its `end`. It learns that another mask has taken a message only when it next
//!   comes across that number.

use std::collections::VecDeque;

use super::table::Table;
use super::{Pattern, SHORT};

/// Bounds memory when a program uses ever new masks. The newest indexes are kept.
const MAX_INDEXES: usize = 16;
/// Gaps and stale entries are cleared away once they outnumber the messages by this much.
const SLACK: usize = 64;

struct Index {
    table: Table<usize>,
    end: usize,
}

/// See the [module](self).
pub struct Unexpected<M> {
    /// Does not start with a gap.
    list: VecDeque<Option<(u64, M)>>,
    /// The number of the list's first entry.
    first: usize,
    len: usize,
    indexes: VecDeque<Index>,
}

impl<M> Default for Unexpected<M> {
    fn default() -> Self {
        Self { list: VecDeque::new(), first: 0, len: 0, indexes: VecDeque::new() }
    }
}

impl<M> Unexpected<M> {
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// Every message with its tag, oldest first.
    pub fn iter(&self) -> impl Iterator<Item = &(u64, M)> {
        self.list.iter().flatten()
    }

    /// Drops the messages that `wanted` does not pick.
    pub fn retain(&mut self, wanted: impl Fn(&M) -> bool) {
        self.list.retain(|entry| entry.as_ref().is_some_and(|(_, message)| wanted(message)));
        self.len = self.list.len();
        self.indexes.clear();
    }

    #[inline(always)]
    pub fn push(&mut self, tag: u64, message: M) {
        if self.list.len() > 2 * self.len + SLACK {
            self.retain(|_| true);
        }
        self.list.push_back(Some((tag, message)));
        self.len += 1;
    }

    /// The oldest message that `pattern` accepts, with its tag.
    pub fn peek(&mut self, pattern: Pattern) -> Option<&(u64, M)> {
        let (number, _) = self.find(pattern)?;
        self.list[number - self.first].as_ref()
    }

    /// Takes what [`Unexpected::peek`] would give.
    #[inline(always)]
    pub fn take(&mut self, pattern: Pattern) -> Option<(u64, M)> {
        let (number, index) = self.find(pattern)?;
        if let Some(index) = index {
            self.indexes[index].table.remove(pattern.tag, |_| true);
        }
        let message = self.list[number - self.first].take();
        self.len -= 1;
        while let Some(None) = self.list.front() {
            self.list.pop_front();
            self.first += 1;
        }
        message
    }

    /// The number of the message, and the index whose table lists it, if one does.
    #[inline(always)]
    fn find(&mut self, pattern: Pattern) -> Option<(usize, Option<usize>)> {
        let Self { list, first, len, indexes } = self;
        let accepted = |entry: &Option<(u64, M)>| entry.as_ref().is_some_and(|&(tag, _)| pattern.accepts(tag));
        let position = match indexes.iter().position(|index| index.table.mask == pattern.mask) {
            Some(position) => position,
            None if list.len() <= SHORT || list.iter().take(SHORT).any(accepted) => {
                return list.iter().position(accepted).map(|near| (*first + near, None));
            }
            None => {
                indexes.truncate(MAX_INDEXES - 1);
                indexes.push_front(Index { table: Table::new(pattern.mask), end: 0 });
                0
            }
        };

        let index = &mut indexes[position];
        if index.table.len() > 2 * *len + SLACK {
            index.table.clear();
            index.end = 0;
        }
        while let Some(number) = (index.table.len() > 0).then(|| index.table.oldest(pattern.tag)).flatten() {
            if number >= *first && list[number - *first].is_some() {
                return Some((number, Some(position)));
            }
            index.table.remove(pattern.tag, |_| true);
        }
        index.end = index.end.max(*first);
        for entry in list.range(index.end - *first..) {
            if accepted(entry) {
                return Some((index.end, None));
            } else if let Some((tag, _)) = entry {
                index.table.push(*tag, index.end);
            }
            index.end += 1;
        }
        None
    }
}
