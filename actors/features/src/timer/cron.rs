//! Parsing a cron line.

use croner::{
    Cron,
    parser::{CronParser, FixedTimeRule},
};
use silica_core::{Error, Result, text};

/// A field's lowest value, the number of its values, and their names.
type Field = (usize, usize, &'static str);

const FIELDS: [Field; 6] = [
    (0, 60, ""),
    (0, 60, ""),
    (0, 24, ""),
    (1, 31, ""),
    (1, 12, "jan feb mar apr may jun jul aug sep oct nov dec"),
    (0, 7, "sun mon tue wed thu fri sat sun"),
];

pub(super) fn parse(line: &str) -> Result<Cron> {
    // As in Vixie cron, a line that names its hours and minutes runs once even if the clocks repeat them.
    let parser = CronParser::builder().sloppy_ranges(true).fixed_time_rule(FixedTimeRule::NoWildcard).build();
    parser.parse(&without_wrapping(line)).map_err(|error| {
        Error::invalid(format!(
            "`{}` is not a cron line ({}); write minute, hour, day, month and weekday, as in `30 9 * * 1-5`",
            text::brief(line),
            text::brief(error.to_string().trim_end_matches('.'))
        ))
    })
}

/// Rewrites each range that wraps around, such as the hours `22-2`, as a list.
fn without_wrapping(line: &str) -> String {
    let written: Vec<&str> = line.split_whitespace().collect();
    let fields =
        FIELDS.into_iter().skip(usize::from(written.len() == 5)).map(Some).chain(std::iter::repeat(None));
    let rewrite = |(items, field): (&str, Option<Field>)| {
        let item =
            |item: &str| field.and_then(|field| wrapping(item, field)).unwrap_or_else(|| item.to_owned());
        items.split(',').map(item).collect::<Vec<_>>().join(",")
    };
    written.into_iter().zip(fields).map(rewrite).collect::<Vec<_>>().join(" ")
}

fn wrapping(item: &str, (lowest, count, names): Field) -> Option<String> {
    let (range, step) = item.split_once('/').unwrap_or((item, "1"));
    let (first, last) = range.split_once('-')?;
    let index = |value: &str| {
        let named = || names.split_whitespace().position(|name| name.eq_ignore_ascii_case(value));
        let index = value.parse::<usize>().map_or_else(|_| named(), |number| number.checked_sub(lowest));
        // Sunday is also 7.
        index.filter(|&index| index < count.max(names.split_whitespace().count()))
    };
    let (first, last, step) = (index(first)?, index(last)?, step.parse::<usize>().ok().filter(|&it| it > 0)?);
    let values = (first..=last + count).step_by(step).map(|index| (index % count + lowest).to_string());
    (first > last).then(|| values.collect::<Vec<_>>().join(","))
}
