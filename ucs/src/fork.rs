//! What keeps `fork` harmless. A worker belongs to the process that made it: a child neither uses nor closes it.

use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::sync::Once;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicPtr, AtomicU64, AtomicUsize};

use parking_lot::Mutex;

/// The process that made something.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Process(u32);

impl Process {
    /// The caller's process.
    pub fn current() -> Self {
        Self(std::process::id())
    }

    /// `false` in a forked child.
    pub fn is_current(self) -> bool {
        self == Self::current()
    }
}

/// A static lock whose value starts afresh in a forked child, since a thread that is not there may have held it.
pub struct PerProcess<T>(AtomicPtr<(Process, Mutex<T>)>);

impl<T: Default + Send> PerProcess<T> {
    /// Its value is made at the first use.
    #[expect(clippy::new_without_default, reason = "it is only for statics")]
    pub const fn new() -> Self {
        Self(AtomicPtr::new(std::ptr::null_mut()))
    }

    /// The calling process's lock.
    pub fn get(&'static self) -> &'static Mutex<T> {
        let found = self.0.load(SeqCst);
        // SAFETY: what has been stored is never freed or moved.
        if let Some((_, lock)) = unsafe { found.as_ref() }.filter(|(process, _)| process.is_current()) {
            return lock;
        }
        let fresh = Box::into_raw(Box::new((Process::current(), Mutex::default())));
        if self.0.compare_exchange(found, fresh, SeqCst, SeqCst).is_err() {
            // SAFETY: the box has not been shared.
            drop(unsafe { Box::from_raw(fresh) });
        }
        self.get()
    }
}

/// One bit for each descriptor up to the kernel's default ceiling. It takes no lock, which `fork` could copy held,
/// and its pages cost nothing until they are written.
static PRIVATE: [AtomicU64; 1 << 14] = [const { AtomicU64::new(0) }; 1 << 14];
static WORDS_IN_USE: AtomicUsize = AtomicUsize::new(0);

/// A socket that a forked child does not inherit. Peers learn of a death by end-of-file, which a child's copy
/// would hold back.
#[derive(Debug)]
pub struct Private<T: AsFd>(T);

impl<T: AsFd> Private<T> {
    /// Takes over `socket`.
    pub fn new(socket: T) -> Self {
        static HOOK: Once = Once::new();
        // SAFETY: the hook makes only calls that are allowed in the child of a threaded process.
        HOOK.call_once(|| _ = unsafe { libc::pthread_atfork(None, None, Some(disown_in_child)) });
        let private = Self(socket);
        if let Some((index, bit)) = private.bit() {
            WORDS_IN_USE.fetch_max(index + 1, SeqCst);
            PRIVATE[index].fetch_or(bit, SeqCst);
        }
        private
    }

    fn bit(&self) -> Option<(usize, u64)> {
        let fd = self.as_fd().as_raw_fd() as usize;
        (fd / 64 < PRIVATE.len()).then_some((fd / 64, 1 << (fd % 64)))
    }
}

impl<T: AsFd> std::ops::Deref for Private<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T: AsFd> AsFd for Private<T> {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

impl<T: AsFd> Drop for Private<T> {
    fn drop(&mut self) {
        if let Some((index, bit)) = self.bit() {
            PRIVATE[index].fetch_and(!bit, SeqCst);
        }
    }
}

/// Replaces each socket rather than closing it, so that a stray use of an inherited worker cannot reach a file that
/// the child has opened under the same number.
extern "C" fn disown_in_child() {
    // SAFETY: the marked descriptors are ours, and each stays open under its number for its owner to close.
    unsafe {
        let inert = libc::eventfd(0, libc::EFD_CLOEXEC);
        for (index, word) in PRIVATE[..WORDS_IN_USE.load(SeqCst)].iter().enumerate() {
            let marked = word.swap(0, SeqCst);
            for bit in (0..64).filter(|bit| marked >> bit & 1 != 0) {
                libc::dup3(inert, (index * 64 + bit) as libc::c_int, libc::O_CLOEXEC);
            }
        }
        libc::close(inert);
    }
}
