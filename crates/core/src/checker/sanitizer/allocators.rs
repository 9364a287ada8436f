//! Has the regions, free lists and bitmapped blocks of `std.experimental.allocator` poison the memory that they hold
//! and have not handed out. To ASan, all of an allocator's store is otherwise one live block.
//!
//! They are templates, so the user's build is given edited copies of their modules. The edits below only add calls to
//! `overlay/allocators.d`, and move no line.

use crate::base::error::Result;
use crate::base::host::Host;
use crate::checker::Instrumentation;
use crate::checker::overlay::stand_in;
use crate::dlang::source::methods_of;
use crate::dlang::toolchain::Compiler;

const TAIL: &str = include_str!("../../../dub-templates/runtime/overlay/allocators.d");

struct BuildingBlocks {
    name: &'static str,
    allocators: &'static [Allocator],
}

struct Allocator {
    name: &'static str,
    /// The type in `TAIL` that does its marking, which its edits know as `Marks`.
    marks: &'static str,
    edits: &'static [Insertion],
}

/// D statements for the start and the end of some methods. They know the first parameter as `ARGUMENT`, and `after`
/// knows the `outcome`.
struct Insertion {
    methods: &'static [&'static str],
    before: &'static str,
    after: &'static str,
}

const fn before(methods: &'static [&'static str], before: &'static str) -> Insertion {
    Insertion { methods, before, after: "" }
}

const fn after(methods: &'static [&'static str], after: &'static str) -> Insertion {
    Insertion { methods, before: "", after }
}

const ARENA: &str = "DubSanArena!(typeof(this))";
const FREE_LIST: &str = "DubSanFreeList!(ParentAllocator, maxSize)";

// A block is poisoned before it is given back, since another thread may have it right after.
const REGION: &[Insertion] = &[
    before(&["this"], "scope (success) Marks.start(this);"),
    before(&["~this"], "Marks.end(this);"),
    after(&["allocate", "alignedAllocate", "allocateAll"], "Marks.handOut(outcome);"),
    after(&["expand"], "if (outcome) Marks.handOut(ARGUMENT);"),
    Insertion {
        methods: &["deallocate"],
        before: "Marks.reclaim(this, ARGUMENT);",
        after: "if (!outcome) Marks.handOut(ARGUMENT);",
    },
    before(&["deallocateAll"], "Marks.reclaimAll(this, growDownwards);"),
];

const BITMAPPED_BLOCK: &[Insertion] = &[
    before(&["this"], "scope (success) Marks.start(this);"),
    before(&["~this"], "Marks.end(this);"),
    after(&["allocate", "allocateImpl", "allocateFresh", "allocateAll"], "Marks.handOut(outcome);"),
    after(&["expand", "expandImpl"], "if (outcome) Marks.handOut(ARGUMENT);"),
    before(&["deallocate", "deallocateImpl"], "Marks.reclaim(this, ARGUMENT);"),
    before(&["deallocateAll"], "Marks.start(this);"),
];

const MODULES: [BuildingBlocks; 3] = [
    BuildingBlocks {
        name: "region",
        allocators: &[
            Allocator { name: "Region", marks: ARENA, edits: REGION },
            Allocator { name: "SharedRegion", marks: ARENA, edits: REGION },
        ],
    },
    BuildingBlocks {
        name: "bitmapped_block",
        allocators: &[Allocator { name: "BitmappedBlockImpl", marks: ARENA, edits: BITMAPPED_BLOCK }],
    },
    BuildingBlocks {
        name: "free_list",
        allocators: &[
            Allocator {
                name: "FreeList",
                marks: FREE_LIST,
                edits: &[
                    Insertion {
                        methods: &["allocateEligible"],
                        before: "Marks.unlink(root, max);",
                        after: "Marks.handOut(outcome, max);",
                    },
                    Insertion {
                        methods: &["deallocate"],
                        before: "if (freeListEligible(ARGUMENT.length)) Marks.prepareLink(ARGUMENT);",
                        after: "if (freeListEligible(ARGUMENT.length)) Marks.reclaim(ARGUMENT);",
                    },
                    before(&["minimize"], "if (root) Marks.unlinkAll(root, max);"),
                ],
            },
            Allocator {
                name: "SharedFreeList",
                marks: FREE_LIST,
                edits: &[
                    after(&["allocate"], "Marks.handOutShared(outcome);"),
                    before(&["deallocate"], "Marks.reclaimShared(ARGUMENT);"),
                ],
            },
        ],
    },
];

/// Adds the flags that put the edited modules in place, or else says what stays unchecked. It is all or none, since
/// one allocator may be the parent of another.
pub(super) fn mark_up(host: &Host, compiler: &Compiler, added: &mut Instrumentation) -> Result<()> {
    let flag_for = |module: &BuildingBlocks| {
        let name = format!("std.experimental.allocator.building_blocks.{}", module.name);
        stand_in(host, compiler, &name, |source, _| {
            let edited = module.allocators.iter().try_fold(source.to_owned(), |text, it| it.edit(text))?;
            Some(format!("{edited}\n{TAIL}"))
        })
    };
    match MODULES.iter().map(flag_for).collect::<Result<Option<Vec<_>>>>()? {
        Some(flags) => added.flags.extend(flags),
        None => added
            .unchecked
            .push("blocks inside `std.experimental.allocator`, whose source has changed".into()),
    }
    Ok(())
}

impl Allocator {
    /// `None` unless the allocator has the methods through which every block comes and goes.
    fn edit(&self, mut source: String) -> Option<String> {
        let edit_for = |name: &str| self.edits.iter().find(|edit| edit.methods.contains(&name));
        let methods = methods_of(&source, self.name);
        let has = |name: &&str| methods.iter().any(|method| method.name == *name);
        // Only some regions can expand.
        let mut needed = self.edits.iter().filter(|edit| edit.methods != ["expand"]);
        needed.all(|edit| edit.methods.iter().any(has)).then_some(())?;

        let edited = methods.into_iter().filter_map(|method| Some((edit_for(method.name)?, method.body)));
        for (edit, body) in Vec::from_iter(edited).into_iter().rev() {
            let (head, foot) = edit.around_body(self.marks);
            source.insert_str(body.end, &foot);
            source.insert_str(body.start, &head);
        }
        Some(source)
    }
}

impl Insertion {
    /// What goes before and after a method's body. To see its result, the body becomes a nested function.
    fn around_body(&self, marks: &str) -> (String, String) {
        let [before, after] =
            [self.before, self.after].map(|it| it.replace("ARGUMENT", "__traits(parameters)[0]"));
        let head = format!(" alias Marks = {marks}; {before}");
        if after.is_empty() {
            return (head, after);
        }
        let opening = "alias Outcome = typeof(return); Outcome unmarked() {";
        (format!("{head} {opening}"), format!("}} auto outcome = unmarked(); {after} return outcome; "))
    }
}
