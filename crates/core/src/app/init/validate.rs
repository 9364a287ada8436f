//! Has dub read an edited recipe before it replaces the user's.

use serde_json::{Value, json};

use crate::base::document::{Document, shown};
use crate::base::error::{Error, Result};
use crate::base::files::write_file;
use crate::base::host::Host;
use crate::dlang::recipe::template::TEMPLATES;
use crate::dlang::recipe::{RecipeChange, RecipeFormat};
use crate::dlang::toolchain::Dub;

/// Succeeds if dub takes `edited` for `recipe` in everything but our types.
pub(super) fn confirm(
    host: &Host,
    dub: &Dub,
    recipe: &Document,
    edited: &str,
    action: RecipeChange,
) -> Result<()> {
    let (folder, name) = (host.new_folder("recipe")?, shown(&recipe.path));
    let copy = folder.join(recipe.path.file_name().unwrap_or_default());
    write_file(&folder.join("dub.selections.json"), absent_dependencies(recipe).to_string())?;
    let read = |text: &str, failure: String| -> Result<Value> {
        write_file(&copy, text)?;
        dub.recipe_as_json(host, &folder)?
            .and_then(|json| serde_json::from_str(&json).map_err(|cause| cause.to_string()))
            .map_err(|said| Error::usage(failure).with_detail(said.replace(&*copy.to_string_lossy(), &name)))
    };
    let mut before = read(&recipe.text, format!("dub cannot read {name}"))?;
    let mut after = read(edited, format!("dub would not accept {name} once it is edited"))?;
    take_our_types(&mut before);
    let complete = take_our_types(&mut after) == TEMPLATES.len() || action == RecipeChange::Remove;
    if !complete || before != after {
        return Err(Error::usage(format!("dub would not read the edit to {name} as it is meant")));
    }
    Ok(())
}

/// Selects a version that nobody has of each dependency. dub then looks for none of them by its path,
/// which leads nowhere from the copy, and clones none.
fn absent_dependencies(recipe: &Document) -> Value {
    let dependencies = RecipeFormat::of(&recipe.path).dependencies(&recipe.text).unwrap_or_default();
    let names = dependencies.iter().filter_map(|name| name.split(':').next());
    let versions: Value = names.filter(|name| !name.is_empty()).map(|name| (name, "0.0.0-absent")).collect();
    json!({ "fileVersion": 1, "versions": versions })
}

/// Takes them out of a package and its inline sub-packages, and returns how many the package itself had.
fn take_our_types(package: &mut Value) -> usize {
    let Some(package) = package.as_object_mut() else { return 0 };
    for sub_package in package.get_mut("subPackages").and_then(Value::as_array_mut).into_iter().flatten() {
        take_our_types(sub_package);
    }
    let Some(Value::Object(mut types)) = package.remove("buildTypes") else { return 0 };
    let taken = TEMPLATES.iter().filter_map(|template| types.remove(template.name)).count();
    if !types.is_empty() {
        package.insert("buildTypes".into(), types.into());
    }
    taken
}
