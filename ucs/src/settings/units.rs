//! Sizes and times, in UCX's units.

use std::time::Duration;

use super::syntax::Problem;

/// Each is 1024 times the one before.
const SIZE_UNITS: [&str; 5] = ["", "K", "M", "G", "T"];

/// Reads `8k`, `1GB` or `inf`, which is `usize::MAX`.
pub fn parse_size(text: &str) -> Result<usize, Problem> {
    // UCX reads -1 as the largest size, and job scripts use that.
    if text.eq_ignore_ascii_case("inf") || text == "-1" {
        return Ok(usize::MAX);
    }
    let (number, unit) = split_unit(text);
    let unit = unit.strip_suffix(['b', 'B']).unwrap_or(unit);
    let power = SIZE_UNITS.iter().position(|known| known.eq_ignore_ascii_case(unit));
    let (Ok(number), Some(power)) = (number.parse::<usize>(), power) else {
        return Err(format!("{text:?} is not a size"));
    };
    number.checked_mul(1 << (10 * power)).ok_or_else(|| format!("{text:?} is too large"))
}

/// Writes a size in the largest unit that divides it.
pub(super) fn show_size(&size: &usize) -> String {
    if size == usize::MAX {
        return "inf".to_owned();
    }
    let power = if size == 0 { 0 } else { (size.trailing_zeros() as usize / 10).min(SIZE_UNITS.len() - 1) };
    format!("{}{}", size >> (10 * power), SIZE_UNITS[power])
}

/// Reads `1.5s`, `200ms` or `inf`, which is `Duration::MAX`. A bare number is in seconds.
pub(super) fn parse_time(text: &str) -> Result<Duration, Problem> {
    if text.eq_ignore_ascii_case("inf") {
        return Ok(Duration::MAX);
    }
    let (number, unit) = split_unit(text);
    let units = [("", 1.0), ("m", 60.0), ("s", 1.0), ("ms", 1e-3), ("us", 1e-6), ("ns", 1e-9)];
    let scale = units.iter().find(|(known, _)| known.eq_ignore_ascii_case(unit));
    let seconds = scale.zip(number.parse::<f64>().ok()).map(|((_, scale), number)| number * scale);
    let time = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    time.ok_or_else(|| format!("{text:?} is not a time"))
}

fn split_unit(text: &str) -> (&str, &str) {
    let (number, unit) = text.split_at(text.trim_end_matches(|c: char| c.is_ascii_alphabetic()).len());
    (number.trim_end(), unit)
}
