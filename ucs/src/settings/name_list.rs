//! Lists of names: `all`, `a,b` and `^a,b`.

use std::fmt;

use super::syntax::Problem;

/// More devices than any host has, so that a mistyped range cannot use up memory.
const MOST_IN_RANGE: u32 = 1024;

/// A choice of devices.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum NameList {
    /// Every device.
    All,
    /// These and no others.
    Only(Vec<String>),
    /// Every device but these.
    Except(Vec<String>),
}

impl NameList {
    /// Whether the list lets in a device. `mlx5_0` also stands for its ports, such as `mlx5_0:1`.
    pub fn allows(&self, name: &str) -> bool {
        let matches = |listed: &String| Self::stands_for(listed, name);
        match self {
            Self::All => true,
            Self::Only(names) => names.iter().any(matches),
            Self::Except(names) => !names.iter().any(matches),
        }
    }

    /// Whether one item of a list means the device `name`.
    pub fn stands_for(listed: &str, name: &str) -> bool {
        let without_port = name.split_once(':').map_or(name, |(device, _)| device);
        listed.eq_ignore_ascii_case(name) || listed.eq_ignore_ascii_case(without_port)
    }

    pub(super) fn parse(text: &str) -> Result<Self, Problem> {
        let (negated, listed) = split_negation(text);
        let mut names = Vec::new();
        for name in listed {
            match name.eq_ignore_ascii_case("all") {
                true if negated => return Ok(Self::Only(Vec::new())),
                true => return Ok(Self::All),
                false => push_expanded(name, &mut names)?,
            }
        }
        Ok(match negated {
            _ if names.is_empty() => Self::All,
            true => Self::Except(names),
            false => Self::Only(names),
        })
    }
}

impl fmt::Display for NameList {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::All => f.write_str("all"),
            Self::Only(names) if names.is_empty() => f.write_str("^all"),
            Self::Only(names) => f.write_str(&names.join(",")),
            Self::Except(names) => write!(f, "^{}", names.join(",")),
        }
    }
}

/// Adds `name`, or for `ib[0-1]`, `ib0` and `ib1`.
fn push_expanded(name: &str, names: &mut Vec<String>) -> Result<(), Problem> {
    let Some((before, rest)) = name.split_once('[') else {
        names.push(name.to_owned());
        return Ok(());
    };
    let range = rest.split_once(']').and_then(|(range, after)| {
        let (first, last) = range.split_once('-')?;
        Some((first.parse::<u32>().ok()?, last.parse::<u32>().ok()?, after))
    });
    match range {
        Some((first, last, after)) if first <= last && last - first < MOST_IN_RANGE => {
            names.extend((first..=last).map(|number| format!("{before}{number}{after}")));
            Ok(())
        }
        _ => Err(format!("{name:?} is not a rising range of at most {MOST_IN_RANGE} names")),
    }
}

/// The items of a comma-separated list, trimmed, without the empty ones.
pub(super) fn items(text: &str) -> impl Iterator<Item = &str> {
    text.split(',').map(str::trim).filter(|item| !item.is_empty())
}

/// Whether the list starts with `^`, and its items. In such a list, `^` may be repeated on each item.
pub(super) fn split_negation(text: &str) -> (bool, impl Iterator<Item = &str>) {
    let negated = text.starts_with('^');
    let listed = items(text).map(move |item| if negated { item.trim_start_matches('^').trim_start() } else { item });
    (negated, listed.filter(|item| !item.is_empty()))
}
