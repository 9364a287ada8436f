//! Leaves a gap after each thread-local variable of an ELF object, of which the runtime makes a red zone. No compiler
//! does that for ASan, and in D every ordinary global is thread-local.

use std::fs::File;
use std::mem::offset_of;
use std::os::unix::fs::FileExt;
use std::path::Path;

use object::elf::{FileHeader64, SHT_SYMTAB, STT_TLS, SectionHeader64};
use object::read::elf::{FileHeader, SectionHeader, Sym};
use object::{NativeEndian, read};

use super::elf::objects_in;
use crate::base::error::{OnPath, Result};
use crate::base::files::map_file;

/// `tools/asan_thread_locals.d` looks for gaps of this size.
const GAP: u64 = 64;

/// Edits an object or an archive in place, and leaves any other file alone. Only a variable that fills a section of its
/// own gets a gap, so a second call changes nothing.
pub(crate) fn pad_thread_locals(path: &Path) -> Result<()> {
    let bytes = map_file(path)?;
    let sizes = objects_in(&bytes).into_iter().flat_map(|object| sizes_to_grow(object).unwrap_or_default());
    let edits: Vec<_> =
        sizes.map(|(field, size)| ((field.addr() - bytes.as_ptr().addr()) as u64, size)).collect();
    drop(bytes);
    if edits.is_empty() {
        return Ok(());
    }
    let file = File::options().write(true).open(path).on("write", path)?;
    edits.iter().try_for_each(|(at, size)| file.write_all_at(&size.to_ne_bytes(), *at)).on("write", path)
}

/// Where each such section's size is stored, and what it is to be. A section that has contents takes in the bytes that
/// follow it in the file, which no one reads.
fn sizes_to_grow(object: &[u8]) -> read::Result<Vec<(*const u8, u64)>> {
    type Section = SectionHeader64<NativeEndian>;
    let header = FileHeader64::<NativeEndian>::parse(object)?;
    let endian = header.endian()?;
    let sections = header.sections(endian, object)?;
    let symbols = sections.symbols(endian, object, SHT_SYMTAB)?;
    let mut found = vec![];
    for (index, symbol) in symbols.enumerate().filter(|(_, symbol)| symbol.st_type() == STT_TLS) {
        let Some(section) = symbols.symbol_section(endian, symbol, index)? else { continue };
        let section: &Section = sections.section(section)?;
        let size = section.sh_size(endian);
        let fits =
            section.file_range(endian).is_none_or(|(start, _)| start + size + GAP <= object.len() as u64);
        if size > 0 && symbol.st_size(endian) == size && fits {
            let field = std::ptr::from_ref(section).cast::<u8>().wrapping_add(offset_of!(Section, sh_size));
            found.push((field, size + GAP));
        }
    }
    Ok(found)
}
