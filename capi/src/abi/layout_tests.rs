//! Holds the Rust declarations to `layout.tsv`, whose rows the build script turns into calls of the macros here.

use std::mem::{MaybeUninit, offset_of};

use rucx_ucs::Status;

use super::*;

/// A constant's value as the table writes it.
trait Tabled {
    fn tabled(self) -> i64;
}

macro_rules! tabled_by_cast {
    ($($type:ty),*) => {$(
        impl Tabled for $type {
            fn tabled(self) -> i64 {
                self as i64
            }
        }
    )*};
}
tabled_by_cast!(i32, u32, u64, usize, ucp_rkey_h);

impl Tabled for Status {
    fn tabled(self) -> i64 {
        self.0.into()
    }
}

fn size_of_pointee<T>(_: *const T) -> usize {
    size_of::<T>()
}

macro_rules! check {
    (type $name:ident, $size:literal $align:literal) => {
        assert_eq!((size_of::<$name>(), align_of::<$name>()), ($size, $align), stringify!($name))
    };
    (enum $($row:tt)*) => { check!(type $($row)*) };
    (field $name:ident $(.$field:ident)+, $offset:literal $size:literal) => {{
        let room = MaybeUninit::<$name>::uninit();
        // SAFETY: the field lies within `room`, and only its address is taken.
        let field = unsafe { &raw const (*room.as_ptr())$(.$field)+ };
        let found = (offset_of!($name, $($field).+), size_of_pointee(field));
        assert_eq!(found, ($offset, $size), stringify!($name$(.$field)+))
    }};
    (constant $name:ident, $value:literal) => {
        assert_eq!($name.tabled(), $value, stringify!($name))
    };
}

#[test]
fn declarations_match_the_layout_table() {
    include!(concat!(env!("OUT_DIR"), "/layout_checks.rs"));
}

#[test]
fn statuses_survive_the_trip_through_a_pointer() {
    assert!(status_ptr(UCS_OK).is_null());
    assert_eq!(status_ptr(UCS_ERR_CANCELED).addr(), usize::MAX - 15);
    for status in [UCS_OK, UCS_ERR_NO_MESSAGE, UCS_ERR_LAST] {
        assert_eq!(ptr_status(status_ptr(status)), status);
    }
    let mut request = 0_u64;
    assert_eq!(ptr_status((&raw mut request).cast()), UCS_INPROGRESS);
}
