//! A hash of LLVM bitcode that is the same for modules which differ only in the numbers of their temporaries.
//!
//! The compiler names its temporaries from one counter, as in `__key412`, and keeps those names for AddressSanitizer.
//! So a `foreach` that is added to one module changes the bitcode of every module that is analysed after it.
//! The numbers of blocks and records are those of LLVM's `LLVMBitCodes.h`.

use llvm_bitcode::BitStreamReader;
use llvm_bitcode::bitcode::{Payload, RecordIter};
use llvm_bitcode::read::{BlockItem, BlockIter, Error};

use crate::base::cache::Key;

const MAGIC: &[u8] = b"BC\xC0\xDE";

const MODULE_BLOCK: u32 = 8;
const FUNCTION_BLOCK: u32 = 12;
const NAMES_BLOCK: u32 = 14;
const METADATA_BLOCK: u32 = 15;

/// The records that only say where in the file something lies, by block and record number.
const OFFSETS: [(u32, u64); 3] = [(MODULE_BLOCK, 13), (METADATA_BLOCK, 38), (METADATA_BLOCK, 39)];

/// What cannot be parsed is hashed as it is.
pub(super) fn hash(bitcode: &[u8]) -> Key {
    let parsed = match bitcode.strip_prefix(MAGIC) {
        Some(stream) => hash_block(BitStreamReader::new().iter_bitcode(stream)),
        None => Err(Error::Other("it is not bitcode")),
    };
    parsed.unwrap_or_else(|cause| {
        tracing::info!("hashing bitcode byte for byte: {cause}");
        Key::of(bitcode)
    })
}

fn hash_block(mut block: BlockIter) -> Result<Key, Error> {
    let id = block.id;
    // Each inner block is noted with its place among the records.
    let (mut records, mut blocks) = (vec![], vec![]);
    while let Some(item) = block.try_next()? {
        match item {
            BlockItem::Block(inner) => match (id, inner.id) {
                // It holds the offsets of the functions, whose names are in the string table.
                (MODULE_BLOCK, NAMES_BLOCK) => {}
                (FUNCTION_BLOCK, NAMES_BLOCK) => blocks.push((records.len(), hash_local_names(inner)?)),
                _ => blocks.push((records.len(), hash_block(inner)?)),
            },
            BlockItem::Record(record) if OFFSETS.contains(&(id, record.id)) => {}
            BlockItem::Record(record) => read_record(record, &mut records)?,
        }
    }
    Ok(Key::of((id, records, blocks)))
}

/// The entries come in the order of a hash table, which depends on the names.
fn hash_local_names(mut block: BlockIter) -> Result<Key, Error> {
    let mut entries = vec![];
    while let Some(mut record) = block.next_record()? {
        let (kind, value) = (record.id, record.try_next()?);
        let mut name = vec![];
        read_operands(record, &mut name)?;
        entries.push((kind, value, without_number(name)));
    }
    entries.sort_unstable();
    Ok(Key::of(entries))
}

/// Drops the digits from the name of a temporary. D reserves the names that start with two underscores.
fn without_number(mut name: Vec<u64>) -> Vec<u64> {
    if name.starts_with(&b"__".map(u64::from)) || name.starts_with(&b".__".map(u64::from)) {
        name.retain(|character| !(u64::from(b'0')..=u64::from(b'9')).contains(character));
    }
    name
}

/// Appends the record's number, its length and its operands.
fn read_record(record: RecordIter, words: &mut Vec<u64>) -> Result<(), Error> {
    words.extend([record.id, 0]);
    let start = words.len();
    read_operands(record, words)?;
    words[start - 1] = (words.len() - start) as u64;
    Ok(())
}

fn read_operands(mut record: RecordIter, words: &mut Vec<u64>) -> Result<(), Error> {
    while let Some(operand) = record.try_next()? {
        words.push(operand);
    }
    match record.payload()? {
        Some(Payload::Array(array)) => words.extend(array),
        Some(Payload::Char6String(text)) => words.extend(text.bytes().map(u64::from)),
        Some(Payload::Blob(bytes)) => words.extend(bytes.into_iter().map(u64::from)),
        None => {}
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    /// The bitcode of the module `late`, compiled after one that holds `early`.
    fn compiled_in(folder: &Path, early: &str, late: &str) -> Vec<u8> {
        std::fs::write(folder.join("early.d"), early).unwrap();
        std::fs::write(folder.join("late.d"), late).unwrap();
        let flags = "-c --output-bc -gline-tables-only -fsanitize=address --asan-stack=0 early.d late.d";
        duct::cmd("ldc2", flags.split(' ')).dir(folder).run().unwrap();
        std::fs::read(folder.join("late.bc")).unwrap()
    }

    #[test]
    fn only_the_numbers_of_temporaries_do_not_count() {
        let folder = tempfile::tempdir().unwrap();
        let compiled = |early: &str, late: &str| compiled_in(folder.path(), early, late);
        let late = "int sum(int[] all) { int total1 = 70; foreach (one; all) total1 += one; return total1; }
            string word() { return `cart`; }";
        let (usual, renumbered) = (compiled("", late), compiled(late, late));
        assert_ne!(usual, renumbered);
        assert_eq!(hash(&usual), hash(&renumbered));
        let edits = [
            ("70", "71"),
            ("+=", "-="),
            ("total1", "total2"),
            ("cart", "card"),
            ("sum", "sun"),
            ("{ int", "{\nint"),
        ];
        for (old, new) in edits {
            assert_ne!(hash(&usual), hash(&compiled("", &late.replace(old, new))), "{new}");
        }
        assert_ne!(hash(&usual[..usual.len() / 2]), hash(&usual));
    }
}
