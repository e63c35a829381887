//! Reads the declarations that C can see out of the Rust sources.

use std::collections::BTreeMap;
use std::path::Path;

use syn::parse::{Parse, ParseStream};
use syn::punctuated::Punctuated;
use syn::{Attribute, Expr, Field, ForeignItemFn, Ident, Item, LitStr, Meta, Signature, Token, Type, Variant};

use crate::support::files_under;

pub struct Api {
    /// The declarations in each file of `abi/`, in order, by the file's stem.
    pub topics: BTreeMap<String, Vec<Declaration>>,
    /// Every exported function and variable.
    pub exports: Vec<Declaration>,
}

pub struct Declaration {
    /// Empty for an enum without a name.
    pub name: String,
    pub attributes: Vec<Attribute>,
    pub kind: Kind,
}

pub enum Kind {
    Opaque,
    Alias(Type),
    Record { keyword: &'static str, fields: Vec<Field> },
    Enum { is_typedef: bool, constants: Vec<Variant> },
    Constant(Expr),
    Function(Signature),
    Variable(Type),
}

impl Api {
    pub fn read(src: &Path) -> Self {
        let mut api = Self { topics: BTreeMap::new(), exports: Vec::new() };
        for (path, text) in files_under(src).iter().filter(|(path, _)| path.ends_with(".rs")) {
            let items = syn::parse_file(text).unwrap_or_else(|error| panic!("{path}: {error}")).items;
            match path.strip_prefix("abi/").and_then(|file| file.strip_suffix(".rs")) {
                Some(topic) => drop(api.topics.insert(topic.into(), items.into_iter().flat_map(types_in).collect())),
                None => api.exports.extend(items.into_iter().flat_map(exports_in)),
            }
        }
        api
    }

    pub fn types(&self) -> impl Iterator<Item = &Declaration> {
        self.topics.values().flatten()
    }

    pub fn kind_of(&self, name: &str) -> Option<&Kind> {
        self.types().find(|declaration| declaration.name == name).map(|declaration| &declaration.kind)
    }

    /// The keyword and fields of `ty`, if it is a struct or union that has no name in C.
    pub fn nameless_record(&self, ty: &Type) -> Option<(&'static str, &[Field])> {
        let Type::Path(path) = ty else { return None };
        let name = path.path.get_ident()?.to_string();
        match self.kind_of(&name)? {
            Kind::Record { keyword, fields } if is_rust_only(&name) => Some((keyword, fields)),
            _ => None,
        }
    }
}

impl Declaration {
    fn new(name: &Ident, attributes: Vec<Attribute>, kind: Kind) -> Self {
        Self { name: name.to_string(), attributes, kind }
    }

    /// `keyword` and the tag from `#[doc(alias)]`, if there is one.
    pub fn tagged(&self, keyword: &str) -> Option<String> {
        let alias = |input: ParseStream| {
            input.parse::<Ident>()?;
            input.parse::<Token![=]>()?;
            input.parse::<LitStr>()
        };
        let mut docs = self.attributes.iter().filter(|attribute| attribute.path().is_ident("doc"));
        docs.find_map(|attribute| attribute.parse_args_with(alias).ok()).map(|tag| format!("{keyword} {}", tag.value()))
    }
}

pub fn is_rust_only(type_name: &str) -> bool {
    type_name.starts_with(char::is_uppercase)
}

fn types_in(item: Item) -> Vec<Declaration> {
    let record = |name: &Ident, attributes: Vec<Attribute>, keyword, fields| {
        assert!(has_attribute(&attributes, "repr", "C"), "{name} needs #[repr(C)]");
        vec![Declaration::new(name, attributes, Kind::Record { keyword, fields })]
    };
    match item {
        Item::Type(item) => vec![Declaration::new(&item.ident, item.attrs, Kind::Alias(*item.ty))],
        Item::Const(item) => vec![Declaration::new(&item.ident, item.attrs, Kind::Constant(*item.expr))],
        Item::Struct(item) => record(&item.ident, item.attrs, "struct", item.fields.into_iter().collect()),
        Item::Union(item) => record(&item.ident, item.attrs, "union", item.fields.named.into_iter().collect()),
        Item::Enum(item) => panic!("{} cannot hold what C may put there: use c_enum!", item.ident),
        Item::Macro(item) if item.mac.path.is_ident("c_enum") => vec![item.mac.parse_body_with(c_enum).unwrap()],
        Item::Macro(item) if item.mac.path.is_ident("opaque") => {
            let names = item.mac.parse_body_with(Punctuated::<Ident, Token![,]>::parse_terminated).unwrap();
            names.iter().map(|name| Declaration::new(name, Vec::new(), Kind::Opaque)).collect()
        }
        _ => Vec::new(),
    }
}

fn c_enum(input: ParseStream) -> syn::Result<Declaration> {
    let attributes = input.call(Attribute::parse_outer)?;
    let is_typedef = input.parse::<Option<Token![type]>>()?.is_some();
    input.parse::<Option<Token![enum]>>()?;
    let name = input.parse::<Option<Ident>>()?.map(|name| name.to_string()).unwrap_or_default();
    input.parse::<Token![:]>()?;
    input.parse::<Type>()?;
    let body;
    syn::braced!(body in input);
    let constants = body.parse_terminated(Variant::parse, Token![,])?.into_iter().collect();
    Ok(Declaration { name, attributes, kind: Kind::Enum { is_typedef, constants } })
}

fn exports_in(item: Item) -> Vec<Declaration> {
    let function = |attributes, signature: Signature| {
        Declaration::new(&signature.ident.clone(), attributes, Kind::Function(signature))
    };
    match item {
        Item::Fn(item) if has_attribute(&item.attrs, "unsafe", "no_mangle") => vec![function(item.attrs, item.sig)],
        Item::Static(item) if has_attribute(&item.attrs, "unsafe", "no_mangle") => {
            vec![Declaration::new(&item.ident, item.attrs, Kind::Variable(*item.ty))]
        }
        Item::Macro(item) if item.mac.path.is_ident("unsupported") => {
            let entries = |input: ParseStream| -> syn::Result<Vec<ForeignItemFn>> {
                std::iter::from_fn(|| (!input.is_empty()).then(|| input.parse())).collect()
            };
            let entries = item.mac.parse_body_with(entries).unwrap();
            entries.into_iter().map(|entry| function(entry.attrs, entry.sig)).collect()
        }
        Item::Mod(item) => item.content.into_iter().flat_map(|(_, items)| items).flat_map(exports_in).collect(),
        _ => Vec::new(),
    }
}

fn has_attribute(attributes: &[Attribute], name: &str, argument: &str) -> bool {
    attributes.iter().any(|attribute| {
        matches!(&attribute.meta, Meta::List(list) if list.path.is_ident(name) && list.tokens.to_string() == argument)
    })
}
