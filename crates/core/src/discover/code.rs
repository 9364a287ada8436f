//! The functions of a linked binary, and which of them each one calls or names. x86-64 needs no
//! disassembler for that: four bytes that happen to point at the start of a function are too rare to matter.

use std::collections::BTreeMap;
use std::ops::Range;

use object::{Object, ObjectSection, ObjectSymbol, SymbolKind};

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

    /// What `caller` calls directly, in order, less the calls that instrumentation added.
    pub fn calls(&self, caller: Function<'a>) -> impl Iterator<Item = Function<'a>> {
        const CALL: u8 = 0xe8;
        const ADDED: [&str; 7] = [
            "__asan_",
            "__tsan_",
            "__wrap___tsan_",
            "__sanitizer_",
            "__interceptor_",
            "__stack_chk_",
            "__gcov_",
        ];
        let targets =
            memchr::memchr_iter(CALL, caller.bytes).filter_map(move |at| caller.relative_target(at + 1));
        let callees = targets.filter_map(|target| self.at(target));
        callees.filter(|callee| !ADDED.iter().any(|prefix| callee.name.starts_with(prefix)))
    }
}

impl Function<'_> {
    pub fn range(&self) -> Range<u64> {
        self.address..self.address + self.bytes.len() as u64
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
