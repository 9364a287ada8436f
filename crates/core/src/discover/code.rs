//! The functions of a linked binary, and which of them each one calls or names. x86-64 needs no
//! disassembler for that: four bytes that happen to point at the start of a function are too rare to matter.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;

use object::{
    Object, ObjectSection, ObjectSymbol, ObjectSymbolTable, Relocation, RelocationTarget, SymbolKind,
};

#[derive(Clone, Copy, Debug)]
pub struct Function<'a> {
    pub name: &'a str,
    pub address: u64,
    pub bytes: &'a [u8],
}

pub struct Code<'a> {
    functions: BTreeMap<u64, Function<'a>>,
    file: object::File<'a>,
}

impl<'a> Code<'a> {
    pub fn parse(data: &'a [u8]) -> object::Result<Self> {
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
    pub fn mentions(&self, prefix: &str) -> bool {
        self.file
            .symbols()
            .any(|symbol| symbol.name_bytes().is_ok_and(|name| name.starts_with(prefix.as_bytes())))
    }

    /// In order of address.
    pub fn functions(&self) -> impl Iterator<Item = Function<'a>> {
        self.functions.values().copied()
    }

    pub fn at(&self, address: u64) -> Option<Function<'a>> {
        self.functions.get(&address).copied()
    }

    /// The addresses through which the functions that `is_wanted` picks by name are called: their own, or for
    /// one in a shared library, its entry in the procedure linkage table.
    pub fn entry_points(&self, is_wanted: impl Fn(&str) -> bool) -> HashSet<u64> {
        const INDIRECT_JUMP: [u8; 2] = [0xff, 0x25];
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
        for section in self.file.sections().filter(|it| it.name().is_ok_and(|name| name.starts_with(".plt")))
        {
            let table =
                Function { name: "", address: section.address(), bytes: section.data().unwrap_or_default() };
            let jumps = memchr::memmem::find_iter(table.bytes, &INDIRECT_JUMP);
            let wanted =
                jumps.filter(|at| table.relative_target(at + 2).is_some_and(|slot| slots.contains(&slot)));
            // An entry is aligned to eight bytes, and may start with a marker before its jump.
            found.extend(wanted.map(|at| (table.address + at as u64) & !7));
        }
        found
    }

    /// What `caller` calls directly, in order, less the calls that instrumentation added.
    pub fn calls(&self, caller: Function<'a>) -> impl Iterator<Item = Function<'a>> {
        const ADDED: [&str; 7] = [
            "__asan_",
            "__tsan_",
            "__wrap___tsan_",
            "__sanitizer_",
            "__interceptor_",
            "__stack_chk_",
            "__gcov_",
        ];
        let callees = caller.call_targets().filter_map(|target| self.at(target));
        callees.filter(|callee| !ADDED.iter().any(|prefix| callee.name.starts_with(prefix)))
    }
}

impl Function<'_> {
    pub fn range(&self) -> Range<u64> {
        self.address..self.address + self.bytes.len() as u64
    }

    /// Every address that this function might call directly.
    pub fn call_targets(self) -> impl Iterator<Item = u64> {
        const CALL: u8 = 0xe8;
        memchr::memchr_iter(CALL, self.bytes).filter_map(move |at| self.relative_target(at + 1))
    }

    /// Every address that this function might take, in position-independent code or any other.
    pub fn operands(self) -> impl Iterator<Item = u64> {
        let both = move |at| [self.relative_target(at), self.operand(at).map(|absolute| absolute as u64)];
        (0..self.bytes.len()).flat_map(both).flatten()
    }

    fn relative_target(&self, at: usize) -> Option<u64> {
        (self.address + at as u64 + 4).checked_add_signed(self.operand(at)?.into())
    }

    fn operand(&self, at: usize) -> Option<i32> {
        Some(i32::from_le_bytes(*self.bytes.get(at..)?.first_chunk()?))
    }
}
