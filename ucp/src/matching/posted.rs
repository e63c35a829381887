//! Receives that wait for a message.
//!
//! Everything in the tables is older than everything in the list. Among the tables the lowest number is oldest.

use super::list::List;
use super::table::Table;
use super::{Pattern, SHORT};

/// Empty tables are kept, for their memory, while there are no more than this.
const SPARE_TABLES: usize = 4;

/// A handle on a posted receive.
pub trait Receive: Copy + PartialEq {
    fn pattern(self) -> Pattern;
}

/// See the [module](self).
pub struct Posted<R> {
    list: List<R>,
    in_tables: usize,
    tables: Vec<Table<(u64, R)>>,
    next_number: u64,
}

impl<R> Default for Posted<R> {
    fn default() -> Self {
        Self { list: List::default(), in_tables: 0, tables: Vec::new(), next_number: 0 }
    }
}

impl<R: Receive> Posted<R> {
    #[inline(always)]
    pub fn push(&mut self, receive: R) {
        self.list.push(receive);
    }

    /// Whether [`Posted::push`] is a plain store.
    #[inline(always)]
    pub fn has_room(&self) -> bool {
        self.list.has_room()
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.list.is_empty() && self.in_tables == 0
    }

    /// Takes the oldest receive if it accepts `tag` and that is plain to see.
    #[inline(always)]
    pub fn take_next(&mut self, tag: u64) -> Option<R> {
        let next = self.list.first().filter(|next| self.in_tables == 0 && next.pattern().accepts(tag))?;
        self.list.skip_first();
        Some(next)
    }

    /// Takes the oldest receive that accepts `tag`.
    pub fn take(&mut self, tag: u64) -> Option<R> {
        let candidates = self.tables.iter().enumerate().filter(|(_, table)| table.len() > 0);
        let oldest = candidates.filter_map(|(index, table)| Some((table.oldest(tag)?.0, index))).min();
        if let Some((_, index)) = oldest {
            return self.take_from_table(index, tag, |_| true);
        }
        if let Some(near) = self.list.entries().iter().take(SHORT).position(|receive| receive.pattern().accepts(tag)) {
            return Some(self.list.remove(near));
        }
        self.search_far(|receive| receive.pattern().accepts(tag))
    }

    /// Takes `receive` out. Returns whether it was there.
    pub fn cancel(&mut self, receive: R) -> bool {
        let Pattern { tag, mask } = receive.pattern();
        let table = self.tables.iter().position(|table| table.mask == mask);
        let found = match self.list.entries().iter().take(SHORT).position(|&other| other == receive) {
            Some(near) => Some(self.list.remove(near)),
            None => table.and_then(|index| self.take_from_table(index, tag, |other| other == receive)),
        };
        found.or_else(|| self.search_far(|other| other == receive)).is_some()
    }

    fn take_from_table(&mut self, index: usize, tag: u64, wanted: impl Fn(R) -> bool) -> Option<R> {
        let (_, receive) = self.tables[index].remove(tag, |&(_, receive)| wanted(receive))?;
        self.in_tables -= 1;
        if self.tables[index].len() == 0 && self.tables.len() > SPARE_TABLES {
            self.tables.swap_remove(index);
        }
        Some(receive)
    }

    /// Searches a list whose first entries are known not to be wanted.
    fn search_far(&mut self, wanted: impl Fn(R) -> bool) -> Option<R> {
        if self.list.entries().len() <= SHORT {
            return None;
        }
        while let Some(receive) = self.list.first() {
            self.list.skip_first();
            if wanted(receive) {
                return Some(receive);
            }
            let Pattern { tag, mask } = receive.pattern();
            let index = self.tables.iter().position(|table| table.mask == mask).unwrap_or_else(|| {
                self.tables.push(Table::new(mask));
                self.tables.len() - 1
            });
            self.tables[index].push(tag, (self.next_number, receive));
            self.next_number += 1;
            self.in_tables += 1;
        }
        None
    }

    /// Every receive, in no order.
    pub fn iter(&self) -> impl Iterator<Item = R> {
        let in_tables = self.tables.iter().flat_map(Table::values).map(|&(_, receive)| receive);
        in_tables.chain(self.list.entries().iter().copied())
    }

    pub fn len(&self) -> usize {
        self.in_tables + self.list.entries().len()
    }
}
