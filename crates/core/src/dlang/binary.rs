//! The functions of a linked binary, and which of them each one calls or names.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Range;

use object::{
    Object, ObjectSection, ObjectSymbol, ObjectSymbolTable, Relocation, RelocationTarget, SymbolKind,
};

use crate::base::platform::cpu::Instructions;
use crate::base::platform::elf;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Function<'a> {
    pub name: &'a str,
    pub address: u64,
    pub bytes: &'a [u8],
}

pub(crate) struct Code<'a> {
    functions: BTreeMap<u64, Function<'a>>,
    file: object::File<'a>,
}

impl<'a> Code<'a> {
    pub(crate) fn parse(data: &'a [u8]) -> object::Result<Self> {
        let file = object::File::parse(data)?;
        let function = |symbol: object::Symbol<'a, '_>| {
            let section = file.section_by_index(symbol.section_index()?).ok()?;
            let bytes = section.data_range(symbol.address(), symbol.size()).ok()??;
            Some((symbol.address(), Function { name: symbol.name().ok()?, address: symbol.address(), bytes }))
        };
        let symbols = file.symbols().filter(|symbol| symbol.kind() == SymbolKind::Text && symbol.size() > 0);
        Ok(Self { functions: symbols.filter_map(function).collect(), file })
    }

    /// Whether a symbol starts with `prefix`, be it defined here or in a shared library.
    pub(crate) fn mentions(&self, prefix: &str) -> bool {
        self.file
            .symbols()
            .any(|symbol| symbol.name_bytes().is_ok_and(|name| name.starts_with(prefix.as_bytes())))
    }

    /// In order of address.
    pub(crate) fn functions(&self) -> impl Iterator<Item = Function<'a>> {
        self.functions.values().copied()
    }

    pub(crate) fn at(&self, address: u64) -> Option<Function<'a>> {
        self.functions.get(&address).copied()
    }

    /// The addresses through which the functions that `is_wanted` picks by name are called: their own, or for
    /// one in a shared library, its entry in the procedure linkage table.
    pub(crate) fn entry_points(&self, is_wanted: impl Fn(&str) -> bool) -> HashSet<u64> {
        let is_wanted_import = |relocation: &Relocation| {
            let RelocationTarget::Symbol(index) = relocation.target() else { return false };
            let symbol = self.file.dynamic_symbol_table().and_then(|table| table.symbol_by_index(index).ok());
            symbol.is_some_and(|symbol| symbol.name().is_ok_and(&is_wanted))
        };
        let relocations = self.file.dynamic_relocations().into_iter().flatten();
        let slots: HashSet<u64> =
            relocations.filter(|(_, it)| is_wanted_import(it)).map(|(slot, _)| slot).collect();
        let mut found: HashSet<u64> = self
            .functions()
            .filter(|function| is_wanted(function.name))
            .map(|function| function.address)
            .collect();
        for section in
            self.file.sections().filter(|it| it.name().is_ok_and(|name| name.starts_with(elf::LINKAGE_TABLE)))
        {
            let table =
                Instructions { address: section.address(), bytes: section.data().unwrap_or_default() };
            found.extend(
                table.linkage_entries().filter(|(_, slot)| slots.contains(slot)).map(|(entry, _)| entry),
            );
        }
        found
    }

    /// For each slot of the global offset table, the address in this file that it holds.
    pub(crate) fn global_offsets(&self) -> HashMap<u64, u64> {
        let Some(table) = self.file.section_by_name(elf::OFFSET_TABLE) else { return HashMap::new() };
        let words = table.data().unwrap_or_default().as_chunks().0.iter().copied().map(u64::from_ne_bytes);
        let mut slots: HashMap<_, _> = (table.address()..).step_by(8).zip(words).collect();
        // A linker need not fill in a slot that the loader relocates.
        for (slot, relocation) in self.file.dynamic_relocations().into_iter().flatten() {
            if relocation.target() == RelocationTarget::Absolute && !relocation.has_implicit_addend() {
                slots.entry(slot).and_modify(|address| *address = relocation.addend() as u64);
            }
        }
        slots
    }

    /// What `caller` calls directly, in order, less the calls that instrumentation added.
    pub(crate) fn calls(&self, caller: Function<'a>) -> impl Iterator<Item = Function<'a>> {
        const ADDED: [&str; 7] = [
            "__asan_",
            "__tsan_",
            "__wrap___tsan_",
            "__sanitizer_",
            "__interceptor_",
            "__stack_chk_",
            "__gcov_",
        ];
        let callees = caller.instructions().call_targets().filter_map(|target| self.at(target));
        callees.filter(|callee| !ADDED.iter().any(|prefix| callee.name.starts_with(prefix)))
    }
}

impl<'a> Function<'a> {
    pub(crate) fn range(&self) -> Range<u64> {
        self.address..self.address + self.bytes.len() as u64
    }

    pub(crate) fn instructions(self) -> Instructions<'a> {
        Instructions { address: self.address, bytes: self.bytes }
    }
}
