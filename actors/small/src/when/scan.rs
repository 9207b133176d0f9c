//! Finding the days, the time of day, the offset and the repetition among a text's tokens.

use super::{
    DAY_SECONDS, Day, Offset, When,
    tokens::Token::{self, Clock, Month, Number, Weekday, Word},
};

const UNITS: [(&str, i64, i64); 7] = [
    ("second", 0, 1),
    ("minute", 0, 60),
    ("hour", 0, 3600),
    ("day", 0, DAY_SECONDS),
    ("week", 0, 7 * DAY_SECONDS),
    ("month", 1, 0),
    ("year", 12, 0),
];
const PARTS: [&str; 5] = ["morning", "noon", "afternoon", "evening", "night"];
const NEAR_DAYS: [&str; 5] = ["ereyesterday", "yesterday", "today", "tomorrow", "overmorrow"];

/// A unit's months and seconds.
fn unit(word: &str) -> Option<(i64, i64)> {
    UNITS.iter().find(|(name, ..)| *name == word).map(|&(_, months, seconds)| (months, seconds))
}

pub(super) fn scan(tokens: &[Token]) -> When {
    let (mut when, mut at) = (When::default(), 0);
    while at < tokens.len() {
        let (before, rest) = (tokens[..at].last().copied(), &tokens[at..]);
        // "The first Monday" is not the 1st.
        when.is_unclear |= matches!(rest, [Number(1..=5), Word("nth"), Weekday(_), ..]);
        if let Some((every, used)) = repetition(rest) {
            // In "every week on Mondays", the first says it all.
            when.every = when.every.or(Some(every));
            at += used;
        } else if let Some((day, used)) = day(before, rest) {
            when.days.push(day);
            at += used;
        } else if let Some((clock, used)) = clock(before, rest) {
            when.clock = when.clock.or(Some(clock));
            at += used;
        } else if let Some((offset, used)) = offset(before, rest) {
            when.offset = when.offset.filter(|first| first.is_marked || !offset.is_marked).or(Some(offset));
            at += used;
        } else {
            note(&mut when, before, rest);
            at += 1;
        }
    }
    when
}

fn note(when: &mut When, before: Option<Token>, tokens: &[Token]) {
    let follows_time =
        matches!(before, Some(Number(_) | Clock(..) | Word("oclock" | "half" | "quarter" | "am")));
    match *tokens {
        [Word(way @ ("next" | "following" | "last")), Word(period @ ("week" | "month" | "year")), ..] => {
            when.shift = Some((if way == "last" { -1 } else { 1 }, period));
        }
        [Word("following"), Weekday(_), ..] => when.shift = Some((1, "week")),
        [Word("next"), Weekday(_), ..] => when.shift = when.shift.or(Some((1, "weekday"))),
        [Word("last"), Weekday(_), ..] => when.shift = Some((-1, "weekday")),
        [Weekday(weekday), ..] if !when.weekdays.contains(&weekday) => when.weekdays.push(weekday),
        // In German, "am" comes before a date.
        [Word("am"), Number(_), Month(_), ..] => {}
        [Word(half @ ("am" | "pm")), ..] if follows_time => when.part = Some(half),
        [Word("am"), Number(_), Word("oclock"), ..] => when.part = Some("am"),
        [Word(part), ..] if PARTS.contains(&part) => when.part = when.part.or(Some(part)),
        [Number(year @ 1900..2200), ..] => when.year = Some(year as i32),
        [Word("present"), Word("year"), ..] => when.shift = Some((0, "year")),
        [Word("since"), Weekday(_), ..] => when.shift = Some((-1, "weekday")),
        [Word("since"), ..] => when.is_past = true,
        [Word("wake"), ..] => when.is_for_waking = true,
        [Word("unclear"), ..] => when.is_unclear = true,
        _ => {}
    }
}

// Each of the functions below returns what the tokens start with, and how many of them that takes.

fn repetition(tokens: &[Token]) -> Option<((u32, &'static str), usize)> {
    let [Word("every"), rest @ ..] = tokens else { return None };
    Some(match *rest {
        [Number(count), Word(name), ..] if unit(name).is_some() => ((count, name), 3),
        [Word(name), ..] if unit(name).is_some() => ((1, name), 2),
        [Number(count), Weekday(_), ..] => ((count, "week"), 2),
        [Weekday(_), ..] => ((1, "week"), 1),
        [Word(part), ..] if PARTS.contains(&part) => ((1, "day"), 1),
        [Number(_), Month(_), ..] | [Number(_), Word("nth"), Month(_), ..] | [Month(_), ..] => {
            ((1, "year"), 1)
        }
        [Number(_), Word("nth"), ..] => ((1, "month"), 1),
        _ => return None,
    })
}

fn day(before: Option<Token>, tokens: &[Token]) -> Option<(Day, usize)> {
    let (year, month, day, used) = match *tokens {
        [Word(near), ..] if NEAR_DAYS.contains(&near) => {
            return Some((Day::FromToday(NEAR_DAYS.iter().position(|day| *day == near)? as i64 - 2), 1));
        }
        [Number(year @ 1000..), Word("year"), Number(month), Word("yue"), Number(day), ..] => {
            (Some(year), month, day, 5)
        }
        [Number(month), Word("yue"), Number(day), ..] => (None, month, day, 3),
        [Number(day @ 1..=31), Word("nth"), Month(month), ..] => (None, month, day, 3),
        // The number in "at 9 on 4 May" is no day, and neither is the one in "at 9 on May 4".
        [Number(_), Month(_), Number(1..=31), ..] if before == Some(Word("at")) => return None,
        [Number(day @ 1..=31), Month(month), ..] => (None, month, day, 2),
        [Month(month), Number(day @ 1..=31), ..] => (None, month, day, 2),
        [Number(day @ 1..=31), Word("nth"), ..] => return Some((Day::OfMonth(day), 2)),
        [Number(day @ 1..=31), ref rest @ ..]
            if matches!(before, Some(Word("on" | "am")))
                && !counts(rest)
                && !matches!(rest, [Word("oclock"), ..]) =>
        {
            return Some((Day::OfMonth(day), 1));
        }
        _ => return None,
    };
    let used = used + usize::from(tokens.get(used) == Some(&Word("nth")));
    let (year, used) = match tokens[used..] {
        // A year that another date follows in Chinese is that date's.
        [Number(_), Word("year"), Number(_), ..] => (year, used),
        [Number(year @ 1000..=9999), ..] => (Some(year), used + 1),
        _ => (year, used),
    };
    Some((Day::Date { year: year.and_then(|year| year.try_into().ok()), month, day }, used))
}

fn clock(before: Option<Token>, tokens: &[Token]) -> Option<((u32, u32), usize)> {
    let is_at = before == Some(Word("at"));
    let follows_day = match before {
        Some(Word(word)) => word == "for" || PARTS.contains(&word) || NEAR_DAYS.contains(&word),
        other => matches!(other, Some(Weekday(_))),
    };
    let earlier = |hour: u32, minutes: u32| (if hour == 1 { 12 } else { hour - 1 }, 60 - minutes);
    let is_fives = |minutes| is_at && matches!(minutes, 5 | 10 | 20 | 25);
    Some(match *tokens {
        [Clock(hour, minute), ..] => ((hour, minute), 1),
        [Word("midnight"), ..] => ((24, 0), 1),
        [Word("halb"), Number(hour @ 1..=12), ..] => (earlier(hour, 30), 2),
        [Word("half"), Word("after"), Number(hour @ 1..=12), ..] => ((hour, 30), 3),
        [Word("half"), Number(hour @ 1..=12), ..] if is_at => ((hour, 30), 2),
        [Word("quarter"), Word("after"), Number(hour @ 1..=12), ..] => ((hour, 15), 3),
        [Word("quarter"), Word("to" | "before"), Number(hour @ 1..=12), ..] => (earlier(hour, 15), 3),
        [Number(minutes), Word("after"), Number(hour @ 1..=12), ..] if is_fives(minutes) => {
            ((hour, minutes), 3)
        }
        [Number(minutes), Word("to" | "before"), Number(hour @ 1..=12), ..] if is_fives(minutes) => {
            (earlier(hour, minutes), 3)
        }
        [Number(hour @ 1..=12), Word("less"), Word("quarter"), ..] => (earlier(hour, 15), 3),
        [Number(hour @ 1..=12), Word("less"), Number(minutes @ 1..30), ..] => (earlier(hour, minutes), 3),
        [Number(hour), Word("oclock"), Word("half"), ..] => ((hour, 30), 3),
        [Number(hour), Word("oclock"), Number(minute), Word("minute"), ..] => ((hour, minute), 4),
        [Number(hour), Word("oclock"), Number(minute), ref rest @ ..] if !counts(rest) => ((hour, minute), 3),
        [Number(hour), Word("oclock"), ..] => ((hour, 0), 2),
        [Number(hour), Word("half"), ..] if is_at => ((hour, 30), 2),
        [Number(hour), Word("quarter"), ..] if is_at => ((hour, 15), 2),
        [Number(hour), Word("hour"), ..] if is_at => ((hour, 0), 2),
        [Number(hour), Number(minute @ 5..60), ref rest @ ..] if is_at && !counts(rest) => {
            ((hour, minute), 2)
        }
        [Number(both @ 100..2400), ref rest @ ..] if is_at || matches!(rest, [Word("am" | "pm"), ..]) => {
            ((both / 100, both % 100), 1)
        }
        [Number(hour @ 1..=12), Word("am" | "pm"), ..] => ((hour, 0), 1),
        [Number(hour @ 1..=12), Word(word), ..] if PARTS.contains(&word) || NEAR_DAYS.contains(&word) => {
            ((hour, 0), 1)
        }
        [Number(hour @ 0..=24), ref rest @ ..]
            if is_at && !matches!(rest, [Word(name), ..] if unit(name).is_some()) =>
        {
            ((hour, 0), 1)
        }
        [Number(hour @ 0..=24)] if follows_day || before.is_none() => ((hour, 0), 1),
        _ => return None,
    })
}

/// Whether a number before these tokens counts something, or is a day of a month.
fn counts(rest: &[Token]) -> bool {
    matches!(rest, [Month(_) | Word("nth"), ..]) || matches!(rest, [Word(name), ..] if unit(name).is_some())
}

fn offset(before: Option<Token>, tokens: &[Token]) -> Option<(Offset, usize)> {
    let (mut offset, mut used) = (Offset::default(), 0);
    loop {
        let (halves, name, length) = match tokens[used..] {
            [Number(count), Word("half"), Word(name), ..] | [Number(count), Word(name), Word("half"), ..] => {
                (2 * i64::from(count) + 1, name, 3)
            }
            [Word("a"), Word(name), Word("half"), ..] => (3, name, 3),
            [Word("a"), Word("half"), Word(name), ..] => (3, name, 3),
            [Number(count), Word(name), ..] => (2 * i64::from(count), name, 2),
            [Word("a"), Word(name), ..] => (2, name, 2),
            [Word(name), Word("half"), ..] if used == 0 => (3, name, 2),
            // As in "1 hour 30".
            [Number(count @ 5..60)] if tokens[..used].ends_with(&[Word("hour")]) => {
                (2 * i64::from(count), "minute", 1)
            }
            _ => break,
        };
        // A number such as 2041 before "year" names a year.
        let Some((months, seconds)) =
            unit(name).filter(|_| halves < if name == "year" { 2000 } else { 200_000 })
        else {
            break;
        };
        (offset.months, offset.seconds) =
            (offset.months + months * halves / 2, offset.seconds + seconds * halves / 2);
        used += length;
    }
    let after = tokens.get(used).copied();
    let is_back = before != Some(Word("in")) && [before, after].contains(&Some(Word("before")));
    if is_back {
        (offset.months, offset.seconds) = (-offset.months, -offset.seconds);
    }
    offset.is_marked =
        is_back || matches!(before, Some(Word("in" | "after"))) || after == Some(Word("after"));
    (used > 0).then_some((offset, used))
}
