//! The mangling grammar of the D ABI, read in one pass.
//!
//! Nothing is read twice: each type's text is kept under its position, so a back reference is a
//! look-up, and can neither loop nor expand.

use std::collections::HashMap;

use super::Form;
use super::identifier::readable;

const DEEPEST: usize = 400;
/// A type or a list of template arguments that is longer than this is elided.
const WIDEST: usize = 32;
const ELIDED: &str = "…";

/// The basic types, mangled `a` to `w`.
#[rustfmt::skip]
const BASIC: &[&str] = &[
    "char", "bool", "creal", "double", "real", "float", "byte", "ubyte", "int", "ireal", "uint", "long",
    "ulong", "typeof(null)", "ifloat", "idouble", "cfloat", "cdouble", "short", "ushort", "wchar", "void",
    "dchar",
];

pub(super) struct Parser<'a> {
    text: &'a str,
    at: usize,
    depth: usize,
    form: Form,
    types: HashMap<usize, Type>,
}

#[derive(Clone)]
struct Type {
    text: String,
    /// Literals of an associative array count pairs, not values.
    associative: bool,
}

impl Type {
    fn new(text: impl Into<String>) -> Self {
        let text = text.into();
        Self { text: if text.len() > WIDEST { ELIDED.to_owned() } else { text }, associative: false }
    }
}

impl<'a> Parser<'a> {
    /// `text` is what follows `_D`.
    pub(super) fn new(text: &'a str, form: Form) -> Self {
        Self { text, at: 0, depth: 0, form, types: HashMap::new() }
    }

    pub(super) fn whole_symbol(mut self) -> Option<String> {
        let path = self.symbol()?;
        (self.at == self.text.len() && !path.is_empty()).then(|| path.join("."))
    }

    fn symbol(&mut self) -> Option<Vec<String>> {
        let path = self.path()?;
        // Internal symbols end in `Z`. `M` is left here when a method's type is a back reference.
        if !self.eat("Z") {
            self.eat("M");
            self.type_()?;
        }
        Some(path)
    }

    /// A qualified name, with the parameters of each function on the way.
    fn path(&mut self) -> Option<Vec<String>> {
        let mut path = vec![];
        let mut template = None;
        loop {
            if self.eat("__T") || self.eat("__U") {
                let name = self.identifier()?;
                path.push(readable(name, self.form) + &self.nested(Self::template_arguments)?);
                template = Some(name);
            } else {
                let name = self.identifier()?;
                // `Cart!int.Cart` is written `Cart!int`.
                let eponymous = template.take().is_some_and(|outer| outer == name);
                let shown = readable(name, self.form);
                if !eponymous && !shown.is_empty() {
                    path.push(shown);
                }
            }
            if self.eat_call_convention() {
                self.signature()?;
            }
            if !self.at_name() {
                return Some(path);
            }
        }
    }

    fn at_name(&self) -> bool {
        let start = self.back_reference().map_or(self.at, |(target, _)| target);
        self.text.as_bytes().get(start).is_some_and(u8::is_ascii_digit)
            || self.rest().starts_with(b"__T")
            || self.rest().starts_with(b"__U")
    }

    fn identifier(&mut self) -> Option<&'a str> {
        if let Some((target, end)) = self.back_reference() {
            self.at = target;
            let name = self.counted_text();
            self.at = end;
            return name;
        }
        if self.eat("0") { Some("") } else { self.counted_text() }
    }

    /// Where the `Q` here points, and where it ends. The distance is in base 26, its last digit lower-case.
    fn back_reference(&self) -> Option<(usize, usize)> {
        let digits = self.rest().strip_prefix(b"Q")?;
        let mut distance = 0;
        for (index, digit) in digits.iter().take(6).enumerate() {
            match digit {
                b'A'..=b'Z' => distance = distance * 26 + usize::from(digit - b'A'),
                b'a'..=b'z' => {
                    let target = self.at.checked_sub(distance * 26 + usize::from(digit - b'a'))?;
                    return (target < self.at).then_some((target, self.at + index + 2));
                }
                _ => break,
            }
        }
        None
    }

    /// The arguments up to their `Z`, as they are written after the template's name.
    fn template_arguments(&mut self) -> Option<String> {
        let mut arguments = vec![];
        while !self.eat("Z") {
            self.eat("H");
            arguments.push(match self.next()? {
                b'T' => self.type_()?.text,
                b'V' => self.type_().and_then(|type_| self.value(&type_))?,
                b'S' if self.eat("_D") => self.symbol()?.pop().unwrap_or_default(),
                b'S' => self.path()?.pop().unwrap_or_default(),
                b'X' => self.counted_text()?.to_owned(),
                _ => return None,
            });
        }
        let list = arguments.join(", ");
        Some(if self.form == Form::Stable || list.is_empty() {
            String::new()
        } else if list.len() > WIDEST {
            format!("!({ELIDED})")
        } else if list.chars().all(|c| c.is_alphanumeric() || c == '_') {
            format!("!{list}")
        } else {
            format!("!({list})")
        })
    }

    fn value(&mut self, type_: &Type) -> Option<String> {
        match self.next()? {
            b'n' => return Some("null".to_owned()),
            b'N' => return Some(format!("-{}", self.number()?)),
            b'i' if type_.text == "bool" => return Some((self.number()? != 0).to_string()),
            b'i' => return Some(self.number()?.to_string()),
            b'a' | b'w' | b'd' => return self.string(),
            b'f' if self.eat("_D") => return Some(self.nested(Self::symbol)?.pop().unwrap_or_default()),
            b'e' => self.real()?,
            b'c' => {
                self.real()?;
                self.expect("c")?;
                self.real()?;
            }
            tag @ (b'A' | b'S') => {
                let each = if tag == b'A' && type_.associative { 2 } else { 1 };
                for _ in 0..self.number()?.checked_mul(each)? {
                    // `v` is a field of a struct literal that was left void.
                    if !self.eat("v") {
                        self.nested(|parser| parser.value(&Type::new("")))?;
                    }
                }
            }
            _ => return None,
        }
        Some(ELIDED.to_owned())
    }

    fn string(&mut self) -> Option<String> {
        let length = self.number()?.checked_mul(2)?;
        self.expect("_")?;
        let hex = self.take(length)?;
        let byte = |at: usize| u8::from_str_radix(hex.get(at..at + 2)?, 16).ok();
        let bytes: Vec<u8> = (0..hex.len()).step_by(2).map(byte).collect::<Option<_>>()?;
        Some(format!("{:?}", String::from_utf8_lossy(&bytes)))
    }

    fn real(&mut self) -> Option<()> {
        if self.eat("NAN") || self.eat("INF") || self.eat("NINF") {
            return Some(());
        }
        // GDC keeps the `0X` of a hexadecimal float.
        self.at += self.rest().iter().take_while(|byte| b"0123456789ABCDEFNX".contains(byte)).count();
        self.expect("P")?;
        self.eat("N");
        self.number().map(drop)
    }

    fn type_(&mut self) -> Option<Type> {
        if let Some((target, end)) = self.back_reference() {
            self.at = end;
            // A function's own type is read as part of its name, and so is not in the table.
            let known = self.types.get(&target).cloned();
            return known
                .or_else(|| self.text.as_bytes()[target].is_ascii_alphabetic().then(|| Type::new(ELIDED)));
        }
        let start = self.at;
        let type_ = self.nested(Self::new_type)?;
        self.types.insert(start, type_.clone());
        Some(type_)
    }

    fn new_type(&mut self) -> Option<Type> {
        for (mangled, alias) in [("Aya", "string"), ("Ayu", "wstring"), ("Ayw", "dstring")] {
            if self.eat(mangled) {
                return Some(Type::new(alias));
            }
        }
        Some(Type::new(match self.next()? {
            letter @ b'a'..=b'w' => BASIC[usize::from(letter - b'a')].to_owned(),
            b'z' if self.eat("i") => "cent".to_owned(),
            b'z' if self.eat("k") => "ucent".to_owned(),
            b'x' => return self.qualified("const"),
            b'y' => return self.qualified("immutable"),
            b'O' => return self.qualified("shared"),
            b'N' if self.eat("g") => return self.qualified("inout"),
            b'N' if self.eat("h") => return self.qualified("__vector"),
            b'N' if self.eat("n") => "noreturn".to_owned(),
            b'A' => self.type_()?.text + "[]",
            b'G' => self.number().and_then(|length| Some(format!("{}[{length}]", self.type_()?.text)))?,
            b'H' => {
                let (key, value) = (self.type_()?.text, self.type_()?.text);
                return Some(Type { associative: true, ..Type::new(format!("{value}[{key}]")) });
            }
            b'P' => self.type_().map(|to| if to.text == "function" { to.text } else { to.text + "*" })?,
            b'D' => self.type_().map(|_| "delegate".to_owned())?,
            b'F' | b'U' | b'W' | b'R' | b'Y' => {
                self.signature()?;
                self.type_().map(|_| "function".to_owned())?
            }
            b'B' => self.signature().map(|()| ELIDED.to_owned())?,
            b'C' | b'S' | b'E' | b'T' | b'I' => self.path()?.pop().unwrap_or_default(),
            _ => return None,
        }))
    }

    fn qualified(&mut self, qualifier: &str) -> Option<Type> {
        let Type { text, associative } = self.type_()?;
        Some(Type { associative, ..Type::new(format!("{qualifier}({text})")) })
    }

    /// Steps over the start of a function in a path: `M` and its qualifiers for a method, then the linkage.
    fn eat_call_convention(&mut self) -> bool {
        let start = self.at;
        if self.eat("M") {
            while self.eat_any(&["x", "y", "O", "Ng"]) {}
        }
        // Objective-C's `Y` is left to `type_`, since after a parameter it means C's `...`.
        let found = self.eat_any(&["F", "U", "W", "R"]);
        if !found {
            self.at = start;
        }
        found
    }

    /// Steps over a function's attributes and parameters.
    fn signature(&mut self) -> Option<()> {
        while self.eat_any(&["Na", "Nb", "Nc", "Nd", "Ne", "Nf", "Ni", "Nj", "Nl", "Nm"]) {}
        while !self.eat_any(&["X", "Y", "Z"]) {
            while self.eat_any(&["M", "Nk", "I", "J", "K", "L"]) {}
            self.type_()?;
        }
        Some(())
    }

    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        self.depth += 1;
        let parsed = if self.depth > DEEPEST { None } else { parse(self) };
        self.depth -= 1;
        parsed
    }

    fn counted_text(&mut self) -> Option<&'a str> {
        let length = self.number()?;
        self.take(length)
    }

    fn number(&mut self) -> Option<u64> {
        let digits = self.rest().iter().take(20).take_while(|byte| byte.is_ascii_digit()).count();
        self.take(digits as u64)?.parse().ok()
    }

    fn take(&mut self, length: u64) -> Option<&'a str> {
        let taken = self.text.get(self.at..)?.get(..usize::try_from(length).ok()?)?;
        self.at += taken.len();
        Some(taken)
    }

    fn rest(&self) -> &'a [u8] {
        &self.text.as_bytes()[self.at..]
    }

    fn next(&mut self) -> Option<u8> {
        self.rest().first().copied().inspect(|_| self.at += 1)
    }

    fn eat(&mut self, prefix: &str) -> bool {
        self.expect(prefix).is_some()
    }

    fn eat_any(&mut self, prefixes: &[&str]) -> bool {
        prefixes.iter().any(|prefix| self.eat(prefix))
    }

    fn expect(&mut self, prefix: &str) -> Option<()> {
        self.rest().starts_with(prefix.as_bytes()).then(|| self.at += prefix.len())
    }
}
