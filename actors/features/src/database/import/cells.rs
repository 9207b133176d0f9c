//! Numbers and dates as banks and spreadsheets write them.

use chrono::{NaiveDate, NaiveTime};
use silica_events::SqlValue;
use unicode_normalization::UnicodeNormalization;

const MINUS: [char; 3] = ['-', '−', '–'];
const SYMBOLS: &str = "€$£¥₹₩₽₺₪฿₫₴₱₦円元";
const CURRENCIES: &str = "EUR USD GBP CHF CAD AUD NZD JPY CNY HKD SGD INR SEK NOK DKK ISK PLN CZK HUF RON BGN TRY \
                          UAH RUB BRL MXN ZAR KRW ILS AED kr kr. zł Kč Ft lei Fr. Rs Rs.";
/// A float holds no more digits than this.
const MOST_DIGITS: usize = 17;
/// Each month's names. Three or more of their first letters stand for it.
const MONTHS: [&str; 12] = [
    "january januar janvier enero",
    "february februar février febrero",
    "march märz mrz mars marzo",
    "april avril abril",
    "may mai mayo",
    "june juni juin junio",
    "july juli juillet julio",
    "august août agosto",
    "september septembre septiembre",
    "october oktober octobre octubre",
    "november novembre noviembre",
    "december dezember décembre diciembre",
];

/// A number that was written as text.
pub(super) struct Amount<'a> {
    pub value: SqlValue,
    /// Its currency, or an empty text.
    pub unit: &'a str,
    /// Whether it looks like a postcode or a phone number, which would lose its first sign as a number.
    pub is_code: bool,
}

/// Whether a cell only says that there is no number.
pub(super) fn is_placeholder(text: &str) -> bool {
    let rest = text.trim_matches(|c: char| MINUS.contains(&c) || c == '—' || c == ' ' || SYMBOLS.contains(c));
    ["", "n/a", "#n/a", "na", "null", "nan"].iter().any(|word| rest.eq_ignore_ascii_case(word))
}

/// Reads a number with this decimal mark, such as `1.234,50 €`, `($85.00)`, `12.50-` or `12.50 DR`.
pub(super) fn amount(text: &str, mark: char) -> Option<Amount<'_>> {
    if text.contains(|c: char| ('０'..='９').contains(&c)) {
        let narrow: String = text.nfkc().collect();
        let Amount { value, unit, is_code } = amount(&narrow, mark)?;
        return Some(Amount { value, unit: text.matches(unit).next().unwrap_or(""), is_code });
    }
    if ["e+", "e-", "E+", "E-"].iter().any(|exponent| text.contains(exponent)) {
        let value = text.replace(mark, ".").parse().ok().filter(|value: &f64| value.is_finite())?;
        return Some(Amount { value: SqlValue::Real(value), unit: "", is_code: false });
    }
    let (rest, after) = text.split_at(text.rfind(|c: char| c.is_ascii_digit())? + 1);
    let start = rest.find(|c: char| c.is_ascii_digit())?;
    let is_fraction =
        rest.split_at(start).0.strip_suffix(mark).is_some_and(|it| !it.ends_with(char::is_alphabetic));
    let (before, body) = rest.split_at(start - usize::from(is_fraction));
    let (whole, fraction) = body.split_once(mark).unwrap_or((body, ""));
    let is_digits = |part: &str| part.bytes().all(|byte| byte.is_ascii_digit());
    let groups: Vec<&str> = whole.split(|c: char| c.is_whitespace() || ".,'’".contains(c)).collect();
    let is_grouped_well = match groups.as_slice() {
        // In India, the higher groups have two digits.
        [first, middle @ .., last] => {
            let fits = |group: &&str| group.len() == 3 || (group.len() == 2 && whole.contains(','));
            (1..=3).contains(&first.len())
                && !first.starts_with('0')
                && middle.iter().all(fits)
                && last.len() == 3
        }
        _ => true,
    };
    if !is_grouped_well || !is_digits(fraction) || !groups.iter().all(|group| is_digits(group)) {
        return None;
    }

    let is_debit = after.to_uppercase().ends_with("DR");
    let after = ["CR", "DR", "Cr", "Dr"].iter().find_map(|side| after.strip_suffix(side)).unwrap_or(after);
    let is_sign = |c: char| MINUS.contains(&c) || c == '+';
    let bare = |c: char| is_sign(c) || c.is_whitespace() || "()".contains(c);
    let unit = match (before.trim_matches(bare), after.trim_matches(bare)) {
        (unit, "") | ("", unit) => Some(unit).filter(|unit| unit.is_empty() || is_currency(unit))?,
        _ => return None,
    };
    let in_brackets = before.contains('(');
    let signs = before.matches(is_sign).count()
        + after.matches(is_sign).count()
        + usize::from(in_brackets)
        + usize::from(is_debit);
    if signs > 1 || in_brackets != after.contains(')') || after.contains('+') && fraction.is_empty() {
        return None;
    }
    let sign = if in_brackets || is_debit || text.contains(MINUS) { "-" } else { "" };
    let (whole, decimals) = (groups.concat(), fraction.trim_end_matches('0'));
    let value = match decimals {
        "" => SqlValue::Integer(format!("{sign}0{whole}").parse().ok()?),
        _ if format!("{whole}{decimals}").trim_start_matches('0').len() > MOST_DIGITS => return None,
        _ => SqlValue::Real(format!("{sign}0{whole}.{decimals}").parse().ok()?),
    };
    let is_padded = text.starts_with('0') && whole.len() > 1;
    Some(Amount {
        value,
        unit,
        is_code: fraction.is_empty() && (is_padded || (before == "+" && whole.len() > 7)),
    })
}

fn is_currency(unit: &str) -> bool {
    let symbol = unit.trim_start_matches(|c: char| c.is_ascii_uppercase());
    (symbol.chars().count() == 1 && SYMBOLS.contains(symbol))
        || CURRENCIES.split(' ').any(|known| known == unit)
}

/// Whether a text begins with a date as `2026-03-01`.
pub(super) fn is_iso(text: &str) -> bool {
    text.get(..10)
        .is_some_and(|start| start.find('-') == Some(4) && NaiveDate::parse_from_str(start, "%F").is_ok())
}

/// Reads a date, which a time may follow, and returns it as `2026-03-01` or `2026-03-01 09:30:00`. `day_first`
/// decides only for numbers with slashes or hyphens between them.
pub(super) fn date(text: &str, day_first: bool) -> Option<String> {
    if is_iso(text) {
        return Some(text.to_owned());
    }
    if !(6..=48).contains(&text.len()) {
        return None;
    }
    let time_start = text.find(':').map(|colon| text.split_at(colon).0.rfind(' ').unwrap_or(0));
    let (day, time) = text.split_at(time_start.unwrap_or(text.len()));
    let parts: Vec<&str> =
        day.split(|c: char| " ./-,年月日".contains(c)).filter(|part| !part.is_empty()).collect();
    let &[first, second, third] = parts.as_slice() else { return None };
    let has = |separator: char| day.matches(separator).count() >= 2;
    let is_whole_year = third.len() == 4;
    // Without a whole year, 1.2.10 is more likely a version, and 12-11-09 a sort code.
    let (year, month, day) = match (month(first), month(second)) {
        (Some(month), _) => (third, month, second),
        (_, Some(month)) if first.len() == 4 => (first, month, third),
        (_, Some(month)) => (third, month, first),
        _ if first.len() == 4 && (has('.') || has('/') || has('-') || day.contains('年')) => {
            (first, second.parse().ok()?, third)
        }
        _ if has('.') && (is_whole_year || first.len() + second.len() == 4) => {
            (third, second.parse().ok()?, first)
        }
        _ if !(has('/') || has('-') && is_whole_year) => return None,
        _ if day_first => (third, second.parse().ok()?, first),
        _ => (third, first.parse().ok()?, second),
    };
    let year = match (year.len(), year.parse::<i32>().ok()?) {
        (4, year) => year,
        (2, year) => year + if year < 70 { 2000 } else { 1900 },
        _ => return None,
    };
    let (date, time) = (NaiveDate::from_ymd_opt(year, month, day.parse().ok()?)?, time.trim());
    let parsed = ["%T", "%R", "%I:%M:%S %p", "%I:%M %p"]
        .iter()
        .find_map(|form| NaiveTime::parse_from_str(time, form).ok());
    Some(
        format!("{date} {}", parsed.map_or_else(|| time.to_owned(), |time| time.to_string()))
            .trim_end()
            .to_owned(),
    )
}

fn month(word: &str) -> Option<u32> {
    let word =
        Some(word).filter(|word| word.len() >= 3 && word.starts_with(char::is_alphabetic))?.to_lowercase();
    (1..)
        .zip(MONTHS)
        .find(|(_, names)| names.split(' ').any(|name| name.starts_with(&word)))
        .map(|(month, _)| month)
}
