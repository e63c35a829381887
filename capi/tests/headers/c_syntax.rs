//! Spells Rust types, constant expressions and doc comments in C.

use syn::{
    Attribute, BinOp, Expr, ExprLit, FnArg, GenericArgument, Lit, Meta, Pat, Path, PathArguments, ReturnType,
    Signature, Type, UnOp,
};

use crate::declarations::{Api, Kind};

/// Declares `name` as a `ty`. With an empty name this spells the type alone, and leaves parameters unnamed too.
pub fn declare(api: &Api, ty: &Type, name: &str) -> String {
    Speller { api, names_parameters: !name.is_empty() }.declare(ty, name, false)
}

/// Declares `name` as a function, or spells the function's type if the name is empty.
pub fn declare_function(api: &Api, signature: &Signature, name: &str) -> String {
    let parameters = signature.inputs.iter().map(|input| match input {
        FnArg::Typed(input) => match &*input.pat {
            Pat::Ident(pattern) => (pattern.ident.to_string(), &*input.ty),
            _ => (String::new(), &*input.ty),
        },
        FnArg::Receiver(_) => panic!("{} is a method", signature.ident),
    });
    Speller { api, names_parameters: !name.is_empty() }.function(name, parameters, &signature.output)
}

/// Declares an exported variable. Arrays lose their length, as clients declare them.
pub fn declare_variable(api: &Api, ty: &Type, name: &str) -> String {
    match ty {
        Type::Array(array) => declare(api, &array.elem, &format!("{name}[]")),
        _ => declare(api, ty, name),
    }
}

struct Speller<'a> {
    api: &'a Api,
    names_parameters: bool,
}

impl Speller<'_> {
    /// C reads from the name outwards, so each layer of `ty` wraps the `declarator` built so far.
    fn declare(&self, ty: &Type, declarator: &str, is_const: bool) -> String {
        let qualifier = if is_const { "const " } else { "" };
        match ty {
            Type::Ptr(pointer) => {
                self.declare(&pointer.elem, &format!("*{qualifier}{declarator}"), pointer.const_token.is_some())
            }
            Type::Array(array) => {
                self.declare(&array.elem, &format!("{declarator}[{}]", expression(&array.len)), is_const)
            }
            Type::BareFn(function) => {
                let parameters = function.inputs.iter().map(|input| {
                    (input.name.as_ref().map(|(name, _)| name.to_string()).unwrap_or_default(), &input.ty)
                });
                self.function(&format!("(*{qualifier}{declarator})"), parameters, &function.output)
            }
            Type::Path(path) => match (last_name(&path.path).as_str(), type_argument(&path.path)) {
                ("Option", Some(function)) => self.declare(function, declarator, is_const),
                ("StaticText", _) => format!("const char *{declarator}"),
                (name, _) => format!("{qualifier}{} {declarator}", self.type_name(name)).trim_end().into(),
            },
            _ => panic!("the type of `{declarator}` has no form in C"),
        }
    }

    fn function<'a>(
        &self,
        declarator: &str,
        parameters: impl Iterator<Item = (String, &'a Type)>,
        result: &ReturnType,
    ) -> String {
        let parameter = |(name, ty): (String, &Type)| {
            self.declare(ty, if self.names_parameters { name.trim_start_matches('_') } else { "" }, false)
        };
        let parameters = parameters.map(parameter).collect::<Vec<_>>().join(", ");
        let declarator = format!("{declarator}({})", if parameters.is_empty() { "void" } else { &parameters });
        match result {
            ReturnType::Default => format!("void {declarator}"),
            ReturnType::Type(_, ty) => self.declare(ty, &declarator, false),
        }
    }

    fn type_name(&self, name: &str) -> String {
        match name {
            "c_void" | "c_char" | "c_int" | "c_long" => name["c_".len()..].into(),
            "c_uint" => "unsigned".into(),
            "c_ulong" => "unsigned long".into(),
            "u8" | "u16" | "u32" | "u64" => format!("uint{}_t", &name[1..]),
            "usize" => "size_t".into(),
            "isize" => "ssize_t".into(),
            "f64" => "double".into(),
            "Status" => "ucs_status_t".into(),
            "FILE" | "socklen_t" => name.into(),
            "sockaddr" | "sockaddr_storage" => format!("struct {name}"),
            _ => match self.api.kind_of(name) {
                Some(Kind::Opaque) => format!("struct {name}"),
                Some(Kind::Enum { is_typedef: false, .. }) => format!("enum {name}"),
                Some(_) => name.into(),
                None => panic!("C does not know the type {name}: use one from abi/ or std::ffi"),
            },
        }
    }
}

pub fn expression(expr: &Expr) -> String {
    match expr {
        Expr::Lit(ExprLit { lit: Lit::Int(number), .. }) => number.base10_digits().into(),
        Expr::Paren(inner) => format!("({})", expression(&inner.expr)),
        Expr::Unary(unary) if matches!(unary.op, UnOp::Neg(_)) => format!("-{}", expression(&unary.expr)),
        Expr::Binary(binary) => {
            let operator = match binary.op {
                BinOp::Shl(_) => "<<",
                BinOp::BitOr(_) => "|",
                BinOp::Sub(_) => "-",
                BinOp::Div(_) => "/",
                _ => panic!("a constant uses an operator that is not translated to C"),
            };
            format!("{} {operator} {}", expression(&binary.left), expression(&binary.right))
        }
        Expr::Path(path) if path.path.segments[0].ident == "u64" && last_name(&path.path) == "MAX" => {
            "UINT64_MAX".into()
        }
        Expr::Path(path) => last_name(&path.path),
        Expr::Call(call) => match expression(&call.func).as_str() {
            "Status" => expression(&call.args[0]),
            "null_mut" => "NULL".into(),
            other => panic!("a constant calls {other}, which is not translated to C"),
        },
        _ => panic!("a constant uses an expression that is not translated to C"),
    }
}

/// The doc comment among `attributes` as whole lines of C, or nothing.
pub fn comment(attributes: &[Attribute], indent: &str) -> String {
    let lines = attributes.iter().filter_map(|attribute| match &attribute.meta {
        Meta::NameValue(doc) if doc.path.is_ident("doc") => match &doc.value {
            Expr::Lit(ExprLit { lit: Lit::Str(line), .. }) => Some(line.value()),
            _ => None,
        },
        _ => None,
    });
    let text = lines.collect::<Vec<_>>().join("\n");
    if text.is_empty() {
        return text;
    }
    let text = text.replace("# Safety\n", "Requires:").replace("[`", "`").replace("`]", "`").replace("*/", "* /");
    format!("{indent}/*{} */\n", text.replace('\n', &format!("\n{indent} *")))
}

fn last_name(path: &Path) -> String {
    path.segments.last().unwrap().ident.to_string()
}

fn type_argument(path: &Path) -> Option<&Type> {
    let PathArguments::AngleBracketed(arguments) = &path.segments.last()?.arguments else { return None };
    let GenericArgument::Type(ty) = arguments.args.first()? else { return None };
    Some(ty)
}
