//! The calendars that ICU computes.

use icu_calendar::cal::hijri::{TabularAlgorithmEpoch, TabularAlgorithmLeapYears};
use icu_calendar::{Date, Ref, cal};

use crate::day::Day;
use crate::layout::Month;

/// The months of the year that holds `middle`.
fn year_around(middle: Day, calendar: impl icu_calendar::Calendar) -> Vec<Month> {
    let date_on = |day: Day| Date::from_rata_die(day.rata_die(), Ref(&calendar));
    let known = date_on(middle);
    let new_year = middle + (1 - i64::from(known.day_of_year().0));
    let mut start = new_year;
    let months = (0..known.months_in_year()).map(|_| {
        let first = date_on(start);
        let (month, length) = (first.month().to_input(), first.days_in_month());
        start = start + i64::from(length);
        (month.number(), month.is_leap(), length)
    });
    Month::run(new_year, months)
}

pub(crate) fn gregorian(_year: i32, middle: Day) -> Vec<Month> {
    year_around(middle, cal::Gregorian)
}

pub(crate) fn buddhist(_year: i32, middle: Day) -> Vec<Month> {
    year_around(middle, cal::Buddhist)
}

pub(crate) fn roc(_year: i32, middle: Day) -> Vec<Month> {
    year_around(middle, cal::Roc)
}

pub(crate) fn japanese(_year: i32, middle: Day) -> Vec<Month> {
    year_around(middle, cal::Japanese::new())
}

pub(crate) fn julian(_year: i32, middle: Day) -> Vec<Month> {
    year_around(middle, cal::Julian)
}

pub(crate) fn coptic(_year: i32, middle: Day) -> Vec<Month> {
    year_around(middle, cal::Coptic)
}

pub(crate) fn ethiopian(_year: i32, middle: Day) -> Vec<Month> {
    year_around(middle, cal::Ethiopian::new())
}

pub(crate) fn hebrew(_year: i32, middle: Day) -> Vec<Month> {
    year_around(middle, cal::Hebrew)
}

pub(crate) fn indian(_year: i32, middle: Day) -> Vec<Month> {
    year_around(middle, cal::Indian)
}

pub(crate) fn persian(_year: i32, middle: Day) -> Vec<Month> {
    year_around(middle, cal::Persian)
}

pub(crate) fn umm_al_qura(_year: i32, middle: Day) -> Vec<Month> {
    year_around(middle, cal::Hijri::new_umm_al_qura())
}

pub(crate) fn tabular_hijri(_year: i32, middle: Day) -> Vec<Month> {
    year_around(
        middle,
        cal::Hijri::new_tabular(TabularAlgorithmLeapYears::TypeII, TabularAlgorithmEpoch::Friday),
    )
}

pub(crate) fn chinese(_year: i32, middle: Day) -> Vec<Month> {
    year_around(middle, cal::ChineseTraditional::new())
}
