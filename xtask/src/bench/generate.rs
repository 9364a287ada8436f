//! The generated packages.

use super::lab::Files;

const RECIPE: &str = "name \"bench\"\ntargetType \"library\"\n";

/// `tests` tests spread over `modules` modules. In `body`, `$N` is the test's number.
pub fn suite(modules: usize, tests: usize, prelude: &str, body: &str) -> Files {
    let module = |index: usize| {
        let own = (index..tests)
            .step_by(modules)
            .map(|n| format!("unittest {{ {} }}\n", body.replace("$N", &n.to_string())));
        (format!("source/m{index}.d"), format!("module m{index};\n{prelude}\n{}", own.collect::<String>()))
    };
    (0..modules).map(module).chain([("dub.sdl".into(), RECIPE.into())]).collect()
}

/// Code as people write it: one module of templates that all use, and others that each instantiate
/// their share of Phobos.
pub fn application(modules: usize) -> Files {
    let part = |index: usize| (format!("source/part{index}.d"), PART.replace("$N", &index.to_string()));
    (0..modules)
        .map(part)
        .chain([("source/base.d".into(), BASE.into()), ("dub.sdl".into(), RECIPE.into())])
        .collect()
}

const BASE: &str = "module base;
import std.algorithm, std.array, std.exception;

struct Table(Row)
{
    Row[] rows;
    size_t[string] index;

    void add(Row row)
    {
        enforce(row.name !in index, row.name ~ ` is there already`);
        index[row.name] = rows.length;
        rows ~= row;
    }

    ref Row opIndex(string name) { return rows[index[name]]; }
}

Row[] where(alias test, Row)(Table!Row table) { return table.rows.filter!test.array; }

long checksum(const(char)[] text)
{
    long sum;
    foreach (c; text) sum = sum * 31 + c;
    return sum;
}

unittest { assert(checksum(`ab`) == 97 * 31 + 98); }
";

const PART: &str = "module part$N;
import base;
import std.algorithm, std.array, std.conv, std.format, std.range;

struct Item$N
{
    string name;
    int count;
    double price;
}

Table!Item$N stock(int size)
{
    Table!Item$N table;
    foreach (i; 0 .. size) table.add(Item$N(text(`item`, i), i * 7 % 11, i * 0.5));
    return table;
}

string report(Table!Item$N table)
{
    auto rows = table.where!(row => row.count > 2);
    rows.sort!((a, b) => a.count < b.count);
    return rows.map!(row => format(`%s: %s`, row.name, row)).join(`, `);
}

unittest { assert(stock(5)[`item3`].count == 10); }
unittest { assert(report(stock(9)).canFind(`item1`)); }
unittest { assert(stock(20).rows.chunks(4).map!(chunk => chunk.map!(row => row.count).sum).maxElement > 0); }
unittest { assert(checksum(report(stock(3))) != 0); }
";
