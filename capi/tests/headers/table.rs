//! Works out which rows `layout.tsv` must have.

use std::collections::BTreeMap;

use syn::Field;

use crate::c_syntax::{declare, declare_function, declare_variable};
use crate::declarations::{Api, Declaration, Kind, is_rust_only};
use crate::header::best_pattern;

/// The kind, name and C type of everything that the headers declare.
pub fn rows(api: &Api, templates: &BTreeMap<String, String>) -> Vec<String> {
    let declared_exports = api.exports.iter().filter(|export| best_pattern(templates, &export.name).is_some());
    api.types().chain(declared_exports).flat_map(|declaration| rows_of(api, declaration)).collect()
}

fn row(kind: &str, name: &str, c_type: Option<String>) -> String {
    format!("{kind}\t{name}\t{}", c_type.as_deref().unwrap_or("-"))
}

fn rows_of(api: &Api, declaration: &Declaration) -> Vec<String> {
    let name = &declaration.name;
    match &declaration.kind {
        Kind::Opaque => Vec::new(),
        Kind::Record { .. } if is_rust_only(name) => Vec::new(),
        Kind::Record { keyword, fields } => {
            [vec![row("type", name, declaration.tagged(keyword))], field_rows(api, name, fields)].concat()
        }
        Kind::Alias(ty) => {
            let c_type = declare(api, ty, "");
            let has_no_size = c_type.starts_with("struct ") && !c_type.ends_with('*');
            vec![row(if has_no_size { "opaque" } else { "type" }, name, Some(c_type))]
        }
        Kind::Enum { is_typedef, constants } => {
            let kind = if *is_typedef { "type" } else { "enum" };
            let itself = (!name.is_empty()).then(|| row(kind, name, declaration.tagged("enum")));
            let constants = constants.iter().map(|constant| row("constant", &constant.ident.to_string(), None));
            itself.into_iter().chain(constants).collect()
        }
        Kind::Constant(_) => vec![row("constant", name, None)],
        Kind::Function(signature) => vec![row("export", name, Some(declare_function(api, signature, "")))],
        Kind::Variable(ty) => vec![row("export", name, Some(declare_variable(api, ty, "")))],
    }
}

fn field_rows(api: &Api, parent: &str, fields: &[Field]) -> Vec<String> {
    let rows = |field: &Field| {
        let path = format!("{parent}.{}", field.ident.as_ref().unwrap());
        match api.nameless_record(&field.ty) {
            Some((_, inner)) => [vec![row("field", &path, None)], field_rows(api, &path, inner)].concat(),
            None => vec![row("field", &path, Some(declare(api, &field.ty, "")))],
        }
    };
    fields.iter().flat_map(rows).collect()
}
