//! Finds calls and addresses in arm64 machine code, where every instruction has four bytes.

use super::Instructions;

pub(crate) const NAME: &str = "arm64";

/// The version identifier that D compilers set for it.
pub(crate) const D_VERSION: &str = "AArch64";

/// A `real` is computed by library calls, which Valgrind runs as they are.
pub(crate) const VALGRIND_NARROWS_REAL: bool = false;

/// The first two instructions of a function. The runtime replaces them to learn that it was entered.
pub(crate) type Prologue = [u8; 8];

/// The landing pad for indirect calls, with which an entry of the procedure linkage table may start.
const BTI_C: u32 = 0xd503_245f;

impl Instructions<'_> {
    /// Every address that this code calls directly.
    pub(crate) fn call_targets(self) -> impl Iterator<Item = u64> {
        let calls = self.each().filter(|(_, it)| it & 0xfc00_0000 == 0x9400_0000);
        calls.map(|(address, it)| address.wrapping_add_signed(signed_field(it, 0, 26) * 4))
    }

    /// Every address that this code might take or load a word from. One instruction puts its page in a register, and a
    /// later one adds the rest.
    pub(crate) fn operands(self) -> impl Iterator<Item = u64> {
        let mut pages = [None; 32];
        self.each().filter_map(move |(address, it)| {
            if let Some(page) = relative_address(address, it) {
                pages[field(it, 0, 5) as usize] = Some(page);
                return Some(page);
            }
            pages[field(it, 5, 5) as usize]?.checked_add(added_offset(it)?)
        })
    }

    /// For a procedure linkage table: the address of each entry, with that of the slot through which it jumps.
    pub(crate) fn linkage_entries(self) -> impl Iterator<Item = (u64, u64)> {
        let before = [None].into_iter().chain(self.each().map(Some));
        before.zip(self.each()).zip(self.each().skip(1)).filter_map(|((before, (address, it)), (_, load))| {
            let start = before.filter(|(_, it)| *it == BTI_C).map_or(address, |(address, _)| address);
            Some((start, relative_address(address, it)?.checked_add(added_offset(load)?)?))
        })
    }

    fn each(self) -> impl Iterator<Item = (u64, u32)> {
        (self.address..).step_by(4).zip(self.bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes))
    }
}

/// What an `adr` or an `adrp` at `address` computes. Linkers may swap the one for the other.
fn relative_address(address: u64, instruction: u32) -> Option<u64> {
    let distance = signed_field(instruction, 5, 19) << 2 | field(instruction, 29, 2) as i64;
    match instruction & 0x9f00_0000 {
        0x1000_0000 => address.checked_add_signed(distance),
        0x9000_0000 => (address & !0xfff).checked_add_signed(distance << 12),
        _ => None,
    }
}

/// What a 64-bit `add` or `ldr` adds to its source register.
fn added_offset(instruction: u32) -> Option<u64> {
    match instruction & 0xffc0_0000 {
        0x9100_0000 => Some(field(instruction, 10, 12)),
        0xf940_0000 => Some(field(instruction, 10, 12) * 8),
        _ => None,
    }
}

fn field(instruction: u32, lowest: u32, width: u32) -> u64 {
    (instruction >> lowest & ((1 << width) - 1)).into()
}

fn signed_field(instruction: u32, lowest: u32, width: u32) -> i64 {
    ((instruction << (32 - lowest - width)) as i32 >> (32 - width)).into()
}
