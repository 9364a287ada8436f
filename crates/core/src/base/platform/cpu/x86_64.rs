//! Finds calls and addresses in x86-64 machine code. That needs no disassembler: four bytes that happen to point at
//! the start of a function are too rare to matter.

use super::Instructions;

pub(crate) const NAME: &str = "x86-64";

/// The version identifier that D compilers set for it.
pub(crate) const D_VERSION: &str = "X86_64";

/// Valgrind computes the 80 bits of a `real` with 64.
pub(crate) const VALGRIND_NARROWS_REAL: bool = true;

/// The first bytes of a function, as many as a jump takes. The runtime replaces them to learn that it was entered.
pub(crate) type Prologue = [u8; 5];

impl Instructions<'_> {
    /// Every address that this code might call directly.
    pub(crate) fn call_targets(self) -> impl Iterator<Item = u64> {
        const CALL: u8 = 0xe8;
        memchr::memchr_iter(CALL, self.bytes).filter_map(move |at| self.relative_target(at + 1))
    }

    /// Every address that this code might take or load from, whether or not it is position-independent.
    pub(crate) fn operands(self) -> impl Iterator<Item = u64> {
        let both = move |at| [self.relative_target(at), self.operand(at).map(|absolute| absolute as u64)];
        (0..self.bytes.len()).flat_map(both).flatten()
    }

    /// For a procedure linkage table: the address of each entry, with that of the slot through which it jumps.
    pub(crate) fn linkage_entries(self) -> impl Iterator<Item = (u64, u64)> {
        const INDIRECT_JUMP: &[u8] = &[0xff, 0x25];
        memchr::memmem::find_iter(self.bytes, INDIRECT_JUMP).filter_map(move |at| {
            // An entry is aligned to eight bytes, and may start with a marker before its jump.
            Some(((self.address + at as u64) & !7, self.relative_target(at + 2)?))
        })
    }

    fn relative_target(self, at: usize) -> Option<u64> {
        (self.address + at as u64 + 4).checked_add_signed(self.operand(at)?.into())
    }

    fn operand(self, at: usize) -> Option<i32> {
        Some(i32::from_le_bytes(*self.bytes.get(at..)?.first_chunk()?))
    }
}
