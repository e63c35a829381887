//! All that depends on the processor.

use std::ptr;

/// The unit in which prefetches are issued and payloads aligned. It is a tuning value: no result depends on it.
pub const CACHE_LINE: usize = 64;

/// Asks for the line at `address` to be fetched with the right to write it. Any address is allowed.
#[inline(always)]
pub fn prefetch_for_write(address: *const u8) {
    // SAFETY: a prefetch never faults and changes nothing that a program can see.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::asm!("prefetchw [{}]", in(reg) address, options(nostack, preserves_flags, readonly));
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!("prfm pstl1keep, [{}]", in(reg) address, options(nostack, preserves_flags, readonly));
    }
}

/// Does nothing for about `cycles` cycles. The processor's own pause is far too coarse for that.
#[inline(always)]
pub fn idle(cycles: u32) {
    // SAFETY: the loop only counts a register down.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::asm!(".p2align 4", "2: sub {0:e}, 1", "jae 2b", inout(reg) cycles => _, options(nostack));
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!("2: subs {0:w}, {0:w}, 1", "b.hs 2b", inout(reg) cycles => _, options(nostack));
    }
}

/// Differs between any two threads that are alive. Unlike a thread-local, it needs no call in a shared library.
#[inline(always)]
pub fn thread_id() -> usize {
    let id;
    // SAFETY: this reads the thread pointer, where the platform's ABI keeps it.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::asm!("mov {}, fs:[0]", out(reg) id, options(nostack, preserves_flags, readonly));
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!("mrs {}, tpidr_el0", out(reg) id, options(nostack, preserves_flags, nomem));
    }
    id
}

/// Tells valgrind's memcheck that `len` bytes at `start` have been written, which it cannot see another process do.
/// Without valgrind this does nothing. Any range is allowed.
#[inline]
pub fn note_written(start: *const u8, len: usize) {
    /// Leaves bytes that the program may not access as they are.
    const MAKE_DEFINED_IF_ADDRESSABLE: usize = u32::from_be_bytes([b'M', b'C', 0, 11]) as usize;
    let request = [MAKE_DEFINED_IF_ADDRESSABLE, start.addr(), len, 0, 0, 0];
    // SAFETY: the rotations add up to two whole turns, and the last instruction changes nothing. Valgrind knows the
    // sequence as a client request: it reads the six words, and puts its answer in the register that we give up.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::asm!(
            "rol rdi, 3", "rol rdi, 13", "rol rdi, 61", "rol rdi, 51", "xchg rbx, rbx",
            in("rax") &raw const request, inout("rdx") 0_usize => _, options(nostack),
        );
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!(
            "ror x12, x12, 3", "ror x12, x12, 13", "ror x12, x12, 51", "ror x12, x12, 61", "orr x10, x10, x10",
            in("x4") &raw const request, inout("x3") 0_usize => _, options(nostack),
        );
    }
}

/// Copies `from` to `to`. Up to two words, the commonest message, are moved without a call.
///
/// # Safety
/// `to` is writable for `from.len()` bytes, and does not overlap `from`.
#[inline(always)]
pub unsafe fn copy(from: &[u8], to: *mut u8) {
    #[inline(always)]
    unsafe fn both_ends<const N: usize>(from: &[u8], to: *mut u8) {
        let last = from.len() - N;
        // SAFETY: the caller checked that both ranges hold at least `N` bytes.
        unsafe {
            ptr::copy_nonoverlapping(from.as_ptr(), to, N);
            ptr::copy_nonoverlapping(from.as_ptr().add(last), to.add(last), N);
        }
    }
    // SAFETY: the caller's promise, and each arm stays within the length that selects it.
    unsafe {
        if (8..=16).contains(&from.len()) {
            both_ends::<8>(from, to);
        } else if from.len() > 16 {
            ptr::copy_nonoverlapping(from.as_ptr(), to, from.len());
        } else if from.len() >= 4 {
            both_ends::<4>(from, to);
        } else if let Some(&middle) = from.get(from.len() / 2) {
            to.add(from.len() / 2).write(middle);
            both_ends::<1>(from, to);
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn copy_moves_exactly_the_bytes_given() {
        let from: Vec<u8> = (1..=40).collect();
        for len in 0..from.len() {
            let mut to = [0; 40];
            // SAFETY: `to` is as long as all of `from`.
            unsafe { super::copy(&from[..len], to.as_mut_ptr()) };
            assert_eq!(to[..len], from[..len]);
            assert!(to[len..].iter().all(|&byte| byte == 0));
        }
    }
}
