//! Fills in the header templates, which are C with two kinds of line of their own:
//!
//! - `@types TOPIC...` stands for everything in those files of `abi/`.
//! - `@exports PATTERN...` stands for the exports that no longer pattern in any template matches.
//!   A pattern is a name, or a prefix and `*`. An export that none matches is left undeclared.

use std::collections::BTreeMap;

use syn::{Expr, Field};

use crate::c_syntax::{comment, declare, declare_function, declare_variable, expression};
use crate::declarations::{Api, Declaration, Kind, is_rust_only};

/// Texts by their paths below the include folder.
type Headers = BTreeMap<String, String>;

const LINE_WIDTH: usize = 120;

pub fn generate(api: &Api, templates: &Headers) -> Headers {
    let fill = |line: &str| {
        let declarations: Vec<_> = match line.split_once(' ') {
            Some(("@types", topics)) => topics.split(' ').flat_map(|topic| &api.topics[topic]).collect(),
            Some(("@exports", patterns)) => {
                let is_here = |best| patterns.split(' ').any(|pattern| pattern == best);
                api.exports.iter().filter(|export| best_pattern(templates, &export.name).is_some_and(is_here)).collect()
            }
            _ => return format!("{line}\n"),
        };
        declarations.into_iter().filter_map(|declaration| definition(api, declaration)).collect()
    };
    let header = |(path, template): (&String, &String)| {
        let guard = format!("RUCX_{}", path.to_uppercase().replace(['/', '.'], "_"));
        let (purpose, body) = template.split_once("\n\n").expect("a template opens with a comment");
        let body = body.lines().map(fill).collect::<String>().replace("\n\n\n", "\n\n");
        let notice =
            "/* Part of rucx, under MIT OR Apache-2.0. Generated from capi/src and capi/templates: edit those. */";
        (path.clone(), format!("{notice}\n\n{purpose}\n\n#ifndef {guard}\n#define {guard}\n\n{body}\n#endif\n"))
    };
    templates.iter().map(header).collect()
}

/// The pattern that decides where the export `name` is declared.
pub fn best_pattern<'a>(templates: &'a Headers, name: &str) -> Option<&'a str> {
    let lines = templates.values().flat_map(|template| template.lines());
    let patterns = lines.filter_map(|line| line.strip_prefix("@exports ")).flat_map(|patterns| patterns.split(' '));
    let matches = |pattern: &&str| pattern.strip_suffix('*').map_or(name == *pattern, |start| name.starts_with(start));
    patterns.filter(matches).max_by_key(|pattern| pattern.len())
}

fn definition(api: &Api, declaration: &Declaration) -> Option<String> {
    let name = &declaration.name;
    let tagged = |keyword: &str| declaration.tagged(keyword).unwrap_or(keyword.into());
    let code = match &declaration.kind {
        Kind::Opaque => return None,
        Kind::Record { .. } if is_rust_only(name) => return None,
        Kind::Record { keyword, fields } => {
            format!("typedef {} {{\n{}}} {name};", tagged(keyword), members(api, fields, "    "))
        }
        Kind::Alias(ty) => wrap(&format!("typedef {};", declare(api, ty, name)), ""),
        Kind::Enum { is_typedef, constants } => {
            let enumerator = |constant: &syn::Variant| {
                let value = expression(&constant.discriminant.as_ref().expect("each constant has a value").1);
                format!("{}    {} = {value}", comment(&constant.attrs, "    "), constant.ident)
            };
            let body = constants.iter().map(enumerator).collect::<Vec<_>>().join(",\n");
            match (is_typedef, name.as_str()) {
                (true, "ucs_status_t") => format!("typedef enum UCS_S_PACKED {{\n{body}\n}} {name};"),
                (true, _) => format!("typedef {} {{\n{body}\n}} {name};", tagged("enum")),
                (false, "") => format!("enum {{\n{body}\n}};"),
                (false, _) => format!("enum {name} {{\n{body}\n}};"),
            }
        }
        Kind::Constant(value @ Expr::Binary(_)) => format!("#define {name} \\\n    ({})", expression(value)),
        Kind::Constant(value) => format!("#define {name} {}", expression(value)),
        Kind::Function(signature) => wrap(&format!("{};", declare_function(api, signature, name)), ""),
        Kind::Variable(ty) => format!("extern {};", declare_variable(api, ty, name)),
    };
    Some(format!("{}{code}\n\n", comment(&declaration.attributes, "")))
}

fn members(api: &Api, fields: &[Field], indent: &str) -> String {
    let member = |field: &Field| {
        let name = field.ident.as_ref().expect("each field has a name").to_string();
        let code = match api.nameless_record(&field.ty) {
            Some((keyword, inner)) => {
                format!("{indent}{keyword} {{\n{}{indent}}} {name};", members(api, inner, &format!("{indent}    ")))
            }
            None => wrap(&format!("{};", declare(api, &field.ty, &name)), indent),
        };
        format!("{}{code}\n", comment(&field.attrs, indent))
    };
    fields.iter().map(member).collect()
}

/// Breaks a long declaration between its parameters.
fn wrap(code: &str, indent: &str) -> String {
    let mut lines = vec![indent.to_owned()];
    for piece in code.split_inclusive(',') {
        let line = lines.last_mut().unwrap();
        if line.len() + piece.len() <= LINE_WIDTH {
            line.push_str(piece);
        } else {
            lines.push(format!("{indent}    {}", piece.trim_start()));
        }
    }
    lines.join("\n")
}
